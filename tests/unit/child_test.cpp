// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/child.h"

#include <poll.h>
#include <unistd.h>

#include "common/state/leftover.h"
#include "common/sys/program.h"
#include "tests/unit/testing.h"

namespace cgreap {

TEST_CASE("a child's answer is not held up by a grandchild that lives on") {
    Pipe end_of_test = make_pipe();
    const auto answer = call_in_child(Deadline(20s), [&] {
        end_of_test.write_end = Fd();
        fork_child([&] { poll_until(end_of_test.read_end, POLLIN, Deadline(1min)); });
        return std::string("done");
    });
    CHECK(answer == "done");
}

TEST_CASE("a child's answer comes back whole, whatever is in its texts") {
    const std::string name = "a, b=\\x41 .\n\xff";
    const LeftoverList list{.counts = {.files = 2}, .items = {{.name = name, .size = mib(3)}, {.pid = Pid{7}}}};
    const auto answer = call_in_child(Deadline(20s), [&] { return std::vector{list, list}; }).value();
    REQUIRE(answer.size() == 2);
    REQUIRE(answer[1].items.size() == 2);
    CHECK(answer[1].counts.files == 2);
    CHECK(answer[1].items[0].name == name);
    CHECK(answer[1].items[0].size == mib(3));
    CHECK(answer[1].items[1].pid == Pid{7});
}

TEST_CASE("a worker has its three streams and its pipe, though the epilog was started without them") {
    const auto answer = call_in_child(Deadline(20s), [] {
        constexpr int kAllInPlace = 99;
        for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
        return std::to_string(hand_over([](Handover& handover) {
            const Pipe next = make_pipe();
            if (next.read_end.get() > STDERR_FILENO) handover.fail(kAllInPlace);
        }));
    });
    CHECK(answer == "99");
}

}  // namespace cgreap
