// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/slurm/slurm_conf.h"

#include "common/slurm/daemons.h"
#include "common/slurm/hostlist.h"
#include "common/sys/dir.h"
#include "common/sys/error.h"
#include "common/sys/lists.h"

namespace cgreap {
namespace {

std::vector<std::string> places_of_slurm_conf() {
    std::vector<std::string> places;
    for (const auto& slurmd : find_slurmds()) {
        if (slurmd.slurm_conf.starts_with('/')) places.push_back(slurmd.slurm_conf);
        places.push_back(slurmd.prefix + "/etc/slurm.conf");
    }
    places.insert(places.end(),
                  {CGREAP_SLURM_CONF, "/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
                   "/usr/local/etc/slurm.conf", "/usr/local/etc/slurm/slurm.conf", "/opt/slurm/etc/slurm.conf"});
    return places;
}

// slurmd gives SLURM_CONF to the plugin and the epilog, but not to the health check.
std::string find_slurm_conf(const std::string& configured) {
    std::string named = configured.empty() ? environment_value("SLURM_CONF") : configured;
    if (!named.empty()) {
        if (!path_exists(named))
            throw SystemError(errno, configured.empty() ? "read SLURM_CONF" : "read SlurmConf", named);
        return named;
    }
    for (const auto& place : places_of_slurm_conf()) {
        if (path_exists(place)) return place;
    }
    return "";
}

using NodeValues = std::map<std::string, std::string>;  // by lower-case key

std::uint32_t number_in(const NodeValues& values, const char* key, std::uint32_t if_missing) {
    const auto found = values.find(key);
    return found == values.end() ? if_missing : parse_number<std::uint32_t>(found->second).value_or(if_missing);
}

Bytes memory_in(const NodeValues& values) {
    return mib(number_in(values, "realmemory", 1)) - mib(number_in(values, "memspeclimit", 0));
}

std::optional<std::uint32_t> cores_in(const NodeValues& values) {
    const auto number = [&](const char* key, std::uint32_t if_missing) { return number_in(values, key, if_missing); };
    const std::uint32_t sockets = number("sockets", number("socketsperboard", 0) * number("boards", 1));
    std::uint32_t cores = sockets * number("corespersocket", 0);
    if (cores == 0) cores = number("cpus", number("procs", 0)) / std::max(number("threadspercore", 1), 1U);
    if (cores <= number("corespeccount", 0)) return std::nullopt;
    return cores - number("corespeccount", 0);
}

}  // namespace

SlurmConf::SlurmConf(std::string path, const std::vector<ConfLine>& lines) : path_(std::move(path)) {
    NodeValues node_defaults;
    for (const auto& line : lines) {
        auto assignments = parse_assignments(line.text);
        if (assignments.empty()) continue;
        if (same_ignoring_case(assignments.front().key, "NodeName")) {
            const std::string& names = assignments.front().value;
            NodeValues values = node_defaults;
            for (const auto& assignment : assignments) values[lower(assignment.key)] = assignment.value;
            if (same_ignoring_case(names, "DEFAULT")) {
                node_defaults = values;
                node_defaults.erase("nodehostname");
                continue;
            }
            nodes_.push_back({names, values.contains("nodehostname") ? values["nodehostname"] : names, cores_in(values),
                              memory_in(values)});
        } else if (!list_has("PartitionName,NodeSet,DownNodes", assignments.front().key)) {
            for (auto& assignment : assignments) values_.emplace(lower(assignment.key), std::move(assignment.value));
        }
    }
}

SlurmConf SlurmConf::load(const std::string& configured_path, const std::optional<ConfExcerpt>& stored) {
    const std::string path = find_slurm_conf(configured_path);
    if (path.empty()) return {};
    const bool uses_excerpt = stored && stored->path == path && stored->sources.are_unchanged();
    Sources sources;
    std::vector<ConfLine> lines;
    if (uses_excerpt) {
        sources = stored->sources;
        lines = transformed(stored->lines, [](const std::string& text) { return ConfLine{text}; });
    } else {
        lines = read_conf_lines(path, sources);
        // The two files have no key in common.
        append(lines, read_conf_lines(fmt::format("{}/cgroup.conf", dir_name(path)), sources));
    }
    SlurmConf conf(path, lines);
    conf.sources_ = std::move(sources);
    conf.is_excerpt_ = uses_excerpt;
    return conf;
}

ConfExcerpt SlurmConf::excerpt_for(std::string_view node) const {
    ConfExcerpt excerpt{path_, {}, sources_};
    for (const auto& [key, value] : values_) {
        // Only a value without a blank can have a quotation mark in it.
        const char* const quote = contains(value, "\"") ? "" : "\"";
        excerpt.lines.push_back(fmt::format("{0}={1}{2}{1}", key, quote, value));
    }
    if (const auto own = node_named(node))
        excerpt.lines.push_back(fmt::format("NodeName={} NodeHostname={} CPUs={} RealMemory={}", own->name, own->host,
                                            own->cores.value_or(0), own->memory.count / mib(1).count));
    return excerpt;
}

std::string SlurmConf::sibling(std::string_view name) const {
    if (name.starts_with('/')) return std::string(name);
    return fmt::format("{}/{}", dir_name(path_.empty() ? CGREAP_SLURM_CONF : path_), name);
}

std::vector<std::string> SlurmConf::values(std::string_view key) const {
    std::vector<std::string> all;
    for (auto [entry, end] = values_.equal_range(lower(key)); entry != end; ++entry) all.push_back(entry->second);
    return all;
}

std::string SlurmConf::value(std::string_view key, std::string_view fallback) const {
    const auto all = values(key);
    return all.empty() ? std::string(fallback) : all.back();
}

std::optional<ListedNode> SlurmConf::find_node(std::string NodeLine::*column, std::string_view wanted) const {
    for (const auto& line : nodes_) {
        const auto position = position_in_hostlist(line.*column, wanted);
        if (!position) continue;
        const auto names = expand_hostlist(line.names);
        const auto hosts = expand_hostlist(line.hosts);
        // Several nodes may share one host name.
        if (*position < names.size() && !hosts.empty())
            return ListedNode{names[*position], hosts[std::min(*position, hosts.size() - 1)], line.cores, line.memory};
    }
    return std::nullopt;
}

bool SlurmConf::epilog_runs_in_job() const { return list_has(value("PrologFlags"), "RunInJob"); }

// Slurm takes each of the other two flags to include Contain.
bool SlurmConf::contains_jobs() const {
    const std::string flags = value("PrologFlags");
    return list_has(flags, "Contain") || list_has(flags, "X11") || list_has(flags, "RunInJob");
}

bool SlurmConf::has_job_namespaces() const {
    const std::string plugin = lower(value("NamespaceType", value("JobContainerType")));
    return !plugin.empty() && !plugin.ends_with("none");
}

Duration SlurmConf::seconds_of(std::string_view key, std::uint32_t fallback) const {
    return std::chrono::seconds(parse_number<std::uint32_t>(value(key)).value_or(fallback));
}

std::optional<Duration> SlurmConf::script_timeout(std::string_view key) const {
    constexpr std::uint32_t kUnlimited = 65534;
    const auto seconds = parse_number<std::uint32_t>(value(key, value("PrologEpilogTimeout")));
    if (!seconds || *seconds == 0 || *seconds >= kUnlimited) return std::nullopt;
    return std::chrono::seconds(*seconds);
}

}  // namespace cgreap
