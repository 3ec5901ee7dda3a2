// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/hooks.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <iterator>

#include "common/sys/dir.h"
#include "common/sys/lists.h"

namespace cgreap {
namespace {

// Empty unless the program is a script.
std::string text_of_script(const std::string& program) {
    std::string script;
    read_all(Fd(::open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), script, kib(256));
    return script.starts_with("#!") || program.ends_with(".sh") ? script : "";
}

// A script also names devices and logs, and those must not be opened.
bool may_be_part(const std::string& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
    return is_executable(path) || path.ends_with(".sh");
}

// The files that a line of a script names, with those in a folder of parts.
std::vector<std::string> parts_named_in(const std::string& script, std::string_view line) {
    const std::string code = replace_all(replace_all(split_once(line, '#').first, "${0}", "$0"), "$0.", script + ".");
    const bool runs_folder = contains(code, "run-parts");
    std::vector<std::string> parts;
    for (const auto word : split(code, " \t\r;|&()`\"'=}")) {
        if (!word.starts_with('/')) continue;
        // The script's own folder may stand before it, as in $(dirname "$0")/epilog.d.
        std::string pattern =
            fmt::format("{}{}", contains(code, "dirname") || contains(code, "%/*") ? dir_name(script) : "", word);
        if (runs_folder || pattern.ends_with(".d") || pattern.ends_with(".d/")) pattern += "/*";
        append(parts, expand_glob(pattern));
    }
    std::erase_if(parts, [](const std::string& path) { return !may_be_part(path); });
    return parts;
}

bool runs(const std::string& program, std::string_view name) {
    if (base_name(program) == name) return true;
    const auto directory = Dir::find(std::string(dir_name(program)));
    const auto target = directory ? directory->read_link(std::string(base_name(program))) : std::nullopt;
    if (target && base_name(*target) == name) return true;
    const std::string script = text_of_script(program);
    return std::ranges::any_of(split(script, "\n"),
                               [&](auto line) { return contains(split_once(line, '#').first, name); });
}

bool is_user_option(std::string_view word) {
    const bool is_short = word.starts_with('-') && !word.starts_with("--");
    if (is_short) return word.starts_with("-u") || word.starts_with("-U") || word.ends_with('u');
    return list_has("--user,--uid,--euid", split_once(word, '=').first);
}

}  // namespace

std::string plugstack_path(const SlurmConf& conf) {
    return conf.sibling(conf.value("PlugStackConfig", "plugstack.conf"));
}

std::optional<PluginLine> find_plugin_line(const std::vector<ConfLine>& plugstack) {
    std::vector<std::string> required_ahead;
    for (const auto& line : plugstack) {
        const auto words = split(line.text);
        if (words.size() < 2) continue;
        if (base_name(words[1]) != "spank_cgreap.so") {
            if (same_ignoring_case(words[0], "required")) required_ahead.emplace_back(base_name(words[1]));
            continue;
        }
        return PluginLine{.place = place_of(line),
                          .required = same_ignoring_case(words[0], "required"),
                          .path = std::string(words[1]),
                          .arguments = {words.begin() + 2, words.end()},
                          .required_ahead = required_ahead};
    }
    return std::nullopt;
}

std::optional<PluginLine> read_plugin_line(const SlurmConf& conf, Sources& sources) {
    if (conf.path().empty()) return std::nullopt;
    return find_plugin_line(read_conf_lines(plugstack_path(conf), sources));
}

std::vector<std::string> programs_of(const SlurmConf& conf, std::string_view key) {
    constexpr std::size_t kMostPrograms = 256;
    std::vector<std::string> programs;
    for (const auto& pattern : conf.values(key))
        std::ranges::copy_if(expand_glob(conf.sibling(pattern)), std::back_inserter(programs), is_executable);
    for (std::size_t i = 0; i < programs.size() && programs.size() < kMostPrograms; ++i) {
        const std::string program = programs[i];
        const std::string script = text_of_script(program);
        for (const auto line : split(script, "\n")) {
            for (const auto& part : parts_named_in(program, line)) {
                if (std::ranges::count(programs, part) == 0) programs.push_back(part);
            }
        }
    }
    return programs;
}

bool hook_runs(const SlurmConf& conf, std::string_view key, std::string_view name) {
    return std::ranges::any_of(programs_of(conf, key), [&](const std::string& program) { return runs(program, name); });
}

bool drops_caches(std::string_view line) { return contains(line, "drop_caches"); }

bool kills_by_user(std::string_view line) {
    const auto words = split(line, " \t\r;|&()`");
    const auto has = [&](std::string_view list) {
        return std::ranges::any_of(words, [&](auto word) { return list_has(list, base_name(word)); });
    };
    if (has("slay,terminate-user,kill-user")) return true;
    const bool kills = has("pkill,killall,skill") || (has("kill") && has("pgrep,ps"));
    return kills && std::ranges::any_of(words, is_user_option);
}

std::vector<ConfLine> epilog_script_lines(const SlurmConf& conf) {
    std::vector<ConfLine> lines;
    for (const auto& program : programs_of(conf, "Epilog")) {
        const std::string script = text_of_script(program);
        std::string_view rest = script;
        for (std::size_t number = 1; !rest.empty(); ++number) {
            const auto [line, after] = split_once(rest, '\n');
            lines.push_back({std::string(split_once(line, '#').first), program, number});
            rest = after;
        }
    }
    return lines;
}

}  // namespace cgreap
