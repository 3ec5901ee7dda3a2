// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/wait.h>

#include <functional>
#include <memory>

#include "common/sys/error.h"
#include "common/sys/fd.h"

namespace cgreap {

// A task in D state ignores SIGKILL, so nothing here waits for a child without a deadline.

// Runs `body` in a child whose standard streams are /dev/null: Slurm and NHC wait for their pipes to close.
Pid fork_child(const std::function<void()>& body);

// Its status, or nothing if the deadline came first.
std::optional<int> wait_for_exit(Pid child, Deadline deadline);

// Kills a child, and collects it if it goes at once.
void abandon(Pid child);

// The numbers of the descriptors above the standard three, but for one.
std::vector<int> descriptors_but(const Fd& kept);
void close_all_but(const Fd& kept);

// Appends what comes from a pipe. False if the deadline came before its end.
bool read_until_closed(const Fd& pipe, std::string& text, Deadline deadline);

// Replaces this process. Returns errno if it cannot.
int execute(const std::vector<std::string>& command, const std::vector<std::string>& environment);

// A program ran and failed.
class ProgramError : public Error {
public:
    ProgramError(std::string_view program, int wait_status, std::string complaint);

    bool has_exited_with(int code) const { return WIFEXITED(wait_status_) && WEXITSTATUS(wait_status_) == code; }
    // What it wrote to standard error.
    const std::string& complaint() const { return *complaint_; }

private:
    int wait_status_;
    std::shared_ptr<const std::string> complaint_;  // shared, so that copying the error cannot fail
};

struct Program {
    std::vector<std::string> command;
    std::vector<std::string> environment;
    Duration limit{};                  // after this it is killed, with whatever it has started
    std::string_view fatal_complaint;  // on standard error, this is a failure whatever the program exits with
    Fd input;
    // Returns false if the deadline came first. Without it, the output is thrown away.
    std::function<bool(const Fd& output, Deadline)> read_output;
};

// Throws unless the program exits with 0 in time.
void run_program(const Program& program);
// The same, and it returns the standard output.
std::string output_of(Program program);

// A file and not a pipe, so that nobody has to be at its other end.
Fd make_memory_file(std::string_view text = {});

// For a child. Gives it a session of its own, and the signals with which an admin would end it. slurmd blocks those.
void detach();

// The worker's end of the pipe on which the epilog's handover, and with it Slurm, waits.
class Handover {
public:
    explicit Handover(Fd pipe) : pipe_(std::move(pipe)) { pipe_.keep_from_children(); }

    const Fd& pipe() const { return pipe_; }

    // Replaces the foreground's deadline.
    void wait_at_most(Duration from_now);
    void release() { pipe_ = Fd(); }
    // Tells the foreground the errno with which the worker could not be started.
    void fail(int code);

private:
    Fd pipe_;
};

// Starts `worker` in a session of its own, and returns when it lets go, dies or runs out of time.
// The caller only forks and polls, so nothing that the worker meets can block it.
// Returns 0, or what the worker gave to fail().
int hand_over(const std::function<void(Handover&)>& worker);

}  // namespace cgreap
