// SPDX-License-Identifier: GPL-2.0-or-later
// The SPANK callbacks. Each returns 0 whatever happens: a failure here would fail the job or drain the node.

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/base/text.h"
#include "common/drain/drain_store.h"
#include "common/job_output/oom_message.h"
#include "common/record/plugin_claim.h"
#include "common/settings/background.h"
#include "common/slurm/slurmd.h"
#include "common/sys/child.h"
#include "common/sys/handover.h"
#include "plugin/slurm_context.h"

SPANK_PLUGIN(cgreap, 1)

namespace cgreap {
namespace {

// cgreap doctor finds this in the file.
constexpr const char* kBuild =
    "spank_cgreap version=" CGREAP_VERSION " slurm=" CGREAP_SLURM_RELEASE " companion=\"" CGREAP_EPILOG "\"";

struct ActiveStep {
    StepRecorder recorder;
    Fd kernel_log;  // only with JobOutput
    bool recorded = false;
    bool finishes_at_exit = false;
    std::uint32_t tasks_running = 0;
};

// Not destroyed at exit: by then slurmstepd, or a task forked from it, may use the descriptors' numbers otherwise.
ActiveStep* active_step = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// slurm_error would also go to the user's stderr.
void log_trouble(const char* what) { slurm_info("cgreap: error: %s", what); }

template <class Hook>
int shielded(Hook hook) noexcept {
    try {
        hook();
    } catch (const std::exception& error) {
        log_trouble(error.what());
    }
    return 0;
}

// The lines of JobOutput go to the job's stderr, and to slurmd's log.
void finish_step(ActiveStep& step) {
    const auto oom = step.recorder.finish();
    if (!oom) return;
    const std::string lines = oom_message(*oom, find_oom_victim(step.kernel_log, oom->step_cgroup, oom->uid));
    for (const auto line : split(lines, "\n")) slurm_spank_log("cgreap: %s", std::string(line).c_str());
}

// The settings on the plugin's line. They are passed on, in case the companion cannot find plugstack.conf.
std::vector<std::string> line_arguments(int count, char** arguments) {
    return with_lists_joined({arguments, arguments + count});
}

void start_in_slurmd(const std::vector<std::string>& arguments) {
    const std::string given_name = parse_slurmd_arguments(read_arguments(own_pid())).node_name;
    const Invocation invocation{.overrides = arguments, .node_name = given_name};
    // The plugin is announced in spite of a wrong setting, so that correcting it needs no restart of slurmd.
    const Config config = load_usable_config(invocation);
    const StateDir state(config.settings.state_dir, config.settings.node_name);
    // A slurmd without -N is the only one on its host, and its name is not always known here.
    const Dir folder = given_name.empty() ? state.create_parent() : state.create();
    // Kept open for as long as slurmd runs.
    share_claim(folder, kPluginClaim).release();
    slurm_info("cgreap: loaded for node %s: %s", config.settings.node_name.c_str(), kBuild);
    // This throws for a wrong setting, which is then logged.
    load_config(invocation);

    // A reboot may have ended what the node was drained for, and no job would come to find that out.
    if (looks_after_node_state(config.settings) && !config.node_name_is_guess &&
        !DrainStore(state).settled_at_log_size())
        start_in_background(config, fmt::format("{}/cgreap", dir_name(CGREAP_EPILOG)), {"sweep", "--follow"});
}

// The companion has five seconds to list what the user has, and only then can a task change any of it.
void run_prolog(const Config& config, const StepIdentity& step, const std::vector<std::string>& arguments) {
    std::vector<std::string> command{fmt::format("{}/cgreap-prolog", dir_name(CGREAP_EPILOG))};
    for (const auto& argument : arguments) command.push_back("--option=" + argument);
    command.push_back("--option=SpoolDir=" + config.settings.spool_dir);
    const std::vector<std::string> environment{
        "SLURM_JOB_ID=" + to_string(step.job), "SLURM_JOB_UID=" + to_string(step.uid),
        "SLURM_JOB_GID=" + to_string(step.gid), "SLURMD_NODENAME=" + config.settings.node_name,
        "SLURM_CONF=" + config.slurm.path()};
    run_command(command, environment, 7s);
}

void start_in_stepd(spank_t spank, const std::vector<std::string>& arguments) {
    Invocation invocation{.overrides = arguments};
    const auto step = identify_step(spank, invocation);
    if (!step) return;

    Config config;
    const auto wrong_setting = failure_of([&] { config = load_config(invocation); });
    // Such a job gets no hold. But its run is noted, so that it can be cleaned once the setting is right.
    if (wrong_setting) {
        log_trouble(wrong_setting->c_str());
        config = load_usable_config(invocation);
        const bool is_first = StepRecorder(config, *step).prepare();
        if (is_first && config.settings.removes_files_or_ipc()) run_prolog(config, *step, arguments);
        return;
    }

    const auto for_prolog = config.settings.removes_files_or_ipc() ? std::optional(config) : std::nullopt;
    Fd kernel_log = config.settings.job_output ? watch_kernel_log() : Fd();
    active_step = new ActiveStep{StepRecorder(std::move(config), *step), std::move(kernel_log)};
    const bool is_first = active_step->recorder.prepare();
    if (is_first && for_prolog) run_prolog(*for_prolog, *step, arguments);
}

void run_companion(const std::vector<std::string>& arguments) {
    std::vector<std::string> environment;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        // SPANK_* are the user's to choose.
        if (std::string_view(*variable).starts_with("SLURM")) environment.emplace_back(*variable);
    }
    const int code = hand_over([&](Foreground& foreground) {
        std::vector<std::string> command{CGREAP_EPILOG, fmt::format("--foreground-pipe={}", foreground.pipe().get())};
        for (const auto& argument : arguments) command.push_back("--option=" + argument);
        ::fcntl(foreground.pipe().get(), F_SETFD, 0);
        foreground.fail(execute(command, environment));
    });
    if (code != 0) throw SystemError(code, "run", CGREAP_EPILOG);
}

}  // namespace
}  // namespace cgreap

int slurm_spank_init(spank_t spank, int count, char** arguments) {
    return cgreap::shielded([&] {
        if (spank_context() == S_CTX_SLURMD) cgreap::start_in_slurmd(cgreap::line_arguments(count, arguments));
        if (spank_context() == S_CTX_REMOTE) cgreap::start_in_stepd(spank, cgreap::line_arguments(count, arguments));
    });
}

// All tasks of a step share its directory, so only the first is looked at.
int slurm_spank_task_post_fork(spank_t spank, int /*count*/, char** /*arguments*/) {
    return cgreap::shielded([&] {
        auto* step = cgreap::active_step;
        if (step == nullptr) return;
        ++step->tasks_running;
        if (std::exchange(step->recorded, true)) return;
        pid_t task = 0;
        const bool has_task = spank_get_item(spank, S_TASK_PID, &task) == ESPANK_SUCCESS;
        if (!has_task) return step->recorder.record(std::nullopt, "");
        step->recorder.record(cgreap::Pid{task}, cgreap::gpus_of_step(spank));
    });
}

int slurm_spank_task_exit(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
    return cgreap::shielded([] {
        auto* step = cgreap::active_step;
        if (step == nullptr || --step->tasks_running > 0) return;
        step->finishes_at_exit = step->recorder.put_off_finish();
        if (!step->finishes_at_exit) cgreap::finish_step(*step);
    });
}

int slurm_spank_exit(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
    return cgreap::shielded([] {
        auto* step = cgreap::active_step;
        if (step == nullptr) return;
        if (step->finishes_at_exit) cgreap::finish_step(*step);
        step->recorder.keep_or_give_up_hold();
    });
}

int slurm_spank_job_epilog(spank_t /*spank*/, int count, char** arguments) {
    return cgreap::shielded([&] { cgreap::run_companion(cgreap::line_arguments(count, arguments)); });
}

// Slurm 20.11 calls init in slurmd only if this exists too.
int slurm_spank_slurmd_exit(spank_t /*spank*/, int /*count*/, char** /*arguments*/) { return 0; }
