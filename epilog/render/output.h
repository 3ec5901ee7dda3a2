// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "common/base/clock.h"

namespace cgreap {

void print(std::string_view text);

// Throws if standard output could not take it all.
void finish_output();

// To standard error.
void warn(std::string_view message);

enum class Colour { plain, green, yellow, red, bold };

// Coloured only on a terminal, and not with NO_COLOR.
std::string paint(std::string_view text, Colour colour);

// One line on standard error that is rewritten as work goes on, if that is a terminal.
class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { clear(); }

    void update(std::size_t done, std::size_t total);
    void clear();

private:
    bool on_terminal_;
    bool shown_ = false;
    Deadline next_update_{0ms};
};

}  // namespace cgreap
