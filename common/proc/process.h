// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/ids.h"

namespace cgreap {

// From /proc/PID/status, which is read without any lock that a stuck task could hold.
struct Process {
    Pid pid{};
    Pid parent{};
    Uid uid{};  // the real one: slurmstepd lends its effective uid to the user
    char state = '?';
    std::string command;
    bool has_memory = true;  // not a kernel thread, and not far into its exit
    bool kill_pending = false;
    std::uint64_t threads = 1;

    // A process whose first thread has exited shows as a zombie while its others run.
    bool has_ended() const { return (state == 'Z' || state == 'X') && threads <= 1; }

    static void each_field(auto& process, auto visit) {
        visit("pid", process.pid);
        visit("uid", process.uid);
        visit("command", process.command);
    }
};

// One line of /proc/PID/cgroup.
struct Membership {
    std::string controllers;  // empty for v2
    std::string path;
};

std::optional<Process> parse_process_status(std::string_view text);
std::vector<Membership> parse_memberships(std::string_view text);

// The path in the hierarchy that has the controller, or in v2 for an empty name.
std::optional<std::string> path_in(const std::vector<Membership>& memberships, std::string_view controller);

std::vector<Pid> all_pids();
// Every process, but for the kernel threads where those can be told at little cost.
std::vector<Pid> user_space_pids();
std::optional<Process> read_process(Pid pid);
std::vector<Process> read_processes(std::span<const Pid> pids);
std::vector<Membership> read_memberships(Pid pid);

// How long after boot the process was forked, to a hundredth of a second.
std::optional<Duration> read_start_time(Pid pid);

// These two wait for a lock on the process's memory, which a stuck task may hold.
std::vector<std::string> read_arguments(Pid pid);
std::string read_environment_value(Pid pid, std::string_view name);

// Where the process's program was when it started, even if that file has been replaced since. Empty if unknown.
std::string read_program_path(Pid pid);

// A file below /proc/PID. Empty if the process is gone or the kernel withholds it.
std::string read_proc_file(Pid pid, std::string_view name);

// On v1 a task that is exiting shows in the top cgroup of every hierarchy, so those are left out, as are kernel
// threads.
std::map<Pid, Process> running_processes();

// Whether the process is in another namespace of this kind, such as "user", than this one is.
bool has_other_namespace(Pid pid, std::string_view kind);

// False if no process has this real uid.
bool may_have_process(Uid uid);

Pid own_pid();

}  // namespace cgreap
