// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/node.h"

#include <thread>

#include "common/base/error.h"
#include "common/sys/child.h"

namespace cgreap {
namespace {

constexpr Duration kWaitForSlurmLock = 500ms;
constexpr Duration kTimeToExamine = 2s;

}  // namespace

Node::Node(Config config, Recollection& recollection)
    : config_(std::move(config)),
      layout_(Layout::discover(root_hints(config_))),
      state_(config_.settings.state_dir, config_.settings.node_name),
      witness_(config_, *layout_, state_, recollection),
      ledger_(state_, open_log(config_), recollection) {}

Outcome Node::reap(const Job& job) {
    const auto mark = job.files.mark ? store().lock_mark(job.name) : std::optional(Fd());
    if (mark) {
        Outcome outcome = reap_own(job, [] {});
        unlock(*mark);
        return outcome;
    }
    Outcome outcome = ledger_.progress(job);
    if (outcome.reason == Reason::none) outcome.reason = Reason::other_worker;
    return outcome;
}

Outcome Node::reap_own(const Job& job, const std::function<void()>& on_empty) {
    try {
        auto tree = layout_->open(job.dirs);
        // Another process may have set a directory aside since the listing. Gone has to be seen.
        if (tree->removed() && job.id && !job.dirs.empty()) tree = layout_->open(witness_.find_job(*job.id).dirs);
        return advance(job, *tree, settings(), *this, on_empty);
    } catch (const Error& error) {
        const Outcome before = ledger_.progress(job);
        Outcome failed = before;
        failed.result = Result::failed;
        failed.error = error.what();
        ledger_.report(job, before, failed, failed.began);
        return failed;
    }
}

Outcome Node::dry_run(const Job& job) { return dry_run_cleanup(job, *layout_->open(job.dirs), settings(), *this); }

// Once a wait has been in vain, later ones are not made, or a sweep would wait for each of its jobs in turn.
std::optional<SlurmLock> Node::lock_slurm() {
    auto lock = layout_->try_lock();
    if (!lock && !slurm_lock_was_stuck_) {
        for (const Deadline deadline(kWaitForSlurmLock); !lock && !deadline.passed(); lock = layout_->try_lock()) {
            std::this_thread::sleep_for(2ms);
        }
    }
    slurm_lock_was_stuck_ = !lock;
    return lock;
}

bool Node::includes_slurmstepd(std::span<const Pid> pids) {
    return std::ranges::any_of(pids, [](Pid pid) { return read_stepd(pid).has_value(); });
}

std::vector<Process> Node::describe(std::span<const Pid> pids) {
    std::vector<Process> processes;
    for (const Pid pid : pids) {
        if (auto process = read_process(pid)) processes.push_back(std::move(*process));
    }
    return processes;
}

std::vector<StuckTask> Node::examine(std::span<const Pid> pids) { return examine_tasks(pids); }

bool Node::supervise(const std::function<void()>& work, const std::function<bool()>& keep_waiting) {
    return supervise_child(work, keep_waiting);
}

std::optional<Record> Node::record(const Job& job) {
    return job.files.record ? store().record(job.name) : std::nullopt;
}

std::vector<StuckTask> examine_tasks(std::span<const Pid> pids) {
    const Deadline deadline(kTimeToExamine);
    std::vector<StuckTask> tasks;
    for (const Pid pid : pids) {
        const auto look = [&] {
            const auto task = examine_task(pid);
            return task ? encode(*task) : "";
        };
        const auto text = deadline.passed() ? std::nullopt : call_in_child(Deadline(deadline.left() / 2), look);
        if (text) {
            for (const auto& entry : Entry::decode(*text)) tasks.push_back(decode_stuck_task(entry));
        } else if (const auto process = read_process(pid)) {
            tasks.push_back({.pid = pid, .command = process->command, .state = process->state});
        }
    }
    return tasks;
}

}  // namespace cgreap
