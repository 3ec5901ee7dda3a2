# SPDX-License-Identifier: GPL-2.0-or-later
"""Each guard, how to take it out, and the test that must then fail."""

from typing import NamedTuple


class Guard(NamedTuple):
    rule: int
    file: str
    code: str
    without_guard: str
    test: str
    suite: str = "kernel"


GUARDS = [
    Guard(
        1,
        "common/job/job.cpp",
        "if (stepd == Presence::present)",
        "if (false)",
        "test_a_job_with_a_slurmstepd_is_live",
    ),
    Guard(
        1,
        "common/job/job.cpp",
        "if (!evidence.controller) return Verdict::unknown;",
        "if (!evidence.controller) return Verdict::dead;",
        "test_a_bad_answer",
    ),
    Guard(1, "common/job/node.cpp", "!is_node_name_confirmed(before[i])", "false", "test_a_name_that_nothing_confirms"),
    Guard(2, "common/cgroup/v2.cpp", "if (parse_job_dir_name(entry.name))", "", "test_only_job_directories"),
    Guard(
        3,
        "common/job/job.cpp",
        "!has_started_since(evidence, *evidence.mark)",
        "true",
        "test_the_mark_of_an_earlier_run",
    ),
    Guard(
        3, "common/job/node.cpp", "job.own_mark == OwnMark::unstored", "job.is_own()", "test_a_waiting_worker_lets_go"
    ),
    Guard(
        3,
        "plugin/step_recorder.cpp",
        "set_aside(*user_dir, job_dir_name(step_.job));",
        "{}",
        "test_the_new_run_is_unharmed and without_contain",
        "20.11-v1",
    ),
    Guard(
        4,
        "common/sys/program.cpp",
        "Deadline deadline(kWaitForSettings);",
        "Deadline deadline(kWaitForSettings * 1000);",
        "test_the_epilog_returns_while",
    ),
    Guard(
        5, "common/cleanup/phases.cpp", "if (pass.is_dry_run || pass.tree.try_lock())", "if (true)", "may_be_in_flight"
    ),
    Guard(
        5,
        "common/cache/reclaim_plan.cpp",
        "    if (unflushed(facts.usage, facts.node) > Bytes{}) return await",
        "    if (true) return {.may_reclaim = true};\n    if (true) return await",
        "test_a_job_with_pages_for_stalled_storage",
        "20.11-v1",
    ),
    Guard(6, "common/job/pass.cpp", "if (!lock) {", "if (false) {", "without_slurms_lock"),
    Guard(
        6,
        "common/job/pass.cpp",
        "if (const auto stop = stop_unless_dead(pass)) return stop;\n    action();",
        "action();",
        "test_a_step_that_starts_just_before",
    ),
    # Rule 7 is kept by leaving something out, so here it is put in.
    Guard(
        7,
        "common/cgroup/v2.cpp",
        'const int code = branch.dir.write("cgroup.kill", "1");',
        'branch.dir.write("cgroup.freeze", "1"); const int code = branch.dir.write("cgroup.kill", "1");',
        "test_no_task_is_moved",
    ),
    Guard(
        8,
        "plugin/step_recorder.cpp",
        "if (is_lasting_step(step_.step)) return;",
        "return;",
        "test_what_one_step_leaves and cgreap and symlinks",
        "20.11-v1",
    ),
    Guard(
        9,
        "plugin/step_recorder.cpp",
        "return slurmd_has_plugin(state_) ?",
        "return true ?",
        "test_no_hold_is_placed",
        "20.11-v1",
    ),
    Guard(
        10, "epilog/commands/epilog.cpp", ".failure_status = kAllWell", ".failure_status = 1", "the_epilogs_own_trouble"
    ),
    Guard(11, "common/cleanup/phases.cpp", "if (pass.tree.is_removed()) break;", "break;", "would_not_go"),
    Guard(12, "common/sys/text.cpp", "byte < ' ' || ", "", "test_names_that_users_choose"),
    Guard(
        13,
        "common/settings/spared_users.cpp",
        "if (spared.users.contains(uid)) return true;",
        "",
        "test_system_accounts_and_spared_users",
    ),
    Guard(
        13, "common/leftovers/strays.cpp", " || !search_.ids.includes(process->uid)", "", "test_only_proven_strays_of"
    ),
    Guard(
        13,
        "common/leftovers/users_files.cpp",
        "return !is_account_.at(id);",
        "return true;",
        "unless_the_id_is_an_accounts",
    ),
    Guard(14, "common/leftovers/removal.cpp", "!watch_.has_no_job() || ", "", "test_nothing_goes_while"),
    Guard(14, "common/leftovers/removal.cpp", " || watch_.has_started_step()", "", "test_the_removal_stops_when"),
    Guard(
        14,
        "common/leftovers/strays.cpp",
        "if (!is_user_manager(*process, read_memberships(pid)))",
        "if (false)",
        "test_files_wait_for_the_users_processes",
    ),
    Guard(
        14,
        "common/leftovers/inventory.cpp",
        "if (const auto process = in_use_->user_of(file, folder, name))",
        "if (const auto process = std::optional<Pid>())",
        "test_files_wait_for_the_users_processes",
    ),
    Guard(14, "common/leftovers/inventory.cpp", "        note_vanished_files();", "", "the_data_of_a_vanished_file"),
    Guard(14, "common/leftovers/inventory.cpp", "add_obstacle(thing, Obstacle::shared);", "", "others_may_write_to"),
    Guard(
        14,
        "common/leftovers/presence.cpp",
        "if (!may_wait_to_run(job, config_.slurm))",
        "if (true)",
        "on_this_node_alone",
    ),
    Guard(
        14,
        "common/leftovers/inventory.cpp",
        "if (request_.scope == Scope::by_hand) job_folders.merge(latest_job_folders());",
        "",
        "that_is_made_during_its_search",
    ),
    Guard(
        14,
        "common/leftovers/inventory.cpp",
        "add_obstacle(thing, Obstacle::job_folder);",
        "{}",
        "a_prologs_folder_until_its_job_has_ended",
    ),
    Guard(
        14, "common/leftovers/job_folders.cpp", "run.follows_ended_run == true && ", "", "test_only_a_new_run_empties"
    ),
    Guard(
        14,
        "common/leftovers/job_folders.cpp",
        "if (folders.taken_over.contains(path)) folders.ended.erase(path);",
        "",
        "is_left_to_the_requeued_run",
    ),
    Guard(
        14,
        "common/leftovers/job_folders.cpp",
        "if (thing->obstacle != Obstacle::none)",
        "if (false)",
        "waits_for_a_process_that_uses_it",
    ),
    Guard(
        13,
        "common/leftovers/by_hand.cpp",
        "if (is_spared(owner.uid, owner.user, node.config()))",
        "if (false)",
        "test_a_spared_user_and_a_dry_run",
    ),
    Guard(
        15,
        "common/leftovers/inventory.cpp",
        "if (is_folder) look_inside(candidate, folder, entry);",
        "",
        "test_a_tree_with_something",
    ),
    Guard(
        15, "common/leftovers/tree_removal.cpp", "if (uid == current_) return;", "return;", "with_the_users_own_rights"
    ),
    Guard(
        15,
        "common/sys/walk.cpp",
        "if (id_of(here()) != levels_.back().id) return false;",
        "",
        "test_a_folder_that_is_moved",
    ),
    Guard(
        16,
        "common/proc/page_owners.cpp",
        "for (const FileId id : written) readers.erase(id);",
        "",
        "test_a_file_that_another_job_is_writing",
        "24.11-v2",
    ),
    Guard(
        17,
        "common/drain/drain_plan.cpp",
        "if (facts.earlier_drain && is_kill_task_failed(facts.node.reason))",
        "if (false)",
        "test_an_admins_reason_is_put_back",
    ),
]
