// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <map>

#include "common/record/record.h"
#include "common/state/state_dir.h"

namespace cgreap {

// Which files a job has in StateDir.
struct JobFiles {
    bool record = false;
    bool mark = false;
    bool progress = false;
    Time modified;

    bool any() const { return record || mark || progress; }
    bool has_cleanup() const { return mark || progress; }
    bool operator==(const JobFiles&) const = default;
};

// A job that has had neither a step nor an epilog for this long may have ended without one.
inline constexpr Duration kLostEpilogAge = 1h;

// JOB.record, JOB.ended and JOB.progress: the state of the jobs that are not yet reaped.
// What cannot be read counts as missing. What cannot be written throws.
class JobStore {
public:
    explicit JobStore(StateDir state) : state_(std::move(state)) {}

    std::map<std::string, JobFiles> list() const;
    JobFiles files_of(const std::string& job) const;

    std::optional<Record> record(const std::string& job) const;
    std::optional<EndedMark> mark(const std::string& job) const;
    // The entries in it are those of a Progress.
    std::string progress_text(const std::string& job) const;

    // Calls `decide` with what is stored. If it returns a run, that run replaces the record.
    // In any case the mark is gone afterwards, since a step is starting.
    using RunDecision =
        std::function<std::optional<Run>(const std::optional<Record>&, const std::optional<EndedMark>&)>;
    void note_starting_step(const std::string& job, const RunDecision& decide) const;

    // Adds lines to a record. Routine ones are dropped once it is long.
    enum class Weight { routine, essential };
    void extend_record(const std::string& job, std::string_view lines, Weight weight) const;

    void write_mark(const std::string& job, const EndedMark& mark) const;
    void save_progress(const std::string& job, std::string_view text) const;
    void drop_progress(const std::string& job) const;

    // Drops a job's files, but for a record or a mark that a run later than `known_dead_at` has made.
    void forget(const std::string& job, Timestamp known_dead_at) const;

    // The search for jobs whose epilog was lost may ask the controller, so it is made only now and then.
    bool is_lost_epilog_search_due() const;
    void note_lost_epilog_search() const;

    // Drops what a process that was killed while writing has left.
    void drop_old_drafts() const;

private:
    StateDir state_;
};

}  // namespace cgreap
