// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/shortage_watch.h"

#include "common/memory/measure.h"
#include "common/sys/child.h"
#include "common/sys/entry.h"

namespace cgreap {
namespace {

constexpr const char* kShortageFile = "memory-shortage";

Shortage read_shortage(const StateDir& state) {
    return first_of_kind<Shortage>(state.read(kShortageFile).value_or(""), "shortage").value_or(Shortage{});
}

// Some drivers keep freed pages in pools that meminfo does not show, and give them back only when they are asked to.
void run_shrinkers() {
    constexpr Duration kLongestShrinking = 5s;
    call_in_child(Deadline(kLongestShrinking), [] { return Dir::open("/proc/sys/vm").write("drop_caches", "2") == 0; });
}

}  // namespace

bool is_shortage_noted(const Node& node) { return read_shortage(node.state()).stage != ShortageStage::over; }

std::optional<MemorySupply> look_at_supply(Node& node) {
    std::optional<MemorySupply> supply;
    const auto error = failure_of([&] {
        LocalNode local(node.config());
        supply = judge_supply(take_quick_memory_account(local), node.settings());
    });
    if (error) node.log().debug("phase=account error=\"{}\"", *error);
    return supply;
}

std::optional<ShortageStage> watch_shortage(Node& node) {
    auto supply = look_at_supply(node);
    const Shortage before = read_shortage(node.state());
    const bool would_begin = supply == MemorySupply::too_little && before.stage != ShortageStage::present;
    if (would_begin && node.present_jobs(0ms).empty()) {
        run_shrinkers();
        supply = look_at_supply(node);
    }
    if (!supply) return std::nullopt;
    const Shortage after = follow_shortage(before, *supply, node.now());
    const std::string text = to_entry("shortage", after).encode();
    if (after.stage == before.stage) return after.stage;
    // On a StateDir that is full, an older stage must not keep the node drained for ever.
    if (!node.try_to_store([&] { replace_file(node.state().create(), kShortageFile, text); }))
        node.state().remove_if_there(kShortageFile);
    return after.stage;
}

}  // namespace cgreap
