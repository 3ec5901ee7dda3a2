// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>

#include "common/state/state_dir.h"

namespace cgreap {

// cgreap's own locks are files in StateDir, because any user can lock a cgroup. They end with their process, so a
// crash leaves nothing stale. There are two kinds: a claim is taken or refused at once, and a turn is waited for.

// The claims in one file. Each is a lock on one byte, which others can test without taking it.
class Claims {
public:
    Claims(StateDir state, const char* file_name) : state_(std::move(state)), file_name_(file_name) {}

    // Calls `work` with the claim, and returns false if another process has it.
    // Where StateDir cannot be written, `work` is called without one.
    bool try_with_claim(const std::function<void()>& work, off_t byte = 0);

    bool is_claimed(off_t byte = 0) const;

private:
    StateDir state_;
    const char* file_name_;
    std::optional<Fd> file_;
};

// A claim that several processes can have at once. It lasts for as long as the descriptor is open.
Fd share_claim(const Dir& dir, const char* file_name);
bool has_claim(const std::optional<Dir>& dir, const char* file_name, off_t byte = 0);

// The turn lasts for as long as the descriptor is open. Nothing if another process has kept it for the whole time.
// Where StateDir cannot be written there are no turns, and the descriptor is invalid.
std::optional<Fd> wait_for_turn(const StateDir& state, const std::string& file_name, Duration longest);

}  // namespace cgreap
