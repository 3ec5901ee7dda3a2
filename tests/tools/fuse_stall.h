// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

namespace cgreap {

// Mounts a FUSE filesystem whose server takes each request and never answers. Whoever then looks at a file there
// is in D state and survives SIGKILL, until this process ends.
[[noreturn]] void serve_stalled_fuse(const std::string& mount_point);

}  // namespace cgreap
