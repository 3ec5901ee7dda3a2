// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/report/figures.h"

namespace cgreap {
namespace {

Figures& share_of(FigureShares::ByName& shares, std::string_view name) {
    const std::string key = kept_name(name);
    const bool has_room = shares.size() < kMostReportEntries || shares.contains(key);
    return has_room ? shares[key] : shares["(others)"];
}

}  // namespace

void Figures::add(const Figures& other) {
    jobs += other.jobs;
    reclaimed += other.reclaimed;
    killed_processes += other.killed_processes;
    removed_files += other.removed_files;
    removed_ipc += other.removed_ipc;
    oom_kills += other.oom_kills;
    stuck_jobs += other.stuck_jobs;
    drains += other.drains;
    out_of_service += other.out_of_service;
}

void FigureShares::add(std::string_view user, std::string_view node, Figures figures, bool is_known_job) {
    share_of(nodes, node).add(figures);
    if (is_known_job) {
        figures.jobs = 0;
        figures.stuck_jobs = 0;
    }
    total.add(figures);
    if (!user.empty()) share_of(users, user).add(figures);
}

}  // namespace cgreap
