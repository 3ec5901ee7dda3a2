// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "common/base/bytes.h"
#include "common/base/ids.h"
#include "common/state/state_dir.h"

namespace cgreap {

// A process that a health check has found to be a critical fault.
struct FaultyProcess {
    std::string kind;  // "escape" or "device_holder"
    Pid pid{};

    static void each_field(auto& process, auto visit) {
        visit("kind", process.kind);
        visit("pid", process.pid);
    }
};

// What Drain and Resume remember until the next boot.
class DrainStore {
public:
    explicit DrainStore(StateDir state) : state_(std::move(state)) {}

    // The node is settled when the controller was last seen to have nothing that cgreap would have to take back.
    // This gives the size that slurmd's log had then, or nothing if the node is not settled.
    std::optional<Bytes> settled_at_log_size() const;
    void settle(Bytes log_size) const;
    void unsettle() const;

    std::vector<FaultyProcess> faulty_processes() const;
    void save_faulty_processes(const std::vector<FaultyProcess>& processes) const;

    // Lets one process at a time change the node's state. It goes ahead without the lock after a few seconds.
    Fd lock() const;

private:
    StateDir state_;
};

// When cgreap has lifted Slurm's own drain. It is kept in slurmd's spool folder, which outlasts a reboot.
std::vector<Time> read_resume_times(const std::string& spool_dir, const std::string& node);
void save_resume_times(const std::string& spool_dir, const std::string& node, const std::vector<Time>& times);

}  // namespace cgreap
