// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/staying_reasons.h"

#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {

StayingReason why_it_stays(const UserFacts& user, std::string_view missing_setting, Obstacle obstacle, Pid used_by) {
    if (!missing_setting.empty()) return {std::string(missing_setting)};
    if (!user.doubt.empty()) return {user.doubt};
    if (user.is_spared) return {"SpareUsers has its user"};
    if (user.is_dry_run) return {"DryRun is on"};
    if (user.has_job) return {"its user has another job on this node", true};
    if (obstacle == Obstacle::other_owner) return {"it has files of another user in it"};
    if (obstacle == Obstacle::made_outside_jobs)
        return {"a part of it was made or written while its user had no job here"};
    if (user.login)
        return {fmt::format("its user still has process {} ({}) here", user.login->pid, escape(user.login->command)),
                true};
    if (obstacle == Obstacle::in_use) return {fmt::format("process {} uses it", used_by), true};
    if (obstacle == Obstacle::mount) return {"something is mounted in it"};
    if (user.has_stored_periods)
        return {"cgreap has yet to see that its user has no job here, or is still at work", true};
    return {"it was left before the setting was on, or its user has no right to remove it"};
}

}  // namespace cgreap
