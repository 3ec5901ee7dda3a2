// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/memory/account.h"
#include "epilog/render/json.h"

namespace cgreap {

// Each part on a line, with its largest holders.
std::string account_text(const MemoryAccount& account);

Json json_of(const std::optional<MemoryAccount>& account);
Json json_of(const std::vector<MemoryHolder>& holders);

}  // namespace cgreap
