// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/sys/clock.h"
#include "common/sys/values.h"

namespace cgreap {

class Fd {
public:
    Fd() = default;
    explicit Fd(int number) : number_(number) {}
    Fd(const Fd&) = delete;
    Fd(Fd&& other) noexcept
        : number_(std::exchange(other.number_, -1)), parent_only_(std::exchange(other.parent_only_, false)) {}
    Fd& operator=(Fd other) noexcept {
        std::swap(number_, other.number_);
        std::swap(parent_only_, other.parent_only_);
        return *this;
    }
    ~Fd();

    int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }
    explicit operator bool() const { return number_ >= 0; }

    // Has fork_child() take this descriptor away from each child. A child that gets stuck in the kernel would
    // otherwise keep a pipe open, or a lock held, long after this process has let go of it.
    void keep_from_children() const;

private:
    int number_ = -1;
    mutable bool parent_only_ = false;
};

// For a new child: makes each descriptor that is kept from children a copy of `replacement`.
void replace_parent_only_fds(const Fd& replacement);

struct Pipe {
    Fd read_end;
    Fd write_end;
};

Pipe make_pipe();

// Opens /dev/null for each standard stream that is closed, as slurmstepd's input is. The next file would otherwise
// get that number, and a child process would lose it.
void open_missing_standard_streams();

inline constexpr Bytes kLargestFile = mib(64);

// Appends up to the end of the file. Returns 0 or errno, which is EFBIG past the limit.
int read_all(const Fd& fd, std::string& text, Bytes limit = kLargestFile);

// Returns 0 or errno.
int write_all(int fd, std::string_view text);

// False if the deadline came first.
bool poll_until(const Fd& fd, short events, Deadline deadline);

// An exclusive flock, without blocking. It lasts until every copy of the descriptor is closed.
bool try_lock(const Fd& fd);
bool try_lock_until(const Fd& fd, Deadline deadline);

}  // namespace cgreap
