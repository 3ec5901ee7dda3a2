// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/user_waits.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/leftovers/user_cleanup.h"

namespace cgreap {

// Returns whether something still waits.
bool UserWaits::try_again(Node& node, Uid uid, Wait& wait) {
    Removal removal{.something_waits = true};
    const auto error = failure_of([&] { removal = clean_up_after_user(node, uid); });
    if (error && *error != wait.last_error)
        node.log().error(fmt::format("the leftovers of uid {} wait, because {}", uid, *error));
    wait.last_error = error.value_or("");
    // Waiting for each of a series of short processes would keep the follower busy for as long as they come.
    const auto started = removal.awaited ? read_start_time(*removal.awaited) : std::nullopt;
    const bool lasts = started && node.now().uptime - *started >= 1s;
    wait.awaited = lasts ? removal.awaited : std::nullopt;
    wait.awaited_job = removal.awaited_job;
    wait.tries.note_try(node.now());
    return removal.something_waits;
}

std::optional<Timestamp> UserWaits::update(Node& node, const std::set<Pid>& exited, bool settings_changed) {
    std::map<Uid, Wait> earlier = std::exchange(waits_, {});
    std::optional<Timestamp> next_call;
    for (const Uid uid : waiting_users(node)) {
        Wait wait = earlier[uid];
        const std::size_t periods = UserStore(node.state(), uid).stay().periods.size();
        const bool has_process_ended = wait.awaited && exited.contains(*wait.awaited);
        const bool has_job_ended =
            wait.awaited_job && std::ranges::count(node.present_jobs(200ms), *wait.awaited_job, &PresentJob::id) == 0;
        const bool has_changed = settings_changed || wait.periods != periods || has_process_ended || has_job_ended;
        if (has_changed) wait.tries.start_over();
        wait.periods = periods;
        if (wait.tries.is_due(node.now()) && !try_again(node, uid, wait)) continue;
        next_call = std::min(next_call.value_or(wait.tries.next_try()), wait.tries.next_try());
        waits_.emplace(uid, std::move(wait));
    }
    return next_call;
}

std::set<Pid> UserWaits::awaited_processes() const {
    std::set<Pid> pids;
    for (const auto& [uid, wait] : waits_) {
        if (wait.awaited) pids.insert(*wait.awaited);
    }
    return pids;
}

}  // namespace cgreap
