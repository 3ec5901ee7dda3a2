// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain_report.h"
#include "common/sys/time_text.h"

namespace cgreap {
namespace {

// MUNGE refuses messages between hosts whose clocks are further apart.
constexpr Duration kLargestClockDifference = 5min;
constexpr std::size_t kLongestQuotedError = 200;

// "[TIME] MESSAGE" from slurmd, or "[TIME] [7.batch] MESSAGE" from a slurmstepd.
struct SlurmdLine {
    std::string_view stamp;
    std::string_view step;
    std::string_view message;  // without "error: "
    bool is_error = false;
};

// Takes "[TEXT] ", and gives the text.
std::string_view take_bracketed(std::string_view& text) {
    if (!text.starts_with('[')) return {};
    const auto [inside, rest] = split_once(text.substr(1), ']');
    text = trim(rest);
    return inside;
}

SlurmdLine parse_slurmd_line(std::string_view text) {
    constexpr std::string_view kLevel = "error: ";
    SlurmdLine line;
    line.stamp = take_bracketed(text);
    line.step = take_bracketed(text);
    line.is_error = text.starts_with(kLevel);
    line.message = line.is_error ? text.substr(kLevel.size()) : text;
    return line;
}

// The id that stands right after the start.
std::optional<JobId> job_after(std::string_view text, std::string_view start) {
    if (!text.starts_with(start)) return std::nullopt;
    text.remove_prefix(start.size());
    return parse_number<JobId>(text.substr(0, text.find_first_not_of("0123456789")));
}

// Up to Slurm 25.05 a message begins with "[job 7]" or "Job 7", and later with "JobId=7".
std::optional<JobId> job_at_start(std::string_view message) {
    for (const char* start : {"[job ", "Job ", "JobId="}) {
        if (const auto job = job_after(message, start)) return job;
    }
    return std::nullopt;
}

// From "EXIT:SIGNAL". Both are zero if the script could not be started.
std::string end_of_script(std::string_view status) {
    const auto [exit_text, signal_text] = split_once(status, ':');
    const unsigned exit_status = parse_number<unsigned>(exit_text).value_or(0);
    const unsigned signal = parse_number<unsigned>(signal_text).value_or(0);
    if (signal != 0) return fmt::format("was killed by signal {}", signal);
    return exit_status != 0 ? fmt::format("exited with status {}", exit_status) : "failed";
}

// Slurm logs a timeout, a plugin's refusal or the script's output first, in lines that name no job.
bool is_about_script(std::string_view message, const std::string& script) {
    return message.starts_with(script + " ") || message.starts_with(script + ": ") ||
           message.starts_with("spank/" + script) || contains(message, ": " + script + " poll timeout");
}

// Reads the lines in order, because the cause of a failure is logged before the failure itself.
class FailureReader {
public:
    // A failure comes without its time.
    std::optional<LoggedFailure> read(const SlurmdLine& line, FailureKind kind) {
        // A requeued job has the same step again.
        if (!line.is_error && contains(line.message, "done with ")) first_errors_.erase(line.step);
        if (!line.is_error) return std::nullopt;
        // A script's errors are logged with its failure. Those of another minute were another script's.
        const std::string_view minute = line.stamp.substr(0, line.stamp.find(':') + 3);
        if (std::exchange(minute_of_last_error_, minute) != minute) script_error_ = {};
        switch (kind) {
            case FailureKind::prolog:
                if (auto late = missing_prolog_request(line.message)) return late;
                return script_failure(line.message, "prolog");
            case FailureKind::epilog: return script_failure(line.message, "epilog");
            case FailureKind::batch_step: return batch_step_failure(line);
            case FailureKind::full_spool_dir: return spool_dir_failure(line.message);
            case FailureKind::duplicate_job: return duplicate_job(line.message);
        }
        return std::nullopt;
    }

private:
    static LoggedFailure failure_with(std::optional<JobId> job, std::string what, std::string_view error = {}) {
        return {Time{}, job, std::move(what), excerpt(error, kLongestQuotedError)};
    }

    // "[job 7] prolog failed status=3:0"
    std::optional<LoggedFailure> script_failure(std::string_view message, const std::string& script) {
        if (script_error_.empty() && is_about_script(message, script)) script_error_ = message;
        const auto job = job_at_start(message);
        if (!job || !contains(message, " " + script + " failed status=")) return std::nullopt;
        const std::string end = end_of_script(message.substr(message.rfind('=') + 1));
        const std::string_view error = std::exchange(script_error_, {});
        return failure_with(job, fmt::format("the {} of job {} {}", script, *job, end), error);
    }

    // "Waiting for JobId=7 REQUEST_LAUNCH_PROLOG notification failed, giving up after 20 sec"
    static std::optional<LoggedFailure> missing_prolog_request(std::string_view message) {
        const auto job = job_after(message, "Waiting for JobId=");
        if (!job || !contains(message, " REQUEST_LAUNCH_PROLOG ")) return std::nullopt;
        return failure_with(job, fmt::format("the request for the prolog of job {} did not arrive", *job), message);
    }

    // "job_manager: exiting abnormally: ..." has only a general code, so the step's first error is given.
    std::optional<LoggedFailure> batch_step_failure(const SlurmdLine& line) {
        const auto job = job_after(line.step, "");
        if (!job || !contains(line.step, ".batch")) return std::nullopt;
        const std::string_view error = first_errors_.try_emplace(line.step, line.message).first->second;
        if (!line.message.starts_with("job_manager") || !contains(line.message, " exiting abnormally"))
            return std::nullopt;
        first_errors_.erase(line.step);
        return failure_with(job, fmt::format("slurmstepd could not run the batch script of job {}", *job), error);
    }

    // "mkdir(SPOOL/job00007): ...", "creat(SPOOL/cred_state.new): ..." or "write SPOOL/cred_state.new error ..."
    static std::optional<LoggedFailure> spool_dir_failure(std::string_view message) {
        if (!message.ends_with("No space left on device")) return std::nullopt;
        const auto job = message.starts_with("mkdir(") ? job_after(base_name(message), "job") : std::nullopt;
        if (job) return failure_with(job, fmt::format("there was no room for the script of job {}", *job), message);
        if (!contains(message, "/cred_state.new")) return std::nullopt;
        return failure_with(std::nullopt, "slurmd could not save its state", message);
    }

    // "Job 7 already running, do not launch second copy"
    static std::optional<LoggedFailure> duplicate_job(std::string_view message) {
        const auto job = job_at_start(message);
        if (!job || !message.ends_with(" already running, do not launch second copy")) return std::nullopt;
        return failure_with(job, fmt::format("the controller sent job {}, which slurmd had started already", *job));
    }

    std::string_view script_error_;
    std::string_view minute_of_last_error_;
    std::map<std::string_view, std::string_view> first_errors_;  // by step
};

}  // namespace

std::optional<FailureKind> failure_in_reason(std::string_view reason) {
    // A reason that an admin has added to is the admin's.
    const std::string_view own_words = without_controllers_notes(reason);
    if (own_words == "Prolog error") return FailureKind::prolog;
    if (own_words == "Epilog error") return FailureKind::epilog;
    if (own_words == "batch job complete failure") return FailureKind::batch_step;
    if (own_words == "SlurmdSpoolDir is full") return FailureKind::full_spool_dir;
    if (own_words == "Duplicate jobid") return FailureKind::duplicate_job;
    return std::nullopt;
}

std::optional<LoggedFailure> find_logged_failure(std::string_view log, FailureKind kind, std::optional<Time> drained,
                                                 Time now) {
    FailureReader reader;
    LogTimeReader times(now);
    std::optional<LoggedFailure> found;
    Duration nearest = kLargestClockDifference;
    for (const auto text : split(log, "\n")) {
        SlurmdLine line = parse_slurmd_line(text);
        auto failure = reader.read(line, kind);
        const auto time = failure ? times.take(line.stamp) : std::nullopt;
        if (!time) continue;
        // slurmd fails to save its state just after the failure that names the job, and may do so in the next second.
        if (found && found->job && !failure->job && *time - found->time <= 1s) continue;
        if (drained) {
            // Of several failures in one second, it is the first that drains the node.
            const Duration distance = std::chrono::abs(*time - *drained);
            if (distance >= nearest) continue;
            nearest = distance;
        }
        failure->time = *time;
        found = std::move(failure);
    }
    return found;
}

}  // namespace cgreap
