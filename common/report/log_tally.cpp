// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/report/log_tally.h"

#include <tuple>

namespace cgreap {
namespace {

Figures& share_of(FigureShares::ByName& shares, std::string_view name) {
    const std::string key = kept_name(name);
    const bool has_room = shares.size() < kMostReportEntries || shares.contains(key);
    return has_room ? shares[key] : shares["(others)"];
}

constexpr std::string_view kStuckJobReason = "cgreap: stuck job";
constexpr std::string_view kSlurmsDrainReason = "Kill task failed";

// Slurm and cgreap add notes to a reason, which would split its row.
std::string_view plain_drain_reason(std::string_view reason) {
    // The first release had one reason, and did not log it.
    if (reason.empty()) return kStuckJobReason;
    if (reason.starts_with(kSlurmsDrainReason)) return kSlurmsDrainReason;
    return reason.substr(0, reason.find(" : "));
}

Outage outage_of(const NodeEvent& event, const NodeEvent* stuck_job) {
    Outage outage{event.node, std::string(plain_drain_reason(event.reason))};
    const bool is_for_stuck_job = outage.reason == kStuckJobReason || outage.reason == kSlurmsDrainReason;
    if (stuck_job != nullptr && is_for_stuck_job) {
        outage.user = stuck_job->user;
        // cgreap has no line for Slurm's own drain, which comes just before the job is found stuck.
        outage.began = stuck_job->time;
    }
    if (event.kind == MessageKind::drain) outage.began = event.time;
    return outage;
}

Fingerprint dry_run_key(std::string_view job) { return fingerprint_of({"dry run", job}); }

}  // namespace

void FigureShares::add(std::string_view user, std::string_view node, Figures figures, bool is_known_job) {
    add_fields(share_of(nodes, node), figures);
    if (is_known_job) {
        figures.jobs = 0;
        figures.stuck_jobs = 0;
    }
    add_fields(total, figures);
    if (!user.empty()) add_fields(share_of(users, user), figures);
}

std::vector<Outage> find_outages(std::vector<NodeEvent> events) {
    const auto order = [](const NodeEvent& event) {
        return std::tuple(std::string_view(event.node), event.time, event.kind != MessageKind::job_stuck);
    };
    std::ranges::stable_sort(events, [&](const auto& a, const auto& b) { return order(a) < order(b); });

    std::vector<Outage> outages;
    const NodeEvent* stuck_job = nullptr;
    for (const NodeEvent& event : events) {
        if (stuck_job != nullptr && stuck_job->node != event.node) stuck_job = nullptr;
        if (event.kind == MessageKind::job_stuck) {
            stuck_job = &event;
            continue;
        }
        const bool is_drained = !outages.empty() && outages.back().node == event.node && !outages.back().ended;
        if (is_drained) outages.back().ended = event.time;
        if (event.kind == MessageKind::drain) {
            outages.push_back(outage_of(event, stuck_job));
            continue;
        }
        if (event.kind == MessageKind::drain_end && !is_drained) {
            outages.push_back(outage_of(event, stuck_job));
            outages.back().ended = event.time;
        }
        stuck_job = nullptr;
    }
    return outages;
}

void LogTally::add(const PrefixedLine& line, bool is_whole) {
    if (line.author == LineAuthor::other) return;
    const bool has_time = line.author == LineAuthor::cgreap;
    const auto message = has_time && is_whole ? parse_log_message(line.message) : std::nullopt;
    if (!message) {
        if (!has_time || is_in_period(line.time)) ++summary_.unreadable_lines;
        return;
    }
    // A drain from before the period may reach into it.
    const MessageKind kind = message->kind;
    if (kind == MessageKind::job_stuck || kind == MessageKind::stuck_task) note_stuck_job(line, *message);
    if (kind == MessageKind::drain || kind == MessageKind::drain_end || kind == MessageKind::admins_drain)
        note_node_event(line, *message);
    if (!is_in_period(line.time)) return;

    summary_.first_line = std::min(line.time, summary_.first_line.value_or(line.time));
    summary_.last_line = std::max(line.time, summary_.last_line.value_or(line.time));
    if (!is_wanted(message->user)) return;
    if (kind == MessageKind::job_finished || kind == MessageKind::job_unfinished || kind == MessageKind::job_stuck) {
        add_job(line, *message);
    } else if (kind == MessageKind::late_removal) {
        if (!is_repeat(line.node, line)) summary_.all.add(message->user, line.node, message->work);
    } else if (kind == MessageKind::dry_run || kind == MessageKind::would_remove) {
        add_dry_run(line, *message);
    }
}

void LogTally::add_dry_run(const PrefixedLine& line, const LogMessage& message) {
    seen_.add(dry_run_key(message.job));
    const bool is_result = message.kind == MessageKind::dry_run && contains(line.message, " result=");
    if (is_result && !seen_.add(fingerprint_of({line.node, line.message})).any()) {
        Figures figures = message.work;
        figures.jobs = 1;
        summary_.dry_run.add(message.user, line.node, figures,
                             seen_.add(fingerprint_of({"dry result", message.job})).any());
    }
    if (message.kind != MessageKind::would_remove || is_repeat(line.node, line)) return;
    const std::string folder = message.name.starts_with('/') ? kept_name(dir_name(message.name)) : "SysV IPC";
    auto& folders = summary_.dry_run_folders;
    if (folders.contains(folder) || has_room(folders.size()))
        folders[folder].add(message.user, line.node, message.work);
}

// A line that names no job is a repeat only if it has the same time. Its copy in syslog can be a second off.
bool LogTally::is_repeat(std::string_view node, const PrefixedLine& line) {
    const auto key_at = [&](Time time) {
        return fingerprint_of({node, line.message, std::to_string(time.time_since_epoch().count())});
    };
    if (seen_.find(key_at(line.time - 1s)).any() || seen_.find(key_at(line.time + 1s)).any()) return true;
    return seen_.add(key_at(line.time)).any();
}

bool LogTally::has_room(std::size_t entries) {
    if (entries >= kMostReportEntries) summary_.is_approximate = true;
    return entries < kMostReportEntries;
}

void LogTally::add_job(const PrefixedLine& line, const LogMessage& message) {
    const Fingerprint key = fingerprint_of({line.node, message.job});
    // Each run of a requeued job has its own last line, and so its own variant. All other lines share variant zero.
    const bool is_finished = message.kind == MessageKind::job_finished;
    const auto variant = static_cast<std::uint16_t>(is_finished ? raw(fingerprint_of({line.message})) | 1U : 0);
    // A failure counts even if a later try has finished the job.
    if (message.work.failed_cleanups > 0 && !seen_.add(fingerprint_of({"failed", line.node, message.job})).any())
        summary_.all.add(message.user, line.node, {.failed_cleanups = 1});
    const auto seen = seen_.add(key, variant);
    if (is_finished && seen.this_variant) return;

    if (is_finished && seen.other_variant) unfinished_jobs_.erase(key);
    if (!is_finished && !seen.other_variant) note_unfinished_job(key, line, message);

    Figures figures = is_finished ? message.work : Figures{};
    figures.jobs = seen.any() ? 0 : 1;
    const bool is_known_job = seen_.add(fingerprint_of({message.job})).any();
    summary_.all.add(message.user, line.node, figures, is_known_job);
}

// Each line of a job has its work so far, so the largest figures are the latest.
void LogTally::note_unfinished_job(Fingerprint key, const PrefixedLine& line, const LogMessage& message) {
    if (message.work == Figures{}) return;
    if (!has_room(unfinished_jobs_.size())) count_unfinished_jobs();
    UnfinishedJob& job = unfinished_jobs_[key];
    job.job = kept_name(message.job);
    job.user = kept_name(message.user);
    job.node = kept_name(line.node);
    for (const auto size : {&Figures::reclaimed, &Figures::removed_size, &Figures::shared_left})
        job.work.*size = std::max(job.work.*size, message.work.*size);
    for (const auto count : {&Figures::killed_processes, &Figures::removed_files, &Figures::removed_ipc,
                             &Figures::oom_kills, &Figures::node_oom_kills})
        job.work.*count = std::max(job.work.*count, message.work.*count);
}

void LogTally::note_stuck_job(const PrefixedLine& line, const LogMessage& message) {
    if (!has_room(stuck_jobs_.size())) return;
    StuckJob& job = stuck_jobs_[fingerprint_of({line.node, message.job})];
    job.job = kept_name(message.job);
    job.node = kept_name(line.node);
    job.time = std::max(job.time, line.time);
    if (!message.user.empty()) job.user = kept_name(message.user);
    // The first task whose cause is known speaks for the job.
    if (job.place.first == "unknown" && !message.cause.empty() && !message.mount.empty())
        job.place = {kept_name(message.cause), kept_name(message.mount)};
}

void LogTally::note_node_event(const PrefixedLine& line, const LogMessage& message) {
    if (is_repeat(message.node, line) || !has_room(node_events_.size())) return;
    node_events_.push_back({message.kind, kept_name(message.node), line.time, kept_name(message.reason)});
}

void LogTally::count_unfinished_jobs() {
    for (const auto& [key, job] : unfinished_jobs_) {
        // In earlier releases, a dry run that cannot finish gives what would go as if it had gone.
        if (!seen_.find(dry_run_key(job.job)).any()) summary_.all.add(job.user, job.node, job.work);
    }
    unfinished_jobs_.clear();
}

void LogTally::count_stuck_jobs() {
    const Figures one{.stuck_jobs = 1};
    std::set<Fingerprint> counted;
    const auto is_known = [&](Fingerprint key) { return !counted.insert(key).second; };
    for (const auto& [key, job] : stuck_jobs_) {
        if (!is_in_period(job.time) || !is_wanted(job.user)) continue;
        const auto& [cause, mount] = job.place;
        summary_.all.add(job.user, job.node, one, is_known(fingerprint_of({job.job})));
        summary_.stuck[job.place].add(job.user, job.node, one, is_known(fingerprint_of({job.job, cause, mount})));
    }
}

void LogTally::count_outage(const Outage& outage) {
    const Time ended = outage.ended.value_or(now_);
    if (!is_in_period(ended) || !is_wanted(outage.user)) return;
    if (!outage.ended) summary_.still_drained.push_back(outage.node);
    if (!outage.began) ++summary_.untimed_drains;
    const Time began = std::max(outage.began.value_or(ended), summary_.since.value_or(Time{}));
    const Figures figures{.drains = 1, .out_of_service = std::max(ended - began, Duration::zero())};
    summary_.all.add(outage.user, outage.node, figures);
    summary_.drains[outage.reason].add(outage.user, outage.node, figures);
}

LogSummary LogTally::finish() && {
    count_unfinished_jobs();
    count_stuck_jobs();
    for (const auto& [key, job] : stuck_jobs_)
        node_events_.push_back({MessageKind::job_stuck, job.node, job.time, "", job.user});
    for (const Outage& outage : find_outages(std::move(node_events_))) count_outage(outage);
    if (seen_.has_forgotten()) summary_.is_approximate = true;
    return std::move(summary_);
}

}  // namespace cgreap
