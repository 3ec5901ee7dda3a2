// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/conf_text.h"

#include "common/sys/dir.h"
#include "common/sys/error.h"

namespace cgreap {
namespace {

std::string without_comment(std::string_view line) {
    auto hash = line.find('#');
    while (hash != std::string_view::npos && hash > 0 && line[hash - 1] == '\\') hash = line.find('#', hash + 1);
    return replace_all(line.substr(0, hash), "\\#", "#");
}

std::string_view take_until(std::string_view& text, std::string_view stops) {
    const auto taken = text.substr(0, text.find_first_of(stops));
    text.remove_prefix(taken.size());
    return taken;
}

class IncludeReader {
public:
    IncludeReader(std::string_view directory, Sources& sources) : directory_(directory), sources_(sources) {}

    // NOLINTNEXTLINE(misc-no-recursion): bounded by kDeepestInclude
    void read(const std::string& path, int depth, std::vector<ConfLine>& lines) {
        for (auto& line : parse_conf_lines(read_file(path, kLargestConf).value_or(""), path)) {
            std::string_view rest = line.text;
            const auto first = take_until(rest, " \t=");
            if (same_ignoring_case(first, "ClusterName")) cluster_name_ = parse_assignments(line.text).front().value;
            if (same_ignoring_case(first, "Include")) {
                for (const auto& file : included_by(line, trim(rest), depth)) read(file, depth + 1, lines);
            } else {
                lines.push_back(std::move(line));
            }
        }
    }

private:
    std::vector<std::string> included_by(const ConfLine& line, std::string_view rest, int depth) {
        std::string pattern = replace_all(take_until(rest, kBlanks), "%c", lower(cluster_name_));
        if (!pattern.starts_with('/')) pattern = fmt::format("{}/{}", directory_, pattern);
        sources_.add(pattern);
        auto files = expand_glob(pattern);
        file_count_ += files.size();
        if (depth >= kDeepestInclude || file_count_ > kMostConfFiles) {
            throw Error("{}: includes go past {} levels or {} files; does a file include itself?", place_of(line),
                        kDeepestInclude, kMostConfFiles);
        }
        return files;
    }

    std::string directory_;
    Sources& sources_;
    std::string cluster_name_;
    std::size_t file_count_ = 0;
};

}  // namespace

std::string place_of(const ConfLine& line) { return fmt::format("{}:{}", escape(line.file), line.number); }

std::vector<ConfLine> parse_conf_lines(std::string_view text, const std::string& file) {
    if (text.find('\0') != std::string_view::npos) {
        throw Error("{} has NUL bytes; if it is UTF-16, save it as UTF-8", escape(file));
    }
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

    std::vector<ConfLine> lines;
    bool continued = false;
    for (std::size_t number = 1; !text.empty(); ++number) {
        const std::string content = without_comment(take_until(text, "\r\n"));
        text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
        if (!continued) lines.push_back({"", file, number});
        continued = trim(content).ends_with('\\');
        std::string& line = lines.back().text;
        line += continued ? content.substr(0, content.rfind('\\')) : content;
        if (continued && !text.empty()) continue;
        line = std::string(trim(line));
        if (line.empty()) lines.pop_back();
    }
    return lines;
}

std::vector<Assignment> parse_assignments(std::string_view line) {
    std::vector<Assignment> assignments;
    while (!(line = trim(line)).empty()) {
        Assignment& assignment = assignments.emplace_back();
        assignment.key = take_until(line, " \t\v\f\r\n=");
        line = trim(line);
        if (!line.starts_with('=')) continue;
        assignment.has_value = true;
        line = trim(line.substr(1));
        const auto closing = line.starts_with('"') ? line.find('"', 1) : std::string_view::npos;
        if (closing == std::string_view::npos) {
            assignment.value = take_until(line, kBlanks);
        } else {
            assignment.value = line.substr(1, closing - 1);
            line.remove_prefix(closing + 1);
        }
    }
    return assignments;
}

std::vector<ConfLine> read_conf_lines(const std::string& path, Sources& sources) {
    sources.add(path);
    std::vector<ConfLine> lines;
    IncludeReader(dir_name(path), sources).read(path, 0, lines);
    return lines;
}

}  // namespace cgreap
