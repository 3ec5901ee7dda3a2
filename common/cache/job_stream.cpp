// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cache/job_stream.h"

namespace cgreap {

std::optional<Timestamp> last_job_end(const Node& node, Uid uid) {
    std::optional<Timestamp> end;
    for (const auto& entry : Entry::decode(node.state().read(fmt::format("{}.user", uid)).value_or("")))
        entry.get("last_job_end", end);
    return end;
}

std::optional<Timestamp> last_end_of_any_job(const Node& node) {
    std::optional<Timestamp> last;
    for (const auto& [uid, changed] : node.state().files_ending_in(".user"))
        last = std::max(last, last_job_end(node, parse_number<Uid>(uid).value_or(kRoot)));
    return last;
}

void note_place_in_stream(Node& node, const Job& job, EndedMark& mark) {
    const auto uid = job.record ? job.record->run.uid : mark.uid;
    if (!uid) return;
    const auto last_end = last_job_end(node, *uid);
    const Timestamp started = job.record ? job.record->run.started : mark.at;
    mark.follows_users_job = last_end && started - *last_end <= node.settings().keep_warm;
    node.try_to_store([&] {
        replace_file(node.state().create(), fmt::format("{}.user", *uid),
                     Entry("user").put("last_job_end", mark.at).encode());
    });
}

}  // namespace cgreap
