// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/job_end.h"

#include <fcntl.h>
#include <sched.h>

#include <thread>

#include "common/base/error.h"
#include "common/base/format.h"
#include "common/reap/keeper.h"
#include "common/reap/log_lines.h"
#include "common/reap/sweep.h"
#include "common/state/roles.h"

namespace cgreap {
namespace {

// Past Timeout, so that this worker still sees whether a task is stuck.
constexpr Duration kOvertime = 2s;

// slurmd calls the plugin's epilog before Epilog=, which has then had all the time there is.
bool plugin_went_first(const Config& config, const JobEnd& end) {
    if (end.from_plugin || !config.plugin || config.slurm.epilog_runs_in_job()) return false;
    const StateDir state(config.settings.state_dir, config.settings.node_name);
    return !state.find_if_usable() || slurmd_has_plugin(state);
}

// A worker that stayed in the job's mount namespace would keep its private /tmp and /dev/shm alive.
void leave_mount_namespace() {
    const Fd of_init(::open("/proc/1/ns/mnt", O_RDONLY | O_CLOEXEC));
    ::setns(of_init.get(), CLONE_NEWNS);
}

class Worker {
public:
    Worker(const JobEnd& end, const Invocation& invocation, Foreground& foreground)
        : end_(end), invocation_(invocation), foreground_(foreground) {}

    void run(Config config) {
        const bool second = plugin_went_first(config, end_);
        longest_ = longest_epilog(config.slurm);
        foreground_.wait_at_most(std::min(config.settings.timeout, longest_) - elapsed());
        if (second) foreground_.release();

        recollection_.epilog = OwnEpilog{to_string(end_.job), end_.mark};
        Node node(std::move(config), recollection_);
        const bool was_inside = node.config().slurm.epilog_runs_in_job() && leave_job(node);
        const Job job = node.witness().find_job(end_.job);
        if (second && (job.files.mark || job.dirs.empty() || node.settings().dry_run)) return;
        if (node.settings().dry_run) return dry_run(node, job);
        node.layout().require_writable();
        if (!node.config().slurm.epilog_runs_in_job() && node.witness().stepd_listens(end_.job))
            return reap_if_confirmed(node);

        Fd mark;
        recollection_.epilog->mark_stored =
            node.ledger().try_to_store([&] { mark = node.store().write_mark(job.name, end_.mark); });
        // The slurmstepd that runs this epilog cannot exit before it does.
        if (was_inside) foreground_.release();
        const Outcome outcome = reap(node);
        foreground_.release();
        unlock(mark);
        node.ledger().flush();
        node.layout().remove_empty_user_dirs();
        tend_node(node, invocation_, recollection_,
                  outcome.result == Result::waiting || outcome.result == Result::stuck);
    }

private:
    Duration elapsed() const { return std::max(wall_clock() - end_.mark.at, Duration::zero()); }

    static bool leave_job(const Node& node) {
        if (!node.layout().leave_job_cgroups()) return false;
        leave_mount_namespace();
        return true;
    }

    void dry_run(Node& node, const Job& job) {
        foreground_.release();
        for (const Deadline deadline(node.settings().timeout);
             node.verdict(job) == Verdict::ending && !deadline.passed();) {
            std::this_thread::sleep_for(20ms);
        }
        node.ledger().log().info(result_line(node.dry_run(job)));
        if (job.files.record) node.ledger().try_to_store([&] { node.store().forget(job.name, end_.mark.at); });
    }

    // slurmd waits for a job's sockets to close, unless it aborts the job. So this epilog may be a late one of an
    // earlier run, and only the controller can tell.
    void reap_if_confirmed(Node& node) {
        foreground_.release();
        recollection_.epilog.reset();
        const Deadline deadline(node.settings().timeout);
        while (node.witness().stepd_listens(end_.job) && !deadline.passed()) std::this_thread::sleep_for(50ms);
        std::this_thread::sleep_for(kOvertime);
        const Survey survey =
            survey_jobs(node, AskController::if_undecided, [&](const Job& job) { return job.id == end_.job; });
        if (survey.jobs.empty() || is_over(survey.jobs.front().verdict)) {
            return reap_surveyed(node, survey, [](const Outcome&) {});
        }
        node.ledger().log().info(
            result_line({.job = to_string(end_.job), .user = end_.mark.user, .result = Result::requeued}));
    }

    Outcome reap(Node& node) {
        std::optional<Deadline> reclaim_wait;
        const auto on_empty = [&] {
            if (reclaim_wait) return;
            reclaim_wait.emplace(std::min(node.settings().reclaim_wait, longest_ - elapsed()));
            foreground_.wait_at_most(reclaim_wait->left());
        };
        const Deadline deadline(node.settings().timeout + kOvertime);
        for (Duration pause = 2ms;; pause = std::min(pause * 2, Duration(100ms))) {
            Outcome outcome = node.reap_own(node.witness().find_job(end_.job), on_empty);
            const bool awaited = outcome.result == Result::waiting && outcome.reason == Reason::writeback &&
                                 reclaim_wait && !reclaim_wait->passed();
            if (!awaited && (!will_pass_soon(outcome) || deadline.passed())) return outcome;
            std::this_thread::sleep_for(pause);
        }
    }

    const JobEnd& end_;
    const Invocation& invocation_;
    Foreground& foreground_;
    Recollection recollection_;
    Duration longest_{};
};

Log fallback_log(const Invocation& invocation) {
    try {
        return open_log(load_config_without_settings(invocation));
    } catch (const Error&) {
        return {"", "", true, false};
    }
}

}  // namespace

void work_on_job_end(const JobEnd& end, const Invocation& invocation, Foreground& foreground) {
    std::optional<Log> log;
    try {
        Config config = load_config(invocation);
        log = open_log(config);
        Worker(end, invocation, foreground).run(std::move(config));
    } catch (const std::exception& error) {
        foreground.release();
        if (!log) log = fallback_log(invocation);
        log->error(result_line({.job = to_string(end.job),
                                .user = end.mark.user,
                                .result = Result::failed,
                                .error = error.what(),
                                .began = end.mark.at,
                                .updated = wall_clock()}));
    }
}

}  // namespace cgreap
