// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <functional>

#include "common/sys/dir.h"

namespace cgreap {

// Both walks take two descriptors and no recursion at any depth, and never enter another mount.

// Visits a cgroup and all below it, parents first.
void for_each_cgroup(const Dir& top, const std::function<void(const Dir&)>& visit);

// Removes the cgroups below `top`, children first, until `removed` reaches `most`. Busy ones are passed over.
void remove_cgroups_below(const Dir& top, std::size_t& removed, std::size_t most);

// rmdir. False if the cgroup has tasks or children.
bool remove_cgroup(const Dir& parent, const std::string& name, std::size_t& removed);

}  // namespace cgreap
