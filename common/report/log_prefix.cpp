// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/report/log_prefix.h"

#include "common/base/text.h"

namespace cgreap {
namespace {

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
    if (place_ != Place::plain_file) follow_clush_blocks(line);
    std::string_view host = take_clush_host(line);
    if (host.empty()) host = block_host_;
    return take_literal(line, "[") ? read_slurms_format(line, host) : read_syslogs_format(line, host);
}

// "TIME] cgreap: " or "TIME] error: cgreap: ". Debug lines have nothing to count.
PrefixedLine LogPrefixReader::read_slurms_format(std::string_view line, std::string_view host) {
    auto [stamp, rest] = split_once(line, ']');
    if (!take_literal(rest, " cgreap: ") && !take_literal(rest, " error: cgreap: ")) return {};
    const auto time = times_.take(stamp);
    if (!time || !stamp.empty()) return {LineAuthor::unclear};
    return {LineAuthor::cgreap, node_of(host), *time, rest};
}

// "TIME HOST TAG: ". A line in no known format also ends here.
PrefixedLine LogPrefixReader::read_syslogs_format(std::string_view line, std::string_view host) {
    const auto time = times_.take(line);
    if (!time || !take_literal(line, " ")) {
        const bool may_be_own = contains(line, "cgreap[") || (contains(line, "cgreap: ") && contains(line, "="));
        return {may_be_own ? LineAuthor::unclear : LineAuthor::other};
    }
    auto [syslog_host, rest] = split_once(line, ' ');
    if (!take_syslog_tag(rest)) return {};
    return {LineAuthor::cgreap, node_of(host.empty() ? syslog_host : host), *time, rest};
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
