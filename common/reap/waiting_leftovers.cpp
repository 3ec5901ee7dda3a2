// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/waiting_leftovers.h"

#include <algorithm>

#include "common/leftovers/removal.h"
#include "common/leftovers/shared_memory.h"
#include "common/reap/log_lines.h"
#include "common/reap/users.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

constexpr Duration kLongestRemovalForOneUser = 5s;

}  // namespace

LeftoverList clean_waiting_leftovers(Node& node, bool dry_run) {
    LeftoverList all;
    for (const Uid uid :
         node.settings().removes_files_or_ipc() ? node.users().users_with_periods() : std::vector<Uid>{}) {
        const RemovalTask task{
            .uid = uid, .periods = node.users().periods(uid), .dry_run = dry_run, .limit = kLongestRemovalForOneUser};
        if (task.periods.empty() || is_user_spared(node, uid, "")) continue;
        UserWatch watch(node.config(), uid, std::nullopt, false);
        if (has_other_job(node, uid, std::nullopt)) continue;

        const Removal removal = remove_files_and_ipc(task, node.settings(), watch);
        all.counts.removed_files += removal.removed.counts.removed_files;
        all.counts.removed_ipc += removal.removed.counts.removed_ipc;
        std::ranges::copy(removal.removed.items, std::back_inserter(all.items));
        if (dry_run) continue;
        if (removal.removed.counts.has_changed_any())
            node.log().info(late_removal_line(user_name(uid), removal.removed.counts));
        if (!removal.error.empty())
            node.log().error(fmt::format("the leftovers of uid {} stay, because {}", uid, removal.error));
        if (removal.was_cut_short || removal.something_waits || !removal.error.empty()) continue;
        node.try_to_store([&] { node.users().drop_periods(uid, task.periods.back().end); });
    }
    for (const auto& job : dry_run ? std::vector<std::string>{} : node.leftovers().jobs()) {
        if (!still_there(node.leftovers().of_job(job)).counts.has_any()) node.leftovers().forget(job);
    }
    return all;
}

}  // namespace cgreap
