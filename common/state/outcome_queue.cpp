// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/outcome_queue.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/sys/record_lock.h"

namespace cgreap {

namespace {

constexpr const char* kQueue = "notices";
constexpr const char* kSenderLock = "notices.lock";
constexpr Bytes kLargestQueue = mib(1);

}  // namespace

void OutcomeQueue::add(const Notice& notice) const {
    const Dir dir = lock_briefly(state_.create());
    const auto status = dir.status_of(kQueue);
    if (status && static_cast<std::uint64_t>(status->st_size) >= kLargestQueue.count)
        throw Error("too many outcomes are waiting for OutcomeProgram");
    append_to_file(
        dir, kQueue,
        Entry("notice").put("events", join(notice.events, ",")).put("outcome", encode(notice.outcome)).encode());
}

std::vector<Notice> OutcomeQueue::take_all() const {
    const Dir dir = lock_briefly(state_.create());
    const std::string text = dir.read(kQueue).value_or("");
    dir.check(dir.remove_file(kQueue), "remove", kQueue);

    std::vector<Notice> notices;
    for (const auto& entry : Entry::decode(text)) {
        std::string events;
        std::string outcome;
        entry.get("events", events).get("outcome", outcome);
        const auto names = split(events, ",");
        for (auto& decoded : decode_outcomes(outcome))
            notices.push_back({{names.begin(), names.end()}, std::move(decoded)});
    }
    return notices;
}

bool OutcomeQueue::is_empty() const {
    const auto dir = state_.find_if_usable();
    return !dir || !dir->has(kQueue);
}

bool OutcomeQueue::has_sender() const {
    const auto dir = state_.find_if_usable();
    return dir && is_record_locked(dir->open_file(kSenderLock, O_RDONLY));
}

Fd OutcomeQueue::try_lock_sender() const {
    Fd file = state_.create().open_file(kSenderLock, O_WRONLY | O_CREAT);
    if (!set_record_lock(file, F_WRLCK)) return {};
    file.keep_from_children();
    return file;
}

}  // namespace cgreap
