// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>

#include "common/sys/dir.h"

namespace cgreap {

// Ids from here on are made up by `srun --no-allocate`. Such a job has no epilog, and the controller does not know it.
inline constexpr JobId kFirstNoAllocateJob{0xffff0000};

// SPOOL/NODE_JOB.STEP[.COMPONENT]
struct SocketName {
    std::string node;
    JobId job{};
};

std::optional<SocketName> parse_socket_name(std::string_view name);

CGREAP_NAMED_ENUM(Presence, absent, unknown, present)

// What the node shows of a job's slurmstepds.
struct StepdProbe {
    Presence listening = Presence::absent;
    std::set<Time> sockets;       // when each was made, those of dead slurmstepds included
    std::set<std::string> nodes;  // the node names in them
    std::optional<Pid> process;   // one that lives on without a socket

    Presence presence() const { return process ? Presence::present : listening; }
};

// The slurmstepd sockets in the spool directory. One listens before its job's first cgroup is made.
class StepdSockets {
public:
    // With `node` empty, every socket counts, whichever node it names.
    StepdSockets(const std::string& spool_dir, std::string node);

    StepdProbe probe(JobId job, std::string_view ignored_socket = {});

    // The jobs with a socket that listens, or may.
    std::set<JobId> listening_jobs();

private:
    void refresh();
    Presence connect_to(const std::string& name) const;

    Dir spool_;
    std::string node_;
    std::multimap<JobId, std::string> sockets_;
    std::optional<Time> listed_version_;
};

}  // namespace cgreap
