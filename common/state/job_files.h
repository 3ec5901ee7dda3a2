// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/state/record.h"

namespace cgreap {

// Which files a job has in StateDir. They are the state of the jobs that are not yet reaped.
struct JobFiles {
    bool record = false;
    bool mark = false;
    bool progress = false;
    Time modified;

    bool any() const { return record || mark || progress; }
    bool has_cleanup() const { return mark || progress; }
    bool operator==(const JobFiles&) const = default;

    CGREAP_FIELDS(record, mark, progress, modified)
};

std::map<std::string, JobFiles> list_job_files(const Store& state);
JobFiles files_of(const Store& state, const FileKey& job);

void write_mark(const Store& state, const FileKey& job, const EndedMark& mark);

// Drops a job's files, but for a record or a mark that a run later than `known_dead_at` has made.
void forget_job(const Store& state, const FileKey& job, Timestamp known_dead_at);

}  // namespace cgreap
