// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/cache_policy.h"

#include <tuple>

namespace cgreap {
namespace {

constexpr std::ptrdiff_t kPlacesOfEachKind = 8;

std::optional<WantedCache> wanted_by_stream(const CacheFacts& facts, const Settings& settings) {
    if (!facts.in_stream || facts.another_user_has_whole_node) return std::nullopt;
    if (facts.usage.cache <= facts.usage.few_pages()) return std::nullopt;
    const Duration warm_for = settings.keep_warm - facts.since_users_last_job;
    if ((!facts.user_has_other_job && warm_for <= 0ms) || !facts.has_place_among_kept()) return std::nullopt;
    return WantedCache{KeptFor::stream, facts.user_has_other_job ? std::nullopt : std::optional(warm_for)};
}

std::optional<WantedCache> wanted_by_processes(const CacheFacts& facts) {
    if (facts.usage.cache <= kIncidentallyShared) return std::nullopt;
    if (facts.usage.mapped > kIncidentallyShared) return WantedCache{KeptFor::mapped_files};
    const auto open = facts.in_open_files();
    if (!open) return WantedCache{KeptFor::unreadable_files};
    if (*open > kIncidentallyShared) return WantedCache{KeptFor::open_files};
    return std::nullopt;
}

auto age_of_job(const Outcome& job) { return std::tuple(job.run_started.value_or(job.began).uptime, job.job); }

}  // namespace

std::optional<WantedCache> judge_cache(const CacheFacts& facts, const Settings& settings) {
    if (settings.reclaim == ReclaimPolicy::always) return std::nullopt;
    std::optional<WantedCache> wanted;
    if (!settings.share_grace || facts.waited < *settings.share_grace) {
        wanted = wanted_by_stream(facts, settings);
        if (!wanted) wanted = wanted_by_processes(facts);
    }
    if (wanted && settings.share_grace) {
        const Duration grace_left = *settings.share_grace - facts.waited;
        wanted->ends_in = std::min(wanted->ends_in.value_or(grace_left), grace_left);
    }
    if (!wanted && settings.reclaim == ReclaimPolicy::idle && facts.node_has_job)
        return WantedCache{KeptFor::running_jobs};
    return wanted;
}

bool has_place_among_kept(const Outcome& job, std::span<const Outcome> others) {
    const auto place_by_age = [&](const Outcome& one) {
        const auto is_earlier = [&](const Outcome& other) {
            return other.uid == one.uid && age_of_job(other) < age_of_job(one);
        };
        const auto earlier_jobs_of_user = std::ranges::count_if(others, is_earlier) + (is_earlier(job) ? 1 : 0);
        return std::tuple(earlier_jobs_of_user, age_of_job(one));
    };
    const auto own_place = place_by_age(job);
    const auto is_older = [&](const Outcome& other) { return place_by_age(other) < own_place; };
    const auto is_larger = [&](const Outcome& other) {
        return std::tie(other.left, job.job) > std::tie(job.left, other.job);
    };
    return std::ranges::count_if(others, is_older) < kPlacesOfEachKind ||
           std::ranges::count_if(others, is_larger) < kPlacesOfEachKind;
}

std::optional<Timestamp> last_job_end(const Node& node, const FileKey& user) {
    return node.state().load(kLastJobEndFile, user).value_or(LastJobEnd{}).last_job_end;
}

std::optional<Timestamp> last_end_of_any_job(const Node& node) {
    std::optional<Timestamp> last;
    for (const auto& [user, changed] : node.state().list(kLastJobEndFile))
        last = std::max(last, last_job_end(node, user));
    return last;
}

void note_place_in_stream(Node& node, const Job& job, EndedMark& mark) {
    const auto uid = job.record ? job.record->run.uid : mark.uid;
    if (!uid) return;
    const auto last_end = last_job_end(node, *uid);
    const Timestamp started = job.record ? job.record->run.started : mark.at;
    mark.follows_users_job = last_end && started - *last_end <= node.settings().keep_warm;
    node.try_to_store([&] { node.state().save(kLastJobEndFile, {mark.at}, *uid); });
}

}  // namespace cgreap
