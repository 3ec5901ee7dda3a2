// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <span>
#include <string>

#include "common/outcome/memory_holder.h"

namespace cgreap {

// "other files on tmpfs"
std::string part_in_words(MemoryPart part);

// "1.5G in container 0123456789ab, 200M in what job 7 left". It is escaped.
std::string holders_in_words(std::span<const MemoryHolder> holders);

// What to do about a part that has too much.
std::string advice_for(MemoryPart part);

}  // namespace cgreap
