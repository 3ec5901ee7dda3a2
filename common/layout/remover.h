// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/dir.h"

namespace cgreap {

// Removes the job directories of one hierarchy. Jobs that leak in numbers have trees of the same shape, so it first
// tries the last one's: listing directories full of control files would add half to the cost.
class Remover {
public:
    // Children first, until `removed` reaches `most`. False if `job_dir`, which is `name` in `parent`, is still there.
    bool remove(const Dir& root, const Dir& parent, const std::string& name, const Dir& job_dir, std::size_t& removed,
                std::size_t most);

private:
    bool may_use_paths(const Dir& root);

    std::vector<std::string> last_shape_;  // relative paths, in the order in which they went
    std::optional<bool> has_mounts_;
};

}  // namespace cgreap
