// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain.h"

#include "common/drain/drain_plan.h"
#include "common/drain/drain_store.h"
#include "common/memory/shortage_watch.h"
#include "common/settings/own_node_name.h"
#include "common/slurm/log_search.h"

namespace cgreap {

namespace {

// Slurm waits this long for UnkillableStepProgram, which may be a site's script that does more after cgreap's line.
constexpr Duration kLongestUnkillableProgram = 310s;

// After a longer look at the node, its state is read again before it is changed.
constexpr Duration kFreshState = 100ms;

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
        const auto turn = store.take_turn();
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

// A shortage that is passing, or a look that has failed, keeps a drain but is no reason for a new one.
bool lacks_memory(Node& node, const NodeState& state) {
    if (!state.is_in_service() && kind_in_drain_reason(state.reason) == DrainKind::memory)
        return watch_shortage(node) != ShortageStage::over;
    // Without Slurm's root, the memory of running jobs cannot be told from that of services.
    if (!node.settings().drain.contains(DrainKind::memory) || !node.has_root()) return false;
    return watch_shortage(node) == ShortageStage::present;
}

std::vector<Time> resumes_in_last_day(const Settings& settings) {
    auto times = read_resume_times(settings);
    std::erase_if(times, [](Time time) { return age_of(time) > 24h; });
    return times;
}

// An admin may have drained the node since its state was read.
bool has_other_reason_now(const Controller& controller, const Settings& settings, const NodeState& earlier) {
    const NodeState state = ask_node_state(controller, settings.node_name);
    return !state.is_in_service() && (earlier.is_in_service() || state.reason != earlier.reason);
}

// It is counted first, so that a node on which nothing can be counted is never resumed.
void lift_slurms_drain(const Controller& controller, const Settings& settings) {
    const auto earlier = resumes_in_last_day(settings);
    auto with_this_one = earlier;
    with_this_one.push_back(wall_clock());
    save_resume_times(settings, with_this_one);
    try {
        undrain_node(controller, settings.node_name);
    } catch (const Error&) {
        save_resume_times(settings, earlier);
        throw;
    }
}

void carry_out(Node& node, const Controller& controller, DrainAction action, const DrainFacts& facts) {
    const std::string& name = node.settings().node_name;
    const auto log = [&](std::string_view done, std::string_view reason) {
        node.log().info(fmt::format("node={} action={} reason=\"{}\"", name, done, escape(reason, "\"")));
    };
    const auto count = [&](const Totals& increase) {
        node.history().add(increase);
        node.try_to_store([&] { node.history().flush(); });
    };
    const auto kind = kind_to_drain_for(facts.trouble, node.settings());
    if (action == DrainAction::drain && kind) {
        drain_node(controller, name, drain_reason_for(*kind));
        log("drain", drain_reason_for(*kind));
        if (facts.node.is_in_service()) count({.drains = 1});
    } else if (action == DrainAction::resume) {
        undrain_node(controller, name);
        log("resume", facts.node.reason);
        count({.resumes = 1});
    } else if (action == DrainAction::resume_slurms) {
        lift_slurms_drain(controller, node.settings());
        log("resume", facts.node.reason);
        count({.resumes = 1});
    } else if (action == DrainAction::stay_drained) {
        const std::string reason = reason_to_stay_drained(facts);
        drain_node(controller, name, reason);
        log("stay_drained", reason);
    } else if (action == DrainAction::restore && facts.earlier_drain) {
        drain_node(controller, name, facts.earlier_drain->reason);
        log("restore_reason", facts.earlier_drain->reason);
    }
}

}  // namespace

void note_state_before_slurms_drain(Node& node) {
    const Settings& settings = node.settings();
    const DrainStore store(node.state());
    const auto turn = store.take_turn();
    std::optional<NodeState> state;
    const auto error = failure_of([&] { state = ask_node_state(controller_of(node.config()), settings.node_name); });
    if (error) node.log().error(fmt::format("it is unknown whether the node is drained already, because {}", *error));
    const auto drain = drain_to_note(state, read_earlier_drain(settings), wall_clock());
    save_earlier_drain(settings, drain);
    store.unsettle();
}

bool needs_node_state_update(Node& node) {
    return looks_after_node_state(node.settings()) && may_be_out_of_date(node) && is_own_node_name(node.config());
}

bool update_node_state(Node& node, std::span<const Outcome> stuck_jobs) {
    const Settings& settings = node.settings();
    if (!looks_after_node_state(settings) || (stuck_jobs.empty() && !may_be_out_of_date(node))) return true;
    if (!is_own_node_name(node.config())) {
        node.log().error(
            fmt::format("node {} is neither drained nor resumed, because this host may not be that node; see NodeName",
                        settings.node_name));
        return true;
    }

    const DrainStore store(node.state());
    const auto turn = store.take_turn();
    store.unsettle();
    const Bytes log_size = size_of_log(settings.log_file).value_or(Bytes{});

    // The node is looked at after the controller, so that no drain is lifted on older evidence than it was set on.
    const Controller controller = controller_of(node.config());
    const Time asked = wall_clock();
    DrainFacts facts;
    facts.node = ask_node_state(controller, settings.node_name);
    const Timestamp answered = node.now();
    // The note is read after the state, because it is written before Slurm's drain.
    facts.earlier_drain = read_earlier_drain(settings);
    facts.slurms_drain_is_due = facts.earlier_drain && age_of(facts.earlier_drain->noted) < kLongestUnkillableProgram;
    const bool may_resume = settings.resume && !facts.node.is_in_service() && is_kill_task_failed(facts.node.reason);
    facts.trouble = facts.node.is_in_service() ? find_reasons_to_drain(node) : find_all_trouble(node);
    for (const auto& outcome : stuck_jobs) facts.trouble.add_stuck_job(outcome);
    // Slurm may be waiting for a more urgent drain, which the look at the memory must not delay.
    if (!kind_to_drain_for(facts.trouble, settings) && lacks_memory(node, facts.node))
        facts.trouble.kinds.insert(DrainKind::memory);
    if (may_resume) facts.resumes_in_last_day = resumes_in_last_day(settings).size();

    const DrainAction action = plan_drain(facts, settings);
    node.log().debug("node={} state={} obstacle=\"{}\"", settings.node_name, facts.node.state, facts.trouble.obstacle);
    const bool changes_state = action != DrainAction::none && action != DrainAction::wait;
    if (changes_state && node.now() - answered > kFreshState && has_other_reason_now(controller, settings, facts.node))
        return false;
    carry_out(node, controller, action, facts);
    if (const auto comment = plan_comment(ask_node_comment(controller, settings.node_name), facts.trouble))
        set_node_comment(controller, settings.node_name, *comment);

    if (action == DrainAction::wait || has_news_for_controller(facts.trouble, settings)) return false;
    if (facts.earlier_drain) {
        // An admin who has resumed the node since the note was made is done with that reason.
        const bool is_obsolete =
            facts.node.is_in_service() && !facts.earlier_drain->reason.empty() && facts.earlier_drain->noted < asked;
        if (facts.slurms_drain_is_due && !is_obsolete) return false;
        save_earlier_drain(settings, std::nullopt);
    }
    node.try_to_store([&] { store.settle(log_size); });
    return true;
}

void drain_if_needed(Node& node, std::span<const Outcome> stuck_jobs) {
    const auto error = failure_of([&] {
        if (!stuck_jobs.empty() || kind_to_drain_for(find_reasons_to_drain(node), node.settings()))
            update_node_state(node, stuck_jobs);
    });
    if (error) node.log().error(*error);
}

PhaseResult drain_for_device_holders(Pass& pass) {
    const bool is_wanted =
        pass.options.slurm_wait != nullptr && pass.node.settings().drain.contains(DrainKind::device_holder);
    if (is_wanted && !pass.options.is_slurm_waiting()) drain_if_needed(pass.node, {});
    return std::nullopt;
}

void look_for_sign_of_slurms_drain(Node& node, const Job& job) {
    constexpr std::size_t kDirsOfHeldJob = 2;
    const Settings& settings = node.settings();
    if (!settings.resume || settings.dry_run || size_of_log(settings.log_file) ||
        node.config().slurm.epilog_runs_in_job())
        return;
    if (node.open_tree(job)->count_dirs() > kDirsOfHeldJob) DrainStore(node.state()).unsettle();
}

}  // namespace cgreap
