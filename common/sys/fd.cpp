// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "common/sys/error.h"

namespace cgreap {
namespace {

std::set<int>& parent_only_fds() {
    static std::set<int> numbers;
    return numbers;
}

}  // namespace

Fd::~Fd() {
    if (number_ < 0) return;
    if (parent_only_) parent_only_fds().erase(number_);
    ::close(number_);
}

void Fd::keep_from_children() const {
    if (number_ < 0) return;
    parent_only_ = true;
    parent_only_fds().insert(number_);
}

void replace_parent_only_fds(const Fd& replacement) {
    for (const int number : parent_only_fds()) ::dup3(replacement.get(), number, O_CLOEXEC);
    parent_only_fds().clear();
}

Pipe make_pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemError(errno, "create", "a pipe");
    return {Fd(ends[0]), Fd(ends[1])};
}

void open_missing_standard_streams() {
    // open gives the lowest free number.
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(stream, F_GETFD) < 0) Fd(::open("/dev/null", O_RDWR)).release();
    }
}

int read_all(const Fd& fd, std::string& text, Bytes limit) {
    std::array<char, 16384> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
    while (text.size() <= limit.count) {
        const auto count = ::read(fd.get(), buffer.data(), buffer.size());
        if (count == 0) return 0;
        if (count < 0 && errno != EINTR) return errno;
        if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return EFBIG;
}

int write_all(int fd, std::string_view text) {
    while (!text.empty()) {
        const auto count = ::write(fd, text.data(), text.size());
        if (count < 0 && errno != EINTR) return errno;
        if (count > 0) text.remove_prefix(static_cast<std::size_t>(count));
    }
    return 0;
}

bool poll_until(const Fd& fd, short events, Deadline deadline) {
    pollfd watched{fd.get(), events, 0};
    int ready = 0;
    do {
        ready = ::poll(&watched, 1, static_cast<int>(deadline.left().count()));
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
}

bool try_lock(const Fd& fd) { return ::flock(fd.get(), LOCK_EX | LOCK_NB) == 0; }

bool try_lock_until(const Fd& fd, Deadline deadline) {
    while (!try_lock(fd)) {
        if (deadline.passed()) return false;
        std::this_thread::sleep_for(2ms);
    }
    return true;
}

}  // namespace cgreap
