// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/reap/drain.h"

#include "common/reap/drain_plan.h"
#include "common/settings/own_node_name.h"
#include "common/slurm/log_search.h"
#include "common/state/drain_store.h"

namespace cgreap {

namespace {

// A task can die between Slurm's drain and the epilog, and then only slurmd's log tells of that drain.
bool is_settled(Node& node) {
    const DrainStore store(node.state());
    const auto searched = store.settled_at_log_size();
    if (!searched || !node.settings().resume) return searched.has_value();

    const Bytes size = size_of_log(node.settings().log_file).value_or(Bytes{});
    if (last_job_that_slurm_gave_up_on(node.settings().log_file, *searched)) {
        store.unsettle();
        return false;
    }
    // The stamp moves on now and then, so that each search is short.
    if (size < *searched || size - *searched > kib(64)) {
        const Fd lock = store.lock();
        if (store.settled_at_log_size() == searched) node.try_to_store([&] { store.settle(size); });
    }
    return true;
}

bool has_news_for_controller(const NodeTrouble& trouble, const Settings& settings) {
    return !trouble.stuck_jobs.empty() || kind_to_drain_for(trouble, settings);
}

bool may_be_out_of_date(Node& node) {
    return !is_settled(node) || has_news_for_controller(find_reasons_to_drain(node), node.settings());
}

std::vector<Time> resumes_in_last_day(const Settings& settings) {
    auto times = read_resume_times(settings.spool_dir, settings.node_name);
    std::erase_if(times, [](Time time) { return age_of(time) > 24h; });
    return times;
}

// It is counted first, so that a node on which nothing can be counted is never resumed.
void lift_slurms_drain(const Controller& controller, const Settings& settings) {
    const auto earlier = resumes_in_last_day(settings);
    auto with_this_one = earlier;
    with_this_one.push_back(wall_clock());
    save_resume_times(settings.spool_dir, settings.node_name, with_this_one);
    try {
        undrain_node(controller, settings.node_name);
    } catch (const Error&) {
        save_resume_times(settings.spool_dir, settings.node_name, earlier);
        throw;
    }
}

void carry_out(Node& node, const Controller& controller, DrainAction action, const DrainFacts& facts) {
    const std::string& name = node.settings().node_name;
    const auto log = [&](std::string_view done, std::string_view reason) {
        node.log().info(fmt::format("node={} action={} reason=\"{}\"", name, done, reason));
    };
    const auto kind = kind_to_drain_for(facts.trouble, node.settings());
    if (action == DrainAction::drain && kind) {
        drain_node(controller, name, drain_reason_for(*kind));
        log("drain", drain_reason_for(*kind));
    } else if (action == DrainAction::resume) {
        undrain_node(controller, name);
        log("resume", facts.node.reason);
    } else if (action == DrainAction::resume_slurms) {
        lift_slurms_drain(controller, node.settings());
        log("resume", facts.node.reason);
    } else if (action == DrainAction::stay_drained) {
        const std::string reason = reason_to_stay_drained(facts.node.reason);
        drain_node(controller, name, reason);
        log("stay_drained", reason);
    }
}

}  // namespace

bool needs_node_state_update(Node& node) {
    return node.settings().changes_node_state() && may_be_out_of_date(node) && is_own_node_name(node.config());
}

bool update_node_state(Node& node, std::span<const Outcome> stuck_jobs) {
    const Settings& settings = node.settings();
    if (!settings.changes_node_state() || (stuck_jobs.empty() && !may_be_out_of_date(node))) return true;
    if (!is_own_node_name(node.config())) {
        node.log().error(
            fmt::format("node {} is neither drained nor resumed, because this host may not be that node; see NodeName",
                        settings.node_name));
        return true;
    }

    const DrainStore store(node.state());
    const Fd lock = store.lock();
    store.unsettle();
    const Bytes log_size = size_of_log(settings.log_file).value_or(Bytes{});

    // The node is looked at after the controller, so that no drain is lifted on older evidence than it was set on.
    const Controller controller = controller_of(node.config());
    DrainFacts facts;
    facts.node = ask_node_state(controller, settings.node_name);
    const bool may_resume = settings.resume && !facts.node.is_in_service() && is_kill_task_failed(facts.node.reason);
    facts.trouble = facts.node.is_in_service() ? find_reasons_to_drain(node) : find_all_trouble(node);
    for (const auto& outcome : stuck_jobs) facts.trouble.add_stuck_job(outcome);
    if (may_resume) facts.resumes_in_last_day = resumes_in_last_day(settings).size();

    const DrainAction action = plan_drain(facts, settings);
    node.log().debug("node={} state={} obstacle=\"{}\"", settings.node_name, facts.node.state, facts.trouble.obstacle);
    carry_out(node, controller, action, facts);
    if (const auto comment = plan_comment(ask_node_comment(controller, settings.node_name), facts.trouble))
        set_node_comment(controller, settings.node_name, *comment);

    if (action == DrainAction::wait || has_news_for_controller(facts.trouble, settings)) return false;
    node.try_to_store([&] { store.settle(log_size); });
    return true;
}

}  // namespace cgreap
