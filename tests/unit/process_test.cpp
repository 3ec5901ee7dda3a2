// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/proc/process.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "common/proc/open_files.h"
#include "common/sys/program.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("a process of which only a helper thread is left is still found as the holder of its lock") {
    const ScratchFolder folder;
    const Dir dir = Dir::open(folder.path());
    const Pid holder = fork_child([&] {
        const Dir locked = dir.reopen();
        try_lock(locked.fd());
        std::thread([] { std::this_thread::sleep_for(1min); }).detach();
        ::syscall(SYS_exit, 0);
    });
    const Deadline deadline(20s);
    while (read_process(holder).value_or(Process{}).state != 'Z' && !deadline.passed())
        std::this_thread::sleep_for(1ms);

    const auto found = flock_holders(dir);
    abandon(holder);
    CHECK(found == std::vector{holder});
}

TEST_CASE("the kernel says whether a user has a process") {
    constexpr Uid kNobodysUid{4'000'000'123};
    CHECK(may_have_process(Uid{::getuid()}));
    CHECK_FALSE(may_have_process(kNobodysUid));
}

}  // namespace cgreap
