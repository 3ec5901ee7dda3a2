// SPDX-License-Identifier: GPL-2.0-or-later
// The SPANK callbacks. Each returns 0 whatever happens: a failure here would fail the job or drain the node.

#include "common/state/claims.h"
#include "plugin/companion.h"
#include "plugin/step_recorder.h"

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

std::function<void(spank_t)> prepare_task;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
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

// The plugin is announced in spite of a wrong setting, so that correcting it needs no restart of slurmd.
void start_in_slurmd(Arguments arguments) {
    const PluginSettings settings = settings_for_slurmd(arguments);
    if (!settings.error.empty()) log_trouble(settings.error);
    // A slurmd without -N is the only one on its host, and its name is not always known here.
    share_claim(Store(settings.state_dir, settings.shares_host ? settings.node : ""), kSlurmdLock, ClaimBy::descriptor);
    slurm_info("cgreap: loaded for node %s: %s", settings.node.c_str(), kBuild);
}

void start_in_stepd(spank_t spank, Arguments arguments) {
    const auto step = identify_step(spank);
    if (!step) return;
    const PluginSettings settings = settings_for_step(arguments, *step);
    auto started = std::make_unique<ActiveStep>(ActiveStep{StepRecorder(settings, *step)});
    StepRecorder& recorder = started->recorder;
    if (settings.job_output) started->kernel_log = watch_kernel_log();
    // After an error the job gets no hold. But its run is noted, so that it can be cleaned once the error is mended.
    if (settings.error.empty()) {
        active_step = started.release();
    } else {
        log_trouble(settings.error);
    }
    shielded([&] {
        const bool is_first = recorder.prepare();
        if (is_first && settings.runs_prolog) run_prolog(arguments, *step);
    });

    // A job keeps its TMPDIR, whatever has become of the settings since it began.
    const auto folders = Store::in_spool(step->spool_dir, step->node).load(kJobFoldersFile, key_of_folders(step->job));
    if (folders) prepare_task = [=](spank_t task) { offer_folders(task, *folders, settings.has_job_namespaces); };
    drop_tmp_dir_of_other_job(spank, *step, folders ? folders->tmp_dir : "", settings.job_dirs);
}

}  // namespace
}  // namespace cgreap

int slurm_spank_init(spank_t spank, int count, char** arguments) {
    return cgreap::shielded([&] {
        if (spank_context() == S_CTX_SLURMD) cgreap::start_in_slurmd({arguments, arguments + count});
        if (spank_context() == S_CTX_REMOTE) cgreap::start_in_stepd(spank, {arguments, arguments + count});
    });
}

int slurm_spank_task_init(spank_t spank, int /*count*/, char** /*arguments*/) {
    return cgreap::shielded([&] {
        if (cgreap::prepare_task) cgreap::prepare_task(spank);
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
    return cgreap::shielded([&] { cgreap::run_epilog({arguments, arguments + count}); });
}

// Slurm 20.11 calls init in slurmd only if this exists too.
int slurm_spank_slurmd_exit(spank_t /*spank*/, int /*count*/, char** /*arguments*/) { return 0; }
