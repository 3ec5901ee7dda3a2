// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/layout/remover.h"

#include <algorithm>
#include <climits>

#include "common/cgroup/walk.h"
#include "common/proc/mounts.h"
#include "common/proc/process.h"

namespace cgreap {
namespace {

constexpr std::size_t kLargestShape = 32;

}  // namespace

// cgroupfs has no links, so only a mount could lead a relative path out of the job's directory.
bool Remover::may_use_paths(const Dir& root) {
    if (!has_mounts_) {
        const auto real = Dir::open("/proc/self/fd").read_link(std::to_string(root.fd().get())).value_or("/");
        has_mounts_ = std::ranges::any_of(read_mounts(own_pid()), [&](const Mount& mount) {
            return mount.point != real && is_within(mount.point, real);
        });
    }
    return !*has_mounts_;
}

bool Remover::remove(const Dir& root, const Dir& parent, const std::string& name, const Dir& job_dir,
                     std::size_t& removed, std::size_t most) {
    if (!last_shape_.empty() && removed + last_shape_.size() < most && may_use_paths(root)) {
        removed += last_shape_.size();
        removed -= std::erase_if(last_shape_, [&](const std::string& path) { return job_dir.remove_dir(path) != 0; });
        if (remove_cgroup(parent, name, removed)) return true;
    } else {
        last_shape_.clear();
    }
    remove_cgroups_below(job_dir, removed, most, [&](const Dir& above, const std::string& gone) {
        // A path that Dir has stopped extending is of no use.
        if (last_shape_.size() < kLargestShape && above.path().size() < PATH_MAX) {
            last_shape_.push_back(above.path_of(gone).substr(job_dir.path().size() + 1));
        }
    });
    return removed < most && remove_cgroup(parent, name, removed);
}

}  // namespace cgreap
