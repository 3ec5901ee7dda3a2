// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/follower.h"
#include "common/proc/event_waiter.h"

namespace cgreap {
namespace {

// Lets the events of a burst of jobs gather, and a file that is being written be finished.
constexpr Duration kShortestSleep = 200ms;
constexpr Duration kTimeToInstall = 2s;

// Tells one version of a file from the next.
std::optional<std::pair<ino_t, Time>> version_of(const std::string& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) return std::nullopt;
    return std::pair{status.st_ino, modified_at(status)};
}

// Ends the follower, which another process then replaces.
struct ReplaceFollower {};

class FollowerProcess {
public:
    explicit FollowerProcess(const Invocation& invocation)
        : invocation_(invocation),
          config_(load_config(invocation)),
          state_(config_.state()),
          program_(read_program_path(own_pid())) {}

    void run() {
        Node(config_).layout().move_self_to_top();
        // Each step appends to its job's record, so only new and removed names wake the follower.
        waiter_.watch(state_.create().path(), {name_of(kFollowerRequest), name_of(kRecordFile), name_of(kMarkFile)},
                      EventWaiter::Changes::of_names);
        for (const auto& file : {settings_file_of(invocation_), plugstack_path(config_.slurm), program_})
            waiter_.watch(std::string(dir_name(file)), {std::string(base_name(file))},
                          EventWaiter::Changes::of_names_and_contents);
        try {
            follow(state_, {.open_node = [&] { return open_node(); },
                            .sleep = [&](const auto& pids, Duration time) { return sleep(pids, time); },
                            .log_error = [&](const std::string& message) { log_error(message); }});
        } catch (const ReplaceFollower&) {
            std::this_thread::sleep_for(kTimeToInstall);
            // After an uninstall there is no program to start, and so no follower.
            start_in_background(config_, {"sweep", "--follow"});
        } catch (const Error& error) {
            log_error(error.what());
            throw;
        }
    }

private:
    std::unique_ptr<Node> open_node() {
        if (version_of(program_) != version_of("/proc/self/exe")) throw ReplaceFollower{};
        collect_ended_children();
        config_ = load_config(invocation_);
        auto node = std::make_unique<Node>(config_);
        if (node->state().path() != state_.path()) throw ReplaceFollower{};
        return node;
    }

    void log_error(const std::string& message) const { open_log(config_).error("follower: " + message); }

    FollowerEvents sleep(const std::set<Pid>& awaited, Duration longest) {
        std::this_thread::sleep_for(kShortestSleep);
        const Events events = waiter_.wait(awaited, longest - kShortestSleep);
        FollowerEvents news{.exited = events.exited};
        for (const auto& file : events.changed_files)
            (dir_name(file) == state_.path() ? news.jobs_changed : news.settings_changed) = true;
        return news;
    }

    const Invocation& invocation_;
    Config config_;
    Store state_;
    std::string program_;
    EventWaiter waiter_;
};

}  // namespace

void run_follower(const Invocation& invocation) {
    refuse_suspension();
    FollowerProcess(invocation).run();
}

}  // namespace cgreap
