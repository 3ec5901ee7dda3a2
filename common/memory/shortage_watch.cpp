// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/memory/shortage_watch.h"

#include "common/memory/measure.h"
#include "common/sys/entry.h"

namespace cgreap {
namespace {

constexpr const char* kShortageFile = "memory-shortage";

Shortage read_shortage(const StateDir& state) {
    return first_of_kind<Shortage>(state.read(kShortageFile).value_or(""), "shortage").value_or(Shortage{});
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
    const auto supply = look_at_supply(node);
    if (!supply) return std::nullopt;
    const Shortage before = read_shortage(node.state());
    const Shortage after = follow_shortage(before, *supply, node.now());
    const std::string text = to_entry("shortage", after).encode();
    if (after.stage == before.stage) return after.stage;
    // On a StateDir that is full, an older stage must not keep the node drained for ever.
    if (!node.try_to_store([&] { replace_file(node.state().create(), kShortageFile, text); }))
        node.state().remove_if_there(kShortageFile);
    return after.stage;
}

}  // namespace cgreap
