// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/state/job_files.h"

namespace cgreap {
namespace {

JobFiles files_in(const Dir& dir, const FileKey& job) {
    JobFiles files;
    const auto has = [&](auto file) {
        const auto status = dir.status_of(name_of(file, job));
        if (status) files.modified = std::max(files.modified, modified_at(*status));
        return status.has_value();
    };
    files.record = has(kRecordFile);
    files.mark = has(kMarkFile);
    files.progress = has(kProgressFile);
    return files;
}

}  // namespace

std::map<std::string, JobFiles> list_job_files(const Store& state) {
    std::map<std::string, JobFiles> jobs;
    const auto dir = state.find_if_usable();
    if (!dir) return jobs;
    for (const auto& entry : dir->entries()) {
        const std::string job(split_once(entry.name, '.').first);
        const auto is = [&](auto file) { return entry.name == name_of(file, job); };
        if ((is(kRecordFile) || is(kMarkFile) || is(kProgressFile)) && !jobs.contains(job))
            jobs[job] = files_in(*dir, job);
    }
    return jobs;
}

JobFiles files_of(const Store& state, const FileKey& job) {
    const auto dir = state.find_if_usable();
    return dir ? files_in(*dir, job) : JobFiles{};
}

void write_mark(const Store& state, const FileKey& job, const EndedMark& mark) {
    const Dir lock = state.lock_briefly();
    state.save(kMarkFile, mark, job);
}

void forget_job(const Store& state, const FileKey& job, Timestamp known_dead_at) {
    if (!state.find_if_usable()) return;
    const Dir lock = state.lock_briefly();
    state.remove(kProgressFile, job);
    const auto record = state.load(kRecordFile, job);
    if (record && record->run.started > known_dead_at) return;
    state.remove(kRecordFile, job);
    const auto mark = state.load(kMarkFile, job);
    if (!mark || mark->at <= known_dead_at) state.remove(kMarkFile, job);
}

}  // namespace cgreap
