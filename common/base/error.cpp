// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/error.h"

#include <cerrno>
#include <system_error>

#include "common/base/format.h"
#include "common/base/text.h"

namespace cgreap {

SystemError::SystemError(int code, std::string_view operation, std::string_view path)
    : Error(fmt::format("cannot {} {}: {}", operation, excerpt(path, 400), std::generic_category().message(code))),
      code_(code) {}

bool SystemError::is_shortage() const {
    return code_ == EAGAIN || code_ == ENOMEM || code_ == EMFILE || code_ == ENFILE;
}

}  // namespace cgreap
