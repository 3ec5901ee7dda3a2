// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "epilog/options.h"

namespace cgreap {

void print(std::string_view text);

void print(fmt::string_view pattern, const auto& first, const auto&... others) {
    print(fmt::vformat(pattern, fmt::make_format_args(first, others...)));
}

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

struct Cell {
    std::string text;
    Colour colour = Colour::plain;
};

enum Align { kLeft, kRight };

// Aligned for people, or with -P separated by "|" as in sacct. Every cell is escaped.
class Table {
public:
    struct Column {
        std::string title;
        Align align = kLeft;
    };

    explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

    void add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }
    bool is_empty() const { return rows_.empty(); }
    std::string render(const Options& options) const;

private:
    std::vector<Column> columns_;
    std::vector<std::vector<Cell>> rows_;
};

// Whether the output is for a program, which wants the rows and nothing around them.
inline bool wants_rows_only(const Options& options) { return options.parsable || options.no_header; }

// Plain bytes with -P.
Cell size_cell(std::optional<Bytes> size, const Options& options);

}  // namespace cgreap
