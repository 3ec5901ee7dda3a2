// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/leftovers/user_cleanup.h"

#include "common/job/log_lines.h"
#include "common/leftovers/older_things.h"
#include "common/settings/spared_users.h"
#include "common/sys/name_service.h"

namespace cgreap {
namespace {

// A removal that takes longer goes on by itself.
constexpr Duration kLongestWaitForRemoval = 10s;
constexpr Duration kLongestWaitForOtherRemoval = 2s;

// What is done for a user who has no job on the node, as far as the node itself shows.
class UserCleanup {
public:
    UserCleanup(Node& node, Uid uid, const std::string& name, const std::optional<EndedJob>& ended_job)
        : node_(node),
          ids_(uid, name),
          name_(name),
          ended_job_(ended_job.value_or(EndedJob{})),
          is_part_of_job_(ended_job.has_value()) {}

    Removal run() {
        // The look comes after the watch for new steps has begun, so that no job slips in between.
        if (has_other_job(node_, ids_.uid(), ended_job_.id)) return {.something_waits = true};
        read_stay();
        kill_strays();
        if (has_unfinished_run()) {
            result_.something_waits = true;
        } else if (node_.settings().removes_files_or_ipc()) {
            remove_things();
        } else if (!result_.something_waits) {
            node_.try_to_store([&] { drop_stay(node_.state(), ids_.uid(), stored_periods_); });
        }
        return result_;
    }

private:
    void read_stay() {
        stay_ = stay_of(node_.state(), ids_.uid());
        stored_periods_ = stay_.periods.size();
        // Neither a dry run nor a node without StateDir has stored this one.
        if (is_part_of_job_) stay_.periods.push_back(ended_job_.period);
    }

    void kill_strays() {
        const Settings& settings = node_.settings();
        if (settings.kill_strays == StrayPolicy::no || !ids_.may_have_process()) return;
        const bool kills_all = settings.kill_strays == StrayPolicy::user;
        const Makers makers(node_.state(), stay_.periods);
        StraySearch search{.ids = ids_, .settings = settings, .proven_before = makers.proven_strays()};
        if (!kills_all && search.proven_before.empty()) return;

        // A stray forks while it is killed.
        const Timestamp latest_start =
            Timestamp::estimate(stay_.last_end()) + (is_part_of_job_ ? kTimeForStraysToDie : 0ms);
        std::set<Pid>& would_be_killed = ended_job_.would_be_killed;
        search.must_go = [&](const Stray& stray) {
            if (would_be_killed.contains(stray.process.pid)) return false;
            // A login may be using the helpers that the jobs' containers have left.
            if (result_.awaited && may_serve_other_containers(stray.process.pid)) return false;
            return stray.started <= latest_start.uptime && (stray.is_proven || kills_all);
        };
        // The first search kills nothing, so that the controller is asked only if its answer matters.
        const std::vector<Stray> found = search_strays(search);
        if (std::ranges::none_of(found, &Stray::must_go)) return;
        for (const auto& stray : found) {
            const bool is_login = !stray.must_go && !would_be_killed.contains(stray.process.pid);
            if (is_login && !kills_all) result_.awaited = stray.process.pid;
        }
        result_.something_waits = result_.awaited || !watch_.has_no_job();
        if (!watch_.has_no_job()) return;

        search.may_kill = [&] { return !settings.dry_run && !watch_.has_started_step(); };
        note_kills(node_, {.job = ended_job_.period.job, .user = name_}, ids_.uid(), makers, search_strays(search),
                   result_.removed);
        for (const auto& item : result_.removed.items) would_be_killed.insert(item.pid.value_or(Pid{}));
        if (watch_.has_started_step()) result_.something_waits = true;
        if (is_part_of_job_) extend_period();
    }

    // The strays could write until they were killed.
    void extend_period() {
        Period period = ended_job_.period;
        period.start = period.end;
        period.end = std::min(node_.now().wall, period.start + node_.settings().timeout);
        if (node_.try_to_store([&] { add_period(node_.state(), ids_.uid(), period); })) ++stored_periods_;
        stay_.periods.push_back(period);
    }

    // Until a job has stored its period, its files would look like a login's, and keep the trees that they are in.
    bool has_unfinished_run() {
        for (const JobId job :
             node_.settings().dry_run ? std::vector<JobId>{} : arrived_jobs(node_.state(), ids_.uid())) {
            if (files_of(node_.state(), job).has_cleanup() || !watch_.has_no_job()) return true;
            node_.state().remove_if_possible(kArrivalStamp, arrival_of(ids_.uid(), job));
        }
        return stay_of(node_.state(), ids_.uid()).periods.size() != stored_periods_;
    }

    // Runs in a child, which may outlast its parent's wait.
    Removal remove_and_drop_stay(const InventoryRequest& request, Deadline deadline) {
        const bool dry_run = node_.settings().dry_run;
        // A child that is stuck on a stalled disk keeps its turn, so that no more of them pile up behind it.
        const auto turn =
            dry_run ? Fd() : wait_for_turn(node_.state(), kRemovalLock, kLongestWaitForOtherRemoval, ids_.uid());
        if (!turn) return {.something_waits = true};
        const bool has_state = static_cast<bool>(*turn);

        Log log = open_log(node_.config());
        const auto log_and_store = [&](const RemovalRecord& record) {
            record.log(log, name_);
            if (has_state) failure_of([&] { record.store(node_.state()); });
        };
        Removal removal = remove_things_of_user(request, watch_, Makers(node_.state(), stay_.periods), log_and_store);
        if (result_.something_waits) removal.something_waits = true;
        if (has_state && removal.waits_for_others && !stay_.left) note_leaving(node_.state(), ids_.uid(), request.left);
        if (has_state && !removal.something_waits)
            removal.something_waits = !drop_stay(node_.state(), ids_.uid(), stored_periods_);

        const bool is_in_line_of_job = is_part_of_job_ && !deadline.passed();
        if (!is_in_line_of_job && !dry_run && removal.removed.counts.has_changed_any())
            log.info(late_removal_line(name_, removal.removed.counts));
        return removal;
    }

    void remove_things() {
        const Settings& settings = node_.settings();
        if (const auto login = find_login(ids_, settings, ended_job_.would_be_killed)) {
            result_.something_waits = true;
            result_.awaited = login;
            return;
        }
        if (stay_.periods.empty()) return;
        if (settings.dry_run && is_part_of_job_) {
            // A dry run has not stored the periods of the jobs that ran beside this one.
            const auto searches = times_of_searches(node_.state(), ids_.uid());
            Time& start = stay_.periods.back().start;
            if (!searches.empty()) start = std::min(start, searches.back());
        }
        const auto is_of_other_job = [&](const Period& period) { return period.job != ended_job_.period.job; };
        if (!settings.dry_run && std::ranges::any_of(stay_.periods, is_of_other_job)) ended_job_.store_proofs();

        const Time left = is_part_of_job_ ? stay_.last_end() : stay_.left.value_or(wall_clock());
        const Neighbours neighbours(node_, ids_.uid());
        const InventoryRequest request{
            settings, node_.state(), ids_, neighbours, joined(stay_.periods), left, ended_job_.would_be_killed};
        const Deadline deadline(kLongestWaitForRemoval);
        const auto remove = [&] { return remove_and_drop_stay(request, deadline); };
        const LateChild late = settings.dry_run ? LateChild::is_killed : LateChild::goes_on;
        Removal removal = call_in_child(deadline, remove, late).value_or(Removal{.something_waits = true});
        removal.removed.add(result_.removed);
        result_ = std::move(removal);
    }

    Node& node_;
    UserIds ids_;
    std::string name_;
    EndedJob ended_job_;
    bool is_part_of_job_;
    UserWatch watch_{node_.config(), ids_.uid(), ended_job_.id};
    Stay stay_;
    std::size_t stored_periods_ = 0;
    Removal result_;
};

}  // namespace

bool has_other_job(Node& node, Uid uid, std::optional<JobId> job) {
    const auto may_be_users = [&](const PresentJob& other) {
        return other.id != job && other.uid.value_or(uid) == uid;
    };
    return std::ranges::any_of(node.present_jobs(0ms), may_be_users);
}

Removal clean_up_after_user(Node& node, Uid uid, const std::optional<EndedJob>& ended_job) {
    const std::vector<Period> periods = ended_job ? std::vector{ended_job->period} : stay_of(node.state(), uid).periods;
    if (periods.empty() || is_spared(uid, periods.back().user, node.config())) {
        node.try_to_store([&] { drop_stay(node.state(), uid, periods.size()); });
        return {};
    }
    const std::string name = periods.back().user.empty() ? user_name(uid) : periods.back().user;
    return UserCleanup(node, uid, name, ended_job).run();
}

void note_kills(Node& node, const Period& job, Uid uid, const Makers& makers, std::span<const Stray> strays,
                LeftoverList& list) {
    const bool dry_run = node.settings().dry_run;
    RemovalRecord record(uid);
    for (const auto& stray : strays) {
        if (!(dry_run ? stray.must_go : stray.was_killed)) continue;
        ++list.counts.killed_strays;
        if (dry_run) {
            list.items.push_back(leftover_of(stray));
        } else {
            node.log().info(killed_stray_line(job.job, job.user, stray.process, stray.is_proven));
            record.add(stray, makers.job_of(stray));
        }
    }
    node.try_to_store([&] { record.store(node.state()); });
}

std::vector<Uid> waiting_users(Node& node) {
    std::set<Uid> users = node.settings().removes_leftovers() ? users_with(kStayFile, node.state()) : std::set<Uid>{};
    for (const auto& job : users.empty() ? std::vector<PresentJob>{} : node.present_jobs(0ms))
        std::erase_if(users, [&](Uid uid) { return job.uid.value_or(uid) == uid; });
    return {users.begin(), users.end()};
}

}  // namespace cgreap
