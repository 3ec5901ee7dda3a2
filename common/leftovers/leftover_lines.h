// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/outcome/outcome.h"
#include "common/outcome/removed_thing.h"

namespace cgreap {

std::string killed_stray_line(const Outcome& outcome, const Process& stray, bool is_proven);
std::string device_holder_line(const Outcome& outcome, const Process& holder, std::string_view device);
std::string would_go_line(const Outcome& outcome, const Leftover& leftover);
// For what was removed after a user's last process had gone.
std::string late_removal_line(std::string_view user, const LeftoverCounts& counts);
std::string late_stray_line(std::string_view user, const Process& stray, bool is_proven);

std::string removed_line(std::string_view user, const RemovedThing& thing);

}  // namespace cgreap
