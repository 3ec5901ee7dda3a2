// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/entry.h"
#include "common/sys/host.h"

namespace cgreap {

// The files from which something was worked out, so that a stored result can be told from a stale one.
struct Sources {
    std::string boot = boot_id();
    std::vector<std::string> patterns;
    std::vector<std::string> versions;

    // Takes a path or a glob, which need not match anything. Call it before the files are read.
    void add(const std::string& pattern);
    void add(const Sources& others);
    // False in any doubt, and after a reboot. It opens each file, and so it can block.
    bool are_unchanged() const;

    CGREAP_FIELDS(boot, patterns, versions)
};

}  // namespace cgreap
