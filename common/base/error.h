// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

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

    int code() const { return code_; }

private:
    int code_;
};

}  // namespace cgreap
