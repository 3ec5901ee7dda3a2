// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/outcome/outcome.h"
#include "common/state/locks.h"
#include "common/state/state_dir.h"

namespace cgreap {

// A notable outcome on its way to OutcomeProgram.
struct Notice {
    std::vector<std::string> events;  // what is new: "stuck", "oom", "leftovers" or "failed"
    Outcome outcome;

    static void each_field(auto& notice, auto visit) {
        visit("events", notice.events);
        visit("outcome", notice.outcome);
    }
};

// Notices wait here, so that a thousand of them are not a thousand processes. One sender at a time takes them.
// It gives up its claim before it looks at the queue for the last time, so none is forgotten.
class OutcomeQueue {
public:
    explicit OutcomeQueue(StateDir state) : state_(std::move(state)) {}

    // Throws if 1 MiB of them is waiting already.
    void add(const Notice& notice) const;
    std::vector<Notice> take_all() const;
    bool is_empty() const;
    Claims sender_claim() const { return {state_, "notices.lock"}; }

private:
    StateDir state_;
};

}  // namespace cgreap
