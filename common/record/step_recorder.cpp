// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/record/step_recorder.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "common/base/error.h"
#include "common/cgroup/hold.h"
#include "common/cgroup/reclaim.h"
#include "common/record/inheritance.h"
#include "common/record/plugin_claim.h"
#include "common/record/reserve.h"
#include "common/record/retry.h"
#include "common/settings/own_node_name.h"
#include "common/slurm/stepd.h"

namespace cgreap {

StepRecorder::StepRecorder(Config config, StepIdentity step)
    : config_(std::move(config)),
      step_(std::move(step)),
      job_name_(to_string(step_.job)),
      state_(config_.settings.state_dir, config_.settings.node_name),
      store_(state_),
      log_(open_log(config_)),
      version_(detect_cgroup_version(root_hints(config_))),
      stepd_pid_(own_pid()) {}

// On v2 the root itself.
std::optional<Dir> StepRecorder::open_user_dir() const {
    auto root = find_memory_root(version_, root_hints(config_));
    return root && version_ == CgroupVersion::v1 ? root->child(user_dir_name(step_.uid)) : std::move(root);
}

std::optional<Dir> StepRecorder::open_job_dir() const {
    const auto parent = open_user_dir();
    return parent ? parent->child(memory_path_ ? memory_path_->job_dir : job_dir_name(step_.job)) : std::nullopt;
}

// The directory that has the step's memory limit.
std::optional<Dir> StepRecorder::open_step_dir() const {
    const auto job_dir = memory_path_ ? open_job_dir() : std::nullopt;
    if (!job_dir) return std::nullopt;
    return job_dir->child("step_" + memory_path_->step + (version_ == CgroupVersion::v2 ? "/user" : ""));
}

bool StepRecorder::is_only_step() const {
    return StepdSockets(config_.settings.spool_dir, config_.settings.node_name)
               .probe(step_.job, step_.socket)
               .listening == Presence::absent;
}

bool StepRecorder::prepare() {
    bool is_first = false;
    try {
        store_.note_starting_step(job_name_, [&](const auto& record, const auto& mark) {
            auto run = begin_run_if_new(record, mark);
            is_first = run || !record || record->steps.empty();
            return run;
        });
    } catch (const Error&) {
        // Without its state the run still must not inherit an earlier one's directory.
        if (!state_.find_if_usable()) begin_run_if_new(std::nullopt, std::nullopt);
        throw;
    }
    if (config_.node_name_is_from_slurmd) state_.create_stamp(kNamedBySlurmdStamp);
    return is_first;
}

// Whether the step shows a requeue of which no epilog has told.
bool StepRecorder::follows_lost_epilog(const Record& record) const {
    const bool repeats = record.has_step(step_.step);
    if (repeats && (step_.step == "batch" || step_.step == "extern")) return true;
    // A user can set the restart count, so it is believed only where the old run's limit would harm the new run.
    const bool has_new_limit =
        step_.restarts > record.run.restarts && step_.allocated_memory != record.run.allocated_memory;
    // Slurm 22.05 and later number a new run's steps from 0 again.
    return (repeats || has_new_limit) && is_only_step();
}

std::optional<Run> StepRecorder::begin_run_if_new(const std::optional<Record>& record,
                                                  const std::optional<EndedMark>& mark) {
    const bool has_ended = mark && (!record || mark->at >= record->run.started);
    const bool certain = has_ended || (record && follows_lost_epilog(*record));
    if (record && !certain) return std::nullopt;
    log_.debug("job={} step={} run=new earlier_run_ended={}", job_name_, step_.step, certain);
    Run run{.uid = step_.uid,
            .started = Timestamp::now(),
            .array = step_.array,
            .restarts = step_.restarts,
            .allocated_memory = step_.allocated_memory,
            .allocated_cores = step_.allocated_cores};

    // A directory may also be this run's own, made by a step that began before the plugin was installed.
    const auto old_dir = open_job_dir();
    if (!old_dir || (!certain && !is_only_step())) return run;
    if (version_ == CgroupVersion::v1) {
        const auto user_dir = open_user_dir();
        if (user_dir && !config_.settings.dry_run) set_aside(*user_dir, job_dir_name(step_.job));
        return run;
    }
    const MemoryEvents events = read_memory_events(version_, *old_dir);
    run.inherited_oom_kills = events.oom_kills.value_or(0);
    run.inherited_limit_ooms = events.limit_ooms;
    if (certain) run.inherited_peak = events.peak;
    if (certain && !config_.settings.dry_run) lift_reclaim_limits_v2(*old_dir);
    return run;
}

// Nothing if a hold may be placed. Most of these say that nothing would release it.
std::optional<std::string_view> StepRecorder::reason_against_hold() const {
    if (!config_.settings.hold) return "Hold=no";
    if (config_.settings.dry_run) return "DryRun=yes";
    if (!store_.files_of(job_name_).record) return "the job's record could not be stored";
    if (!is_executable(CGREAP_EPILOG)) return CGREAP_EPILOG " is missing";
    if (!slurmd_has_plugin(state_)) return "slurmd has not loaded the plugin";
    if (config_.slurm.epilog_runs_in_job() && !epilog_runs_cgreap(config_.slurm)) {
        return "PrologFlags=RunInJob is set, and no Epilog= runs cgreap-epilog";
    }
    return std::nullopt;
}

void StepRecorder::hold_job_dir() {
    if (const auto reason = reason_against_hold()) {
        log_.debug("job={} step={} hold=no because=\"{}\"", job_name_, step_.step, *reason);
        return;
    }
    const auto job_dir = open_job_dir();
    if (!job_dir) {
        log_.debug("job={} step={} hold=no because=\"the job has no memory cgroup\"", job_name_, step_.step);
        return;
    }
    job_dir->check(place_hold(*job_dir), "create", kHoldName);
    log_.debug("job={} step={} hold=yes", job_name_, step_.step);
}

// A slurmstepd is under the device rules of its job on v2, and under those of its step on v1.
std::optional<DeviceSet> StepRecorder::allowed_devices() {
    if (config_.slurm.value("GresTypes").empty()) return std::nullopt;
    GresDevices devices;
    const auto error = failure_of([&] { devices = find_gres_devices(config_.slurm, config_.settings.node_name); });
    if (!error) return devices_allowed_here(devices);
    log_.error(fmt::format("the devices of job {} are unknown, because {}", job_name_, *error));
    return std::nullopt;
}

void StepRecorder::record(std::optional<Pid> task, std::string gpus) {
    Step step{.id = step_.step, .forked = Timestamp::now(), .gpus = std::move(gpus), .array = step_.array};
    if (step_.restarts > 0) step.restarts = step_.restarts;
    const auto memberships = read_memberships(task.value_or(stepd_pid_));
    for (const auto& [controllers, path] : memberships) {
        // In a hierarchy that Slurm does not use, the task is wherever slurmd is.
        const auto place = parse_job_path(path);
        if (!place || (place->job_dir != job_dir_name(step_.job) && !is_sluid(place->job_dir))) continue;
        step.cgroups.push_back({controllers, place->to_step});
        if (!place->step.empty()) step.id = place->step;
        if (controllers.empty() || list_has(controllers, "memory")) memory_path_ = place;
    }

    step.devices = allowed_devices();
    if (task && step.id == "batch") step.session = Pid{::getsid(raw(*task))};
    const auto weight = is_lasting_step(step.id) ? JobStore::Weight::essential : JobStore::Weight::routine;
    const bool named_by_sluid = memory_path_ && is_sluid(memory_path_->job_dir);
    store_.extend_record(job_name_, (named_by_sluid ? encode_sluid(memory_path_->job_dir) : "") + encode(step), weight);

    if (const auto step_dir = task ? open_step_dir() : std::nullopt) {
        if (version_ == CgroupVersion::v2) inherited_ = read_memory_events(version_, *step_dir);
        // With contain_spank this runs in a clone, whose descriptors are lost.
        if (version_ == CgroupVersion::v1 && own_pid() == stepd_pid_) limit_ooms_ = watch_v1_limit_ooms(*step_dir);
        if (step.id == "batch") prepare_for_full_job(*step_dir, path_in(memberships, "memory").value_or(""));
    }

    hold_job_dir();
}

// On v1 Slurm has just failed to remove the directory. Under another name no step can enter it.
bool StepRecorder::set_job_dir_aside(const Dir& user_dir) const {
    // Each of them takes memory cgroup ids until the job ends.
    constexpr unsigned kMostSetAside = 64;
    const std::string name = job_dir_name(step_.job);
    if (!is_only_step() || user_dir.has(set_aside_name(name, kMostSetAside))) return false;
    set_aside(user_dir, name);
    return true;
}

bool StepRecorder::leaves_nothing_to_inherit(const Dir& job_dir) {
    const auto step_dir = job_dir.child("step_" + memory_path_.value_or(JobPath{}).step);
    if (!step_dir || !is_only_step()) return false;
    // The kernel frees its own memory for the dead processes a moment after their death.
    for (const Deadline deadline(100ms);; std::this_thread::sleep_for(20ms)) {
        const auto inherited = measure_inheritance(job_dir, *step_dir);
        log_.debug("job={} step={} inherited={}", job_name_, step_.step, inherited ? to_string(*inherited) : "unknown");
        if (inherited && *inherited <= kNegligible) return true;
        if (!inherited || deadline.passed()) return false;
    }
}

// On stock Slurm the directory goes now, and the next step starts with nothing charged to it.
void StepRecorder::keep_or_give_up_hold() {
    if (is_lasting_step(step_.step)) return;
    const auto parent = open_user_dir();
    const auto job_dir = open_job_dir();
    if (!parent || !job_dir || !has_hold(*job_dir)) return;
    const auto record = store_.record(job_name_);
    if (record && record->has_lasting_step()) return;

    const bool is_v1 = version_ == CgroupVersion::v1;
    const auto is_harmless = [&] { return leaves_nothing_to_inherit(*job_dir); };
    if (!is_v1 && value_unless_failed(is_harmless).value_or(false)) return;

    // With Slurm's own lock, no step is halfway through making its cgroups.
    const Dir lock = is_v1 ? Dir::open(root_hints(config_).mount + "/memory") : parent->reopen();
    const bool is_locked = try_lock_until(lock.fd(), Deadline(2s));
    if (is_v1 && set_job_dir_aside(*parent)) return;
    lift_hold(*job_dir);
    // Slurm may have had its own try at this already.
    if (is_locked) parent->remove_dir(std::string(base_name(job_dir->path())));
    log_.debug("job={} step={} hold=no because=\"the next step could inherit memory\"", job_name_, step_.step);
    state_.create_stamp(kPassedOverStamp);
}

void StepRecorder::note_limit(StepOom& oom, const StepEnd& end) const {
    const auto job_dir = open_job_dir();
    if (!job_dir) {
        oom.limit = end.limit;
        return;
    }
    const auto job_limit = read_memory_events(version_, *job_dir).limit;
    const bool is_limit_of_step = end.limit && (!job_limit || end.limit < job_limit);
    oom.limit = is_limit_of_step ? end.limit : job_limit;
    oom.limited_step = is_limit_of_step ? end.step : "";
}

// v1 forgets a step's kills before its slurmstepd exits. So what the batch script's exit needs is opened now.
void StepRecorder::prepare_for_full_job(const Dir& step_dir, const std::string& task_path) {
    keep_memory_reserve();
    if (version_ == CgroupVersion::v2) {
        // With any other tracking, the step's directory goes too early.
        can_finish_later_ = config_.slurm.value("ProctrackType") == "proctrack/cgroup";
        return;
    }
    const auto task_dir = Dir::find(root_hints(config_).mount + "/memory" + task_path);
    if (!task_dir || !limit_ooms_) return;
    kill_counter_ = task_dir->open_file("memory.oom_control", O_RDONLY);
    limit_ = read_memory_events(version_, step_dir).limit;
    // The first read makes the kernel's buffer.
    read_kill_counter();
}

bool StepRecorder::read_kill_counter() {
    return ::pread(kill_counter_.get(), kills_text_.data(), kills_text_.size() - 1, 0) > 0;
}

bool StepRecorder::put_off_finish() {
    release_memory_reserve();
    if (!kill_counter_) return can_finish_later_;
    return read_kill_counter() && ::eventfd_read(limit_ooms_.get(), &limit_ooms_at_exit_) == 0;
}

std::optional<MemoryEvents> StepRecorder::read_events_of_step() const {
    if (limit_ooms_at_exit_ > 0)
        return MemoryEvents{keyed_number(kills_text_.data(), "oom_kill"), limit_ooms_at_exit_, limit_, limit_};
    const auto step_dir = open_step_dir();
    if (!step_dir) return std::nullopt;
    MemoryEvents events = read_memory_events(version_, *step_dir);
    if (events.oom_kills) *events.oom_kills -= inherited_.oom_kills.value_or(0);
    events.limit_ooms -= inherited_.limit_ooms;
    if (events.peak <= inherited_.peak) events.peak.reset();
    if (limit_ooms_) {
        eventfd_t count = 0;
        events.limit_ooms = ::eventfd_read(limit_ooms_.get(), &count) == 0 ? count : 0;
    } else if (events.oom_kills > 0U && events.limit_ooms == 0) {
        // The limit that was hit may be the job's, which is counted there.
        const auto job_dir = open_job_dir();
        const auto record = store_.record(job_name_);
        const auto at_job = job_dir ? read_memory_events(version_, *job_dir).limit_ooms : 0;
        events.limit_ooms = at_job - std::min(at_job, record ? record->run.inherited_limit_ooms : 0);
    }
    return events;
}

std::optional<StepOom> StepRecorder::finish() {
    const Deadline for_retries(500ms);
    const auto events = retry_on_shortage(for_retries, [&] { return read_events_of_step(); });
    if (!events || !memory_path_) return std::nullopt;
    StepEnd end{memory_path_->step, judge_oom(*events), events->peak, events->limit};
    if (const auto step_dir = config_.settings.dry_run ? open_step_dir() : std::nullopt)
        end.cache = read_memory_usage(version_, *step_dir).value_or(MemoryUsage{}).cache;
    const auto weight = end.oom > Oom::none ? JobStore::Weight::essential : JobStore::Weight::routine;
    retry_on_shortage(for_retries, [&] { store_.extend_record(job_name_, encode(end), weight); });

    // The extern step has no output.
    if (!config_.settings.job_output || config_.settings.dry_run || end.oom <= Oom::none || end.step == "extern")
        return std::nullopt;
    StepOom oom{end.oom, events->oom_kills.value_or(0), step_.uid, memory_path_->to_step};
    // The message can do without the limit.
    failure_of([&] { retry_on_shortage(for_retries, [&] { note_limit(oom, end); }); });
    return oom;
}

}  // namespace cgreap
