// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "common/state/outcome.h"

namespace cgreap {

// What a job waits for, to follow "waiting for".
std::string_view awaited_thing(Reason reason);

// Where an unfinished job stands, in a few words.
std::string standing_of(const Outcome& outcome);

std::string_view cause_in_words(StuckCause cause);

}  // namespace cgreap
