// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/finding.h"
#include "common/memory/account.h"

namespace cgreap {

// Whether jobs can get the memory that Slurm hands out, and when a shortage is over.

// RealMemory less MemSpecLimit. With config_overrides the admin may promise more than the node has on purpose,
// and that excess is left out.
std::optional<Bytes> memory_handed_out(const SlurmConf& conf, std::string_view node_name, Bytes total);

enum class MemorySupply { ample, barely_enough, too_little };

MemorySupply judge_supply(const MemoryAccount& account, const Settings& settings);

// A finding of the kind "memory", with the largest causes.
std::optional<Finding> judge_memory(const MemoryAccount& account, const Settings& settings);

// A shortage is passing while the memory is back, but has not yet stayed for long enough.
CGREAP_NAMED_ENUM(ShortageStage, over, passing, present)

struct Shortage {
    ShortageStage stage = ShortageStage::over;
    std::optional<Timestamp> since;  // when this stage began
    std::uint32_t relapses = 0;      // how often in a row it has come back within a day

    CGREAP_FIELDS(stage, since, relapses)
};

Shortage follow_shortage(const Shortage& before, MemorySupply supply, Timestamp now);

// Nothing if the memory cannot be read.
std::optional<bool> is_short_of_memory(Node& node);

// For Drain=memory. Follows the shortage, and returns whether it is a reason to drain the node, or to keep it drained.
bool is_reason_for_drain(Node& node, bool is_drained_for_memory);

// Whether a shortage that an earlier look has found is still not over.
bool has_lasting_shortage(Node& node);

}  // namespace cgreap
