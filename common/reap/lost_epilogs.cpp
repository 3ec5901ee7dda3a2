// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/lost_epilogs.h"

namespace cgreap {

bool may_be_between_steps(const Job& job) {
    return job.record && !job.files.has_cleanup() && !job.record->has_lasting_step();
}

bool begin_lost_epilog_search(Node& node) {
    // State without a directory may be that of an allocation between steps, which loses only its list of steps.
    constexpr Duration kUselessStateAge = 24h;
    if (!node.store().is_lost_epilog_search_due()) return false;
    return node.try_to_store([&] {
        node.store().note_lost_epilog_search();
        node.store().drop_old_drafts();
        const Timestamp now = node.now();
        for (const auto& job : node.list_jobs()) {
            if (!job.dirs.empty() || age_of(job.files.modified) < kUselessStateAge) continue;
            if (node.probe(job).stepds.presence() == Presence::absent) node.store().forget(job.name, now);
        }
    });
}

}  // namespace cgreap
