// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <map>

#include "common/state/outcome.h"
#include "common/state/state_dir.h"

namespace cgreap {

// Which files a job has in StateDir.
struct JobFiles {
    bool record = false;
    bool mark = false;
    bool progress = false;
    Time modified;

    bool any() const { return record || mark || progress; }
};

// JOB.record, JOB.ended and JOB.progress: the state of the jobs that are not yet reaped.
// What cannot be read counts as missing. What cannot be written throws.
class JobStore {
public:
    explicit JobStore(StateDir state) : state_(std::move(state)) {}

    std::map<std::string, JobFiles> list() const;
    JobFiles files_of(const std::string& job) const;

    std::optional<Record> record(const std::string& job) const;
    std::optional<EndedMark> mark(const std::string& job) const;
    std::optional<Outcome> progress(const std::string& job) const;

    // Calls `decide` with what is stored. If it returns a run, that run replaces all of it.
    // In any case the mark is gone afterwards, since a step is starting.
    using RunDecision =
        std::function<std::optional<Run>(const std::optional<Record>&, const std::optional<EndedMark>&)>;
    void note_starting_step(const std::string& job, const RunDecision& decide) const;

    // Adds lines to a record. Routine ones are dropped once it is long.
    enum class Weight { routine, essential };
    void extend_record(const std::string& job, std::string_view lines, Weight weight) const;

    // The mark is locked for as long as the descriptor is open, which tells others that a worker is on the job.
    Fd write_mark(const std::string& job, const EndedMark& mark) const;

    // Nothing if another worker has the mark; an invalid descriptor if there is none.
    std::optional<Fd> lock_mark(const std::string& job) const;

    void save_progress(const Outcome& outcome) const;
    void drop_progress(const std::string& job) const;

    // Drops a job's files, but for a record or a mark that a run later than `known_dead_at` has made.
    void forget(const std::string& job, Time known_dead_at) const;

    // Drops what a process that was killed while writing has left.
    void drop_old_drafts() const;

private:
    StateDir state_;
};

}  // namespace cgreap
