// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "common/sys/values.h"

namespace cgreap {

// A failure whose message is fit to show to an admin.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;

    template <class First, class... Others>
    Error(fmt::string_view pattern, const First& first, const Others&... others)
        : std::runtime_error(fmt::vformat(pattern, fmt::make_format_args(first, others...))) {}
};

// A failed system call: "cannot OPERATION PATH: REASON".
class SystemError : public Error {
public:
    SystemError(int code, std::string_view operation, std::string_view path)
        : Error("cannot {} {}: {}", operation, excerpt(path, 400), std::generic_category().message(code)),
          code_(code) {}

    // For one that a child process has reported.
    SystemError(int code, const std::string& message) : Error(message), code_(code) {}

    int code() const { return code_; }
    // Whether the node had no process, descriptor or memory to spare, so that a later try may work.
    bool is_shortage() const { return code_ == EAGAIN || code_ == ENOMEM || code_ == EMFILE || code_ == ENFILE; }

private:
    int code_;
};

// Runs a part of the work on which the rest does not depend. Returns the message of its Error, if it has failed.
template <class Work>
std::optional<std::string> failure_of(const Work& work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error& error) {
        return error.what();
    }
}

// For a question to which "it cannot be told" is an answer too.
template <class Work>
auto value_unless_failed(const Work& work) {
    std::optional<decltype(work())> value;
    failure_of([&] { value.emplace(work()); });
    return value;
}

}  // namespace cgreap
