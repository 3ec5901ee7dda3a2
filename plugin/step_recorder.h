// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>

#include "common/cgroup/counters.h"
#include "common/state/plugin_settings.h"
#include "plugin/oom_message.h"
#include "plugin/slurm_context.h"

namespace cgreap {

// The plugin's work for one step, inside its slurmstepd. Each call may throw, and none waits for long.
class StepRecorder {
public:
    StepRecorder(PluginSettings settings, StepIdentity step);

    // Before Slurm sets up the step's memory cgroup: begins a new run if this is one.
    // Returns whether no task of the run has started yet.
    bool prepare();

    // Once a task is in its cgroups: records them, and places the hold. The extern step has no task.
    void record(std::optional<Pid> task, std::string gpus);

    // After the last task. True if `finish` is to wait until the step's other processes are dead.
    // A job that fills its memory with files on tmpfs goes on writing after its script is killed. So the plugin takes
    // neither time nor memory here, and leaves its reserve to slurmstepd.
    bool put_off_finish();

    // Records the step's end. With JobOutput, it returns the OOM kill that the step has had.
    std::optional<StepOom> finish();

    // Once the step's other processes are dead too: sees to it that the job's next step inherits nothing.
    void keep_or_give_up_hold();

private:
    std::optional<Run> begin_run_if_new(const std::optional<Record>& record, const std::optional<EndedMark>& mark);
    bool follows_lost_epilog(const Record& record) const;
    bool is_only_step() const;
    std::string_view reason_against_hold() const;
    void debug(std::string_view fields) const;
    void hold_job_dir();
    bool set_job_dir_aside(const Dir& user_dir) const;
    bool leaves_nothing_to_inherit(const Dir& job_dir);
    void prepare_for_full_job(const Dir& step_dir, const std::string& task_path);
    bool read_kill_counter();
    std::optional<MemoryEvents> read_events_of_step() const;
    void note_limit(StepOom& oom, const StepEnd& end) const;
    std::optional<Dir> open_user_dir() const;
    std::optional<Dir> open_job_dir() const;
    std::optional<Dir> open_step_dir() const;

    PluginSettings settings_;
    StepIdentity step_;
    Store state_;
    CgroupVersion version_;
    std::optional<JobPath> memory_path_;
    Pid stepd_pid_;
    Fd limit_ooms_;
    MemoryEvents inherited_;  // by a step directory that a stuck task of an earlier run has kept
    // These are only for a batch step.
    bool can_finish_later_ = false;
    Fd kill_counter_;
    std::optional<Bytes> limit_;
    std::array<char, 128> kills_text_{};
    std::uint64_t limit_ooms_at_exit_ = 0;
};

}  // namespace cgreap
