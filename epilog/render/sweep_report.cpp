// SPDX-License-Identifier: GPL-2.0-or-later
#include "epilog/render/sweep_report.h"

#include "common/job/phrases.h"

namespace cgreap {
namespace {

std::string note_on(const Outcome& outcome) {
    if (outcome.result != Result::dry_run) return outcome.is_finished() ? "" : standing_of(outcome);
    if (outcome.reason == Reason::tasks) return "would be kept, since Kill=no";
    if (outcome.reason == Reason::none) return "";
    if (outcome.reclaimed == Bytes{}) return fmt::format("would not reclaim ({})", outcome.reason);
    return fmt::format("would first wait for {}", awaited_thing(outcome.reason));
}

}  // namespace

void SweepReport::add_leftovers(const LeftoverList& removed) {
    leftovers_.add_changes_of(removed.counts);
    // Two jobs of one user would each remove what waits for that user's last job.
    for (const auto& item : removed.items)
        would_go_.insert(item.pid ? fmt::format("process {} ({})", *item.pid, item.name) : item.name);
}

void SweepReport::add(const Outcome& outcome) {
    if (outcome.leftovers) add_leftovers({*outcome.leftovers, outcome.would_go});
    // Another process has cleaned the job meanwhile, or it has no directory.
    if (outcome.result == Result::clean ||
        (outcome.result == Result::dry_run && outcome.dirs == 0 && outcome.reason == Reason::none))
        return;
    dirs_ += outcome.dirs;
    killed_ += outcome.tasks_ended();
    reclaimed_ += outcome.reclaimed;
    const bool reaped = outcome.result == Result::removed || (outcome.result == Result::dry_run && outcome.dirs > 0);
    ++(reaped                               ? reaped_
       : outcome.result == Result::requeued ? live_
       : outcome.result == Result::stuck    ? stuck_
       : outcome.result == Result::waiting  ? waiting_
                                            : failed_);
    if (outcome.keeps_cache()) ++kept_caches_;
    // For a person, the jobs that were reaped are only summed up, and get no rows.
    if (options_.json || dry_run_ || wants_rows_only(options_) || !reaped)
        add_row(outcome, to_string(outcome.result), note_on(outcome));
}

void SweepReport::add_unknown(const std::string& job) {
    ++unknown_;
    add_row({.job = job}, "unknown", "left alone, since it may be live");
}

void SweepReport::add_row(const Outcome& outcome, std::string_view result, std::string note) {
    if (options_.json) {
        Json job = json_of(outcome);
        job["result"] = result;
        json_jobs_.push_back(std::move(job));
        return;
    }
    const bool troubled = outcome.result == Result::stuck || outcome.result == Result::failed;
    table_.add({{outcome.job},
                {std::string(result), troubled ? Colour::red : Colour::plain},
                {std::to_string(outcome.dirs)},
                {std::to_string(outcome.tasks_ended())},
                size_cell(outcome.reclaimed, options_),
                {std::move(note)}});
}

void SweepReport::print_summary() const {
    std::string text;
    if (reaped_ > 0)
        text = fmt::format("{} {}: {}, {}, {} of memory.\n", dry_run_ ? "Would reap" : "Reaped",
                           counted(reaped_, "dead job"), counted(dirs_, "cgroup"), counted(killed_, "process"),
                           reclaimed_);
    if (kept_caches_ > 0)
        text += fmt::format("Kept the cache of {}, since it is wanted.\n", counted(kept_caches_, "dead job"));
    std::vector<std::string> left;
    for (const auto& [count, word] : {std::pair{stuck_, "stuck"},
                                      {waiting_ - kept_caches_, "waiting"},
                                      {failed_, "not reaped"},
                                      {unknown_, "unknown"}}) {
        if (count > 0) left.push_back(fmt::format("{} {}", count, word));
    }
    if (!left.empty()) text += fmt::format("Left: {}. See cgreap why.\n", join(left, ", "));
    if (text.empty()) text = "No dead job.\n";
    if (leftovers_.has_changed_any() && !dry_run_)
        text += fmt::format("Removed {} and {}, and killed {}.\n", counted(leftovers_.removed_files, "leftover file"),
                            counted(leftovers_.removed_ipc, "IPC object"),
                            counted(leftovers_.killed_strays, "stray process"));
    for (const auto& name : would_go_) text += fmt::format("Would go: {}\n", escape(name));
    if (stranded_)
        text += fmt::format("{} {} of stranded memory.\n", dry_run_ ? "Would reclaim up to" : "Reclaimed", *stranded_);
    cgreap::print(text);
}

void SweepReport::print(const std::string& node) const {
    if (options_.json) {
        print_json(node, {{"dry_run", dry_run_},
                          {"changed", !dry_run_ && (dirs_ + killed_ > 0 || leftovers_.has_changed_any() ||
                                                    reclaimed_ + stranded_.value_or(Bytes{}) > Bytes{})},
                          {"reaped", reaped_},
                          {"dirs", dirs_},
                          {"killed", killed_},
                          {"reclaimed_bytes", reclaimed_.count},
                          {"removed_files", leftovers_.removed_files},
                          {"removed_ipc", leftovers_.removed_ipc},
                          {"killed_strays", leftovers_.killed_strays},
                          {"would_go", would_go_},
                          {"live", live_},
                          {"stuck", stuck_},
                          {"waiting", waiting_},
                          {"kept_caches", kept_caches_},
                          {"failed", failed_},
                          {"unknown", unknown_},
                          {"controller_error", json_of(controller_error_)},
                          {"stranded_reclaimed_bytes", json_of(stranded_)},
                          {"stranded_error", json_of(stranded_error_)},
                          {"jobs", json_jobs_}});
        return;
    }
    if (wants_rows_only(options_)) {
        cgreap::print(table_.render(options_));
    } else {
        if (!table_.is_empty()) cgreap::print(table_.render(options_) + "\n");
        print_summary();
    }
    if (!controller_error_.empty()) warn(controller_error_);
    if (!stranded_error_.empty()) warn(fmt::format("stranded memory was left: {}", stranded_error_));
}

}  // namespace cgreap
