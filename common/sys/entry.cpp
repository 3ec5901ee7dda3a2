// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/sys/entry.h"

#include "common/sys/host.h"

namespace cgreap {

Entry& Entry::put(std::string_view key, const Timestamp& value) {
    put(key, value.wall);
    if (!value.is_estimate) put(fmt::format("{}_uptime", key), fmt::format("{}:{}", boot_id(), value.uptime.count()));
    return *this;
}

const Entry& Entry::get(std::string_view key, std::optional<Timestamp>& value) const {
    std::optional<Time> wall;
    std::string since_boot;
    get(key, wall).get(fmt::format("{}_uptime", key), since_boot);
    if (!wall) return *this;
    const auto [boot, milliseconds] = split_once(since_boot, ':');
    Time uptime;
    const bool is_exact = boot == boot_id() && from_text(std::string(milliseconds), uptime);
    value = is_exact ? Timestamp{*wall, uptime.time_since_epoch(), false} : Timestamp::estimate(*wall);
    return *this;
}

const Entry& Entry::get(std::string_view key, Timestamp& value) const {
    std::optional<Timestamp> stored;
    get(key, stored);
    if (stored) value = *stored;
    return *this;
}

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
