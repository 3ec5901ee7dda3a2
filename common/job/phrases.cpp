// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/phrases.h"

#include <array>

namespace cgreap {
namespace {

std::string cache_user_in_words(const Outcome& outcome) {
    switch (outcome.kept_for.value_or(KeptFor::stream)) {
        case KeptFor::stream:
            if (outcome.awaits_next_job) return "the user's next job";
            return fmt::format("the other jobs of {}", outcome.user.empty() ? "its user" : escape(outcome.user));
        case KeptFor::mapped_files: return "processes that map its files";
        case KeptFor::open_files: return "processes that have its files open";
        case KeptFor::unreadable_files: return "processes whose open files could not be looked at";
        default: return "as long as the node has jobs, because Reclaim=idle is set";
    }
}

std::string holder_in_words(const MemoryHolder& holder) {
    if (holder.name.empty()) return part_in_words(holder.part);
    std::string name = excerpt(holder.name, 200);
    switch (holder.part) {
        case MemoryPart::running_jobs: return "running " + name;
        case MemoryPart::ended_jobs: return fmt::format("what {} left", name);
        case MemoryPart::tmpfs: return "files under " + name;
        default: return name;
    }
}

}  // namespace

std::string shell_word(std::string_view text) {
    const std::string escaped = escape(text, " !\"#$&'()*;<>?[]^`{|}~");
    return escaped == text ? escaped : fmt::format("$'{}'", escaped);
}

std::string_view awaited_thing(Reason reason) {
    switch (reason) {
        case Reason::tasks: return "its signalled tasks to exit";
        case Reason::slurmstepd: return "its slurmstepd to exit";
        case Reason::slurm_lock: return "Slurm's cgroup lock";
        case Reason::busy: return "the kernel to let go of a directory";
        case Reason::writeback: return "its dirty pages to be written";
        case Reason::statistics: return "the kernel's statistics to catch up";
        case Reason::shared_cache: return "others to finish with its cache";
        case Reason::reclaim: return "a stalled reclaim to return";
        case Reason::leftovers: return "another try at what it has left outside its cgroup";
        case Reason::controller: return "the controller to confirm that it is over";
        default: return "another process to unlock its directory";
    }
}

std::string cause_in_words(const StuckTask& task) {
    switch (task.cause) {
        case StuckCause::nfs: return "NFS";
        case StuckCause::lustre: return "Lustre";
        case StuckCause::gpfs: return "GPFS";
        case StuckCause::cephfs: return "CephFS";
        case StuckCause::beegfs: return "BeeGFS";
        case StuckCause::weka: return "Weka";
        case StuckCause::fuse: return "FUSE";
        case StuckCause::block_io: return "block I/O";
        case StuckCause::gpu_driver: return "the GPU driver";
        case StuckCause::rdma: return "the RDMA driver";
        case StuckCause::core_dump: return "a core dump";
        case StuckCause::kernel_module: return fmt::format("the kernel module {}", escape(task.module));
        case StuckCause::suspended_device: return fmt::format("the suspended device {}", escape(task.device));
        case StuckCause::frozen_filesystem: return "a frozen filesystem";
        case StuckCause::frozen: return "a frozen cgroup";
        case StuckCause::exiting: return "its own exit";
        default: return "an unknown cause";
    }
}

std::string advice_for(const StuckTask& task) {
    if (task.state == 'T') return fmt::format("it is stopped; let it go on with kill -CONT {}", task.pid);
    if (task.makes_progress && may_end_by_itself(task.cause))
        return "wait, because the task is still working; with a large memory that can take minutes";

    const std::string at = task.mount.empty() ? "" : " behind " + escape(task.mount);
    constexpr std::string_view kThen = "and the job is then cleaned by itself";
    switch (task.cause) {
        case StuckCause::nfs:
        case StuckCause::lustre:
        case StuckCause::gpfs:
        case StuckCause::cephfs:
        case StuckCause::beegfs:
        case StuckCause::weka:
            return fmt::format("fix the {} storage{} or the network to it, {}; if that cannot be done, reboot",
                               cause_in_words(task), at, kThen);
        case StuckCause::fuse: return fmt::format("fix or end the FUSE server{}, {}", at, kThen);
        case StuckCause::suspended_device:
            return fmt::format("run dmsetup resume {}, {}", shell_word(task.device), kThen);
        case StuckCause::frozen_filesystem:
            return fmt::format("run fsfreeze --unfreeze {}, {}",
                               task.mount.empty() ? "on the filesystem that was frozen" : shell_word(task.mount),
                               kThen);
        case StuckCause::block_io: return fmt::format("look for I/O errors in dmesg, and fix the disk{}", at);
        case StuckCause::core_dump:
            return "the dump makes no progress; fix the program or the folder that sysctl kernel.core_pattern names";
        case StuckCause::gpu_driver: return "look for driver errors in dmesg, and then reset the GPU or reboot";
        case StuckCause::frozen:
            return "a cgroup outside the job has frozen it; write 0 to that cgroup's cgroup.freeze, or THAWED to its "
                   "freezer.state";
        default: return "the task makes no progress; look for errors in dmesg, and reboot if its stack stays the same";
    }
}

std::string_view why_unreclaimed(Reason reason) {
    switch (reason) {
        case Reason::shared_cache: return "its cache was left to others who use it";
        case Reason::statistics: return "the kernel's statistics did not show its cache in time";
        case Reason::shared_memory:
            return "its cache could not wait, since a requeued run would inherit its shared memory";
        case Reason::no_room: return "its cache could not wait, since too many jobs were waiting";
        case Reason::no_state: return "its cache could not wait, since StateDir could not be written";
        case Reason::swap: return "reclaim would have swapped the shared memory out";
        default: return "some of its cache had not been written yet";
    }
}

std::string cleanup_phrase(const Outcome& outcome) {
    if (outcome.result == Result::kept) return "its cleanup leaves its processes, since Kill=no";
    if (outcome.keeps_cache() && outcome.kept_for) return "its cache is kept for " + cache_user_in_words(outcome);
    return (outcome.result == Result::failed ? "its cleanup " : "its cleanup is ") + standing_of(outcome);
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
            return fmt::format("stuck on {}", cause_in_words(outcome.stuck_tasks.front()));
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

std::string part_in_words(MemoryPart part) {
    constexpr std::array kWords{
        "running jobs",   "kept caches", "what ended jobs left",  "other files on tmpfs", "huge pages",
        "other services", "the kernel",  "what nothing explains", "other cache",          "free"};
    return kWords.at(static_cast<std::size_t>(part));
}

std::string holders_in_words(std::span<const MemoryHolder> holders) {
    const auto in_words = [](const MemoryHolder& holder) {
        return fmt::format("{} in {}", holder.size, holder_in_words(holder));
    };
    return join(transformed(holders, in_words), ", ");
}

std::string advice_for(MemoryPart part) {
    switch (part) {
        case MemoryPart::ended_jobs: return "cgreap why names what the jobs have left, and cgreap clean removes it";
        case MemoryPart::tmpfs: return "remove the files that df -t tmpfs and ipcs -m show, or raise MemSpecLimit";
        case MemoryPart::huge_pages: return "lower vm.nr_hugepages, or raise MemSpecLimit in slurm.conf";
        case MemoryPart::services: return "stop or limit that service, or raise MemSpecLimit in slurm.conf";
        case MemoryPart::kernel: return "see slabtop and /proc/vmallocinfo; a leak there may need a reboot";
        default: return "a driver may have leaked it; reload the driver, or reboot the node";
    }
}

std::string counted(std::uint64_t count, std::string_view noun) {
    if (count == 1) return fmt::format("1 {}", noun);
    if (noun.ends_with('y')) return fmt::format("{} {}ies", count, noun.substr(0, noun.size() - 1));
    return fmt::format("{} {}{}", count, noun, noun.ends_with('s') ? "es" : "s");
}

}  // namespace cgreap
