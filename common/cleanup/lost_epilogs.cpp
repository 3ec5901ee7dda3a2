// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cleanup/follower.h"

namespace cgreap {
namespace {

constexpr Duration kLostEpilogAge = 1h;

}  // namespace

bool may_be_between_steps(const Job& job) {
    return job.record && !job.files.has_cleanup() && !job.record->has_lasting_step();
}

bool may_have_lost_epilog(const JobFiles& files) { return files.record && age_of(files.modified) >= kLostEpilogAge; }

bool is_lost_epilog_search_due(const Node& node) {
    const auto stamp = node.state().status_of(kLostEpilogSearchStamp);
    return !stamp || age_of(modified_at(*stamp)) >= kLostEpilogAge;
}

bool begin_lost_epilog_search(Node& node) {
    // State without a directory may be that of an allocation between steps, which loses only its list of steps.
    constexpr Duration kUselessStateAge = 24h;
    if (!is_lost_epilog_search_due(node)) return false;
    return node.try_to_store([&] {
        node.state().save_text(kLostEpilogSearchStamp, "");
        for (const auto& [draft, changed] : node.state().list(kDraftFile)) {
            if (age_of(changed) > 1min) node.state().remove_if_possible(kDraftFile, draft);
        }
        const Timestamp now = node.now();
        for (const auto& job : node.list_jobs()) {
            if (!job.dirs.empty() || age_of(job.files.modified) < kUselessStateAge) continue;
            if (node.probe(job).stepds.presence() == Presence::absent) forget_job(node.state(), job.name, now);
        }
    });
}

}  // namespace cgreap
