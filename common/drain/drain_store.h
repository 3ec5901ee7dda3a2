// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "common/base/bytes.h"
#include "common/base/ids.h"
#include "common/settings/settings.h"
#include "common/state/locks.h"
#include "common/state/state_dir.h"

namespace cgreap {

// A process that a health check has found to be a critical fault.
struct FaultyProcess {
    std::optional<DrainKind> kind;
    Pid pid{};
    std::optional<std::int64_t> started;  // in milliseconds from boot, which tells it from a later one with that pid
    std::string job;

    static void each_field(auto& process, auto visit) {
        visit("kind", process.kind);
        visit("pid", process.pid);
        visit("started", process.started);
        visit("job", process.job);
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

    // Lets one process at a time change the node's state. It goes ahead without its turn after a few seconds.
    std::optional<Fd> take_turn() const { return wait_for_turn(state_, "node-state.lock", 4s); }

private:
    StateDir state_;
};

// What cgreap-unkillable found, just before Slurm put "Kill task failed" in the place of the node's reason.
struct EarlierDrain {
    std::string reason;  // empty if the controller did not say whether the node was in service
    Time noted;

    static void each_field(auto& drain, auto visit) {
        visit("reason", drain.reason);
        visit("noted", drain.noted);
    }
};

// Nothing if the node was in service. It is kept in slurmd's spool folder, which outlasts a reboot.
std::optional<EarlierDrain> read_earlier_drain(const Settings& settings);
void save_earlier_drain(const Settings& settings, const std::optional<EarlierDrain>& drain);

// Whether a setting, or a reason that has to be put back, gives cgreap a say in the node's state.
bool looks_after_node_state(const Settings& settings);

// When cgreap has lifted Slurm's own drain. That is kept there too.
std::vector<Time> read_resume_times(const Settings& settings);
void save_resume_times(const Settings& settings, const std::vector<Time>& times);

}  // namespace cgreap
