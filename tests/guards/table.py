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
        "common/jobs/verdict.cpp",
        "if (stepd == Presence::present)",
        "if (false)",
        "test_a_job_with_a_slurmstepd_is_live",
    ),
    Guard(
        1,
        "common/jobs/verdict.cpp",
        "if (!evidence.controller) return Verdict::unknown;",
        "if (!evidence.controller) return Verdict::dead;",
        "test_a_bad_answer",
    ),
    Guard(
        1, "common/jobs/node.cpp", "!is_node_name_confirmed(before[i])", "false", "test_a_name_that_nothing_confirms"
    ),
    Guard(2, "common/layout/v2.cpp", "if (parse_job_dir_name(entry.name))", "", "test_only_job_directories"),
    Guard(
        3,
        "common/jobs/verdict.cpp",
        "!has_started_since(evidence, *evidence.mark)",
        "true",
        "test_the_mark_of_an_earlier_run",
    ),
    Guard(3, "common/jobs/node.cpp", " && !own_epilog_->is_stored", "", "test_a_waiting_worker_lets_go"),
    Guard(
        3,
        "common/record/step_recorder.cpp",
        "set_aside(*user_dir, job_dir_name(step_.job));",
        "{}",
        "test_the_new_run_is_unharmed and held",
        "20.11-v1",
    ),
    Guard(
        4,
        "common/sys/handover.cpp",
        "Deadline deadline(kWaitForSettings);",
        "Deadline deadline(kWaitForSettings * 1000);",
        "test_the_epilog_returns_while",
    ),
    Guard(5, "common/reap/pass.cpp", "if (pass.tree.try_lock())", "if (true)", "may_be_in_flight"),
    Guard(
        5,
        "common/reap/reclaim_plan.cpp",
        "    const bool is_flushed =",
        "    if (true) return {Action::reclaim};\n    const bool is_flushed =",
        "test_a_job_with_pages_for_stalled_storage",
        "20.11-v1",
    ),
    Guard(6, "common/reap/pass.cpp", "if (!lock) {", "if (false) {", "without_slurms_lock"),
    Guard(
        6,
        "common/reap/pass.cpp",
        "if (const auto stop = stop_unless_dead(pass)) return stop;\n    action();",
        "action();",
        "test_a_step_that_starts_while",
    ),
    # Rule 7 is kept by leaving something out, so here it is put in.
    Guard(
        7,
        "common/layout/v2.cpp",
        'const int code = branch.dir.write("cgroup.kill", "1");',
        'branch.dir.write("cgroup.freeze", "1"); const int code = branch.dir.write("cgroup.kill", "1");',
        "test_no_task_is_moved",
    ),
    Guard(
        8,
        "common/record/step_recorder.cpp",
        "lift_hold(job_dir);",
        "",
        "test_shared_memory_of_one_step and cgreap",
        "20.11-v1",
    ),
    Guard(
        9,
        "common/record/step_recorder.cpp",
        "if (!slurmd_has_plugin(state_))",
        "if (false)",
        "test_no_hold_is_placed",
        "20.11-v1",
    ),
    Guard(
        10, "epilog/commands/epilog.cpp", ".failure_status = kAllWell", ".failure_status = 1", "the_epilogs_own_trouble"
    ),
    Guard(11, "common/reap/pass.cpp", "if (pass.tree.is_removed()) break;", "break;", "would_not_go"),
    Guard(12, "common/base/text.cpp", "byte < ' ' || ", "", "test_names_that_users_choose"),
    Guard(
        13,
        "common/reap/leftover_phase.cpp",
        " && !is_user_spared(node_, uid_, pass_.outcome.user)",
        "",
        "test_system_accounts_and_spared_users",
    ),
    Guard(13, "common/leftovers/strays.cpp", "process.uid != traces.uid || ", "", "test_only_proven_strays"),
    Guard(14, "common/leftovers/removal.cpp", " && watch_.has_no_job()", "", "test_nothing_unproven_goes"),
    Guard(
        14,
        "common/leftovers/removal.cpp",
        "is_in_time && has_user_left()",
        "has_user_left()",
        "test_what_the_user_made_during",
    ),
    Guard(
        14,
        "common/leftovers/removal.cpp",
        "is_in_use(folder, name, file) || ",
        "",
        "test_files_wait_for_the_users_processes",
    ),
    Guard(14, "common/leftovers/removal.cpp", " || watch_.has_started_step()", "", "test_the_removal_stops_when"),
    Guard(
        15,
        "common/sys/user_rights.cpp",
        "    require_access_as(uid_, gid_);\n}\n\nUserRights::~",
        "    uid_ = kRoot;\n}\n\nUserRights::~",
        "with_the_users_own_rights",
    ),
    Guard(
        15,
        "common/leftovers/folder_walk.cpp",
        " || parent->id != levels_.back().status.id",
        "",
        "test_a_folder_that_is_moved",
    ),
]
