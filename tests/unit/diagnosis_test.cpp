// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/job/phrases.h"
#include "tests/unit/testing.h"

namespace cgreap {
namespace {

enum : std::size_t { kDisk, kHome, kApps, kLustre, kScratch, kDev };

TaskMounts sample_mounts(std::initializer_list<std::size_t> in_use = {}) {
    TaskMounts mounts;
    mounts.all = parse_mountinfo(
        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:5 / /my\\040home rw shared:1 - nfs4 srv:/ rw\n"
        "3 1 0:6 / /apps rw - nfs srv:/apps rw\n4 1 0:7 / /lus rw - lustre a@tcp:/fs rw\n"
        "5 1 253:0 / /it's rw - xfs /dev/mapper/local rw\n6 1 0:8 / /dev rw - devtmpfs udev rw\n");
    for (const auto index : in_use) mounts.in_use.push_back(mounts.all.at(index));
    return mounts;
}

// The frames are given innermost first, and separated by blanks.
StuckTask task_with(std::string_view frames, const TaskMounts& mounts = sample_mounts()) {
    StuckTask task{.state = 'D'};
    for (const auto frame : split(frames)) task.stack.emplace_back(frame);
    diagnose(task, mounts);
    return task;
}

std::string cause_and_mount(std::string_view frames, const TaskMounts& mounts = sample_mounts()) {
    const StuckTask task = task_with(frames, mounts);
    return std::string(trim(fmt::format("{} {}", task.cause, task.mount)));
}

TEST_CASE("a kernel stack is read with its modules") {
    CHECK(parse_kernel_stack("[<0>] folio_wait_bit+0x1/0x2\n[<ffffffffc0e8fb60>] nfs_wb_all+0x1/0x2 [nfs]\n") ==
          std::vector<std::string>{"folio_wait_bit", "nfs_wb_all[nfs]"});
}

TEST_CASE("the stack and the open files give the cause and the mount") {
    CHECK(cause_and_mount("folio_wait_bit nfs_wb_all[nfs]", sample_mounts({kHome})) == "nfs /my home");
    CHECK(cause_and_mount("rpc_wait_bit_killable[sunrpc]") == "nfs");
    CHECK(cause_and_mount("folio_wait_bit", sample_mounts({kDisk, kApps})) == "nfs /apps");
    CHECK(cause_and_mount("io_schedule jbd2_log_wait[jbd2]", sample_mounts({kDisk, kApps})) == "block_io /");
    CHECK(cause_and_mount("wait_on_page_bit shrink_page_list", sample_mounts({kDisk})) == "nfs");
    CHECK(cause_and_mount("ptlrpc_set_wait[ptlrpc]") == "lustre /lus");
    CHECK(cause_and_mount("cxiWaitEventWait[mmfslinux]") == "gpfs");
    CHECK(cause_and_mount("ceph_mdsc_wait_request[ceph] vfs_statx") == "cephfs");
    CHECK(cause_and_mount("Socket_recvT[beegfs] vfs_read") == "beegfs");
    CHECK(cause_and_mount("commit_blocking_request[wekafsio]") == "weka");
    CHECK(cause_and_mount("os_acquire_rwlock[nvidia] do_exit") == "gpu_driver");
    CHECK(cause_and_mount("unpin_user_pages ib_umem_release[ib_core] do_exit") == "rdma");
    CHECK(cause_and_mount("balance_dirty_pages ext4_file_write_iter elf_core_dump do_coredump") == "core_dump");
    CHECK(cause_and_mount("nfs_file_write[nfs] elf_core_dump do_coredump") == "nfs");
    CHECK(cause_and_mount("__refrigerator") == "frozen");
    CHECK(cause_and_mount("exit_mmap") == "exiting");
    CHECK(cause_and_mount("novel_wait") == "unknown");
}

TEST_CASE("any other module in the stack is named") {
    CHECK(cause_in_words(task_with("rwsem_down_read_slowpath xpmem_teardown[xpmem] exit_mmap do_exit")) ==
          "the kernel module xpmem");
    CHECK(cause_in_words(task_with("cxi_cq_free[cxi_ss1] do_exit")) == "the kernel module cxi_ss1");
    CHECK(cause_in_words(task_with("io_schedule cv_wait_common[spl] zio_wait[zfs]")) == "the kernel module spl");
}

TEST_CASE("tasks that wait for a lock get the cause of the task that shows one") {
    std::vector tasks{task_with("rwsem_down_write_slowpath path_openat"), task_with("novel_wait"),
                      task_with("ptlrpc_set_wait[ptlrpc] path_openat")};
    tasks[2].pid = Pid{9};
    share_evidence(tasks);
    CHECK(tasks[0].pid == Pid{9});
    CHECK(tasks[1].cause == StuckCause::lustre);
    CHECK(tasks[1].mount == "/lus");
    CHECK(tasks[1].cause_taken_from == Pid{9});
    CHECK(tasks[2].cause == StuckCause::unknown);
}

TEST_CASE("a frozen filesystem and a suspended device come with the command that frees them") {
    TaskMounts mounts = sample_mounts({kDisk, kScratch});
    mounts.in_system_call = mounts.all[kScratch];
    CHECK(contains(advice_for(task_with("percpu_rwsem_wait vfs_write", mounts)), R"(fsfreeze --unfreeze $'/it\x27s')"));
    CHECK(cause_and_mount("percpu_rwsem_wait cgroup_can_fork copy_process", mounts) == "unknown");

    mounts.suspended_devices[mounts.all[kScratch].device] = "local";
    CHECK(contains(advice_for(task_with("percpu_rwsem_wait vfs_write", mounts)), "dmsetup resume local,"));
    mounts.in_system_call = mounts.all[kDev];
    CHECK(task_with("io_schedule submit_bio_wait", mounts).device == "local");
    mounts.in_system_call = mounts.all[kDisk];
    CHECK(cause_and_mount("io_schedule ext4_sync_file", mounts) == "block_io /");
}

TEST_CASE("waiting is advised only for a task that makes progress") {
    for (const StuckCause cause : values_of<StuckCause>()) {
        const StuckTask task{.state = 'D', .cause = cause};
        CHECK_FALSE(contains(advice_for(task), "wait"));
    }
    CHECK(advice_for({.state = 'R', .cause = StuckCause::exiting, .makes_progress = true}).starts_with("wait"));
}

}  // namespace
}  // namespace cgreap
