// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/node_check.h"

#include <thread>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/explain/device_holders.h"
#include "common/explain/escapes.h"
#include "common/explain/job_health.h"
#include "common/explain/job_report.h"
#include "common/explain/phrases.h"
#include "common/jobs/survey.h"
#include "common/reap/progress.h"
#include "common/slurm/cgroup_names.h"
#include "common/slurm/slurmd_unit.h"
#include "common/state/follower_lock.h"
#include "common/sys/child.h"

namespace cgreap {
namespace {

constexpr Duration kTimeToCheck = 4500ms;
constexpr Duration kBetweenSamples = 500ms;
constexpr std::uint64_t kMemcgIds = 65535;

JobFacts facts_of(LocalNode& node, const Job& job, Verdict verdict) {
    const Occupancy occupancy = node.layout().open(job.dirs)->occupancy();
    JobFacts facts{.job = job.name, .verdict = verdict, .populated = occupancy == Occupancy::populated};
    facts.only_held = verdict != Verdict::live && has_only_hold(node.layout(), job);
    facts.lacks_record = node.config().plugin && !job.files.record && job.id && *job.id < kFirstNoAllocateJob;
    facts.stuck = is_stuck(node, job);
    facts.progress = current_progress(node, job);
    if (facts.progress) facts.since_epilog = node.now() - facts.progress->began;
    if (const auto mark = node.mark_of(job)) facts.since_epilog = node.now() - mark->at;
    facts.has_follower = is_follower_running(node.state());
    return facts;
}

std::vector<Finding> look_at_jobs(LocalNode& node, NodeFigures& figures) {
    std::vector<Finding> findings;
    figures.job_cgroups = figures.waiting_jobs = 0;
    for (const auto& [job, verdict] : survey_jobs(node, AskController::never).jobs) {
        if (job.dirs.empty()) continue;
        const JobFacts facts = facts_of(node, job, verdict);
        ++figures.job_cgroups;
        if (facts.progress && facts.progress->result == Result::waiting) ++figures.waiting_jobs;
        if (auto finding = judge_job_health(facts, node.settings())) findings.push_back(std::move(*finding));
    }
    return findings;
}

// A step that is starting or ending can look wrong for a moment.
std::vector<Finding> seen_twice(const std::function<std::vector<Finding>()>& look) {
    std::set<std::tuple<std::string, std::string, std::optional<Pid>>> first;
    for (auto& finding : look()) first.emplace(finding.kind, finding.job, finding.pid);
    if (first.empty()) return {};
    std::this_thread::sleep_for(kBetweenSamples);
    auto second = look();
    std::erase_if(second, [&](const auto& found) { return !first.contains({found.kind, found.job, found.pid}); });
    return second;
}

std::string encode_all(const std::vector<Finding>& findings) {
    std::string text;
    for (const auto& finding : findings) text += to_entry("finding", finding).encode();
    return text;
}

std::string check_jobs(LocalNode& node) {
    const MemcgCensus census = node.layout().count_memcgs();
    NodeFigures figures{.known = true, .live_memcgs = census.live, .dying_memcgs = census.dying};
    figures.node = node.settings().node_name;
    figures.stranded = node.layout().stranded_memory().value_or(Bytes{});
    auto findings = seen_twice([&] { return look_at_jobs(node, figures); });
    for (const auto& [job, counts] : jobs_with_leftovers(node)) {
        figures.leftover_bytes += counts.bytes;
        figures.leftover_files += counts.files;
        figures.strays += counts.strays;
        findings.push_back({"leftovers",
                            Severity::warning,
                            job,
                            {},
                            fmt::format("job {} has left {}", job, leftovers_in_words(counts)),
                            fmt::format("cgreap why {} names them; {}", job, kLeftoverAdvice)});
    }
    if (auto ids = judge_memcg_ids(census, node.settings())) findings.push_back(std::move(*ids));
    return to_entry("figures", figures).encode() + encode_all(findings);
}

std::string check_processes(LocalNode& node) {
    return encode_all(seen_twice([&] {
        auto findings = find_escapes(node);
        std::ranges::move(find_device_holders(node), std::back_inserter(findings));
        return findings;
    }));
}

// False if it could not be done.
bool run_part(CheckResult& check, const Invocation& invocation, Deadline deadline, std::string_view subject,
              std::string (*part)(LocalNode&)) {
    Finding failure{.kind = "incomplete", .severity = Severity::unknown, .advice = "run cgreap doctor"};
    try {
        const auto text = call_in_child(deadline, [&] {
            LocalNode node(load_config(invocation));
            node.require_root();
            return part(node);
        });
        for (const auto& entry : Entry::decode(text.value_or(""))) {
            if (entry.kind() == "figures") check.figures = from_entry<NodeFigures>(entry);
            if (entry.kind() == "finding") check.findings.push_back(from_entry<Finding>(entry));
        }
        if (text) return true;
        failure.text = fmt::format("{} could not be read in time", subject);
        failure.advice = "a mount or the kernel's cgroup lock may be stalled; see cgreap why";
    } catch (const Error& error) {
        failure.text = error.what();
    }
    check.findings.push_back(std::move(failure));
    return false;
}

}  // namespace

std::size_t CheckResult::count(std::string_view kind) const {
    return static_cast<std::size_t>(std::ranges::count(findings, kind, &Finding::kind));
}

std::optional<Finding> judge_memcg_ids(MemcgCensus census, const Settings& settings) {
    const std::uint64_t all = census.live + census.dying;
    if (all < settings.cgroup_id_warning) return std::nullopt;
    return Finding{.kind = "cgroup_ids",
                   .severity = census.live >= kMemcgIds * 95 / 100 ? Severity::critical : Severity::warning,
                   .text = fmt::format("{} memory cgroups, {} of them dying, and the kernel has {} ids", all,
                                       census.dying, kMemcgIds),
                   .advice = "run cgreap sweep --stranded while the node is idle"};
}

CheckResult check_node(const Invocation& invocation) {
    const Deadline deadline(kTimeToCheck);
    CheckResult check;
    if (run_part(check, invocation, deadline, "the job cgroups", check_jobs)) {
        run_part(check, invocation, deadline, "the processes", check_processes);
    }
    if (check.count("escape") > 0 && slurmd_lacks_delegation(deadline.left())) {
        for (auto& finding : check.findings) {
            if (finding.kind != "escape" || finding.severity != Severity::critical) continue;
            finding.text += "; slurmd.service lacks Delegate=yes, so systemd moves jobs when it reloads";
            finding.advice = kDelegateAdvice;
        }
    }
    std::ranges::stable_sort(check.findings, std::greater{}, &Finding::severity);
    return check;
}

}  // namespace cgreap
