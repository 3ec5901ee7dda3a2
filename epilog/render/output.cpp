// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/output.h"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/sys/fd.h"
#include "common/sys/host.h"

namespace cgreap {

void print(std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), stdout); }

void finish_output() {
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw SystemError(errno, "write", "standard output");
}

void warn(std::string_view message) {
    (void)std::fflush(stdout);
    write_all(STDERR_FILENO, fmt::format("cgreap: {}\n", message));
}

std::string paint(std::string_view text, Colour colour) {
    static const bool wanted =
        ::isatty(STDOUT_FILENO) != 0 && environment_value("NO_COLOR").empty() && environment_value("TERM") != "dumb";
    constexpr std::array kCodes{"", "32", "33", "31", "1"};
    if (!wanted || colour == Colour::plain) return std::string(text);
    return fmt::format("\033[{}m{}\033[0m", kCodes.at(static_cast<std::size_t>(colour)), text);
}

ProgressLine::ProgressLine() : on_terminal_(::isatty(STDERR_FILENO) != 0) {}

void ProgressLine::update(std::size_t done, std::size_t total) {
    if (!on_terminal_ || done >= total || !next_update_.passed()) return;
    write_all(STDERR_FILENO, fmt::format("\r\033[Kreaping: {} of {} jobs", done, total));
    shown_ = true;
    next_update_ = Deadline(100ms);
}

void ProgressLine::clear() {
    if (std::exchange(shown_, false)) write_all(STDERR_FILENO, "\r\033[K");
}

}  // namespace cgreap
