// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/reclaim.h"

#include <future>
#include <mutex>

#include "common/sys/error.h"

namespace cgreap {
namespace {

constexpr Bytes kChunk = mib(64);

// Sets a control file for the length of one write.
class Override {
public:
    Override(const Dir& cgroup, std::string name, Bytes value)
        : cgroup_(cgroup), name_(std::move(name)), original_(cgroup.read(name_)), value_(value) {
        if (original_) cgroup_.check(cgroup_.write(name_, std::to_string(value.count)), "write", name_);
    }
    Override(const Override&) = delete;
    Override& operator=(const Override&) = delete;

    ~Override() {
        // If the value is no longer ours, a new run has set its own. A new run also lifts what is left after a failure.
        const auto now = value_unless_failed([&] { return cgroup_.read_number(name_); }).value_or(std::nullopt);
        const bool ours = now && *now <= value_.count && value_.count - *now < kNegligible.count;
        if (original_ && ours) cgroup_.write(name_, *original_);
    }

private:
    const Dir& cgroup_;
    std::string name_;
    std::optional<std::string> original_;
    Bytes value_;
};

// Returns 0, or the errno of one thread that failed.
int run_in_threads(unsigned count, const std::function<int()>& work) {
    std::vector<std::future<int>> others;
    for (unsigned i = 1; i < count; ++i) others.push_back(std::async(std::launch::async, work));
    int code = work();
    for (auto& other : others) {
        const int other_code = other.get();
        if (code == 0) code = other_code;
    }
    return code;
}

// Hands an amount out to the writers, so that none of them has to wait for another's write.
class Chunks {
public:
    Chunks(Bytes amount, const KeepGoing& keep_going) : left_(amount), keep_going_(keep_going) {}

    std::optional<Bytes> take() {
        const std::lock_guard lock(mutex_);
        // The amount is set to zero first, so that a refusal or an exception stops the other writers too.
        const Bytes left = std::exchange(left_, Bytes{});
        if (left == Bytes{} || !keep_going_()) return std::nullopt;
        left_ = left - kChunk;
        return std::min(left, kChunk);
    }

private:
    std::mutex mutex_;
    Bytes left_;
    const KeepGoing& keep_going_;
};

// Returns 0 or errno. A writer stops at its first error.
int write_in_chunks(const Dir& cgroup, Bytes amount, std::string_view arguments, const KeepGoing& keep_going,
                    unsigned writers) {
    Chunks chunks(amount, keep_going);
    return run_in_threads(amount > kChunk ? writers : 1, [&] {
        while (const auto chunk = chunks.take()) {
            const int code = cgroup.write("memory.reclaim", fmt::format("{}{}", chunk->count, arguments));
            if (code != 0) return code;
        }
        return 0;
    });
}

void reclaim_amount(const Dir& cgroup, const MemoryUsage& usage, Bytes amount, const KeepGoing& keep_going,
                    unsigned writers) {
    int code = write_in_chunks(cgroup, amount, " swappiness=0", keep_going, writers);
    if (code == EINVAL || code == ENOENT) {
        // Before Linux 6.11 there is no swappiness argument, and before 5.19 no memory.reclaim.
        // The ways around that set limits, and one writer's error may hide that another was refused.
        if (!keep_going()) return;
        std::optional<Override> no_swap;
        const bool could_swap = usage.shared + usage.anonymous > Bytes{} && read_node_memory().swap > Bytes{};
        if (could_swap) no_swap.emplace(cgroup, "memory.swap.max", Bytes{});
        if (code == ENOENT) {
            const Override squeeze(cgroup, "memory.high", usage.total - std::min(amount, kChunk));
            return;
        }
        code = write_in_chunks(cgroup, amount, "", keep_going, writers);
    }
    if (code != EAGAIN) cgroup.check(code, "write", "memory.reclaim");
}

// Asking for more than can be freed makes the kernel run through all its retries.
Bytes worth_asking_for(const MemoryUsage& usage) {
    const Bytes clean = usage.cache - usage.dirty - usage.writeback;
    return usage.slab > kNegligible ? clean + usage.slab : clean;
}

}  // namespace

void reclaim_v2(const Dir& cgroup, const KeepGoing& keep_going, unsigned writers) {
    auto usage = read_memory_usage(CgroupVersion::v2, cgroup);
    while (usage && worth_asking_for(*usage) > Bytes{}) {
        const Bytes before = usage->total;
        reclaim_amount(cgroup, *usage, worth_asking_for(*usage), keep_going, writers);
        usage = read_memory_usage(CgroupVersion::v2, cgroup);
        if (!usage || before - usage->total < kNegligible) return;
    }
}

void force_empty_v1(const Dir& cgroup, unsigned writers) {
    const int code = run_in_threads(writers, [&] { return cgroup.write("memory.force_empty", "0"); });
    cgroup.check(code, "write", "memory.force_empty");
}

}  // namespace cgreap
