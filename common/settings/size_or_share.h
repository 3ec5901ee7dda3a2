// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.h"

namespace cgreap {

// An amount of memory that is given as a size, or as a share of some whole.
struct SizeOrShare {
    std::string text;  // as it was given
    Bytes size;
    double share = 0;

    Bytes of(Bytes whole) const {
        return size + Bytes{static_cast<std::uint64_t>(static_cast<double>(whole.count) * share)};
    }
};

// "2.5%", "512M" or "1.5GiB". A bare number is mebibytes, as in slurm.conf.
std::optional<SizeOrShare> parse_size_or_share(std::string_view text);

}  // namespace cgreap
