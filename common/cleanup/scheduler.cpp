// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/scheduler.h"

namespace cgreap {

void Scheduler::begin_round(FollowerEvents events) {
    events_ = std::move(events);
    earlier_ = std::exchange(waiting_, {});
}

bool Scheduler::is_due(Node& node, const std::string& name, const std::string& circumstances) {
    const auto found = earlier_.find(name);
    if (found == earlier_.end()) return true;
    auto& [wait, tries] = found->second;
    const bool has_exited = wait.awaited && events_.exited.contains(*wait.awaited);
    const bool has_ended =
        wait.awaited_job && std::ranges::count(node.present_jobs(200ms), *wait.awaited_job, &PresentJob::id) == 0;
    const bool has_news = events_.settings_changed || (wait.ends_with_any_job && events_.jobs_changed);
    if (has_exited || has_ended || has_news || wait.circumstances != circumstances) tries = {};
    if (tries.is_due(node.now())) return true;
    waiting_.insert(*found);
    return false;
}

void Scheduler::put_off(Node& node, const std::string& name, Wait wait) {
    Backoff tries = earlier_.contains(name) ? earlier_.at(name).tries : Backoff();
    tries.note_try(node.now(), wait.pause, wait.longest_pause);
    waiting_[name] = {std::move(wait), tries};
}

void Scheduler::note_error(Node& node, const std::string& name, const std::optional<std::string>& error) {
    if (!error) errors_.erase(name);
    if (error && std::exchange(errors_[name], *error) != *error) node.log().error(*error);
}

std::set<Pid> Scheduler::awaited_processes() const {
    std::set<Pid> pids;
    for (const auto& [name, waiting] : waiting_) {
        if (waiting.wait.awaited) pids.insert(*waiting.wait.awaited);
    }
    return pids;
}

Duration Scheduler::time_to_sleep(Timestamp now) const {
    Duration time = kLongestSleep;
    for (const auto& [name, waiting] : waiting_) time = std::min(time, waiting.tries.next_try() - now);
    return time;
}

}  // namespace cgreap
