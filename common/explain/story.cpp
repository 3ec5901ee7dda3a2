// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/story.h"

#include <thread>

#include "common/reap/counters.h"
#include "common/reap/sweep.h"

namespace cgreap {
namespace {

constexpr Duration kLongerThanUsualIo = 500ms;

bool is_blocked(Pid pid) {
    const auto thread = read_process(blocked_thread(pid));
    return thread && (thread->state == 'D' || thread->state == 'T');
}

// In a live job, a wait for I/O is nobody's business unless it keeps the job from ending.
std::vector<Pid> suspects_in(Node& node, const Job& job, Verdict verdict) {
    auto pids = node.layout().open(job.dirs)->processes();
    std::erase_if(pids, [&](Pid pid) { return !read_process(pid).value_or(Process{}).kill_pending; });
    for (const auto& stepd : node.witness().stepds()) {
        if (stepd.job == job.id && (verdict == Verdict::ending || is_blocked(stepd.pid))) pids.push_back(stepd.pid);
    }
    std::ranges::sort(pids);
    return pids;
}

std::vector<StuckTask> examine_lasting(Node& node, const Job& job, Verdict verdict, const std::vector<Pid>& before) {
    std::vector<Pid> lasting;
    std::ranges::set_intersection(before, suspects_in(node, job, verdict), std::back_inserter(lasting));
    lasting.resize(std::min(lasting.size(), kMostDetails));
    return examine_tasks(lasting);
}

void add_holders(Story& story) {
    if (story.outcome.shared == Bytes{} || !story.outcome.uid) return;
    story.holders = shared_memory_of(*story.outcome.uid);
    story.holders.resize(std::min(story.holders.size(), kMostDetails));
}

Story story_so_far(Node& node, const Job& job, Verdict verdict) {
    Story story{.verdict = verdict, .reaping_began = job.files.progress, .outcome = node.ledger().progress(job)};
    Outcome& outcome = story.outcome;
    const auto tree = node.layout().open(job.dirs);
    if (!outcome.uid) outcome.uid = node.witness().user_of(job);
    if (!outcome.counters_read) {
        take_counters(outcome, tree->version(), tree->memory_events(), node.store().record(job.name));
    }
    if (const auto usage = tree->memory()) {
        outcome.left = usage->total;
        outcome.shared = usage->notable_shared();
    }
    add_holders(story);
    return story;
}

// Takes two samples of all the jobs at once.
std::vector<Story> stories_of(Node& node, const Survey& survey) {
    std::vector<std::vector<Pid>> suspects;
    suspects.reserve(survey.jobs.size());
    for (const auto& [job, verdict] : survey.jobs) suspects.push_back(suspects_in(node, job, verdict));
    if (!std::ranges::all_of(suspects, &std::vector<Pid>::empty)) std::this_thread::sleep_for(kLongerThanUsualIo);

    std::vector<Story> stories;
    for (const auto& [job, verdict] : survey.jobs) {
        const auto& before = suspects[stories.size()];
        stories.push_back(story_so_far(node, job, verdict));
        if (!before.empty()) stories.back().stuck_now = examine_lasting(node, job, verdict, before);
    }
    return stories;
}

}  // namespace

std::optional<Story> story_of_job(Node& node, const std::string& name) {
    const auto is_meant = [&](const Job& job) {
        return job.goes_by(name) || (job.files.any() && node.ledger().progress(job).array == name);
    };
    Survey survey = survey_jobs(node, AskController::if_undecided, is_meant);
    // Without a cgroup plugin, a running job has a slurmstepd and nothing else.
    if (const auto id = parse_number<JobId>(name); id && survey.jobs.empty()) {
        Job job = node.witness().find_job(*id);
        if (node.verdict(job) == Verdict::live) survey.jobs.push_back({std::move(job), Verdict::live});
    }
    if (!survey.jobs.empty()) return std::move(stories_of(node, survey).front());

    auto outcome = History(node.state()).find(name);
    if (!outcome) return std::nullopt;
    Story story{.reaping_began = true, .outcome = std::move(*outcome)};
    add_holders(story);
    return story;
}

std::vector<Story> stories_of_troubled_jobs(Node& node) {
    Survey survey = survey_jobs(node, AskController::never);
    std::erase_if(survey.jobs, [&](const JudgedJob& judged) {
        return !judged.job.files.progress && suspects_in(node, judged.job, judged.verdict).empty();
    });
    auto stories = stories_of(node, survey);
    std::erase_if(stories, [](const Story& story) { return !story.reaping_began && story.stuck_now.empty(); });
    return stories;
}

std::vector<StuckTask> blocked_tasks() {
    auto pids = all_pids();
    std::erase_if(pids, [](Pid pid) { return read_process(pid).value_or(Process{}).state != 'D'; });
    pids.resize(std::min(pids.size(), kMostDetails));
    return examine_tasks(pids);
}

}  // namespace cgreap
