// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/claims.h"

namespace cgreap {

// The two ways to work alone: a claim is taken or refused at once, and a turn is waited for.

// The claims in one file.
class Claims {
public:
    Claims(Store state, StateFile<Lock> lock) : state_(std::move(state)), lock_(lock) {}

    // Calls `work` with the claim, and returns false if another process has it.
    // Where StateDir cannot be written, `work` is called without one.
    bool try_with_claim(const std::function<void()>& work, off_t byte = 0);
    bool is_claimed(off_t byte = 0) const { return holder_of_claim(state_, lock_, byte).has_value(); }

private:
    Store state_;
    StateFile<Lock> lock_;
    std::optional<Fd> file_;
};

// The turn lasts for as long as the descriptor is open. Nothing if another process has kept it for the whole time.
// Where StateDir cannot be written there are no turns, and the descriptor is invalid.
std::optional<Fd> wait_for_turn(const Store& state, StateFile<Lock> lock, Duration longest, const FileKey& key = {});

}  // namespace cgreap
