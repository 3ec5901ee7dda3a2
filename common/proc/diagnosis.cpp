// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "common/proc/stuck_task.h"

namespace cgreap {

namespace {

struct Signature {
    StuckCause cause;
    std::string_view frames;       // beginnings of function names, and modules in brackets
    std::string_view filesystems;  // types, before any "."
};

constexpr std::string_view kDiskFilesystems = "ext4,ext3,xfs,btrfs";
constexpr std::string_view kDiskFrames = "blk_ submit_bio rq_qos_wait jbd2_ ext4_ xfs_ xlog_ btrfs_";
constexpr std::string_view kPageFrames =
    "io_schedule __wait_on_buffer folio_wait_ wait_on_page_ __lock_page __folio_lock balance_dirty_pages";
constexpr std::string_view kLockFrames = "rwsem_down_ call_rwsem_ __mutex_lock mutex_lock d_alloc_parallel";

// The more particular come first: a task that dumps core onto NFS is held by NFS.
constexpr std::array kSignatures{
    Signature{StuckCause::frozen, "__refrigerator do_freezer_trap", ""},
    Signature{StuckCause::fuse, "fuse_ __fuse_ request_wait_answer [fuse]", "fuse,fuseblk"},
    Signature{StuckCause::nfs, "nfs_ nfs3_ nfs4_ __nfs_ rpc_ __rpc_ [nfs] [nfsv3] [nfsv4] [sunrpc]", "nfs,nfs4"},
    Signature{StuckCause::lustre, "ptlrpc_ osc_ cl_sync_io [lustre] [ptlrpc] [obdclass] [osc] [mdc]", "lustre"},
    Signature{StuckCause::gpfs, "gpfs_ [mmfs26] [mmfslinux]", "gpfs"},
    Signature{StuckCause::cephfs, "ceph_mdsc_ __ceph_ [ceph]", "ceph"},
    Signature{StuckCause::beegfs, "FhgfsOps [beegfs]", "beegfs"},
    Signature{StuckCause::weka, "wekafs_ [wekafsio] [wekafsgw]", "wekafs"},
    Signature{StuckCause::gpu_driver, "nvidia_ uvm_ amdgpu_ kfd_ dma_fence_ [nvidia] [nvidia_uvm] [amdgpu] [i915] [xe]",
              ""},
    Signature{StuckCause::rdma,
              "ib_uverbs_ uverbs_ ib_umem_ [ib_core] [ib_uverbs] [mlx5_ib] [rdma_cm] [rdma_ucm] [hfi1] [efa]", ""},
    Signature{StuckCause::core_dump, "do_coredump vfs_coredump elf_core_dump coredump_", ""},
};

bool shows(const StuckTask& task, std::string_view marks) {
    return std::ranges::any_of(split(marks), [&](std::string_view mark) {
        const auto matches = [&](std::string_view frame) {
            return frame.starts_with(mark) || (mark[0] == '[' && frame.ends_with(mark));
        };
        return matches(task.wchan) || std::ranges::any_of(task.stack, matches);
    });
}

// Forks, exits and moves between cgroups wait for the same kind of lock as a write to a frozen filesystem.
bool waits_for_thaw(const StuckTask& task) {
    return shows(task, "percpu_rwsem_wait __percpu_down_read __sb_start_write") &&
           !shows(task, "cgroup_ __cgroup exit_signals copy_process");
}

std::string innermost_module(const StuckTask& task) {
    for (const auto& frame : task.stack) {
        const auto module = split_once(split_once(frame, '[').second, ']').first;
        if (!module.empty()) return std::string(module);
    }
    return "";
}

std::vector<Mount> mounts_of_type(std::vector<Mount> mounts, std::string_view types) {
    std::erase_if(mounts, [&](const Mount& mount) { return !list_has(types, split_once(mount.type, '.').first); });
    return mounts;
}

// The mounts of these types on which the task may be waiting, by the best evidence that there is.
std::vector<Mount> suspect_mounts(const TaskMounts& mounts, std::string_view types) {
    auto suspects = mounts.in_system_call ? mounts_of_type({*mounts.in_system_call}, types) : std::vector<Mount>{};
    if (suspects.empty()) suspects = mounts_of_type(mounts.in_use, types);
    if (suspects.empty()) suspects = mounts_of_type(mounts.all, types);
    return suspects;
}

void blame(StuckTask& task, StuckCause cause, const std::vector<Mount>& suspects) {
    task.cause = cause;
    const auto is_the_first = [&](const Mount& mount) { return mount.point == suspects.front().point; };
    if (!suspects.empty() && std::ranges::all_of(suspects, is_the_first)) task.mount = suspects.front().point;
}

// Returns whether there is a suspended device that the task may be waiting for.
bool blame_suspended_device(StuckTask& task, const TaskMounts& mounts) {
    const auto& suspended = mounts.suspended_devices;
    if (suspended.empty()) return false;
    const bool uses_raw_device = mounts.in_system_call && mounts.in_system_call->type == "devtmpfs";
    auto suspects = mounts.in_system_call ? std::vector{*mounts.in_system_call} : mounts.all;
    std::erase_if(suspects, [&](const Mount& mount) { return !suspended.contains(mount.device); });
    if (suspects.empty() && !uses_raw_device) return false;
    blame(task, StuckCause::suspended_device, suspects);
    task.device = suspects.empty() ? suspended.begin()->second : suspended.at(suspects.front().device);
    return true;
}

// A wait for a page looks the same on every filesystem, so a remote one that is in use gets the blame.
// Returns whether there is one.
bool blame_remote_filesystem(StuckTask& task, const TaskMounts& mounts) {
    // A task in reclaim can wait for the pages of any filesystem except FUSE.
    const bool in_reclaim = shows(task, "shrink_ try_to_free_");
    for (const auto& signature : kSignatures) {
        if (in_reclaim && signature.cause == StuckCause::fuse) continue;
        if (mounts_of_type(in_reclaim ? mounts.all : mounts.in_use, signature.filesystems).empty()) continue;
        blame(task, signature.cause, suspect_mounts(mounts, signature.filesystems));
        return true;
    }
    return false;
}

bool shows_own_cause(const StuckTask& task) {
    return task.cause != StuckCause::unknown && task.cause != StuckCause::exiting;
}

}  // namespace

bool may_wait_for_local_storage(const StuckTask& task) {
    return waits_for_thaw(task) || shows(task, kDiskFrames) || shows(task, kPageFrames);
}

void diagnose(StuckTask& task, const TaskMounts& mounts) {
    task.module = innermost_module(task);
    const auto* const known =
        std::ranges::find_if(kSignatures, [&](const auto& signature) { return shows(task, signature.frames); });
    const bool may_be_held_by_disk = known == kSignatures.end() || known->cause == StuckCause::core_dump;
    if (may_be_held_by_disk && may_wait_for_local_storage(task) && blame_suspended_device(task, mounts)) return;

    if (may_be_held_by_disk && waits_for_thaw(task)) {
        blame(task, StuckCause::frozen_filesystem, suspect_mounts(mounts, kDiskFilesystems));
    } else if (known != kSignatures.end()) {
        blame(task, known->cause, suspect_mounts(mounts, known->filesystems));
    } else if (shows(task, kDiskFrames)) {
        blame(task, StuckCause::block_io, suspect_mounts(mounts, kDiskFilesystems));
    } else if (!task.module.empty()) {
        task.cause = StuckCause::kernel_module;
    } else if (shows(task, kPageFrames)) {
        if (!blame_remote_filesystem(task, mounts))
            blame(task, StuckCause::block_io, suspect_mounts(mounts, kDiskFilesystems));
    } else if (shows(task, "do_exit exit_mmap") || task.state == 'R' || task.state == 'Z') {
        task.cause = StuckCause::exiting;
    }
}

void share_evidence(std::vector<StuckTask>& tasks) {
    std::stable_partition(tasks.begin(), tasks.end(), shows_own_cause);
    if (tasks.empty() || !shows_own_cause(tasks.front())) return;
    const StuckTask holder = tasks.front();
    for (auto& task : tasks) {
        if (shows_own_cause(task) || !shows(task, kLockFrames)) continue;
        task.cause = holder.cause;
        task.mount = holder.mount;
        task.module = holder.module;
        task.device = holder.device;
        task.cause_taken_from = holder.pid;
    }
}

bool may_end_by_itself(StuckCause cause) {
    return cause == StuckCause::exiting || cause == StuckCause::rdma || cause == StuckCause::core_dump ||
           cause == StuckCause::block_io || cause == StuckCause::kernel_module;
}

}  // namespace cgreap
