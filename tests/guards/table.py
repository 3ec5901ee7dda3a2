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
        "common/reap/verdict.cpp",
        "if (evidence.stepd == Presence::present)",
        "if (false)",
        "test_a_job_with_a_slurmstepd_is_live",
    ),
    Guard(
        1,
        "common/reap/verdict.cpp",
        "if (!evidence.controller) return Verdict::unknown;",
        "if (!evidence.controller) return Verdict::dead;",
        "test_a_bad_answer",
    ),
    Guard(2, "common/layout/v2.cpp", "if (parse_job_dir_name(entry.name))", "", "test_only_job_directories"),
    Guard(
        3,
        "common/reap/verdict.cpp",
        "!has_restarted(evidence, *evidence.epilog)",
        "true",
        "test_the_mark_of_an_earlier_run",
    ),
    Guard(
        3,
        "common/reap/witness.cpp",
        "if (own != nullptr && !own->mark_stored)",
        "if (own != nullptr)",
        "test_a_waiting_worker_lets_go",
    ),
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
    Guard(
        5, "common/cgroup/hold.h", "return try_lock(job_dir.fd());", "return bool(job_dir.fd());", "may_be_in_flight"
    ),
    Guard(
        5,
        "common/reap/reclaim_plan.cpp",
        "if (unflushed(facts.usage, facts.node) == Bytes{})",
        "if (true)",
        "test_a_job_with_pages_for_stalled_storage",
        "20.11-v1",
    ),
    Guard(6, "common/reap/reaper.cpp", "if (!lock) return wait(Reason::slurm_lock);", "", "without_slurms_lock"),
    Guard(
        6,
        "common/reap/reaper.cpp",
        "if (!is_dead()) return false;\n        action();",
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
        9, "common/record/step_recorder.cpp", " || !hold_would_be_released()", "", "test_no_hold_is_placed", "20.11-v1"
    ),
    Guard(
        10, "epilog/commands/epilog.cpp", ".failure_status = kAllWell", ".failure_status = 1", "the_epilogs_own_trouble"
    ),
    Guard(11, "common/reap/reaper.cpp", "if (tree_.removed()) return true;", "if (true) return true;", "would_not_go"),
    Guard(12, "common/base/text.cpp", "byte < ' ' || ", "", "test_names_that_users_choose"),
]
