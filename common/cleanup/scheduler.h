// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// Makes the tries at something ever rarer. Each pause is twice the one before it, up to a limit.
class Backoff {
public:
    bool is_due(Timestamp now) const { return pause_ == 0ms || now >= next_try_; }
    Timestamp next_try() const { return next_try_; }

    void note_try(Timestamp now, Duration first_pause, Duration longest_pause) {
        pause_ = std::clamp(pause_ * 2, first_pause, longest_pause);
        next_try_ = now + pause_;
    }

private:
    Duration pause_{};
    Timestamp next_try_;
};

// What has happened while the follower slept.
struct FollowerEvents {
    std::set<Pid> exited;
    bool jobs_changed = false;
    bool settings_changed = false;
};

inline constexpr Duration kLongestSleep = 10min;

// When something is to be tried again. A new setting ends every wait.
struct Wait {
    Duration pause{};
    Duration longest_pause = pause;  // the pause doubles up to this, for as long as nothing changes
    std::string circumstances;       // the wait ends when they differ
    std::optional<Pid> awaited;      // or when this process exits
    std::optional<JobId> awaited_job;
    bool ends_with_any_job = false;  // or when a job starts or ends
};

// All that the follower waits for: jobs, users, the node's state and the backstop. Each has a name.
// Whatever is due in a round and is not put off again, or is not asked about, is done with.
class Scheduler {
public:
    void begin_round(FollowerEvents events);
    bool is_due(Node& node, const std::string& name, const std::string& circumstances = "");
    void put_off(Node& node, const std::string& name, Wait wait);
    // Logs an error, unless the last try of that name has had the same.
    void note_error(Node& node, const std::string& name, const std::optional<std::string>& error);

    void drop(const std::string& name) { waiting_.erase(name); }

    bool is_empty() const { return waiting_.empty(); }
    std::size_t size() const { return std::max(waiting_.size(), earlier_.size()); }
    std::set<Pid> awaited_processes() const;
    Duration time_to_sleep(Timestamp now) const;

private:
    struct Waiting {
        Wait wait;
        Backoff tries;
    };

    FollowerEvents events_;
    std::map<std::string, Waiting> waiting_;
    std::map<std::string, Waiting> earlier_;  // as the last round has left them
    std::map<std::string, std::string> errors_;
};

}  // namespace cgreap
