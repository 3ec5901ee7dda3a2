// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/memory/account.h"
#include "common/node/finding.h"
#include "common/settings/settings.h"
#include "common/slurm/slurm_conf.h"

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
enum class ShortageStage { over, passing, present };
constexpr auto names(ShortageStage /*unused*/) { return std::array{"over", "passing", "present"}; }

struct Shortage {
    ShortageStage stage = ShortageStage::over;
    std::optional<Timestamp> since;  // when this stage began
    std::uint32_t relapses = 0;      // how often in a row it has come back within a day

    static void each_field(auto& shortage, auto visit) {
        visit("stage", shortage.stage);
        visit("since", shortage.since);
        visit("relapses", shortage.relapses);
    }
};

Shortage follow_shortage(const Shortage& before, MemorySupply supply, Timestamp now);

}  // namespace cgreap
