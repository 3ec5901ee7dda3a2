// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "epilog/options.h"
#include "epilog/render/output.h"

namespace cgreap {

struct Cell {
    std::string text;
    Colour colour = Colour::plain;
};

// Aligned for people, or with -P separated by "|" as in sacct. Every cell is escaped.
class Table {
public:
    enum class Align { left, right };

    struct Column {
        std::string title;
        Align align = Align::left;
    };

    explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

    void add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }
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
