// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/removal_record.h"

#include <algorithm>

#include "common/leftovers/leftover_lines.h"

namespace cgreap {
namespace {

// A user who leaves after thousands of jobs must not push every outcome out of the history. The log has the rest.
constexpr std::size_t kMostStored = 500;
constexpr std::size_t kLongestName = 1024;

}  // namespace

RemovalRecord::RemovalRecord(Uid user, std::vector<Period> periods) : user_(user), periods_(std::move(periods)) {
    std::ranges::stable_sort(periods_, {}, &Period::start);
}

// Of jobs that overlap, the one that started last.
const Period& RemovalRecord::period_of(Time made) const {
    auto period = std::ranges::upper_bound(periods_, made, {}, &Period::start);
    while (period != periods_.begin()) {
        --period;
        if (made <= period->end) return *period;
    }
    return periods_.back();
}

void RemovalRecord::add(RemovedThing thing, const std::function<std::string()>& name) {
    if (thing.kind == LeftoverKind::file) totals_.removed_files += thing.files;
    if (thing.kind == LeftoverKind::process) ++totals_.killed_strays;
    const std::string& job = period_of(thing.made).job;
    auto& [named, unnamed] = jobs_[job];
    if (named.size() == kMostNamedRemovals) {
        ++unnamed;
        if (thing.size <= named.back().size) return;
        named.pop_back();
    }
    thing.job = job;
    thing.user = user_;
    thing.name = name().substr(0, kLongestName);
    thing.removed = wall_clock();
    const auto place = std::ranges::upper_bound(named, thing.size, std::greater{}, &RemovedThing::size);
    named.insert(place, std::move(thing));
}

void RemovalRecord::add_stray(const Stray& stray) {
    const Timestamp now = Timestamp::now();
    const Time started = now.wall - (now.uptime - stray.started);
    add({.kind = LeftoverKind::process, .pid = stray.process.pid, .owner = stray.process.uid, .made = started},
        [&] { return stray.process.command; });
}

std::vector<RemovedThing> RemovalRecord::named_things() const {
    std::vector<RemovedThing> things;
    for (const auto& [job, of_job] : jobs_) {
        things.insert(things.end(), of_job.named.begin(), of_job.named.end());
        things.back().unnamed = of_job.unnamed;
    }
    return things;
}

void RemovalRecord::log(Log& log) const {
    for (const auto& thing : named_things()) log.info(removed_line(periods_.back().user, thing));
}

void RemovalRecord::store(const StateDir& state) const {
    if (jobs_.empty()) return;
    History history(state);
    history.add(totals_);
    const auto things = named_things();
    for (const auto& thing : std::span(things).last(std::min(things.size(), kMostStored))) history.add(thing);
    history.flush();
}

}  // namespace cgreap
