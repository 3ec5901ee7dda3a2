// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/user_store.h"

#include "common/base/format.h"
#include "common/state/entry.h"

namespace cgreap {

std::optional<Timestamp> UserStore::last_job_end(Uid uid) const {
    std::optional<Timestamp> end;
    for (const auto& entry : Entry::decode(state_.read(fmt::format("{}.user", uid)).value_or("")))
        entry.get("last_job_end", end);
    return end;
}

void UserStore::note_job_end(Uid uid, Timestamp at) const {
    replace_file(state_.create(), fmt::format("{}.user", uid), Entry("user").put("last_job_end", at).encode());
}

}  // namespace cgreap
