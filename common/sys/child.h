// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "common/base/ids.h"
#include "common/sys/entry.h"
#include "common/sys/fd.h"

namespace cgreap {

// A task in D state ignores SIGKILL, so nothing here waits for a child without a deadline.

// Runs `body` in a child whose standard streams are /dev/null: Slurm and NHC wait for their pipes to close.
Pid fork_child(const std::function<void()>& body);

// Kills a child, and collects it if it goes at once.
void abandon(Pid child);

// Collects whichever children have ended since they were abandoned.
void collect_ended_children();

// Starts a program in a session of its own, which has nothing of this process and is not waited for.
void start_detached(const std::vector<std::string>& command, const std::vector<std::string>& environment);

// Closes every descriptor above the standard three, but for one.
void close_all_but(const Fd& kept);

enum class LateChild { is_killed, goes_on };
std::optional<std::string> text_from_child(Deadline deadline, const std::function<std::string()>& work, LateChild late);

// Calls `work` in a child, for calls that may block in the kernel, and returns its result. Nothing if the deadline
// came first. An Error thrown there is thrown again here. The child has none of this process's descriptors, and so
// none of its locks.
template <class Work>
auto call_in_child(Deadline deadline, const Work& work, LateChild late = LateChild::is_killed) {
    const auto work_as_text = [&] { return to_text(work()); };
    const auto text = text_from_child(deadline, work_as_text, late);
    std::optional<decltype(work())> answer;
    if (text) from_text(*text, answer.emplace());
    return answer;
}

// Calls `work` in a child, and waits for as long as `keep_waiting` agrees. False if the child was abandoned.
bool supervise_child(const std::function<void()>& work, const std::function<bool()>& keep_waiting);

// Replaces this process. Returns errno if it cannot.
int execute(const std::vector<std::string>& command, const std::vector<std::string>& environment);

// A command ran and failed.
class CommandError : public Error {
public:
    CommandError(std::string_view command, int wait_status, std::string complaint);
    bool has_exited_with(int code) const;

    // What it wrote to standard error.
    const std::string& complaint() const { return *complaint_; }

private:
    int wait_status_;
    std::shared_ptr<const std::string> complaint_;  // shared, so that copying the error cannot fail
};

// The standard output of a command that exits with 0 in time. Throws otherwise.
// It also throws if the command writes `fatal_complaint` to standard error, whatever it exits with.
std::string run_command(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                        Duration limit, std::string_view fatal_complaint = {});

// The same for a question to systemd, which a node need not have. Empty if there is no answer.
std::string answer_of(const std::vector<std::string>& command, Duration limit);

// The same for an admin's program, which is given some input and whose output is of no interest.
// When the time is up, whatever it has started is killed with it.
void run_with_input(const std::string& program, const std::vector<std::string>& environment, std::string_view input,
                    Duration limit);

}  // namespace cgreap
