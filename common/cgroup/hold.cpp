// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/hold.h"

#include <cerrno>

#include "common/base/error.h"
#include "common/cgroup/walk.h"
#include "common/slurm/cgroup_names.h"

namespace cgreap {

int place_hold(const Dir& job_dir) {
    const int code = job_dir.make_dir(kHoldName, 0755);
    return code == EEXIST ? 0 : code;
}

bool lift_hold(const Dir& job_dir) {
    const Dir locked = job_dir.reopen();
    std::size_t removed = 0;
    return try_lock_job_dir(locked) && remove_cgroup(locked, kHoldName, removed);
}

std::string set_aside(const Dir& user_dir, const std::string& job_dir) {
    for (unsigned serial = 1;; ++serial) {
        std::string name = set_aside_name(job_dir, serial);
        if (user_dir.has(name)) continue;
        user_dir.check(user_dir.rename(job_dir, name), "rename", job_dir);
        return name;
    }
}

}  // namespace cgreap
