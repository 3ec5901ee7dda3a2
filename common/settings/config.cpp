// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/settings/config.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "common/slurm/daemons.h"
#include "common/sys/child.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

// Empty if no job has run since boot.
std::string node_name_of_last_job(const std::string& state_dir) {
    // Only root can look in there.
    const auto dir = ::access(state_dir.c_str(), R_OK) == 0 ? Dir::find(state_dir) : std::nullopt;
    if (!dir) return "";
    std::map<Time, std::string> by_time;
    for (const auto& entry : dir->subdirectories()) {
        const auto folder = dir->child(entry.name);
        if (folder && folder->has(name_of(kNamedBySlurmdStamp))) by_time[modified_at(folder->status())] = entry.name;
    }
    return by_time.empty() ? "" : by_time.rbegin()->second;
}

struct FoundName {
    std::string name;
    std::string source;
    bool is_guess = false;
};

// For a command that was given no name.
FoundName find_node_name(const Config& config) {
    const HostNames host = names_of_this_host();
    const auto running = node_names_of(find_slurmds(), config.slurm, host);
    const bool named_by_controller = running.contains("");
    if (running.size() == 1 && !named_by_controller) return {*running.begin(), "the running slurmd"};
    const std::string listed = named_by_controller ? "" : node_name_by_host(config.slurm, host);
    if (!listed.empty()) return {listed, config.slurm.path()};
    const std::string stored = node_name_of_last_job(config.settings.state_dir);
    if (!stored.empty()) return {stored, "the last job"};
    return {short_host_name(), "the host name", true};
}

// Only a hook knows its node's name before it has read slurm.conf.
std::optional<ConfExcerpt> stored_excerpt(const Settings& settings, const Invocation& invocation) {
    if (invocation.node_name.empty() || !settings.node_name.empty()) return std::nullopt;
    const auto load = [&] { return Store(settings.state_dir, invocation.node_name).load(kSlurmConfFile); };
    return value_unless_failed(load).value_or(std::nullopt);
}

std::vector<ConfLine> read_settings_file(const Invocation& invocation, Sources& sources) {
    const std::string file = settings_file_of(invocation);
    sources.add(file);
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
    fill(settings.spool_dir, "SpoolDir", config.slurm.value("SlurmdSpoolDir"), conf);
    fill(settings.spool_dir, "SpoolDir", "/var/spool/slurmd", "default");
    fill(settings.log_file, "LogFile", config.slurm.value("SlurmdLogFile"), conf);
    for (std::string* path : {&settings.spool_dir, &settings.log_file, &settings.metrics_file, &settings.cgroup_root})
        *path = expanded(*path);
}

// Each step that can meet a wrong setting or an unreadable file is given to `run_step`.
Config load_in_steps(const Invocation& invocation, const std::function<void(const std::function<void()>&)>& run_step) {
    Config config{.settings_file = invocation.settings_file};
    const auto apply_each = [&](const std::vector<std::string>& settings, const std::string& place) {
        for (const auto& setting : settings) run_step([&] { apply_setting(config.settings, setting, place); });
    };
    std::vector<ConfLine> lines;
    run_step([&] { lines = read_settings_file(invocation, config.sources); });
    for (const auto& line : lines) run_step([&] { apply_settings_file(config.settings, {line}); });

    // The overrides are applied twice: one of them may say where plugstack.conf is, and all come after its line.
    apply_each(invocation.overrides, "-o");
    run_step([&] {
        config.slurm = SlurmConf::load(config.settings.slurm_conf, stored_excerpt(config.settings, invocation));
    });
    config.sources.add(config.slurm.sources());
    run_step([&] { config.plugin = read_plugin_line(config.slurm, config.sources); });
    if (config.plugin) apply_each(with_lists_joined(config.plugin->arguments), config.plugin->place);
    apply_each(invocation.overrides, "-o");
    // With a NodeName on the plugin's line, the excerpt is another node's.
    if (!config.settings.node_name.empty()) run_step([&] { config.slurm = config.slurm.with_all_nodes(); });
    fill_in_from_slurm(config, invocation);
    return config;
}

}  // namespace

std::string absolute_path(const std::string& path) {
    std::array<char, PATH_MAX> folder{};
    if (path.starts_with('/') || ::getcwd(folder.data(), folder.size()) == nullptr) return path;
    return fmt::format("{}/{}", folder.data(), path);
}

std::string settings_file_of(const Invocation& invocation) {
    return invocation.settings_file.empty() ? kSettingsFile : invocation.settings_file;
}

Config load_config(const Invocation& invocation) {
    return load_in_steps(invocation, [](const auto& step) { step(); });
}

Config load_usable_config(const Invocation& invocation) {
    return load_in_steps(invocation, [](const auto& step) { failure_of(step); });
}

void store_slurm_conf_excerpt(const Config& config) {
    if (config.slurm.is_excerpt() || config.slurm.path().empty()) return;
    // Without it the next job only takes longer.
    failure_of([&] { config.state().save(kSlurmConfFile, config.slurm.excerpt_for(config.settings.node_name)); });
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

void start_in_background(const Config& config, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), read_program_path(own_pid()));
    if (!config.settings_file.empty()) arguments.push_back("--config=" + absolute_path(config.settings_file));
    std::vector<std::string> environment{"SLURMD_NODENAME=" + config.settings.node_name};
    if (!config.slurm.path().empty()) environment.push_back("SLURM_CONF=" + absolute_path(config.slurm.path()));
    start_detached(arguments, environment);
}

bool is_own_node_name(const Config& config) {
    if (config.node_name_is_guess) return false;
    const std::string& name = config.settings.node_name;
    if (node_names_of(find_slurmds(), config.slurm, names_of_this_host()).contains(name)) return true;
    if (node_name_of_last_job(config.settings.state_dir) == name) return true;
    // After a reboot of a node that the controller names, nothing here can tell against the name that was given.
    const FoundName found = find_node_name(config);
    return found.is_guess || found.name == name;
}

}  // namespace cgreap
