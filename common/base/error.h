// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cgreap {

// A failure whose message is fit to show to an admin.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// A failed system call: "cannot OPERATION PATH: REASON".
class SystemError : public Error {
public:
    SystemError(int code, std::string_view operation, std::string_view path);

    // For one that a child process has reported.
    SystemError(int code, const std::string& message) : Error(message), code_(code) {}

    int code() const { return code_; }
    // Whether the node had no process, descriptor or memory to spare, so that a later try may work.
    bool is_shortage() const;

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
