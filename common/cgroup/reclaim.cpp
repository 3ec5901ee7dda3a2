// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/reclaim.h"

#include <cerrno>
#include <future>

#include "common/base/format.h"
#include "common/base/text.h"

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
        try {
            // If the value is no longer ours, a new run has set its own.
            const auto now = cgroup_.read_number(name_);
            const bool ours = now && *now <= value_.count && value_.count - *now < kNegligible.count;
            if (original_ && ours) cgroup_.write(name_, *original_);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a new run lifts what is left
        }
    }

private:
    const Dir& cgroup_;
    std::string name_;
    std::optional<std::string> original_;
    Bytes value_;
};

// Returns 0 or errno, as this thread's own write ended.
int write_from_threads(const Dir& cgroup, const std::string& name, const std::string& text, unsigned writers) {
    std::vector<std::future<int>> others;
    for (unsigned i = 1; i < writers; ++i)
        others.push_back(std::async(std::launch::async, [&] { return cgroup.write(name, text); }));
    return cgroup.write(name, text);
}

void reclaim_chunk(const Dir& cgroup, const MemoryUsage& usage, Bytes amount, unsigned writers) {
    const std::string share = std::to_string(amount.count / writers);
    int code = write_from_threads(cgroup, "memory.reclaim", share + " swappiness=0", writers);
    if (code == EINVAL || code == ENOENT) {
        // Before Linux 6.11 there is no swappiness argument, and before 5.19 no memory.reclaim.
        std::optional<Override> no_swap;
        const bool could_swap = usage.shared + usage.anonymous > Bytes{} && read_node_memory().swap > Bytes{};
        if (could_swap) no_swap.emplace(cgroup, "memory.swap.max", Bytes{});
        if (code == ENOENT) {
            const Override squeeze(cgroup, "memory.high", usage.total - amount);
            return;
        }
        code = write_from_threads(cgroup, "memory.reclaim", share, writers);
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
    while (usage && worth_asking_for(*usage) > Bytes{} && keep_going()) {
        const Bytes before = usage->total;
        const Bytes amount = std::min(worth_asking_for(*usage), Bytes{kChunk.count * writers});
        reclaim_chunk(cgroup, *usage, amount, amount > kChunk ? writers : 1);
        usage = read_memory_usage(CgroupVersion::v2, cgroup);
        if (!usage || before - usage->total < kNegligible) return;
    }
}

void force_empty_v1(const Dir& cgroup, unsigned writers) {
    cgroup.check(write_from_threads(cgroup, "memory.force_empty", "0", writers), "write", "memory.force_empty");
}

void lift_reclaim_limits_v2(const Dir& cgroup) {
    // Slurm sets the new run's own values after this.
    cgroup.write("memory.high", "max");
    cgroup.write("memory.swap.max", "max");
}

}  // namespace cgreap
