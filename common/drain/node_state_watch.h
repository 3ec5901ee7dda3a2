// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/node/node.h"

namespace cgreap {

// The follower's part in Drain and Resume. It looks at the node often, and asks the controller when the node has
// changed, and otherwise ever more rarely.
class NodeStateWatch {
public:
    // Returns when to call it again, or nothing once the node is settled.
    std::optional<Timestamp> update(Node& node);

private:
    static constexpr Duration kBetweenLooks = 10s;

    bool is_settled(Node& node);

    std::string last_seen_;
    std::string last_error_;
    Backoff requests_{kBetweenLooks, 2min};
};

}  // namespace cgreap
