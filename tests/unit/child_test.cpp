// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/child.h"

#include <poll.h>

#include "common/sys/handover.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("a child's answer is not held up by a grandchild that lives on") {
    Pipe end_of_test = make_pipe();
    const auto answer = call_in_child(Deadline(20s), [&] {
        end_of_test.write_end = Fd();
        fork_child([&] { wait_for(end_of_test.read_end, POLLIN, Deadline(1min)); });
        return std::string("done");
    });
    CHECK(answer == "done");
}

TEST_CASE("a worker has its three streams and its pipe, though the epilog was started without them") {
    const auto answer = call_in_child(Deadline(20s), [] {
        constexpr int kAllInPlace = 99;
        for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
        return std::to_string(hand_over([](Foreground& foreground) {
            const Pipe next = make_pipe();
            if (next.read_end.get() > STDERR_FILENO) foreground.fail(kAllInPlace);
        }));
    });
    CHECK(answer == "99");
}

}  // namespace cgreap
