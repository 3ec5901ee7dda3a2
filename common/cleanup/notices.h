// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/job/node.h"

namespace cgreap {

// A notable outcome on its way to OutcomeProgram.
struct Notice {
    std::vector<std::string> events;  // what is new: "stuck", "oom", "leftovers" or "failed"
    Outcome outcome;

    CGREAP_FIELDS(events, outcome)
};

// Notices wait in a file, so that a thousand of them are not a thousand processes. One sender at a time takes them.
// It gives up its claim before it looks at that file for the last time, so none is forgotten.
void send_waiting_notices(const Store& state, const std::function<void(const Notice&)>& send);

// Queues the events between two passes for OutcomeProgram, and has a process of its own run the program.
void notify_outcome_program(Node& node, const Outcome& before, const Outcome& after);

}  // namespace cgreap
