// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/compose.h"

#include <fmt/format.h>

namespace cgreap::detail {

std::string vcompose(fmt::string_view pattern, fmt::format_args args) { return fmt::vformat(pattern, args); }

}  // namespace cgreap::detail
