// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "common/report/log_lines.h"
#include "common/sys/dir.h"
#include "common/sys/program.h"

namespace cgreap {
namespace {

constexpr Bytes kLongestLogLine = kib(64);
constexpr const char* kGzip = "/bin/gzip";

// ".1", "-20260131" or "-2026-01-31", and then perhaps the ending of a compressed file.
bool is_rotation_suffix(std::string_view suffix) {
    if (suffix.ends_with(".gz") || has_other_compression(suffix)) suffix = suffix.substr(0, suffix.rfind('.'));
    return suffix.find_first_of(".-_") == 0 && suffix.find_first_not_of("0123456789.-_") == std::string_view::npos;
}

void read_log_lines(int fd, std::string_view name, const LogLineVisitor& visit) {
    std::string buffer(kLongestLogLine.count, '\0');
    std::size_t kept = 0;
    // The rest of a line that is too long must not pass for a line of its own.
    bool is_in_long_line = false;
    const auto end_line = [&](std::string_view line) {
        if (line.ends_with('\r')) line.remove_suffix(1);
        if (!is_in_long_line) visit(line, true);
        is_in_long_line = false;
    };
    while (true) {
        const auto count = ::read(fd, buffer.data() + kept, buffer.size() - kept);
        if (count < 0) throw SystemError(errno, "read", name);
        std::string_view text(buffer.data(), kept + static_cast<std::size_t>(count));
        if (count == 0) return end_line(text);
        for (auto end = text.find('\n', kept); end != std::string_view::npos; end = text.find('\n')) {
            end_line(text.substr(0, end));
            text.remove_prefix(end + 1);
        }
        if (text.size() == buffer.size()) {
            if (!is_in_long_line) visit(text, false);
            is_in_long_line = true;
            text.remove_prefix(text.size());
        }
        std::memmove(buffer.data(), text.data(), text.size());
        kept = text.size();
    }
}

}  // namespace

bool has_other_compression(std::string_view path) {
    return path.ends_with(".xz") || path.ends_with(".zst") || path.ends_with(".bz2");
}

std::vector<std::string> log_with_rotated_files(const std::string& log) {
    const std::string_view name = base_name(log);
    std::vector<std::string> paths;
    for (const auto& entry : Dir::open(std::string(dir_name(log))).entries()) {
        if (!entry.name.starts_with(name)) continue;
        const std::string suffix = entry.name.substr(name.size());
        if (suffix.empty() || is_rotation_suffix(suffix)) paths.push_back(log + suffix);
    }
    std::ranges::sort(paths);
    return paths;
}

void for_each_log_line(const std::string& path, const LogLineVisitor& visit) {
    if (path == "-") return read_log_lines(STDIN_FILENO, "standard input", visit);
    Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw SystemError(errno, "read", path);
    if (!path.ends_with(".gz")) return read_log_lines(file.get(), path, visit);
    Program gzip{.command = {kGzip, "-dc"}, .limit = kLongestDuration, .input = std::move(file)};
    gzip.read_output = [&](const Fd& unpacked, Deadline /*deadline*/) {
        read_log_lines(unpacked.get(), path, visit);
        return true;
    };
    if (failure_of([&] { run_program(gzip); })) throw Error("cannot unpack {} with {}", escape(path), kGzip);
}

}  // namespace cgreap
