// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/report/log_message.h"

namespace cgreap {

// A line about a drain, or about a stuck job that may have led to one.
struct NodeEvent {
    MessageKind kind = MessageKind::detail;
    std::string node;
    Time time;
    std::string reason;
    std::string user;
};

struct Outage {
    std::string node;
    std::string reason;
    std::string user;  // whose job was stuck
    std::optional<Time> began;
    std::optional<Time> ended;
};

// Pairs each drain with its end. The events may be in any order.
std::vector<Outage> find_outages(std::vector<NodeEvent> events);

}  // namespace cgreap
