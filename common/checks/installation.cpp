// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/checks/installation.h"

#include "common/cgroup/layout.h"
#include "common/slurm/daemons.h"
#include "common/slurm/stepd_socket.h"
#include "common/state/claims.h"

namespace cgreap {
namespace {

class Doctor {
public:
    Doctor(const Config& config, std::vector<Finding>& findings)
        : config_(config), settings_(config.settings), findings_(findings) {}

    void examine() {
        attempt(FindingKind::spool_dir, "set SpoolDir to slurmd's SlurmdSpoolDir",
                [&] { StepdSockets(settings_.spool_dir, ""); });
        attempt(FindingKind::state_dir, "make it root's with mode 0700, on a filesystem that can be written",
                [&] { state_dir(); });
        attempt(FindingKind::plugin_missing, "correct the path, or install the plugin", [&] { plugin(); });
        node_name();
        hooks();
        hooks_that_settings_need();
        timeouts();
        waits_for_reclaim();
        process_handles();
        append(findings_, examine_site_habits(config_));
        attempt(FindingKind::no_slurm_root, "start slurmd and, on cgroup v1, run one job; or set CgroupRoot",
                [&] { kernel(); });
        if (slurmd_lacks_delegation(5s))
            fail(FindingKind::no_delegate,
                 "slurmd.service lacks Delegate=yes, so systemd may move jobs out of their cgroups", kDelegateAdvice);
        if (!settings_.metrics_file.empty() && !path_exists(std::string(dir_name(settings_.metrics_file))))
            warn(FindingKind::metrics_dir,
                 fmt::format("the folder of MetricsFile {} does not exist", escape(settings_.metrics_file)),
                 "create it");
        if (!settings_.outcome_program.empty() && !is_executable(settings_.outcome_program))
            warn(FindingKind::outcome_program,
                 fmt::format("OutcomeProgram {} cannot be run", escape(settings_.outcome_program)),
                 "correct the path, or run chmod +x on it");
        if (settings_.dry_run) add(FindingKind::dry_run, Severity::note, "DryRun is on, so nothing is cleaned", "");
    }

private:
    void add(FindingKind kind, Severity severity, std::string text, std::string advice) {
        findings_.push_back({kind, severity, std::move(text), std::move(advice)});
    }

    void warn(FindingKind kind, std::string text, std::string advice) {
        add(kind, Severity::warning, std::move(text), std::move(advice));
    }
    void fail(FindingKind kind, std::string text, std::string advice) {
        add(kind, Severity::critical, std::move(text), std::move(advice));
    }

    void attempt(FindingKind kind, const char* advice, const std::function<void()>& look) {
        if (const auto error = failure_of(look)) add(kind, Severity::critical, *error, advice);
    }

    void state_dir() const {
        const auto dir = config_.state().find();
        if (dir && dir->read_only()) throw Error("StateDir {} is read-only", escape(dir->path()));
    }

    // Slurm looks for a bare name in PluginDir, whose default only Slurm knows.
    std::optional<std::string> plugin_file(const PluginLine& line) const {
        if (line.path.starts_with('/')) return line.path;
        const std::string folders = config_.slurm.value("PluginDir");
        for (const auto folder : split(folders, ":")) {
            if (auto path = fmt::format("{}/{}", folder, line.path); path_exists(path)) return path;
        }
        return folders.empty() ? std::nullopt : std::optional(line.path);
    }

    // False if Slurm cannot load it.
    bool plugin_build(const PluginLine& line, const std::string& file) {
        const auto binary = file.starts_with('/') ? read_file(file) : std::nullopt;
        if (!binary) throw Error("{} names {}, which does not exist", line.place, escape(file));
        const auto build = parse_plugin_build(*binary);
        if (!build) throw Error("{} is not cgreap's plugin", escape(file));
        if (!is_executable(build->companion))
            fail(FindingKind::companion_missing,
                 fmt::format("the plugin runs {}, which is not there", escape(build->companion)),
                 "install the companion");
        std::string release;
        attempt(FindingKind::slurm_commands, "set SlurmBinDir to the folder that has squeue", [&] {
            release = parse_slurm_release(controller_of(config_).run({"squeue", "--version"}));
        });
        if (release.empty() || release == build->slurm_release) return true;
        fail(FindingKind::plugin_release,
             fmt::format("the plugin was built for Slurm {}, and this is {}", escape(build->slurm_release), release),
             "build it against this Slurm's headers, install it, and restart slurmd");
        return false;
    }

    void plugin() {
        if (!config_.plugin) return;
        const PluginLine& line = *config_.plugin;
        if (line.required) {
            warn(FindingKind::plugin_required,
                 fmt::format("{} says \"required\", so slurmd, srun and sbatch stop if the plugin does not load",
                             line.place),
                 "write \"optional\"");
        }
        if (!line.required_ahead.empty()) {
            warn(
                FindingKind::plugin_order,
                fmt::format(
                    "the required plugin {} comes before cgreap's, and when its epilog fails Slurm skips cgreap's",
                    escape(join(line.required_ahead, " and "))),
                fmt::format("move cgreap's line from {} to the top of plugstack.conf, and restart slurmd", line.place));
        }
        const auto file = plugin_file(line);
        if (file && !plugin_build(line, *file)) return;
        if (!slurmd_has_plugin(config_.state())) {
            fail(FindingKind::plugin_not_loaded, "slurmd has not loaded the plugin, so it is not called at job end",
                 "restart slurmd; running jobs go on");
        }
    }

    void node_name() {
        const char* const advice = "set NodeName in cgreap.conf to the name that sinfo shows for this node";
        const std::string name = escape(settings_.node_name);
        if (config_.node_name_is_guess) {
            return warn(
                FindingKind::node_name,
                fmt::format(
                    "the node's name {} is a guess, since neither slurmd nor slurm.conf gives one for this host", name),
                advice);
        }
        const auto running = node_names_of(find_slurmds(), config_.slurm, names_of_this_host());
        if (running.empty() || running.contains("") || running.contains(settings_.node_name)) return;
        fail(FindingKind::node_name,
             fmt::format("cgreap takes this node for {}, and slurmd runs as {}", name, escape(*running.begin())),
             advice);
    }

    void hooks() {
        for (const auto& pattern : config_.slurm.values("Epilog")) {
            if (pattern.empty() || !expand_glob(config_.slurm.sibling(pattern)).empty()) continue;
            fail(FindingKind::epilog_missing,
                 fmt::format("Epilog={} matches nothing, so every job drains the node", escape(pattern)),
                 "correct the path in slurm.conf");
        }
        if (epilog_runs_cgreap(config_.slurm)) return;
        if (config_.slurm.epilog_runs_in_job()) {
            fail(FindingKind::run_in_job,
                 "with PrologFlags=RunInJob Slurm never calls a plugin's epilog, and no Epilog= runs cgreap-epilog",
                 fmt::format("add Epilog={} to slurm.conf, or call it from your epilog", CGREAP_EPILOG));
        } else if (!config_.plugin) {
            warn(FindingKind::not_enabled, "Slurm calls cgreap neither as a plugin nor from Epilog=",
                 fmt::format("add \"optional {}\" as the first line of {}, and restart slurmd", CGREAP_PLUGIN_PATH,
                             escape(plugstack_path(config_.slurm))));
        }
    }

    bool has_health_check() const {
        const bool is_periodic = config_.slurm.value("HealthCheckInterval", "0") != "0";
        if (is_periodic && hook_runs(config_.slurm, "HealthCheckProgram", "cgreap-health")) return true;
        const auto stamp = config_.state().status_of(kHealthStamp);
        return (stamp && age_of(modified_at(*stamp)) < 1h) || is_unit_active("cgreap-health.timer", 5s);
    }

    void hooks_that_settings_need() {
        if (settings_.resume && !hook_runs(config_.slurm, "UnkillableStepProgram", "cgreap-unkillable")) {
            warn(FindingKind::no_unkillable_program,
                 "Slurm's \"Kill task failed\" overwrites an admin's drain, so Resume can put a broken node back in "
                 "service",
                 fmt::format(
                     "add UnkillableStepProgram={}/cgreap-unkillable to slurm.conf, or call it from your own program",
                     dir_name(CGREAP_EPILOG)));
        }
        std::vector<std::string> losses;
        if (settings_.drain.contains(DrainKind::escape)) losses.emplace_back("Drain=escape does nothing");
        if (settings_.drain.contains(DrainKind::memory)) losses.emplace_back("Drain=memory does nothing");
        if (!settings_.drain.empty() || settings_.resume)
            losses.emplace_back("a drain stays if cgreap's follower is killed");
        if (!settings_.metrics_file.empty()) losses.emplace_back("MetricsFile is not written");
        if (losses.empty() || has_health_check()) return;
        warn(FindingKind::no_health_check, fmt::format("nothing runs cgreap-health, so {}", join(losses, ", and ")),
             "run systemctl enable --now cgreap-health.timer, or set HealthCheckProgram and HealthCheckInterval in "
             "slurm.conf");
    }

    void timeouts() {
        const Duration wanted = settings_.timeout + settings_.reclaim_wait;
        const Duration longest = longest_epilog(config_.slurm);
        if (wanted <= longest) return;
        warn(FindingKind::timeout,
             fmt::format(
                 "Timeout and ReclaimWait come to {}, and Slurm's epilog timeout leaves {}, so they are cut short",
                 format_duration(wanted), format_duration(longest)),
             "lower them, or raise PrologEpilogTimeout or EpilogTimeout");
    }

    void waits_for_reclaim() {
        const bool is_awaited = settings_.reclaim == ReclaimPolicy::always || settings_.reclaim_wait > 0ms;
        if (!is_awaited || !config_.slurm.epilog_runs_in_job()) return;
        warn(FindingKind::run_in_job,
             "with PrologFlags=RunInJob Slurm cannot wait for a reclaim, so the next job may start before it is done",
             "take RunInJob out of PrologFlags, or set neither Reclaim=always nor ReclaimWait");
    }

    void process_handles() {
        if (settings_.kill_strays == StrayPolicy::no || can_signal_pinned()) return;
        warn(FindingKind::no_process_handles,
             "KillStrays kills nothing, because pidfd_send_signal fails here, and a bare pid may have been reused",
             "use Linux 5.1 or later, or EL 8.6 or later; until then, cgreap why names the strays");
    }

    void kernel() {
        const auto layout = Layout::discover(root_hints(config_));
        layout->require_root();
        if (layout->version() == CgroupVersion::v1) return;
        const Dir& root = layout->hierarchies().front().root;
        if (!root.has("cgroup.kill")) {
            add(FindingKind::no_cgroup_kill, Severity::note,
                "this kernel has no cgroup.kill, so tasks are signalled one by one",
                "nothing is needed; Linux 5.14 has it");
        }
        if (root.has("memory.current") && !root.has("memory.reclaim")) {
            add(FindingKind::no_memory_reclaim, Severity::note,
                "this kernel has no memory.reclaim, so memory.high is used, and sweep --stranded cannot work",
                "nothing is needed; Linux 5.19 has it");
        }
    }

    const Config& config_;
    const Settings& settings_;
    std::vector<Finding>& findings_;
};

// These two are looked for at each use, so the settings do not have them.
void show_found_values(Config& config) {
    Settings& settings = config.settings;
    if (settings.slurm_bin_dir.empty()) {
        settings.slurm_bin_dir = slurm_bin_dir_of(config);
        settings.sources["SlurmBinDir"] = "found";
        config.found_keys.insert("SlurmBinDir");
    }
    if (!settings.cgroup_root.empty()) return;
    // Without a root, the finding no_slurm_root tells of it.
    const auto layout = value_unless_failed([&] { return Layout::discover(root_hints(config)); }).value_or(nullptr);
    if (!layout || !layout->has_root()) return;
    const Hierarchy* const memory = layout->memory_hierarchy();
    settings.cgroup_root = (memory != nullptr ? *memory : layout->hierarchies().front()).root.path();
    settings.sources["CgroupRoot"] = "found";
    config.found_keys.insert("CgroupRoot");
}

}  // namespace

std::optional<PluginBuild> parse_plugin_build(std::string_view binary) {
    const auto start = binary.find("spank_cgreap version=");
    if (start == std::string_view::npos) return std::nullopt;
    PluginBuild build;
    for (const auto& assignment : parse_assignments(split_once(binary.substr(start), '\0').first)) {
        if (assignment.key == "slurm") build.slurm_release = assignment.value;
        if (assignment.key == "companion") build.companion = assignment.value;
    }
    return build;
}

std::string parse_slurm_release(std::string_view version_line) {
    const auto numbers = split(split_once(trim(version_line), ' ').second, ".");
    const bool valid = numbers.size() >= 2 && parse_number<unsigned>(numbers[0]) && parse_number<unsigned>(numbers[1]);
    return valid ? fmt::format("{}.{}", numbers[0], numbers[1]) : "";
}

Diagnosis examine_installation(const Invocation& invocation) {
    Diagnosis diagnosis;
    if (const auto error = failure_of([&] { diagnosis.config = load_config(invocation); })) {
        diagnosis.findings = {
            {FindingKind::settings, Severity::critical, *error, "correct it; until then cgreap changes nothing"}};
        return diagnosis;
    }
    if (diagnosis.config.slurm.path().empty()) {
        diagnosis.findings = {{FindingKind::no_slurm_conf, Severity::critical, "no slurm.conf was found",
                               "set SlurmConf in cgreap.conf; on a configless node, start slurmd"}};
        return diagnosis;
    }
    Doctor(diagnosis.config, diagnosis.findings).examine();
    show_found_values(diagnosis.config);
    std::ranges::stable_sort(diagnosis.findings, std::greater{}, &Finding::severity);
    return diagnosis;
}

}  // namespace cgreap
