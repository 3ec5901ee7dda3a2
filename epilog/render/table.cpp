// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/table.h"

#include "common/base/text.h"

namespace cgreap {

std::string Table::render(const Options& options) const {
    std::vector<Cell> header;
    header.reserve(columns_.size());
    for (const auto& column : columns_) header.push_back({column.title, Colour::bold});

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
            if (columns_[i].align == Align::right) text += padding;
            text += paint(content, row[i].colour);
            if (columns_[i].align == Align::left && i + 1 < row.size()) text += padding;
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
