// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/entry.h"

#include <algorithm>
#include <span>

namespace cgreap {

std::string Entry::encode() const {
    std::string line(kFormatVersion);
    line.append(" ").append(kind_);
    for (const auto& [key, value] : fields_) line.append(" ").append(key).append("=").append(escape(value, " "));
    return line.append(" .\n");
}

std::vector<Entry> Entry::decode(std::string_view text) {
    std::vector<Entry> entries;
    for (const auto line : split(text, "\n")) {
        const auto words = split(line, " ");
        if (words.size() < 3 || words.front() != kFormatVersion || words.back() != ".") continue;
        const auto pairs = std::span(words).subspan(2, words.size() - 3);
        // A torn line runs into the next one, whose kind then stands among the pairs.
        if (!std::ranges::all_of(pairs, [](auto word) { return contains(word, "="); })) continue;
        Entry& entry = entries.emplace_back(words[1]);
        for (const auto pair : pairs) {
            const auto [key, value] = split_once(pair, '=');
            entry.put(key, unescape(value));
        }
    }
    return entries;
}

}  // namespace cgreap
