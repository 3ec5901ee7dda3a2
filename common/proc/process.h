// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/sys/entry.h"
#include "common/sys/fd.h"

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

    CGREAP_FIELDS(pid, uid, command)
};

std::optional<Process> parse_process_status(std::string_view text);

std::vector<Pid> all_pids();
// Every process, but for the kernel threads where those can be told at little cost.
std::vector<Pid> user_space_pids();
std::optional<Process> read_process(Pid pid);
std::vector<Process> read_processes(std::span<const Pid> pids);

// How long after boot the process was forked, to a hundredth of a second.
std::optional<Duration> read_start_time(Pid pid);

// These two wait for a lock on the process's memory, which a stuck task may hold.
std::vector<std::string> read_arguments(Pid pid);
std::string read_environment_value(Pid pid, std::string_view name);

// Where the process's program was when it started, even if that file has been replaced since. Empty if unknown.
std::string read_program_path(Pid pid);

// One look at all that user_space_pids() gives. Whatever kills a process reads it afresh.
using ProcessTable = std::map<Pid, Process>;
ProcessTable read_process_table();

// Whether the process is in another namespace of this kind, such as "user", than this one is.
bool has_other_namespace(Pid pid, std::string_view kind);

// False if no process has this real uid.
bool may_have_process(Uid uid);

// A handle for signals, which stays with its process even if the pid is reused. It is a descriptor of /proc/PID,
// because EL8 can signal through that and has no pidfd_open. It is invalid, with errno set, if the process is gone.
Fd pin_process(Pid pid);

// Returns 0 or errno.
int signal_pinned(const Fd& pinned, int signal);

// Linux can from 5.1 on, and EL8 from 8.6 on.
bool can_signal_pinned();

// A handle that can be polled for the exit. It is invalid if the process is gone or the kernel has no pidfd_open.
Fd open_pidfd(Pid pid);

// A copy of one of the process's descriptors. It is invalid before Linux 5.6.
Fd copy_descriptor(const Fd& pidfd, int number);

}  // namespace cgreap
