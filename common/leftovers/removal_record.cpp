// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/removal_record.h"

#include "common/job/left_behind.h"
#include "common/job/log_lines.h"

namespace cgreap {
namespace {

// A user who leaves after thousands of jobs must not push every outcome out of the history. The log has the rest.
constexpr std::size_t kMostStored = 500;
constexpr std::size_t kLongestName = 1024;

}  // namespace

Makers::Makers(const Store& state, std::vector<Period> periods) : periods_(std::move(periods)) {
    for (const auto& [job, list] : stored_leftovers(state)) {
        const bool is_among_periods = std::ranges::count(periods_, job, &Period::job) > 0;
        for (const auto& item : list.items) {
            if (item.kind == LeftoverKind::process && item.pid) by_process_[{*item.pid, Duration(item.identity)}] = job;
            if (item.pid || !is_among_periods) continue;
            // A file that has the memory of two jobs proves nothing.
            const auto [known, is_new] = by_name_.emplace(item.name, job);
            if (!is_new) known->second.clear();
        }
    }
}

std::string Makers::job_of(const Thing& thing) const {
    std::string job = only_job_at(thing.made, periods_);
    if (!job.empty() || by_name_.empty()) return job;
    const std::string name = thing.name();
    std::set<std::string> jobs;
    for (auto at = by_name_.lower_bound(name); at != by_name_.end() && at->first.starts_with(name); ++at) {
        if (is_within(at->first, name)) jobs.insert(at->second);
    }
    return jobs.size() == 1 ? *jobs.begin() : "";
}

std::string Makers::job_of(const Stray& stray) const {
    const auto proven = by_process_.find({stray.process.pid, stray.started});
    return proven != by_process_.end() ? proven->second : only_job_at(start_of(stray), periods_);
}

std::set<ProcessKey> Makers::proven_strays() const {
    std::set<ProcessKey> strays;
    for (const auto& [stray, job] : by_process_) strays.insert(stray);
    return strays;
}

Time start_of(const Stray& stray) {
    const Timestamp now = Timestamp::now();
    return now.wall - (now.uptime - stray.started);
}

void RemovalRecord::add_if_among_largest(RemovedThing thing) {
    auto& [named, unnamed] = jobs_[thing.job];
    if (named.size() == kMostNamedRemovals) {
        ++unnamed;
        if (thing.size <= named.back().size) return;
        named.pop_back();
    }
    thing.name.resize(std::min(thing.name.size(), kLongestName));
    thing.removed = wall_clock();
    const auto place = std::ranges::upper_bound(named, thing.size, std::greater{}, &RemovedThing::size);
    named.insert(place, std::move(thing));
}

void RemovalRecord::add(const Thing& thing, const std::string& job) {
    if (!thing.is_ipc()) totals_.removed_files += thing.files;
    const LeftoverKind kind = thing.is_ipc() ? LeftoverKind::ipc : LeftoverKind::file;
    add_if_among_largest({job, user_, kind, thing.name(), {}, thing.owner, thing.size, thing.files, thing.made});
}

void RemovalRecord::add(const Stray& stray, const std::string& job) {
    ++totals_.killed_strays;
    const Process& process = stray.process;
    add_if_among_largest(
        {job, user_, LeftoverKind::process, process.command, process.pid, process.uid, {}, 1, start_of(stray)});
}

std::vector<RemovedThing> RemovalRecord::named_things() const {
    std::vector<RemovedThing> things;
    for (const auto& [job, of_job] : jobs_) {
        append(things, of_job.named);
        things.back().unnamed = of_job.unnamed;
    }
    return things;
}

void RemovalRecord::log(Log& log, std::string_view user) const {
    for (const auto& thing : named_things()) log.info(removed_line(user, thing));
}

void RemovalRecord::store(const Store& state) const {
    if (jobs_.empty()) return;
    History history(state);
    history.add(totals_);
    const auto things = named_things();
    for (const auto& thing : std::span(things).last(std::min(things.size(), kMostStored))) history.add(thing);
    history.flush();
}

}  // namespace cgreap
