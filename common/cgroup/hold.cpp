// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/hold.h"

#include <cerrno>

namespace cgreap {

int place_hold(const Dir& job_dir) {
    const int code = job_dir.make_dir(kHoldName, 0755);
    return code == EEXIST ? 0 : code;
}

bool lift_hold(const Dir& job_dir) {
    const Dir locked = job_dir.reopen();
    if (!try_lock_job_dir(locked)) return false;
    std::size_t removed = 0;
    return remove_cgroup(locked, kHoldName, removed);
}

std::string set_aside(const Dir& user_dir, const std::string& job_dir) {
    for (unsigned serial = 1;; ++serial) {
        std::string name = set_aside_name(job_dir, serial);
        if (user_dir.has(name)) continue;
        user_dir.check(user_dir.rename(job_dir, name), "rename", job_dir);
        return name;
    }
}

bool remove_cgroup(const Dir& parent, const std::string& name, std::size_t& removed) {
    const int code = parent.remove_dir(name);
    if (code == EBUSY) return false;
    parent.check(code, "remove", name);
    if (code == 0) ++removed;
    return true;
}

void lift_reclaim_limits_v2(const Dir& cgroup) {
    // Slurm sets the new run's own values after this.
    cgroup.write("memory.high", "max");
    cgroup.write("memory.swap.max", "max");
}

}  // namespace cgreap
