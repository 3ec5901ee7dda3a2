// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/stuck_task.h"

#include <algorithm>

#include "common/base/format.h"
#include "common/base/text.h"
#include "common/proc/open_files.h"
#include "common/sys/dir.h"

namespace cgreap {
namespace {

constexpr std::size_t kMostFrames = 24;
constexpr std::size_t kMostOpenFiles = 4096;

struct Signature {
    StuckCause cause;
    std::string_view frames;       // beginnings of function names, and modules in brackets
    std::string_view filesystems;  // types, before any "."
};

// The more particular first: a task that waits for NFS also shows generic page and exit frames.
constexpr std::array kSignatures{
    Signature{StuckCause::frozen, "__refrigerator do_freezer_trap", ""},
    Signature{StuckCause::fuse, "fuse_ __fuse_ request_wait_answer [fuse]", "fuse,fuseblk"},
    Signature{StuckCause::nfs, "nfs_ nfs3_ nfs4_ __nfs_ rpc_ __rpc_ [nfs] [nfsv3] [nfsv4] [sunrpc]", "nfs,nfs4"},
    Signature{StuckCause::lustre, "ptlrpc_ osc_ cl_sync_io [lustre] [ptlrpc] [obdclass] [osc] [mdc]", "lustre"},
    Signature{StuckCause::gpfs, "gpfs_ cxi [mmfs26] [mmfslinux]", "gpfs"},
    Signature{StuckCause::gpu_driver, "nvidia_ uvm_ amdgpu_ kfd_ dma_fence_ [nvidia] [nvidia_uvm] [amdgpu] [i915] [xe]",
              ""},
    Signature{StuckCause::block_io,
              "io_schedule blk_ submit_bio rq_qos_wait jbd2_ ext4_ xfs_ xlog_ btrfs_ __wait_on_buffer folio_wait_ "
              "wait_on_page_ __lock_page __folio_lock balance_dirty_pages percpu_rwsem_wait",
              "ext4,ext3,xfs,btrfs"},
    Signature{StuckCause::exiting, "do_exit exit_mmap do_coredump", ""},
};

bool shows(const StuckTask& task, const Signature& signature) {
    return std::ranges::any_of(split(signature.frames), [&](std::string_view mark) {
        const auto matches = [&](std::string_view frame) {
            return frame.starts_with(mark) || (mark[0] == '[' && frame.ends_with(mark));
        };
        return matches(task.wait_channel) || std::ranges::any_of(task.stack, matches);
    });
}

// The points of those mounts that are of the signature's kind.
std::vector<std::string> points_of_kind(const std::vector<Mount>& mounts, const Signature& signature) {
    std::vector<std::string> points;
    for (const auto& mount : mounts) {
        const bool fits = list_has(signature.filesystems, split_once(mount.type, '.').first);
        if (fits && std::ranges::find(points, mount.point) == points.end()) points.push_back(mount.point);
    }
    return points;
}

std::vector<Mount> mounts_used_by(Pid pid, const std::vector<Mount>& mounts) {
    std::vector<Mount> used;
    for_each_open_file(pid, [&](const Dir& /*descriptors*/, const std::string& /*name*/, const std::string& path) {
        auto mount = used.size() < kMostOpenFiles ? mount_of(mounts, path) : std::nullopt;
        if (mount) used.push_back(std::move(*mount));
    });
    return used;
}

}  // namespace

std::vector<std::string> parse_kernel_stack(std::string_view text) {
    std::vector<std::string> frames;
    // "[<0>] function+0x1c/0x60 [module]"
    for (const auto line : split(text, "\n")) {
        const auto words = split(line);
        if (words.size() < 2 || frames.size() == kMostFrames) continue;
        frames.push_back(fmt::format("{}{}", split_once(words[1], '+').first, words.size() > 2 ? words[2] : ""));
    }
    return frames;
}

void diagnose(StuckTask& task, const std::vector<Mount>& all_mounts, const std::vector<Mount>& mounts_in_use) {
    const auto* found =
        std::ranges::find_if(kSignatures, [&](const auto& signature) { return shows(task, signature); });
    if (found == kSignatures.end()) {
        // A killed task that still runs is giving back its memory.
        task.cause = task.state == 'R' || task.state == 'Z' ? StuckCause::exiting : StuckCause::unknown;
        return;
    }
    // A wait for a page looks the same on every filesystem. With no local one in the stack, blame a remote one in use.
    // Reclaim waits for anybody's pages, but for FUSE's.
    const Signature local{StuckCause::block_io, "blk_ submit_bio rq_qos_wait jbd2_ ext4_ xfs_ xlog_ btrfs_", ""};
    const bool in_reclaim = shows(task, {StuckCause::block_io, "shrink_ try_to_free_", ""});
    if (found->cause == StuckCause::block_io && !shows(task, local)) {
        found = std::find_if(kSignatures.begin(), found, [&](const auto& kind) {
            if (in_reclaim && kind.cause == StuckCause::fuse) return false;
            return !points_of_kind(in_reclaim ? all_mounts : mounts_in_use, kind).empty();
        });
    }
    task.cause = found->cause;
    auto points = points_of_kind(mounts_in_use, *found);
    if (points.empty()) points = points_of_kind(all_mounts, *found);
    if (points.size() == 1) task.mount = points.front();
}

Pid blocked_thread(Pid pid) {
    const auto threads = Dir::find(fmt::format("/proc/{}/task", pid));
    for (const auto& entry : threads ? threads->subdirectories() : std::vector<DirEntry>{}) {
        const auto thread = read_process(parse_number<Pid>(entry.name).value_or(pid));
        if (thread && thread->state == 'D') return thread->pid;
    }
    return pid;
}

std::optional<StuckTask> examine_task(Pid pid) {
    const Pid thread = blocked_thread(pid);
    const auto process = read_process(thread);
    if (!process) return std::nullopt;
    StuckTask task{.pid = pid, .command = process->command, .state = process->state};
    task.wait_channel = read_proc_file(thread, "wchan");
    task.stack = parse_kernel_stack(read_proc_file(thread, "stack"));
    // Some kernels give 0 for every task.
    if (task.wait_channel == "0")
        task.wait_channel = task.stack.empty() ? "" : split_once(task.stack.front(), '[').first;
    auto mounts = read_mounts(thread);
    if (mounts.empty()) mounts = read_mounts(own_pid());  // an exiting task has let go of its namespace
    diagnose(task, mounts, mounts_used_by(thread, mounts));
    return task;
}

}  // namespace cgreap
