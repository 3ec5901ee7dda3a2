// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/hold.h"

#include <cerrno>

#include "common/base/error.h"
#include "common/cgroup/walk.h"
#include "common/slurm/cgroup_names.h"

namespace cgreap {

bool has_hold(const Dir& job_dir) {
    return std::ranges::any_of(kHoldNames, [&](const char* name) { return job_dir.has(name); });
}

int place_hold(const Dir& job_dir) {
    // A step of an earlier release gives up only the hold that it knows, so a second one must not be added.
    if (has_hold(job_dir)) return 0;
    const int code = job_dir.make_dir(kHoldName, 0755);
    return code == EEXIST ? 0 : code;
}

bool lift_hold(const Dir& job_dir) {
    const Dir locked = job_dir.reopen();
    if (!try_lock_job_dir(locked)) return false;
    std::size_t removed = 0;
    return std::ranges::all_of(kHoldNames, [&](const char* name) { return remove_cgroup(locked, name, removed); });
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
