// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/outcome_queue.h"

#include "common/base/error.h"

namespace cgreap {

namespace {

constexpr const char* kQueue = "notices";
constexpr Bytes kLargestQueue = mib(1);

}  // namespace

void OutcomeQueue::add(const Notice& notice) const {
    const Dir dir = lock_briefly(state_.create());
    const auto status = dir.status_of(kQueue);
    if (status && static_cast<std::uint64_t>(status->st_size) >= kLargestQueue.count)
        throw Error("too many outcomes are waiting for OutcomeProgram");
    append_to_file(dir, kQueue, to_entry("notice", notice).encode());
}

std::vector<Notice> OutcomeQueue::take_all() const {
    const Dir dir = lock_briefly(state_.create());
    const std::string text = dir.read(kQueue).value_or("");
    dir.check(dir.remove_file(kQueue), "remove", kQueue);

    return all_of_kind<Notice>(text, "notice");
}

bool OutcomeQueue::is_empty() const {
    const auto dir = state_.find_if_usable();
    return !dir || !dir->has(kQueue);
}

}  // namespace cgreap
