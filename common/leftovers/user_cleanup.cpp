// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_cleanup.h"

#include <algorithm>

#include "common/leftovers/leftover_lines.h"
#include "common/leftovers/leftover_store.h"
#include "common/leftovers/shared_memory.h"
#include "common/leftovers/spared_users.h"
#include "common/pass/progress.h"
#include "common/sys/child.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

// A removal that takes longer goes on by itself.
constexpr Duration kLongestWaitForRemoval = 10s;
constexpr Duration kLongestWaitForOtherRemoval = 2s;

}  // namespace

std::set<ProcessKey> strays_of_ended_jobs(const Node& node) {
    std::set<ProcessKey> strays;
    for (const auto& [job, list] : LeftoverStore(node.state()).all()) {
        for (const auto& item : list.items) {
            if (item.kind == LeftoverKind::process && item.pid) strays.emplace(*item.pid, Duration(item.identity));
        }
    }
    return strays;
}

bool has_other_job(Node& node, Uid uid, std::optional<JobId> job) {
    const auto may_be_users = [&](const PresentJob& other) {
        return other.id != job && other.uid.value_or(uid) == uid;
    };
    return std::ranges::any_of(node.present_jobs(0ms), may_be_users);
}

UserCleanup::UserCleanup(Node& node, const UserIds& ids, std::optional<JobId> ended_job, std::set<Pid> would_be_killed)
    : node_(node),
      ids_(ids),
      ended_job_(ended_job),
      dry_run_(node.settings().dry_run),
      would_be_killed_(std::move(would_be_killed)),
      watch_(node.config(), ids.uid(), ended_job) {}

std::vector<Stray> UserCleanup::kill_strays(Timestamp last_end) {
    const StrayPolicy policy = node_.settings().kill_strays;
    if (policy == StrayPolicy::no || !ids_.may_have_process()) return {};
    StraySearch search{.ids = ids_, .proven_before = strays_of_ended_jobs(node_)};
    if (policy == StrayPolicy::job && search.proven_before.empty()) return {};
    search.must_go = [&](const Stray& stray) {
        if (would_be_killed_.contains(stray.process.pid)) return false;
        return stray.started <= last_end.uptime && (stray.is_proven || policy == StrayPolicy::user);
    };
    // The first search kills nothing, so that the controller is asked only if its answer matters.
    std::vector<Stray> strays = search_strays(search);
    std::optional<Pid> login;
    for (const auto& stray : strays) {
        if (!stray.must_go && !would_be_killed_.contains(stray.process.pid)) login = stray.process.pid;
    }
    std::erase_if(strays, [](const Stray& stray) { return !stray.must_go; });
    if (strays.empty()) return {};
    // A login may be using the helpers that the jobs' containers have left.
    if (policy == StrayPolicy::job) awaited_by_strays_ = login;
    strays_wait_ = awaited_by_strays_ || !watch_.has_no_job();
    if (strays_wait_) return {};
    if (dry_run_) {
        for (const auto& stray : strays) would_be_killed_.insert(stray.process.pid);
        return strays;
    }
    search.may_kill = [&] { return !watch_.has_started_step(); };
    strays = search_strays(search);
    strays_wait_ = watch_.has_started_step();
    std::erase_if(strays, [](const Stray& stray) { return !stray.was_killed; });
    return strays;
}

// Until a job has stored its period, its files would look like a login's, and keep the trees that they are in.
bool UserCleanup::has_unfinished_job(std::span<const Period> periods) const {
    return std::ranges::any_of(node_.stored_jobs(), [&](const Job& job) {
        if (!job.files.has_cleanup() || (ended_job_ && job.id == ended_job_)) return false;
        const Outcome outcome = current_progress(node_, job).value_or(new_progress(node_, job)).outcome;
        if (outcome.uid != ids_.uid() || (outcome.leftovers && outcome.leftovers->is_cleaned)) return false;
        return std::ranges::none_of(
            periods, [&](const Period& period) { return period.job == job.name && period.end >= outcome.began.wall; });
    });
}

// Runs in a child, which may outlast its parent's wait.
Removal UserCleanup::remove_and_drop_periods(const RemovalTask& task, RemovalRecord& record, std::size_t stored_periods,
                                             Deadline deadline) {
    // A child that is stuck on a stalled disk keeps its turn, so that no more of them pile up behind it.
    const std::string lock_name = fmt::format("{}.removal", ids_.uid());
    const auto turn = dry_run_ ? Fd() : wait_for_turn(node_.state(), lock_name, kLongestWaitForOtherRemoval);
    if (!turn) return {.something_waits = true};
    const bool has_state = static_cast<bool>(*turn);
    Log log = open_log(node_.config());
    const auto log_and_store = [&] {
        record.log(log);
        if (has_state) failure_of([&] { record.store(node_.state()); });
    };
    Removal removal = remove_things_of_user(task, node_.settings(), watch_, record, log_and_store);
    if (strays_wait_) removal.something_waits = true;
    if (has_state && !removal.something_waits) {
        if (removal.kept_folders != task.kept_folders)
            UserStore(node_.state()).save_kept_folders(ids_.uid(), removal.kept_folders);
        UserStore(node_.state()).drop_periods(ids_.uid(), stored_periods);
    }
    if (deadline.passed() && !dry_run_ && removal.removed.counts.has_changed_any())
        log.info(late_removal_line(user_name(ids_.uid()), removal.removed.counts));
    return removal;
}

Removal UserCleanup::remove_things(const std::optional<Period>& unstored) {
    if (awaited_by_strays_) return {.something_waits = true, .awaited = awaited_by_strays_};
    if (node_.settings().removes_files_or_ipc()) {
        if (const auto login = find_login(ids_, would_be_killed_)) return {.something_waits = true, .awaited = login};
    }
    std::vector<Period> periods = UserStore(node_.state()).periods(ids_.uid());
    const std::size_t stored_periods = periods.size();
    if (!dry_run_ && has_unfinished_job(periods)) return {.something_waits = true};
    if (unstored) periods.push_back(*unstored);
    if (periods.empty() || !node_.settings().removes_files_or_ipc()) {
        if (!strays_wait_)
            node_.try_to_store([&] { UserStore(node_.state()).drop_periods(ids_.uid(), stored_periods); });
        return {.something_waits = strays_wait_};
    }
    RemovalRecord record(ids_.uid(), periods);
    const RemovalTask task{ids_, joined(std::move(periods)), dry_run_, would_be_killed_,
                           UserStore(node_.state()).kept_folders(ids_.uid())};
    const Deadline deadline(kLongestWaitForRemoval);
    const auto remove = [&] { return remove_and_drop_periods(task, record, stored_periods, deadline); };
    const auto removal = call_in_child(deadline, remove, dry_run_ ? LateChild::is_killed : LateChild::goes_on);
    return removal.value_or(Removal{.something_waits = true});
}

std::vector<Uid> waiting_users(Node& node) {
    if (!node.settings().removes_leftovers()) return {};
    std::vector<Uid> users = UserStore(node.state()).users_with_periods();
    if (users.empty()) return users;
    for (const auto& job : node.present_jobs(0ms)) {
        std::erase_if(users, [&](Uid uid) { return job.uid.value_or(uid) == uid; });
    }
    return users;
}

Removal clean_up_after_user(Node& node, Uid uid) {
    const bool dry_run = node.settings().dry_run;
    const std::vector<Period> periods = UserStore(node.state()).periods(uid);
    if (periods.empty() || is_spared(uid, node.settings().spare_users)) {
        node.try_to_store([&] { UserStore(node.state()).drop_periods(uid, periods.size()); });
        return {};
    }
    const std::string name = periods.back().user.empty() ? user_name(uid) : periods.back().user;
    const UserIds ids(uid, name);
    UserCleanup cleanup(node, ids, std::nullopt);
    // The look comes after the watch for new steps has begun, so that no job slips in between.
    if (has_other_job(node, uid, std::nullopt)) return {.something_waits = true};
    const auto strays = cleanup.kill_strays(Timestamp::estimate(std::ranges::max(periods, {}, &Period::end).end));
    RemovalRecord record(uid, periods);
    for (const auto& stray : dry_run ? std::vector<Stray>{} : strays) {
        node.log().info(late_stray_line(name, stray.process, stray.is_proven));
        record.add_stray(stray);
    }
    node.try_to_store([&] { record.store(node.state()); });
    Removal removal = cleanup.remove_things();
    if (!dry_run && removal.removed.counts.has_changed_any())
        node.log().info(late_removal_line(name, removal.removed.counts));
    removal.removed.counts.killed_strays = strays.size();
    if (dry_run) std::ranges::transform(strays, std::back_inserter(removal.removed.items), leftover_of);
    return removal;
}

void forget_gone_leftovers(const Node& node) {
    for (const auto& [job, list] : LeftoverStore(node.state()).all()) {
        if (!still_there(list).counts.has_any()) LeftoverStore(node.state()).forget(job);
    }
}

}  // namespace cgreap
