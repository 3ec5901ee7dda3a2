// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/cache_policy.h"
#include "common/reap/reclaim_plan.h"
#include "common/slurm/cgroup_names.h"

namespace cgreap {
namespace {

// No event says that a process has closed or unmapped a file, so it is looked for again this often at least.
constexpr Duration kLongestRecheck = 1min;
constexpr Duration kShortestRecheck = 5s;

std::vector<Outcome> other_waiting_jobs(const Pass& pass) {
    std::vector<Outcome> waiting;
    for (const auto& [name, files] : pass.node.store().list()) {
        auto progress = files.progress && name != pass.job.name ? pass.node.store().progress(name) : std::nullopt;
        if (progress && progress->is_waiting()) waiting.push_back(std::move(*progress));
    }
    return waiting;
}

bool is_given_a_place(const Pass& pass) {
    auto kept = other_waiting_jobs(pass);
    std::erase_if(kept, [](const Outcome& other) { return !other.keeps_cache(); });
    return has_place_among_kept(pass.outcome, kept);
}

// A job that waits already keeps its directory.
bool has_room_to_wait(const Pass& pass) {
    const auto stored = pass.node.store().progress(pass.job.name);
    const bool has_waited_long = stored && pass.node.now() - stored->emptied.value_or(stored->began) > kShortestRecheck;
    return has_waited_long || other_waiting_jobs(pass).size() < kMostWaitingDirs;
}

CacheFacts cache_facts_of(const Pass& pass, const MemoryUsage& usage) {
    Outcome& outcome = pass.outcome;
    CacheFacts facts{.usage = usage};
    for (const auto& other : pass.node.present_jobs(200ms)) {
        if (other.id == pass.job.id) continue;
        facts.node_has_job = true;
        const bool is_same_user = other.uid && other.uid == outcome.uid;
        if (is_same_user) facts.user_has_other_job = true;
        if (!is_same_user && other.has_whole_node) facts.another_user_has_whole_node = true;
    }
    if (facts.user_has_other_job || !outcome.array.empty()) outcome.in_stream = true;
    facts.in_stream = outcome.in_stream.value_or(false);

    const auto last_end = outcome.uid ? pass.node.users().last_job_end(*outcome.uid) : std::nullopt;
    facts.since_users_last_job = pass.node.now() - last_end.value_or(outcome.began);
    facts.waited = pass.node.now() - outcome.began;
    facts.has_place_among_kept = [&] { return is_given_a_place(pass); };
    facts.in_open_files = [&] { return pass.node.cache_in_open_files(pass.tree); };
    return facts;
}

// A cache that is wanted and cannot wait is left to the kernel, as on stock Slurm.
ReclaimPlan plan_to_keep(const Pass& pass, const MemoryUsage& usage, const WantedCache& wanted) {
    const bool may_wait =
        directory_may_wait(pass.tree.version(), usage) && is_given_a_place(pass) && has_room_to_wait(pass);
    if (!may_wait) return {ReclaimAction::skip, Reason::shared_cache};
    const bool depends_on_files = wanted.kept_for != KeptFor::stream && wanted.kept_for != KeptFor::running_jobs;
    const Duration period = depends_on_files
                                ? std::clamp(pass.node.settings().keep_warm, kShortestRecheck, kLongestRecheck)
                                : kLongestRecheck;
    // Counted from boot, so that all kept caches come due together.
    const Duration until_recheck = period - pass.node.now().uptime % period;
    return {ReclaimAction::wait, Reason::shared_cache, std::min(until_recheck, wanted.ends_in.value_or(period))};
}

Duration time_since_emptied(const Pass& pass) {
    const Timestamp now = pass.node.now();
    return now - pass.outcome.emptied.value_or(now);
}

// Late statistics can hide shared memory too, so no requeued run must be able to inherit the directory meanwhile.
bool may_await_statistics(const Pass& pass) {
    if (pass.options.is_slurm_waiting()) return true;
    const bool is_named_by_run = std::ranges::all_of(pass.job.dirs, is_sluid, &JobDir::name);
    const bool can_be_inherited = pass.tree.version() == CgroupVersion::v2 && !is_named_by_run;
    return !can_be_inherited && has_room_to_wait(pass);
}

ReclaimPlan plan_to_free(const Pass& pass, const MemoryUsage& usage, bool was_synced) {
    const Outcome& outcome = pass.outcome;
    MemoryFacts facts{.version = pass.tree.version(), .usage = usage, .was_synced = was_synced};
    facts.clean_part_reclaimed = outcome.reclaim_tried;
    facts.node = pass.node.node_memory();
    facts.waited = pass.node.now() - outcome.began;
    facts.empty_for = time_since_emptied(pass);
    const ReclaimPlan plan = plan_reclaim(facts);
    if (plan.action == ReclaimAction::wait && !has_room_to_wait(pass)) return {ReclaimAction::skip, plan.reason};
    return plan;
}

}  // namespace

std::optional<ReclaimPlan> plan_to_await_statistics(const Pass& pass, const MemoryUsage& usage) {
    if (pass.node.settings().reclaim == ReclaimPolicy::no) return std::nullopt;
    const auto wait = wait_for_statistics(usage, time_since_emptied(pass));
    if (!wait) return std::nullopt;
    if (may_await_statistics(pass)) return ReclaimPlan{ReclaimAction::wait, Reason::writeback, wait};
    if (pass.node.settings().reclaim == ReclaimPolicy::always || usage.cache > kIncidentallyShared) return std::nullopt;
    // For so small a cache nobody would look for processes that use it, but a reclaim would free the hidden part too.
    return ReclaimPlan{ReclaimAction::skip, Reason::writeback};
}

ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage, bool was_synced) {
    const Settings& settings = pass.node.settings();
    pass.outcome.kept_for.reset();
    if (settings.reclaim == ReclaimPolicy::no || !is_worth_reclaiming(usage)) return {ReclaimAction::skip};

    // Most of the directories that a sweep finds have nothing that anyone could want.
    const bool may_be_wanted = usage.cache > kNegligible || settings.reclaim == ReclaimPolicy::idle;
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
