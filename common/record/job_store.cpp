// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/record/job_store.h"

namespace cgreap {
namespace {

// A job may have tens of thousands of steps.
constexpr Bytes kLongRecord = kib(128);

constexpr const char* kLostEpilogStamp = "old-holds.stamp";

std::string record_file(const std::string& job) { return job + ".record"; }
std::string mark_file(const std::string& job) { return job + ".ended"; }
std::string progress_file(const std::string& job) { return job + ".progress"; }

JobFiles files_in(const Dir& dir, const std::string& job) {
    JobFiles files;
    const auto has = [&](const std::string& name) {
        const auto status = dir.status_of(name);
        if (status) files.modified = std::max(files.modified, modified_at(*status));
        return status.has_value();
    };
    files.record = has(record_file(job));
    files.mark = has(mark_file(job));
    files.progress = has(progress_file(job));
    return files;
}

void remove_or_throw(const Dir& dir, const std::string& name) { dir.check(dir.remove_file(name), "remove", name); }

}  // namespace

std::map<std::string, JobFiles> JobStore::list() const {
    std::map<std::string, JobFiles> jobs;
    const auto dir = state_.find_if_usable();
    if (!dir) return jobs;
    for (const auto& entry : dir->entries()) {
        const auto [job, kind] = split_once(entry.name, '.');
        if (!list_has("record,ended,progress", kind)) continue;
        const auto [files, is_new] = jobs.try_emplace(std::string(job));
        if (is_new) files->second = files_in(*dir, files->first);
    }
    return jobs;
}

JobFiles JobStore::files_of(const std::string& job) const {
    const auto dir = state_.find_if_usable();
    return dir ? files_in(*dir, job) : JobFiles{};
}

std::optional<Record> JobStore::record(const std::string& job) const {
    return decode_record(state_.read(record_file(job)).value_or(""));
}

std::optional<EndedMark> JobStore::mark(const std::string& job) const {
    return decode_mark(state_.read(mark_file(job)).value_or(""));
}

std::string JobStore::progress_text(const std::string& job) const {
    return state_.read(progress_file(job)).value_or("");
}

void JobStore::note_starting_step(const std::string& job, const RunDecision& decide) const {
    const Dir dir = lock_briefly(state_.create());
    const auto old_mark = mark(job);
    // First, and whatever fails later: with the mark there, a worker would take the job for dead between steps.
    const int unmarked = dir.remove_file(mark_file(job));
    const auto old_record = record(job);
    const auto run = decide(old_record, old_mark);
    dir.check(unmarked, "remove", mark_file(job));
    if (!run) return;

    std::string text = encode(*run);
    const auto sluids = old_record ? old_record->sluids : std::vector<std::string>{};
    for (const auto& sluid : std::span(sluids).last(std::min(sluids.size(), kMostDetails))) text += encode_sluid(sluid);
    remove_or_throw(dir, record_file(job));
    replace_file(dir, record_file(job), text);
}

void JobStore::extend_record(const std::string& job, std::string_view lines, Weight weight) const {
    const auto dir = state_.find();
    const auto status = dir ? dir->status_of(record_file(job)) : std::nullopt;
    const auto most = kLongRecord.count * (weight == Weight::essential ? 2 : 1);
    if (status && static_cast<std::uint64_t>(status->st_size) < most) append_to_file(*dir, record_file(job), lines);
}

void JobStore::write_mark(const std::string& job, const EndedMark& mark) const {
    replace_file(lock_briefly(state_.create()), mark_file(job), encode(mark));
}

void JobStore::save_progress(const std::string& job, std::string_view text) const {
    replace_file(state_.create(), progress_file(job), text);
}

void JobStore::drop_progress(const std::string& job) const {
    if (const auto dir = state_.find_if_usable()) remove_or_throw(*dir, progress_file(job));
}

void JobStore::forget(const std::string& job, Timestamp known_dead_at) const {
    auto found = state_.find_if_usable();
    if (!found) return;
    const Dir dir = lock_briefly(std::move(*found));
    remove_or_throw(dir, progress_file(job));
    const auto last_record = record(job);
    if (last_record && last_record->run.started > known_dead_at) return;
    remove_or_throw(dir, record_file(job));
    const auto last_mark = mark(job);
    if (!last_mark || last_mark->at <= known_dead_at) remove_or_throw(dir, mark_file(job));
}

bool JobStore::is_lost_epilog_search_due() const {
    const auto dir = state_.find_if_usable();
    const auto stamp = dir ? dir->status_of(kLostEpilogStamp) : std::nullopt;
    return !stamp || age_of(modified_at(*stamp)) >= kLostEpilogAge;
}

void JobStore::note_lost_epilog_search() const { replace_file(state_.create(), kLostEpilogStamp, ""); }

void JobStore::drop_old_drafts() const {
    for (const auto& [name, modified] : state_.files_ending_in(".draft")) {
        if (age_of(modified) > 1min) state_.remove_if_there(name + ".draft");
    }
}

}  // namespace cgreap
