// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/hooks.h"

#include <fcntl.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/sys/dir.h"

namespace cgreap {
namespace {

constexpr std::string_view kEpilogName = "cgreap-epilog";

bool runs_cgreap(const std::string& program) {
    if (!is_executable(program)) return false;
    if (base_name(program) == kEpilogName) return true;
    const auto directory = Dir::find(std::string(dir_name(program)));
    const auto target = directory ? directory->read_link(std::string(base_name(program))) : std::nullopt;
    if (target && base_name(*target) == kEpilogName) return true;

    std::string script;
    read_all(Fd(::open(program.c_str(), O_RDONLY | O_CLOEXEC)), script, kib(256));
    return script.starts_with("#!") && std::ranges::any_of(split(script, "\n"), [](auto line) {
               return contains(split_once(line, '#').first, kEpilogName);
           });
}

}  // namespace

std::string plugstack_path(const SlurmConf& conf) {
    return conf.sibling(conf.value("PlugStackConfig", "plugstack.conf"));
}

std::optional<PluginLine> find_plugin_line(const std::vector<ConfLine>& plugstack) {
    for (const auto& line : plugstack) {
        const auto words = split(line.text);
        if (words.size() < 2 || base_name(words[1]) != "spank_cgreap.so") continue;
        return PluginLine{.place = place_of(line),
                          .required = same_ignoring_case(words[0], "required"),
                          .path = std::string(words[1]),
                          .arguments = {words.begin() + 2, words.end()}};
    }
    return std::nullopt;
}

std::optional<PluginLine> read_plugin_line(const SlurmConf& conf) {
    if (conf.path().empty()) return std::nullopt;
    return find_plugin_line(read_conf_lines(plugstack_path(conf)));
}

bool epilog_runs_cgreap(const SlurmConf& conf) {
    return std::ranges::any_of(conf.values("Epilog"), [&](const auto& pattern) {
        return std::ranges::any_of(expand_glob(conf.sibling(pattern)), runs_cgreap);
    });
}

}  // namespace cgreap
