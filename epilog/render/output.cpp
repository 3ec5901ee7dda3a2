// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/output.h"

#include <unistd.h>

#include <array>
#include <cstdio>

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

std::string Table::render(const Options& options) const {
    const auto header = transformed(columns_, [](const Column& column) { return Cell{column.title, Colour::bold}; });

    const auto shown = [&](const Cell& cell) {
        return options.parsable ? escape(cell.text, "|") : cell.text.empty() ? "-" : escape(cell.text);
    };
    std::vector<std::size_t> widths(columns_.size());
    const auto measure = [&](const std::vector<Cell>& row) {
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], shown(row[i]).size());
    };
    std::string text;
    const auto write = [&](const std::vector<Cell>& row) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string content = shown(row[i]);
            if (i > 0) text += options.parsable ? "|" : "  ";
            if (options.parsable) {
                text += content;
                continue;
            }
            const std::string padding(widths[i] - content.size(), ' ');
            if (columns_[i].align == kRight) text += padding;
            text += paint(content, row[i].colour);
            if (columns_[i].align == kLeft && i + 1 < row.size()) text += padding;
        }
        text += '\n';
    };

    if (!options.no_header) measure(header);
    std::ranges::for_each(rows_, measure);
    if (!options.no_header) write(header);
    std::ranges::for_each(rows_, write);
    return text;
}

Cell size_cell(std::optional<Bytes> size, const Options& options) {
    if (!size) return {};
    return {options.parsable ? std::to_string(size->count) : to_string(*size)};
}

}  // namespace cgreap
