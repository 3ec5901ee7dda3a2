// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/base/names.h"
#include "common/proc/process.h"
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

struct Stepd {
    Pid pid{};
    JobId job{};
    std::string step;
    std::string sluid;  // of the directory that it is in, if that is named so
};

// "slurmstepd: [JOB.STEP]"
std::optional<Stepd> parse_stepd_title(Pid pid, std::string_view title);

// Nothing unless the process is a slurmstepd that root started. A user can fake the title, but not the uid.
std::optional<Stepd> read_stepd(Pid pid);

// The same test without the title, whose reading can block.
bool is_running_stepd(Pid pid);

// Every slurmstepd on this host, but for those whose cgroup shows that they serve another node.
std::vector<Stepd> find_stepds(std::string_view node);

enum class Presence { absent, unknown, present };

constexpr auto names(Presence /*unused*/) { return std::array{"absent", "unknown", "present"}; }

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
