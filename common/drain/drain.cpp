// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/drain/drain.h"

namespace cgreap {
namespace {

// Lets one process at a time change the node's state. It goes ahead without its turn after a few seconds.
std::optional<Fd> take_turn(const Node& node) { return wait_for_turn(node.state(), kNodeStateLock, 4s); }

// Slurm waits this long for UnkillableStepProgram, which may be a site's script that does more after cgreap's line.
constexpr Duration kLongestUnkillableProgram = 310s;

// After a longer look at the node, its state is read again before it is changed.
constexpr Duration kFreshState = 100ms;

// A task can die between Slurm's drain and the epilog, and then only slurmd's log tells of that drain.
bool is_settled(Node& node) {
    const auto searched = settled_at_log_size(node.state());
    if (!searched || !node.settings().resume) return searched.has_value();

    const Bytes size = size_of_log(node.settings().log_file).value_or(Bytes{});
    if (last_job_that_slurm_gave_up_on(node.settings().log_file, *searched)) {
        unsettle(node.state());
        return false;
    }
    // The stamp moves on now and then, so that each search is short.
    if (size < *searched || size - *searched > kib(64)) {
        const auto turn = take_turn(node);
        if (settled_at_log_size(node.state()) == searched)
            node.try_to_store([&] { node.state().save(kSettledFile, {size}); });
    }
    return true;
}

bool has_news_for_controller(const NodeTrouble& trouble, const Settings& settings) {
    return !trouble.stuck_jobs.empty() || kind_to_drain_for(trouble, settings);
}

bool may_be_out_of_date(Node& node) {
    return !is_settled(node) || has_news_for_controller(find_reasons_to_drain(node), node.settings());
}

std::vector<Resume> resumes_in_last_day(const Config& config) {
    auto resumes = config.spool().load_all(kResumesFile);
    std::erase_if(resumes, [](Resume resume) { return age_of(resume.at) > 24h; });
    return resumes;
}

// An admin may have drained the node since its state was read.
bool has_other_reason_now(const Controller& controller, const Settings& settings, const NodeState& earlier) {
    const NodeState state = ask_node_state(controller, settings.node_name);
    return !state.is_in_service() && (earlier.is_in_service() || state.reason != earlier.reason);
}

// It is counted first, so that a node on which nothing can be counted is never resumed.
void lift_slurms_drain(const Controller& controller, const Config& config) {
    auto resumes = resumes_in_last_day(config);
    resumes.push_back({wall_clock()});
    config.spool().save_all(kResumesFile, resumes);
    try {
        undrain_node(controller, config.settings.node_name);
    } catch (const Error&) {
        resumes.pop_back();
        config.spool().save_all(kResumesFile, resumes);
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
    } else if (action == DrainAction::resume || action == DrainAction::resume_slurms) {
        action == DrainAction::resume ? undrain_node(controller, name) : lift_slurms_drain(controller, node.config());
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

std::optional<Bytes> settled_at_log_size(const Store& state) {
    // On a read-only filesystem the stamp cannot have been removed, so it may be out of date.
    if (!state.can_be_written() || !state.has(kSettledFile)) return std::nullopt;
    return state.load(kSettledFile).value_or(Settled{}).log_size;
}

std::optional<EarlierDrain> read_earlier_drain(const Config& config) {
    if (!config.spool().has(kEarlierDrainFile)) return std::nullopt;
    // A file that a crash has torn still says that the node may have been drained.
    return config.spool().load(kEarlierDrainFile).value_or(EarlierDrain{});
}

void note_earlier_drain(const Config& config, const std::optional<NodeState>& state) {
    const auto drain = drain_to_note(state, read_earlier_drain(config), wall_clock());
    drain ? config.spool().save(kEarlierDrainFile, *drain) : config.spool().remove(kEarlierDrainFile);
}

bool looks_after_node_state(const Config& config) {
    const Settings& settings = config.settings;
    return !settings.dry_run && (!settings.drain.empty() || settings.resume || config.spool().has(kEarlierDrainFile));
}

void note_state_before_slurms_drain(Node& node) {
    const Settings& settings = node.settings();
    const auto turn = take_turn(node);
    std::optional<NodeState> state;
    const auto error = failure_of([&] { state = ask_node_state(controller_of(node.config()), settings.node_name); });
    if (error) node.log().error("it is unknown whether the node is drained already, because {}", *error);
    note_earlier_drain(node.config(), state);
    unsettle(node.state());
}

bool will_be_resumed(const Config& config, const NodeState& state) {
    const DrainFacts facts{state, {}, resumes_in_last_day(config).size(), read_earlier_drain(config)};
    const DrainAction action = plan_drain(facts, config.settings);
    return looks_after_node_state(config) && (action == DrainAction::resume || action == DrainAction::resume_slurms);
}

bool needs_node_state_update(Node& node) {
    return looks_after_node_state(node.config()) && may_be_out_of_date(node) && is_own_node_name(node.config());
}

bool update_node_state(Node& node, MemoryJudge lacks_memory, std::span<const Outcome> stuck_jobs) {
    const Settings& settings = node.settings();
    if (!looks_after_node_state(node.config()) || (stuck_jobs.empty() && !may_be_out_of_date(node))) return true;
    if (!is_own_node_name(node.config())) {
        node.log().error("node {} is neither drained nor resumed, because this host may not be that node; see NodeName",
                         settings.node_name);
        return true;
    }

    const auto turn = take_turn(node);
    unsettle(node.state());
    const Bytes log_size = size_of_log(settings.log_file).value_or(Bytes{});

    // The node is looked at after the controller, so that no drain is lifted on older evidence than it was set on.
    const Controller controller = controller_of(node.config());
    const Time asked = wall_clock();
    DrainFacts facts;
    facts.node = ask_node_state(controller, settings.node_name);
    const Timestamp answered = node.now();
    // The note is read after the state, because it is written before Slurm's drain.
    facts.earlier_drain = read_earlier_drain(node.config());
    facts.slurms_drain_is_due = facts.earlier_drain && age_of(facts.earlier_drain->noted) < kLongestUnkillableProgram;
    const bool may_resume = settings.resume && !facts.node.is_in_service() && is_kill_task_failed(facts.node.reason);
    facts.trouble = facts.node.is_in_service() ? find_reasons_to_drain(node) : find_all_trouble(node);
    for (const auto& outcome : stuck_jobs) facts.trouble.add_stuck_job(outcome);
    const bool is_drained_for_memory =
        !facts.node.is_in_service() && kind_in_drain_reason(facts.node.reason) == DrainKind::memory;
    // Slurm may be waiting for a more urgent drain, which the look at the memory must not delay.
    if (!kind_to_drain_for(facts.trouble, settings) && lacks_memory(node, is_drained_for_memory))
        facts.trouble.kinds.insert(DrainKind::memory);
    if (may_resume) facts.resumes_in_last_day = resumes_in_last_day(node.config()).size();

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
        node.config().spool().remove(kEarlierDrainFile);
    }
    node.try_to_store([&] { node.state().save(kSettledFile, {log_size}); });
    return true;
}

void drain_if_needed(Node& node, MemoryJudge lacks_memory, std::span<const Outcome> stuck_jobs) {
    const auto error = failure_of([&] {
        if (!stuck_jobs.empty() || kind_to_drain_for(find_reasons_to_drain(node), node.settings()))
            update_node_state(node, lacks_memory, stuck_jobs);
    });
    if (error) node.log().error(*error);
}

void look_for_sign_of_slurms_drain(Node& node, const Job& job) {
    constexpr std::size_t kDirsOfHeldJob = 2;
    const Settings& settings = node.settings();
    if (!settings.resume || settings.dry_run || size_of_log(settings.log_file) ||
        node.config().slurm.epilog_runs_in_job())
        return;
    if (node.open_tree(job)->count_dirs() > kDirsOfHeldJob) unsettle(node.state());
}

std::string summary_of_node(Node& node) {
    const NodeTrouble trouble = find_all_trouble(node);
    std::string summary =
        fmt::format("{} {}", trouble.obstacle.empty() ? "clean" : "not clean", to_text(trouble.kinds));
    for (const auto& outcome : trouble.stuck_jobs) summary += " " + outcome.job;
    return summary + to_text(read_earlier_drain(node.config()));
}

}  // namespace cgreap
