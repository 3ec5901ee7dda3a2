// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>

#include "common/base/clock.h"
#include "common/base/ids.h"
#include "common/state/state_dir.h"

namespace cgreap {

// UID.user: when each user last had a job end on this node.
class UserStore {
public:
    explicit UserStore(StateDir state) : state_(std::move(state)) {}

    std::optional<Timestamp> last_job_end(Uid uid) const;
    void note_job_end(Uid uid, Timestamp at) const;

private:
    StateDir state_;
};

}  // namespace cgreap
