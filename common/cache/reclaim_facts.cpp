// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/cache_policy.h"
#include "common/cache/job_stream.h"
#include "common/cache/reclaim_plan.h"
#include "common/pass/progress.h"
#include "common/slurm/cgroup_names.h"

namespace cgreap {
namespace {

// No event says that a process has closed or unmapped a file, so it is looked for again this often at least.
constexpr Duration kLongestRecheck = 1min;
constexpr Duration kShortestRecheck = 5s;

Duration time_since_emptied(const Pass& pass) {
    const Timestamp now = pass.node.now();
    return now - pass.outcome.emptied.value_or(now);
}

std::vector<Outcome> other_waiting_jobs(const Pass& pass) {
    auto waiting = unfinished_outcomes(pass.node);
    std::erase_if(waiting, [&](const Outcome& other) { return other.job == pass.job.name || !other.is_waiting(); });
    return waiting;
}

bool is_given_a_place(const Pass& pass) {
    auto kept = other_waiting_jobs(pass);
    std::erase_if(kept, [](const Outcome& other) { return !other.keeps_cache(); });
    return has_place_among_kept(pass.outcome, kept);
}

// A job that has been waiting for a while keeps its place, even if the node has too many waiting directories now.
bool has_room_to_wait(const Pass& pass) {
    const bool has_waited_long = pass.job.files.progress && time_since_emptied(pass) > kShortestRecheck;
    if (has_waited_long) return true;
    auto others = other_waiting_jobs(pass);
    std::erase_if(others, [](const Outcome& other) { return other.awaits_last_pages; });
    return others.size() < kMostWaitingDirs;
}

// If StateDir cannot be written, no follower hears of the job. A directory that waited would then stay until a sweep.
bool can_be_finished_later(const Pass& pass) { return pass.is_dry_run || pass.job.own_mark != OwnMark::unstored; }

// Only a cleanup in the background waits for so few pages, and only while there is room among the waiting jobs.
bool may_await_last_pages(const Pass& pass) {
    const bool is_urgent = pass.options.is_slurm_waiting() || pass.node.settings().reclaim == ReclaimPolicy::always;
    if (is_urgent || !pass.options.is_background || !pass.options.is_recorded) return false;
    return can_be_finished_later(pass) && other_waiting_jobs(pass).size() < kMostWaitingDirs;
}

// A search looks at every descriptor on the node. So its result is used again while the largest files stay open.
// One that has run out of time is not repeated at the end of every other job.
std::optional<Bytes> size_in_open_files(const Pass& pass) {
    Progress& progress = pass.progress;
    const Duration longest_use = progress.size_in_open_files ? 10min : kLongestRecheck;
    auto& largest = progress.largest_open_files;
    const auto searched = progress.open_files_searched;
    if (searched && pass.node.now() - *searched < longest_use && are_still_open(largest))
        return progress.size_in_open_files;

    progress.open_files_searched = pass.node.now();
    progress.size_in_open_files.reset();
    largest.clear();
    auto files = pass.node.cache_in_open_files(pass.tree);
    if (!files) return std::nullopt;
    std::ranges::stable_sort(*files, std::greater{}, &OpenFileCache::size);
    Bytes sum;
    for (const auto& file : *files) {
        if (sum <= kIncidentallyShared && largest.size() < kMostDetails) largest.push_back(file);
        sum += file.size;
    }
    progress.size_in_open_files = sum;
    if (sum <= kIncidentallyShared) progress.open_files_searched.reset();
    return sum;
}

CacheFacts cache_facts_of(const Pass& pass, const MemoryUsage& usage) {
    const Outcome& outcome = pass.outcome;
    CacheFacts facts{.usage = usage};
    for (const auto& other : pass.node.present_jobs(200ms)) {
        if (other.id == pass.job.id) continue;
        facts.node_has_job = true;
        const bool is_same_user = other.uid && other.uid == outcome.uid;
        if (is_same_user) facts.user_has_other_job = true;
        if (!is_same_user && other.has_whole_node) facts.another_user_has_whole_node = true;
    }
    if (facts.user_has_other_job || !outcome.array.empty()) pass.progress.in_stream = true;
    pass.outcome.awaits_next_job = !facts.user_has_other_job;
    facts.in_stream = pass.progress.in_stream.value_or(false);

    const auto last_end = outcome.uid ? last_job_end(pass.node, *outcome.uid) : std::nullopt;
    facts.since_users_last_job = pass.node.now() - last_end.value_or(outcome.began);
    facts.waited = pass.node.now() - outcome.began;
    facts.has_place_among_kept = [&] { return is_given_a_place(pass); };
    facts.in_open_files = [&] { return size_in_open_files(pass); };
    return facts;
}

// A cache that is wanted and cannot wait is left to the kernel, as on stock Slurm.
ReclaimPlan plan_to_keep(const Pass& pass, const MemoryUsage& usage, const WantedCache& wanted) {
    const bool may_wait = can_be_finished_later(pass) && directory_may_wait(pass.tree.traits(), usage) &&
                          is_given_a_place(pass) && has_room_to_wait(pass);
    if (!may_wait) return {ReclaimAction::skip, Reason::shared_cache};
    const bool depends_on_files = wanted.kept_for != KeptFor::stream && wanted.kept_for != KeptFor::running_jobs;
    const Duration period = depends_on_files
                                ? std::clamp(pass.node.settings().keep_warm, kShortestRecheck, kLongestRecheck)
                                : kLongestRecheck;
    // Counted from boot, so that all kept caches come due together.
    const Duration until_recheck = period - pass.node.now().uptime % period;
    return {ReclaimAction::wait, Reason::shared_cache, std::min(until_recheck, wanted.ends_in.value_or(period))};
}

// Late statistics can hide shared memory too, so no requeued run must be able to inherit the directory meanwhile.
bool may_await_statistics(const Pass& pass) {
    if (pass.options.is_slurm_waiting()) return true;
    const bool is_named_by_run = std::ranges::all_of(pass.job.dirs, is_sluid, &JobDir::name);
    const bool can_be_inherited = !pass.tree.traits().hold_renames && !is_named_by_run;
    return !can_be_inherited && has_room_to_wait(pass);
}

// Nothing if the figures can be believed, or if the job cannot wait.
std::optional<ReclaimPlan> plan_to_await_statistics(const Pass& pass, const MemoryUsage& usage) {
    const auto wait = wait_for_statistics(usage, time_since_emptied(pass));
    if (!wait) return std::nullopt;
    if (may_await_statistics(pass)) return ReclaimPlan{ReclaimAction::wait, Reason::writeback, wait, true};
    if (pass.node.settings().reclaim == ReclaimPolicy::always || usage.cache > kIncidentallyShared) return std::nullopt;
    // A cache that looks small is not checked for other users. It may be larger than it looks, so it is left alone.
    return ReclaimPlan{ReclaimAction::skip, Reason::writeback, {}, true};
}

ReclaimPlan plan_to_free(const Pass& pass, const MemoryUsage& usage, bool was_synced) {
    const Outcome& outcome = pass.outcome;
    MemoryFacts facts{.traits = pass.tree.traits(), .usage = usage, .was_synced = was_synced};
    facts.clean_part_reclaimed = pass.progress.reclaim_tried;
    facts.may_await_last_pages = [&] { return may_await_last_pages(pass); };
    facts.node = pass.node.node_memory();
    facts.waited = pass.node.now() - outcome.began;
    facts.empty_for = time_since_emptied(pass);
    const ReclaimPlan plan = plan_reclaim(facts);
    if (plan.action != ReclaimAction::wait || plan.awaits_last_pages) return plan;
    const bool is_short = plan.retry_in && *plan.retry_in <= kStatsLag;
    const bool worker_stays = is_short || pass.options.is_slurm_waiting();
    const bool may_wait = (worker_stays || can_be_finished_later(pass)) && has_room_to_wait(pass);
    return may_wait ? plan : ReclaimPlan{ReclaimAction::skip, plan.reason};
}

}  // namespace

ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage, bool was_synced) {
    const Settings& settings = pass.node.settings();
    pass.outcome.kept_for.reset();
    if (settings.reclaim == ReclaimPolicy::no) return {ReclaimAction::skip};
    if (const auto plan = plan_to_await_statistics(pass, usage)) return *plan;
    if (!is_worth_reclaiming(usage)) return {ReclaimAction::skip};

    // Most of the directories that a sweep finds have nothing that anyone could want.
    const bool may_be_wanted = usage.cache > usage.few_pages() || settings.reclaim == ReclaimPolicy::idle;
    const auto wanted = may_be_wanted ? judge_cache(cache_facts_of(pass, usage), settings) : std::nullopt;
    if (wanted) pass.outcome.kept_for = wanted->kept_for;
    const ReclaimPlan plan = wanted ? plan_to_keep(pass, usage, *wanted) : plan_to_free(pass, usage, was_synced);
    pass.node.log().debug(
        "job={} plan={} because={} kept_for={} cache={} mapped={} dirty={} writeback={} shmem={} slab={}",
        pass.job.name, plan.action, plan.reason, wanted ? to_string(wanted->kept_for) : "nobody", usage.cache,
        usage.mapped, usage.dirty, usage.writeback, usage.shared, usage.slab);
    return plan;
}

}  // namespace cgreap
