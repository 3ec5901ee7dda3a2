// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/config.h"

#include <functional>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/settings/own_node_name.h"
#include "common/slurm/slurmd.h"
#include "common/sys/child.h"
#include "common/sys/dir.h"
#include "common/sys/host.h"

namespace cgreap {
namespace {

std::vector<ConfLine> read_settings_file(const Invocation& invocation) {
    const std::string file = settings_file_of(invocation);
    const auto text = read_file(file, kLargestSettingsFile);
    if (!text && !invocation.settings_file.empty()) throw SystemError(ENOENT, "read", file);
    return parse_conf_lines(text.value_or(""), file);
}

void fill_in_from_slurm(Config& config, const Invocation& invocation) {
    Settings& settings = config.settings;
    const auto fill = [&](std::string& field, const char* key, const std::string& value, const std::string& source) {
        if (!field.empty() || value.empty()) return;
        field = value;
        settings.sources[key] = source;
        config.found_keys.insert(key);
    };
    const std::string& conf = config.slurm.path();

    fill(settings.slurm_conf, "SlurmConf", conf, "found");

    const std::string host = short_host_name();
    fill(settings.node_name, "NodeName", invocation.node_name, "slurmd");
    config.node_name_is_from_slurmd = !invocation.node_name.empty() && settings.node_name == invocation.node_name;
    if (settings.node_name.empty()) {
        const FoundName found = find_node_name(config);
        config.node_name_is_guess = found.is_guess;
        fill(settings.node_name, "NodeName", found.name, found.source);
    }

    const auto expanded = [&](std::string path) {
        if (contains(path, "%h")) {
            const auto listed = config.slurm.node_named(settings.node_name);
            path = replace_all(path, "%h", listed ? listed->host : host);
        }
        return replace_all(path, "%n", settings.node_name);
    };
    fill(settings.spool_dir, "SpoolDir", invocation.spool_dir, "slurmd");
    fill(settings.spool_dir, "SpoolDir", config.slurm.value("SlurmdSpoolDir"), conf);
    fill(settings.spool_dir, "SpoolDir", "/var/spool/slurmd", "default");
    fill(settings.log_file, "LogFile", config.slurm.value("SlurmdLogFile"), conf);
    for (std::string* path : {&settings.spool_dir, &settings.log_file, &settings.metrics_file, &settings.cgroup_root}) {
        *path = expanded(*path);
    }
}

// Each step that can meet a wrong setting or an unreadable file is given to `run_step`.
Config load_in_steps(const Invocation& invocation, const std::function<void(const std::function<void()>&)>& run_step) {
    Config config{.settings_file = invocation.settings_file};
    const auto apply_each = [&](const std::vector<std::string>& settings, const std::string& place) {
        for (const auto& setting : settings) run_step([&] { apply_setting(config.settings, setting, place); });
    };
    std::vector<ConfLine> lines;
    run_step([&] { lines = read_settings_file(invocation); });
    for (const auto& line : lines) run_step([&] { apply_settings_file(config.settings, {line}); });

    // The overrides are applied twice: one of them may say where plugstack.conf is, and all come after its line.
    apply_each(invocation.overrides, "-o");
    run_step([&] { config.slurm = SlurmConf::load(config.settings.slurm_conf); });
    run_step([&] { config.plugin = read_plugin_line(config.slurm); });
    if (config.plugin) apply_each(with_lists_joined(config.plugin->arguments), config.plugin->place);
    apply_each(invocation.overrides, "-o");
    fill_in_from_slurm(config, invocation);
    return config;
}

}  // namespace

std::string settings_file_of(const Invocation& invocation) {
    return invocation.settings_file.empty() ? kSettingsFile : invocation.settings_file;
}

Config load_config(const Invocation& invocation) {
    return load_in_steps(invocation, [](const auto& step) { step(); });
}

Config load_usable_config(const Invocation& invocation) {
    return load_in_steps(invocation, [](const auto& step) { failure_of(step); });
}

RootHints root_hints(const Config& config) {
    std::string mount = config.slurm.value("CgroupMountpoint", "/sys/fs/cgroup");
    while (mount.size() > 1 && mount.ends_with('/')) mount.pop_back();
    return {.node = config.settings.node_name,
            .mount = mount,
            .slice = config.slurm.value("CgroupSlice", "system.slice"),
            .root = config.settings.cgroup_root};
}

Log open_log(const Config& config) {
    return {config.settings.log_file, config.slurm.value("LogTimeFormat"), config.settings.syslog,
            config.settings.debug};
}

std::string slurm_bin_dir_of(const Config& config) {
    if (!config.settings.slurm_bin_dir.empty()) return config.settings.slurm_bin_dir;
    const auto has_squeue = [](const std::string& folder) { return is_executable(folder + "/squeue"); };
    // A Slurm under a prefix keeps etc, sbin and bin side by side.
    const auto etc = dir_name(config.slurm.path());
    std::string beside_etc = fmt::format("{}/bin", dir_name(etc));
    if (etc.starts_with('/') && base_name(etc) == "etc" && has_squeue(beside_etc)) return beside_etc;
    for (const auto& slurmd : find_slurmds()) {
        if (has_squeue(slurmd.prefix + "/bin")) return slurmd.prefix + "/bin";
    }
    for (const char* usual : {CGREAP_SLURM_BIN_DIR, "/usr/bin", "/usr/local/bin", "/opt/slurm/bin"}) {
        if (has_squeue(usual)) return usual;
    }
    return CGREAP_SLURM_BIN_DIR;
}

Controller controller_of(const Config& config) {
    return {slurm_bin_dir_of(config), config.slurm.path(), config.settings.controller_timeout};
}

Duration longest_epilog(const SlurmConf& slurm) {
    const auto limit = slurm.epilog_timeout();
    if (!limit) return kLongestDuration;
    return std::max(*limit / 2, *limit - 2s);
}

std::string node_name_for_report(const Invocation& invocation) {
    const auto read_name = [&] { return load_usable_config(invocation).settings.node_name; };
    std::optional<std::string> name;
    failure_of([&] { name = call_in_child(Deadline(400ms), read_name); });
    return name.value_or(invocation.node_name.empty() ? short_host_name() : invocation.node_name);
}

}  // namespace cgreap
