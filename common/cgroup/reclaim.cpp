// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/reclaim.h"

#include <cerrno>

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

void reclaim_chunk(const Dir& cgroup, const MemoryUsage& usage, Bytes amount) {
    int code = cgroup.write("memory.reclaim", fmt::format("{} swappiness=0", amount.count));
    if (code == EINVAL || code == ENOENT) {
        // Before Linux 6.11 there is no swappiness argument, and before 5.19 no memory.reclaim.
        std::optional<Override> no_swap;
        const bool could_swap = usage.shared + usage.anonymous > Bytes{} && read_node_memory().swap > Bytes{};
        if (could_swap) no_swap.emplace(cgroup, "memory.swap.max", Bytes{});
        if (code == ENOENT) {
            const Override squeeze(cgroup, "memory.high", usage.total - amount);
            return;
        }
        code = cgroup.write("memory.reclaim", std::to_string(amount.count));
    }
    if (code != EAGAIN) cgroup.check(code, "write", "memory.reclaim");
}

// Asking for more than can be freed makes the kernel run through all its retries.
Bytes worth_asking_for(const MemoryUsage& usage) {
    const Bytes clean = usage.cache - usage.dirty - usage.writeback;
    return usage.slab > kNegligible ? clean + usage.slab : clean;
}

}  // namespace

void reclaim_v2(const Dir& cgroup, const KeepGoing& keep_going) {
    auto usage = read_memory_usage(CgroupVersion::v2, cgroup);
    while (usage && worth_asking_for(*usage) > Bytes{} && keep_going()) {
        const Bytes before = usage->total;
        const Bytes amount = std::min(worth_asking_for(*usage), kChunk);
        reclaim_chunk(cgroup, *usage, amount);
        usage = read_memory_usage(CgroupVersion::v2, cgroup);
        if (!usage || before - usage->total < kNegligible) return;
    }
}

void force_empty_v1(const Dir& cgroup) {
    cgroup.check(cgroup.write("memory.force_empty", "0"), "write", "memory.force_empty");
}

void lift_reclaim_limits_v2(const Dir& cgroup) {
    // Slurm sets the new run's own values after this.
    cgroup.write("memory.high", "max");
    cgroup.write("memory.swap.max", "max");
}

}  // namespace cgreap
