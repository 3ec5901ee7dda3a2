// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/cgroup/reclaim.h"

#include <fcntl.h>

#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("every chunk of a v2 reclaim needs its own permission, however many writers there are") {
    const unsigned writers = GENERATE(1U, 2U, 8U);
    const ScratchFolder folder;
    folder.write("memory.stat", fmt::format("inactive_file {}\n", mib(1024).count));
    folder.write("memory.current", "1073741824\n");
    const Dir cgroup = Dir::open(folder.path());
    // A pipe keeps every request that is written to it.
    REQUIRE(::mkfifo(cgroup.path_of("memory.reclaim").c_str(), 0600) == 0);
    const Fd requests = cgroup.open_file("memory.reclaim", O_RDWR | O_NONBLOCK);

    int permissions = 3;
    const auto keep_going = [&] { return permissions-- > 0; };
    reclaim_v2(cgroup, keep_going, writers);

    std::string written;
    read_all(requests, written);
    const std::string chunk = "67108864 swappiness=0";
    CHECK(written == chunk + chunk + chunk);
}

}  // namespace cgreap
