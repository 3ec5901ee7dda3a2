// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/explain/phrases.h"

#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {

namespace {

std::string cache_user_in_words(const Outcome& outcome) {
    switch (outcome.kept_for.value_or(KeptFor::stream)) {
        case KeptFor::stream:
            return fmt::format("the other jobs of {}", outcome.user.empty() ? "its user" : escape(outcome.user));
        case KeptFor::mapped_files: return "processes that map its files";
        case KeptFor::open_files: return "processes that have its files open";
        case KeptFor::unreadable_files: return "processes whose open files could not be looked at";
        default: return "as long as the node has jobs, since Reclaim=idle";
    }
}

}  // namespace

std::string_view awaited_thing(Reason reason) {
    switch (reason) {
        case Reason::tasks: return "its killed tasks to exit";
        case Reason::slurmstepd: return "its slurmstepd to exit";
        case Reason::slurm_lock: return "Slurm's cgroup lock";
        case Reason::busy: return "the kernel to let go of a directory";
        case Reason::writeback: return "its dirty pages to be written";
        case Reason::shared_cache: return "others to finish with its cache";
        case Reason::reclaim: return "a stalled reclaim to return";
        case Reason::leftovers: return "the removal of its leftover files";
        case Reason::controller: return "the controller to confirm that it is over";
        default: return "another process to unlock its directory";
    }
}

std::string_view cause_in_words(StuckCause cause) {
    constexpr std::array kWords{
        "an unknown cause", "NFS", "Lustre", "GPFS", "FUSE", "block I/O", "the GPU driver", "a frozen cgroup",
        "its own slow exit"};
    return kWords.at(static_cast<std::size_t>(cause));
}

std::string advice_for(const StuckTask& task) {
    const std::string at = task.mount.empty() ? "" : " behind " + escape(task.mount);
    if (task.state == 'T') return fmt::format("it is stopped; let it go on with kill -CONT {}", task.pid);
    switch (task.cause) {
        case StuckCause::nfs:
        case StuckCause::lustre:
        case StuckCause::gpfs:
            return fmt::format("mend the {} storage{} or the path to it, and the job is cleaned by itself; else reboot",
                               cause_in_words(task.cause), at);
        case StuckCause::fuse:
            return fmt::format("mend or end the FUSE server{}, and the job is cleaned by itself", at);
        case StuckCause::block_io:
            return fmt::format("wait for the disk{}; if dmesg shows I/O errors, mend the storage", at);
        case StuckCause::gpu_driver: return "look for driver errors in dmesg; reset the GPU or reboot";
        case StuckCause::frozen: return "thaw the cgroup that froze it, which is outside the job";
        case StuckCause::exiting: return "wait: giving back a large memory can take minutes";
        default: return "wait; if the stack stays the same, only a reboot ends the task";
    }
}

std::string_view why_unreclaimed(Reason reason) {
    switch (reason) {
        case Reason::shared_cache: return "its cache was left to others who use it";
        case Reason::swap: return "reclaim would have swapped the shared memory out";
        default: return "some of its cache had not been written yet";
    }
}

std::string cleanup_phrase(const Outcome& outcome) {
    if (outcome.result == Result::kept) return "leaves its processes, since Kill=no";
    return (outcome.result == Result::failed ? "" : "is ") + standing_of(outcome);
}

std::string standing_of(const Outcome& outcome) {
    switch (outcome.result) {
        case Result::waiting:
            if (outcome.keeps_cache() && outcome.kept_for)
                return "keeping its cache for " + cache_user_in_words(outcome);
            if (outcome.lock_holder.empty()) return fmt::format("waiting for {}", awaited_thing(outcome.reason));
            return fmt::format("waiting for {} (process {})", awaited_thing(outcome.reason), outcome.lock_holder);
        case Result::stuck:
            if (outcome.stuck_tasks.empty()) return "stuck";
            return fmt::format("stuck on {}", cause_in_words(outcome.stuck_tasks.front().cause));
        case Result::kept: return "kept, since it has processes and Kill=no";
        case Result::requeued: return "left to a new run of the job";
        case Result::failed: return fmt::format("failed: {}", outcome.error);
        default: return to_string(outcome.result);
    }
}

std::string leftovers_in_words(const LeftoverCounts& counts) {
    std::vector<std::string> parts;
    if (counts.files > 0)
        parts.push_back(fmt::format("{} of shared memory in {}", counts.bytes, counted(counts.files, "file")));
    if (counts.strays > 0) parts.push_back(counted(counts.strays, "process") + " outside its cgroup");
    if (counts.device_holders > 0) parts.push_back(counted(counts.device_holders, "process") + " on its GPUs");
    return join(parts, " and ");
}

}  // namespace cgreap
