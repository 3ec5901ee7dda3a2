// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/node_check.h"

#include <tuple>

#include "common/checks/faults.h"
#include "common/checks/installation.h"
#include "common/job/left_behind.h"
#include "common/job/log_lines.h"
#include "common/job/phrases.h"
#include "common/job/survey.h"
#include "common/leftovers/leftovers.h"
#include "common/memory/shortage.h"

namespace cgreap {
namespace {

constexpr Duration kTimeToCheck = 4500ms;
constexpr Duration kBetweenSamples = 500ms;
constexpr std::uint64_t kMemcgIds = 65535;

JobFacts facts_of(Node& node, const Job& job, Verdict verdict) {
    const auto tree = node.open_tree(job);
    JobFacts facts{.job = job.name, .verdict = verdict, .populated = tree->occupancy() == Occupancy::populated};
    facts.only_held = verdict != Verdict::live && tree->has_only_hold();
    facts.lacks_record = node.config().plugin && !job.files.record && job.id && *job.id < kFirstNoAllocateJob;
    facts.stuck = is_stuck(node, job);
    if (const auto progress = current_progress(node, job)) {
        facts.outcome = progress->outcome;
        facts.wait_is_overdue = progress->overdue_since.has_value();
        facts.since_epilog = node.now() - progress->outcome.began;
    }
    if (job.mark) facts.since_epilog = node.now() - job.mark->at;
    facts.has_follower = Claims(node.state(), kFollowerLock).is_claimed();
    return facts;
}

std::vector<Finding> look_at_jobs(Node& node, NodeFigures& figures) {
    std::vector<Finding> findings;
    figures.job_cgroups = figures.waiting_jobs = 0;
    for (const auto& [job, verdict] : survey_jobs(node, AskController::never).jobs) {
        if (job.dirs.empty()) continue;
        const JobFacts facts = facts_of(node, job, verdict);
        ++figures.job_cgroups;
        if (facts.outcome && facts.outcome->result == Result::waiting) ++figures.waiting_jobs;
        append(findings, judge_job_health(facts, node.settings()));
    }
    return findings;
}

// A step that is starting or ending can look wrong for a moment.
std::vector<Finding> seen_twice(const std::function<std::vector<Finding>()>& look) {
    std::set<std::tuple<FindingKind, std::string, std::optional<Pid>>> first;
    for (auto& finding : look()) first.emplace(finding.kind, finding.job, finding.pid);
    if (first.empty()) return {};
    std::this_thread::sleep_for(kBetweenSamples);
    auto second = look();
    std::erase_if(second, [&](const auto& found) { return !first.contains({found.kind, found.job, found.pid}); });
    return second;
}

// What the jobs of one user have left.
struct UsersLeftovers {
    Outcome last_job;
    std::size_t jobs = 0;
    LeftoverList list;
};

std::map<std::string, Outcome> outcomes_by_job(Node& node) {
    std::map<std::string, Outcome> by_job;
    for (const auto& outcome : remembered_outcomes(node)) by_job[outcome.job] = outcome;
    return by_job;
}

UsersLeftovers most_shared_memory_of_one_user(Node& node) {
    auto outcomes = outcomes_by_job(node);
    std::map<std::optional<Uid>, UsersLeftovers> by_user;
    UsersLeftovers most;
    for (const auto& [job, stored] : stored_leftovers(node.state())) {
        const LeftoverList list = still_there(stored);
        if (list.counts.files == 0) continue;
        UsersLeftovers& sum = by_user[outcomes[job].uid];
        sum.last_job = outcomes[job];
        ++sum.jobs;
        sum.list.counts.files += list.counts.files;
        sum.list.counts.bytes += list.counts.bytes;
        append(sum.list.items, list.items);
        if (sum.list.counts.bytes > most.list.counts.bytes) most = sum;
    }
    return most;
}

// The account goes by job, and so six small tasks of one array would not look like the cause.
std::vector<Finding> memory_findings(Node& node, const MemoryAccount& account) {
    auto finding = judge_memory(account, node.settings());
    if (!finding) return {};
    const auto [job, jobs, list] = most_shared_memory_of_one_user(node);
    if (list.counts.bytes.count > account.shortfall().count / 4) {
        finding->text +=
            fmt::format("; {} is from {} of {}", list.counts.bytes, counted(jobs, "ended job"), field_value(job.user));
        finding->advice = advice_on_leftovers(node.config(), job, list);
    }
    return {*finding};
}

CheckResult check_jobs(Node& node) {
    const MemcgCensus census = node.layout().count_memcgs();
    NodeFigures figures{.known = true, .live_memcgs = census.live, .dying_memcgs = census.dying};
    figures.node = node.settings().node_name;
    figures.stranded = node.layout().stranded_memory().value_or(Bytes{});
    auto findings = seen_twice([&] { return look_at_jobs(node, figures); });
    const auto leftovers = jobs_with_leftovers(node);
    auto outcomes = leftovers.empty() ? std::map<std::string, Outcome>{} : outcomes_by_job(node);
    for (const auto& [job, counts] : leftovers) {
        figures.leftover_bytes += counts.bytes;
        figures.leftover_files += counts.files;
        figures.strays += counts.strays;
        const std::string text = fmt::format("job {} has left {}", job, leftovers_in_words(counts));
        const std::string advice =
            advice_on_leftovers(node.config(), outcomes[job], leftovers_still_there(node.state(), job));
        findings.push_back({FindingKind::leftovers, Severity::warning, text, advice, job});
    }
    append(findings, judge_memcg_ids(census, node.settings()));
    MemoryAccount memory;
    const auto look_at_memory = [&] {
        memory = take_quick_memory_account(node);
        return memory_findings(node, memory);
    };
    append(findings, seen_twice(look_at_memory));
    return {findings, figures, memory};
}

CheckResult check_processes(Node& node) {
    const auto look = [&] {
        auto findings = find_escapes(node);
        append(findings, find_device_holders(node));
        return findings;
    };
    auto findings = seen_twice(look);
    append(findings, find_overdue_scripts(node));
    if (node.settings().removes_leftovers()) append(findings, examine_spare_users(node.settings()));
    return {findings};
}

CheckResult check_filesystems(Node& node) {
    return {find_full_filesystems(node.config(), node.settings().controller_timeout)};
}

CheckResult check_completing_jobs(Node& node) { return {find_jobs_that_cannot_complete(node)}; }

// Nothing if it has taken too long. Even the settings are read in the child, since they may be on a stalled mount.
std::optional<CheckResult> look_at_node(const Invocation& invocation, Deadline deadline,
                                        const std::function<CheckResult(Node&)>& look) {
    return call_in_child(deadline, [&] {
        Config config = load_config(invocation);
        config.settings.controller_timeout = std::min(config.settings.controller_timeout, deadline.left() / 2);
        Node node(config);
        node.layout().require_root();
        return look(node);
    });
}

// Says why each job's leftovers stay, if the inventory can be taken in the time that is left.
void explain_leftovers(CheckResult& check, const Invocation& invocation, Deadline deadline) {
    const auto look = [&](Node& node) {
        return CheckResult{find_staying_things(node.config(), {.longest = deadline.left() / 2}).findings};
    };
    std::vector<Finding> things;
    failure_of([&] { things = look_at_node(invocation, deadline, look).value_or(CheckResult{}).findings; });
    for (auto& finding : check.findings) {
        const auto thing = std::ranges::find(things, finding.job, &Finding::job);
        if (finding.kind != FindingKind::leftovers || thing == things.end()) continue;
        finding.advice = fmt::format("{}, and {}; {}", thing->text, thing->advice, finding.advice);
    }
}

// On a crowded node there may be no time left for the names. The quick account and its verdict then stand.
void name_memory_holders(CheckResult& check, const Invocation& invocation, Deadline deadline) {
    const auto look = [&](Node& node) {
        MemoryAccount account = take_memory_account(node);
        if (check.count(FindingKind::memory) > 0) account.nameless = find_nameless_holders();
        return CheckResult{memory_findings(node, account), {}, account};
    };
    std::optional<CheckResult> named;
    failure_of([&] { named = look_at_node(invocation, deadline, look); });
    if (!named || named->findings.size() != check.count(FindingKind::memory)) return;
    check.memory = named->memory;
    std::erase_if(check.findings, [](const Finding& finding) { return finding.kind == FindingKind::memory; });
    append(check.findings, named->findings);
}

// False if it could not be done.
bool run_part(CheckResult& check, const Invocation& invocation, Deadline deadline, std::string_view subject,
              CheckResult (*part)(Node&)) {
    std::optional<CheckResult> result;
    const auto error = failure_of([&] { result = look_at_node(invocation, deadline, part); });
    if (result) {
        if (result->figures.known) check.figures = result->figures;
        if (result->memory) check.memory = result->memory;
        append(check.findings, result->findings);
        return true;
    }
    Finding failure{.kind = FindingKind::incomplete, .severity = Severity::unknown};
    failure.text = error.value_or(fmt::format("{} could not be read in time", subject));
    failure.advice = error ? "run cgreap doctor" : "a mount or the kernel's cgroup lock may be stalled; see cgreap why";
    check.findings.push_back(std::move(failure));
    return false;
}

}  // namespace

std::size_t CheckResult::count(FindingKind kind) const {
    return static_cast<std::size_t>(std::ranges::count(findings, kind, &Finding::kind));
}

std::optional<Finding> judge_memcg_ids(MemcgCensus census, const Settings& settings) {
    const std::uint64_t all = census.live + census.dying;
    if (all < settings.cgroup_id_warning) return std::nullopt;
    return Finding{.kind = FindingKind::cgroup_ids,
                   .severity = census.live >= kMemcgIds * 95 / 100 ? Severity::critical : Severity::warning,
                   .text = fmt::format("{} memory cgroups, {} of them dying, and the kernel has {} ids", all,
                                       census.dying, kMemcgIds),
                   .advice = "run cgreap sweep --stranded while the node is idle"};
}

CheckResult check_node(const Invocation& invocation) {
    const Deadline deadline(kTimeToCheck);
    CheckResult check;
    if (run_part(check, invocation, deadline, "the job cgroups", check_jobs)) {
        run_part(check, invocation, deadline, "the tasks that outlive SIGKILL", check_completing_jobs);
        run_part(check, invocation, deadline, "the processes", check_processes);
        run_part(check, invocation, deadline, "the filesystems of CleanDirs", check_filesystems);
        if (!deadline.passed()) name_memory_holders(check, invocation, deadline);
        if (!deadline.passed() && check.count(FindingKind::leftovers) > 0)
            explain_leftovers(check, invocation, deadline);
    }
    if (check.count(FindingKind::escape) > 0 && slurmd_lacks_delegation(deadline.left())) {
        for (auto& finding : check.findings) {
            if (finding.kind != FindingKind::escape || finding.severity != Severity::critical) continue;
            finding.text += "; slurmd.service lacks Delegate=yes, so systemd moves jobs when it reloads";
            finding.advice = kDelegateAdvice;
        }
    }
    std::ranges::stable_sort(check.findings, std::greater{}, &Finding::severity);
    return check;
}

}  // namespace cgreap
