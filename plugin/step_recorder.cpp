// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/step_recorder.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <thread>

#include "common/cgroup/hold.h"
#include "common/slurm/stepd_socket.h"
#include "common/state/claims.h"
#include "plugin/job_memory.h"

namespace cgreap {
namespace {

// slurmstepd is charged to its job. Just after an OOM kill the job is so full that even a read can fail, until the
// kernel has freed what the killed processes had.
template <class Work>
auto retry_on_shortage(Deadline deadline, const Work& work) {
    while (true) {
        try {
            return work();
        } catch (const SystemError& error) {
            if (error.code() != ENOMEM || deadline.passed()) throw;
        }
        std::this_thread::sleep_for(20ms);
    }
}

// A slurmstepd is under the device rules of its job on v2, and under those of its step on v1. No device is opened.
DeviceSet devices_allowed_here(const std::vector<std::string>& patterns) {
    DeviceSet allowed;
    for (const auto& [number, path] : devices_matching(patterns)) {
        // The kernel asks the cgroup's device rules for this call too, even of root. No other check gives EPERM.
        if (::access(path.c_str(), R_OK) == 0 || errno != EPERM) allowed.insert(number);
    }
    return allowed;
}

}  // namespace

StepRecorder::StepRecorder(PluginSettings settings, StepIdentity step)
    : settings_(std::move(settings)),
      step_(std::move(step)),
      state_(settings_.state_dir, settings_.node),
      version_(settings_.is_v1 ? CgroupVersion::v1 : CgroupVersion::v2),
      stepd_pid_(own_pid()) {}

void StepRecorder::debug(std::string_view fields) const {
    if (settings_.debug)
        slurm_info("debug: cgreap: %s", fmt::format("job={} step={} {}", step_.job, step_.step, fields).c_str());
}

// On v2 the root itself.
std::optional<Dir> StepRecorder::open_user_dir() const {
    for (const auto& path : settings_.memory_roots) {
        auto root = Dir::find(path);
        if (root) return settings_.is_v1 ? root->child(user_dir_name(step_.uid)) : std::move(root);
    }
    return std::nullopt;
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
    return StepdSockets(step_.spool_dir, step_.node).probe(step_.job, step_.socket).listening == Presence::absent;
}

bool StepRecorder::prepare() {
    bool is_first = false;
    try {
        note_starting_step(state_, step_.job, [&](const auto& record, const auto& mark) {
            const auto claim = [&] { share_claim(state_, kStepdsLock, ClaimBy::process, raw(step_.job)); };
            if (const auto error = failure_of(claim)) log_trouble(*error);
            auto run = begin_run_if_new(record, mark);
            is_first = run || !record || record->steps.empty();
            return run;
        });
    } catch (const Error&) {
        // Without its state the run still must not inherit an earlier one's directory.
        if (!state_.find_if_usable()) begin_run_if_new(std::nullopt, std::nullopt);
        throw;
    }
    if (settings_.node == step_.node) state_.stamp(kNamedBySlurmdStamp);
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
    debug(fmt::format("run=new earlier_run_ended={}", certain));
    Run run{.uid = step_.uid,
            .started = Timestamp::now(),
            .array = step_.array,
            .restarts = step_.restarts,
            .allocated_memory = step_.allocated_memory,
            .allocated_cores = step_.allocated_cores,
            .follows_ended_run = certain};

    // A directory may also be this run's own, made by a step that began before the plugin was installed.
    const auto old_dir = open_job_dir();
    if (old_dir && !certain && !is_only_step()) return run;
    run.stepds_have_claims = true;
    if (!old_dir) return run;
    if (version_ == CgroupVersion::v1) {
        const auto user_dir = open_user_dir();
        if (user_dir && !settings_.dry_run) set_aside(*user_dir, job_dir_name(step_.job));
        return run;
    }
    const MemoryEvents events = read_memory_events(version_, *old_dir);
    run.inherited_oom_kills = events.oom_kills.value_or(0);
    run.inherited_limit_ooms = events.limit_ooms;
    if (certain) run.inherited_peak = events.peak;
    if (certain && !settings_.dry_run) lift_reclaim_limits_v2(*old_dir);
    return run;
}

// Empty if a hold may be placed. Most of these say that nothing would release it.
std::string_view StepRecorder::reason_against_hold() const {
    if (!settings_.reason_against_hold.empty()) return settings_.reason_against_hold;
    if (!state_.has(kRecordFile, step_.job)) return "the job's record could not be stored";
    if (!is_executable(CGREAP_EPILOG)) return CGREAP_EPILOG " is missing";
    return slurmd_has_plugin(state_) ? "" : "slurmd has not loaded the plugin";
}

void StepRecorder::hold_job_dir() {
    const std::string_view reason = reason_against_hold();
    if (!reason.empty()) return debug(fmt::format("hold=no because=\"{}\"", reason));
    const auto job_dir = open_job_dir();
    if (!job_dir) return debug("hold=no because=\"the job has no memory cgroup\"");
    job_dir->check(place_hold(*job_dir), "create", kHoldName);
    debug("hold=yes");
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

    if (settings_.knows_devices) step.devices = devices_allowed_here(settings_.device_patterns);
    if (task && step.id == "batch") step.session = Pid{::getsid(raw(*task))};
    const auto weight = is_lasting_step(step.id) ? Weight::essential : Weight::routine;
    const bool named_by_sluid = memory_path_ && is_sluid(memory_path_->job_dir);
    extend_record(state_, step_.job, (named_by_sluid ? encode_sluid(memory_path_->job_dir) : "") + encode(step),
                  weight);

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
        debug("inherited=" + (inherited ? to_string(*inherited) : "unknown"));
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
    const auto record = state_.load(kRecordFile, step_.job);
    if (record && record->has_lasting_step()) return;

    const bool is_v1 = settings_.is_v1;
    const auto is_harmless = [&] { return leaves_nothing_to_inherit(*job_dir); };
    if (!is_v1 && value_unless_failed(is_harmless).value_or(false)) return;

    // With Slurm's own lock, no step is halfway through making its cgroups.
    const Dir lock = is_v1 ? Dir::open(settings_.v1_memory_mount) : parent->reopen();
    const bool is_locked = try_lock_until(lock.fd(), Deadline(2s));
    if (is_v1 && set_job_dir_aside(*parent)) return;
    lift_hold(*job_dir);
    // Slurm may have had its own try at this already.
    if (is_locked) parent->remove_dir(std::string(base_name(job_dir->path())));
    debug("hold=no because=\"the next step could inherit memory\"");
    state_.stamp(kPassedOverStamp);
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
        can_finish_later_ = settings_.tracks_by_cgroup;
        return;
    }
    const auto task_dir = Dir::find(settings_.v1_memory_mount + task_path);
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
        const auto record = state_.load(kRecordFile, step_.job);
        const auto at_job = job_dir ? read_memory_events(version_, *job_dir).limit_ooms : 0;
        events.limit_ooms = at_job - std::min(at_job, record ? record->run.inherited_limit_ooms : 0);
    }
    return events;
}

std::optional<StepOom> StepRecorder::finish() {
    const Deadline for_retries(500ms);
    const auto events = retry_on_shortage(for_retries, [&] { return read_events_of_step(); });
    if (!events || !memory_path_) return std::nullopt;
    StepEnd end{memory_path_->step, judge_oom(events->oom_kills, events->limit_ooms), events->peak, events->limit};
    if (const auto step_dir = settings_.dry_run ? open_step_dir() : std::nullopt)
        end.cache = cache_in(version_, read_memory_stat(version_, *step_dir));
    const auto weight = end.oom > Oom::none ? Weight::essential : Weight::routine;
    retry_on_shortage(for_retries, [&] { extend_record(state_, step_.job, encode(end), weight); });

    // The extern step has no output.
    if (!settings_.job_output || settings_.dry_run || end.oom <= Oom::none || end.step == "extern") return std::nullopt;
    StepOom oom{end.oom, events->oom_kills.value_or(0), step_.uid, memory_path_->to_step};
    // The message can do without the limit.
    failure_of([&] { retry_on_shortage(for_retries, [&] { note_limit(oom, end); }); });
    return oom;
}

}  // namespace cgreap
