// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "common/report/log_lines.h"
#include "common/sys/values.h"

namespace cgreap {
namespace {

constexpr std::size_t kLengthOfFirstWords = 40;

// It is inline so that the compiler knows the literal, and calls no memcmp.
inline bool take_literal(std::string_view& text, std::string_view literal) {
    if (!text.starts_with(literal)) return false;
    text.remove_prefix(literal.size());
    return true;
}

// Takes "node17: ". Empty if the line does not begin so.
std::string_view take_clush_host(std::string_view& text) {
    if (text.starts_with('[')) return {};
    const auto [word, rest] = split_once(text, ' ');
    if (word.size() < 2 || word.find(':') != word.size() - 1) return {};
    text = rest;
    return word.substr(0, word.size() - 1);
}

// Takes "cgreap[123]: " or "cgreap: ".
bool take_syslog_tag(std::string_view& text) {
    if (!take_literal(text, "cgreap[")) return take_literal(text, "cgreap: ");
    const auto [pid, rest] = split_once(text, ']');
    text = rest;
    return parse_number<unsigned>(pid) && take_literal(text, ": ");
}

}  // namespace

PrefixedLine LogPrefixReader::read(std::string_view line) {
    if (first_words_.empty() && !line.starts_with("--")) first_words_ = trim(line.substr(0, kLengthOfFirstWords));
    if (place_ != Place::plain_file) follow_clush_blocks(line);
    std::string_view host = take_clush_host(line);
    if (host.empty()) host = block_host_;
    if (take_literal(line, "<")) return read_rfc_5424(line, host);
    return take_literal(line, "[") ? read_slurms_format(line, host) : read_syslogs_format(line, host);
}

std::optional<std::string> LogPrefixReader::complaint_about_format() const {
    if (has_seen_known_format_ || first_words_.empty()) return std::nullopt;
    if (first_words_.starts_with("\x1f\x8b")) return "is gzipped; run zcat -f FILE | cgreap report -";
    const std::string what =
        first_words_.starts_with('{')
            ? "is JSON"
            : fmt::format("has no line that begins with a time, and starts with \"{}\"", escape(first_words_));
    return what + "; give slurmd's log or syslog, or run journalctl -t cgreap -o short-iso | cgreap report -";
}

// "TIME] cgreap: " or "TIME] error: cgreap: ". Debug lines have nothing to count.
PrefixedLine LogPrefixReader::read_slurms_format(std::string_view line, std::string_view host) {
    auto [stamp, rest] = split_once(line, ']');
    if (!has_seen_known_format_) {
        std::string_view unread = stamp;
        has_seen_known_format_ = times_.take(unread).has_value();
    }
    if (!take_literal(rest, " cgreap: ") && !take_literal(rest, " error: cgreap: ")) return {};
    const auto time = times_.take(stamp);
    if (!time || !stamp.empty()) return {LineAuthor::unclear};
    return {LineAuthor::cgreap, node_of(host), *time, rest};
}

// "TIME HOST TAG: " or "TIME TAG: ". A line in no known format also ends here.
PrefixedLine LogPrefixReader::read_syslogs_format(std::string_view line, std::string_view host) {
    const auto time = times_.take(line);
    if (!time || !take_literal(line, " ")) {
        const bool has_result = contains(line, "job=") && contains(line, " result=");
        const bool has_tag = contains(line, "cgreap[") || (contains(line, "cgreap: ") && contains(line, "="));
        return {has_result || has_tag ? LineAuthor::unclear : LineAuthor::other};
    }
    has_seen_known_format_ = true;
    if (take_syslog_tag(line)) return {LineAuthor::cgreap, node_of(host), *time, line};
    auto [syslog_host, rest] = split_once(line, ' ');
    if (!take_syslog_tag(rest)) return {};
    return {LineAuthor::cgreap, node_of(host.empty() ? syslog_host : host), *time, rest};
}

// "PRIORITY>1 TIME HOST PROGRAM PID ID DATA ". cgreap's messages come without data, but a relay may add some.
PrefixedLine LogPrefixReader::read_rfc_5424(std::string_view line, std::string_view host) {
    line = split_once(line, '>').second;
    if (!take_literal(line, "1 ")) return read_syslogs_format(line, host);
    const auto time = times_.take(line);
    if (!time || !take_literal(line, " "))
        return {contains(line, " cgreap ") ? LineAuthor::unclear : LineAuthor::other};
    has_seen_known_format_ = true;
    auto [syslog_host, rest] = split_once(line, ' ');
    if (!take_literal(rest, "cgreap ")) return {};
    rest = split_once(split_once(rest, ' ').second, ' ').second;
    while (rest.starts_with('[')) rest = split_once(rest, ']').second;
    take_literal(rest, "-");
    return {LineAuthor::cgreap, node_of(host.empty() ? syslog_host : host), *time, trim(rest)};
}

// clush -b puts a node's name between two rules. Only a file that begins with a rule is taken to have such blocks.
void LogPrefixReader::follow_clush_blocks(std::string_view line) {
    const bool is_rule = line.size() >= 15 && line.find_first_not_of('-') == std::string_view::npos;
    if (place_ == Place::block_title) {
        block_host_ = split_once(line, ' ').first;
        place_ = Place::under_title;
    } else if (place_ == Place::under_title) {
        place_ = Place::block;
    } else if (is_rule) {
        place_ = Place::block_title;
    } else if (place_ == Place::start) {
        place_ = Place::plain_file;
    }
}

std::string_view LogPrefixReader::node_of(std::string_view host) const {
    if (host.empty()) return here_.node;
    const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
    const std::string_view name = is_address ? host : split_once(host, '.').first;
    return name == here_.host ? here_.node : name;
}

}  // namespace cgreap
