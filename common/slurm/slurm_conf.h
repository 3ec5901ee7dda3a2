// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/slurm/conf_text.h"

namespace cgreap {

struct ListedNode {
    std::string name;
    std::string host;
    std::optional<std::uint32_t> cores;  // those that jobs can have
    Bytes memory;                        // RealMemory less MemSpecLimit
};

// The lines of slurm.conf and cgroup.conf that bear on one node. Their number does not grow with the cluster.
struct ConfExcerpt {
    std::string path;
    std::vector<std::string> lines;
    Sources sources;

    CGREAP_FIELDS(path, lines, sources)
};

// What cgreap needs of slurm.conf and cgroup.conf.
class SlurmConf {
public:
    SlurmConf() = default;
    SlurmConf(std::string path, const std::vector<ConfLine>& lines);

    // Without a path, looks where slurmd has it and then in the usual places. Empty if there is no slurm.conf.
    // A stored excerpt is used in place of the files, for as long as those are unchanged.
    static SlurmConf load(const std::string& configured_path, const std::optional<ConfExcerpt>& stored = {});

    ConfExcerpt excerpt_for(std::string_view node) const;
    // An excerpt lists no node but its own.
    bool is_excerpt() const { return is_excerpt_; }
    SlurmConf with_all_nodes() const { return is_excerpt_ ? load(path_) : *this; }
    const Sources& sources() const { return sources_; }

    const std::string& path() const { return path_; }

    // A file that Slurm keeps beside slurm.conf, unless the name is absolute.
    std::string sibling(std::string_view name) const;

    // The last value given for a key, or the fallback.
    std::string value(std::string_view key, std::string_view fallback = {}) const;
    std::vector<std::string> values(std::string_view key) const;

    std::optional<ListedNode> node_named(std::string_view name) const { return find_node(&NodeLine::names, name); }
    std::optional<ListedNode> node_on_host(std::string_view host) const { return find_node(&NodeLine::hosts, host); }

    bool epilog_runs_in_job() const;
    // Whether each job has an extern step on each of its nodes, from its start to its end.
    bool contains_jobs() const;
    // Whether jobs get mount namespaces of their own, as with job_container/tmpfs.
    bool has_job_namespaces() const;

    // How long Slurm lets an epilog run before it drains the node.
    std::optional<Duration> epilog_timeout() const { return script_timeout("EpilogTimeout"); }
    std::optional<Duration> prolog_timeout() const { return script_timeout("PrologTimeout"); }
    // From SIGTERM to SIGKILL, and from then until Slurm calls a task unkillable.
    Duration kill_wait() const { return seconds_of("KillWait", 30); }
    Duration unkillable_timeout() const { return seconds_of("UnkillableStepTimeout", 60); }

private:
    struct NodeLine {
        std::string names;
        std::string hosts;
        std::optional<std::uint32_t> cores;
        Bytes memory;
    };

    std::optional<Duration> script_timeout(std::string_view key) const;
    Duration seconds_of(std::string_view key, std::uint32_t fallback) const;
    std::optional<ListedNode> find_node(std::string NodeLine::*column, std::string_view wanted) const;

    std::string path_;
    std::multimap<std::string, std::string> values_;  // by lower-case key
    std::vector<NodeLine> nodes_;
    Sources sources_;
    bool is_excerpt_ = false;
};

}  // namespace cgreap
