// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/cache_policy.h"
#include "common/cache/reclaim.h"

namespace cgreap {
namespace {

// No event says that a process has closed or unmapped a file, so it is looked for again this often at least.
constexpr Duration kLongestRecheck = 1min;
constexpr Duration kShortestRecheck = 5s;

bool is_given_a_place(const Pass& pass) {
    auto kept = unfinished_outcomes(pass.node);
    std::erase_if(kept, [&](const Outcome& other) { return other.job == pass.job.name || !other.keeps_cache(); });
    return has_place_among_kept(pass.outcome, kept);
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
    auto files = pass.node.cache_in_open_files();
    if (!files) return std::nullopt;
    const std::set<CgroupId> cgroups = pass.tree.memory_cgroups();
    std::erase_if(*files, [&](const OpenFileCache& file) { return !cgroups.contains(file.cgroup); });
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

// Nothing if nobody wants the cache.
std::optional<Duration> time_to_keep(const Pass& pass, const MemoryUsage& usage) {
    const Settings& settings = pass.node.settings();
    // Most of the directories that a sweep finds have nothing that anyone could want.
    if (usage.cache <= usage.few_pages() && settings.reclaim != ReclaimPolicy::idle) return std::nullopt;
    const auto wanted = judge_cache(cache_facts_of(pass, usage), settings);
    if (!wanted) return std::nullopt;
    pass.outcome.kept_for = wanted->kept_for;

    const bool depends_on_files = wanted->kept_for != KeptFor::stream && wanted->kept_for != KeptFor::running_jobs;
    const Duration period =
        depends_on_files ? std::clamp(settings.keep_warm, kShortestRecheck, kLongestRecheck) : kLongestRecheck;
    // Counted from boot, so that all kept caches come due together.
    const Duration until_recheck = period - pass.node.now().uptime % period;
    return std::min(until_recheck, wanted->ends_in.value_or(period));
}

AdmissionFacts admission_facts_of(const Pass& pass) {
    const PassOptions& options = pass.options;
    const bool is_urgent = options.slurm_awaits_reclaim() || pass.node.settings().reclaim == ReclaimPolicy::always;
    const bool is_named_by_run = std::ranges::all_of(pass.job.dirs, is_sluid, &JobDir::name);
    const Reason last_wait = pass.progress.waits_for;

    AdmissionFacts facts;
    facts.slurm_awaits_reclaim = options.slurm_awaits_reclaim();
    facts.is_in_hurry = is_urgent || !options.is_background || !options.is_recorded;
    facts.can_be_inherited = !pass.node.layout().traits().hold_renames && !is_named_by_run;
    facts.has_state = pass.is_dry_run || pass.job.own_mark != OwnMark::unstored;
    facts.was_admitted =
        last_wait == Reason::statistics || last_wait == Reason::writeback || last_wait == Reason::shared_cache;
    facts.has_place_among_kept = [&] { return is_given_a_place(pass); };
    facts.count_waiting_jobs = [&] { return pass.node.state().list(kProgressFile).size(); };
    return facts;
}

}  // namespace

ReclaimPlan plan_reclaim_for(const Pass& pass, const MemoryUsage& usage, bool was_synced) {
    pass.outcome.kept_for.reset();
    if (pass.node.settings().reclaim == ReclaimPolicy::no) return {};
    const Timestamp now = pass.node.now();
    MemoryFacts facts{pass.node.layout().traits(), usage};
    // Only the plans for a cache or for many kernel objects depend on the node's figures.
    if (usage.cache > Bytes{} || usage.slab > kNegligible) facts.node = pass.node.node_memory();
    facts.was_synced = was_synced;
    facts.waited = now - pass.outcome.began;
    facts.empty_for = now - pass.outcome.emptied.value_or(now);
    facts.wanted_for = [&] { return time_to_keep(pass, usage); };

    ReclaimPlan plan = plan_reclaim(facts);
    if (const auto refusal = plan.waits ? refusal_to_wait(plan, usage, admission_facts_of(pass)) : std::nullopt) {
        plan.waits = false;
        plan.obstacle = *refusal;
    }
    pass.node.log().debug(
        "job={} may_reclaim={} waits={} because={} cache={} mapped={} dirty={} writeback={} shmem={} slab={}",
        pass.job.name, plan.may_reclaim, plan.waits, plan.obstacle, usage.cache, usage.mapped, usage.dirty,
        usage.writeback, usage.shared, usage.slab);
    return plan;
}

}  // namespace cgreap
