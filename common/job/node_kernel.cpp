// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "common/job/node.h"

namespace cgreap {

// The part of Node that asks the kernel about processes and memory, and not about jobs.

// Asking the kernel costs more than the rest of a job's cleanup, so its answer is kept until the next boot.
struct KernelFacts {
    std::string boot;
    bool cgroup_stats_catch_up = false;

    CGREAP_FIELDS(boot, cgroup_stats_catch_up)
};

namespace {

// A child that is stuck in the kernel keeps its turn, so no more of its kind pile up behind it.
template <class Work>
auto call_alone(Node& node, StateFile<Lock> lock, Duration limit, const Work& work) {
    const auto work_in_turn = [&] {
        const auto turn = wait_for_turn(node.state(), lock, limit);
        if (!turn || !*turn) throw Error("another process is still at it, or StateDir cannot be written");
        return work();
    };
    std::optional<decltype(work())> answer;
    const auto error = failure_of([&] { answer = call_in_child(Deadline(limit), work_in_turn); });
    if (error) node.log().debug("lock={} error=\"{}\"", lock.ending, *error);
    return answer;
}

bool cgroup_stats_catch_up(Node& node) {
    KernelFacts facts = node.state().load(kKernelFile).value_or(KernelFacts{});
    if (facts.boot == boot_id()) return facts.cgroup_stats_catch_up;
    facts = {boot_id(), kernel_flushes_cgroup_stats()};
    node.try_to_store([&] { node.state().save(kKernelFile, facts); });
    return facts.cgroup_stats_catch_up;
}

}  // namespace

std::vector<Pid> Node::dying_among(std::vector<Pid> pids) {
    std::erase_if(pids, [](Pid pid) { return !is_dying(pid); });
    return pids;
}

std::vector<Pid> Node::outliving_sigkill(std::vector<Pid> pids) {
    pids = dying_among(std::move(pids));
    // On a busy node some process is always in the middle of an ordinary exit.
    if (!pids.empty()) sleep(500ms);
    return dying_among(std::move(pids));
}

std::optional<std::vector<OpenFileCache>> Node::cache_in_open_files() {
    // One look serves all the jobs of a round.
    if (!open_file_cache_expiry_.passed()) return open_file_cache_;
    open_file_cache_ = call_alone(*this, kOpenFilesLock, 5s, cache_of_open_files);
    open_file_cache_expiry_ = Deadline(1s);
    return open_file_cache_;
}

bool Node::write_dirty_pages(Duration limit) {
    const auto sync_all = [] {
        ::sync();
        return true;
    };
    return call_alone(*this, kSyncLock, limit, sync_all).has_value();
}

NodeMemory Node::node_memory() {
    NodeMemory memory = read_node_memory();
    // Only v1's reclaim can hang on pages that the statistics hide.
    if (layout_->version() == CgroupVersion::v1) memory.cgroup_stats_catch_up = cgroup_stats_catch_up(*this);
    return memory;
}

bool Node::supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting, bool yields_cpu) {
    const auto in_child = [&] {
        if (yields_cpu) yield_cpu_to_jobs();
        work();
    };
    return supervise_child(in_child, keep_waiting);
}

}  // namespace cgreap
