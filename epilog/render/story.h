// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/explain/story.h"
#include "epilog/render/json.h"

namespace cgreap {

std::string story_text(const Story& story);
Json json_of(const Story& story);

std::string stuck_task_text(const StuckTask& task);

}  // namespace cgreap
