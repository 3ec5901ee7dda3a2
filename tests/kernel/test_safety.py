# SPDX-License-Identifier: GPL-2.0-or-later
"""The safety rules, as far as a kernel without Slurm can show them. tests/guards takes each guard out in turn."""

import os
import re
import signal
import subprocess
import time

import pytest
from guards.table import GUARDS

from harness.guest import SOURCE
from harness.site import STEP_DIRS, WITHOUT_LEAK_CHECK, in_cgroup, locked
from harness.waiting import wait_until


def is_untouched(directory, task):
    return task.poll() is None and all((directory / name).is_dir() for name in STEP_DIRS)


def test_a_job_with_a_slurmstepd_is_live_whatever_the_controller_says(site):
    by_socket, by_process = site.busy_job(1), site.busy_job(2)
    site.exiting_stepd(2)
    dead, orphan = site.busy_job(3)
    site.stepd_socket(3).close()
    site.task(dead, "slurmstepd", "slurmstepd: [3.batch]", user=65534)
    with site.stepd_socket(1):
        assert site.cgreap("sweep").returncode == 0
    assert is_untouched(*by_socket) and is_untouched(*by_process)
    assert orphan.wait(5) == -9 and not dead.exists(), "neither a stale socket nor a user's title keeps a job alive"


@pytest.mark.parametrize(
    "answer",
    [
        "exit 1",
        "true",
        "echo 'JOBID|NODELIST|'; exit 1",
        "echo 'JOBID|NODELIST|'; printf '2|node1|\\n1|no'",
        "echo 'JOBID|NODELIST|'; echo 'slurm_load_jobs error'",
        "echo 'JOBID|NODELIST|'; exec sleep 100",
    ],
    ids=["failed", "silent", "failed-late", "cut", "nonsense", "hung"],
)
def test_a_bad_answer_of_the_controller_never_means_dead(site, answer):
    jobs = [site.busy_job(1), site.busy_job(2)]
    site.command("squeue", answer)
    done = site.cgreap("sweep", "-oControllerTimeout=500ms")
    assert done.returncode == 1 and "2 unknown" in done.stdout and "squeue" in done.stderr
    assert all(is_untouched(*job) for job in jobs)
    assert site.requests() == ["squeue"]


def test_only_job_directories_under_this_nodes_root_are_changed(site):
    others = [site.root / name for name in ("system", "slurmd", "job_07", "job_7.bak")]
    others.append(site.root.parent / "node2_slurmstepd.scope/job_7")
    for directory in others:
        directory.mkdir(parents=True, exist_ok=True)
    tasks = [site.task(directory) for directory in others]
    dead = site.job(7)
    site.cgreap("sweep")
    assert all(task.poll() is None for task in tasks)
    assert not dead.exists()


def test_a_folder_that_is_no_cgroup_is_refused(site):
    site.write("plain/job_7/step_0/file", "")
    done = site.cgreap("sweep", f"-oCgroupRoot={site.home}/plain")
    assert done.returncode == 2 and "not on a cgroup filesystem" in done.stderr
    assert (site.home / "plain/job_7/step_0/file").exists()


def test_the_mark_of_an_earlier_run_does_not_make_a_new_run_dead(site):
    job = site.busy_job(7)
    now = int(time.time() * 1000)
    site.write("plugstack.conf", "optional spank_cgreap.so\n")
    site.write("state/node1/7.ended", f"1 ended at={now - 9000} .\n")
    site.write("state/node1/7.record", f"1 run uid=5 started={now - 1000} .\n")
    site.controller_has("7|node1|")
    site.cgreap("sweep")
    assert is_untouched(*job)

    site.write("state/node1/7.ended", f"1 ended at={now} .\n")
    site.cgreap("sweep")
    assert not job[0].exists()


def test_a_waiting_worker_lets_go_when_a_new_run_clears_the_mark(site):
    job = site.busy_job(7)
    site.record(7)
    site.controller_has("7|node1|")
    stepd = site.exiting_stepd(7)
    site.epilog(7)
    (site.state / "7.ended").unlink()
    stepd.kill()
    stepd.wait()
    assert site.outcome(7)["result"] == "requeued"
    assert is_untouched(*job)


def test_a_name_that_nothing_confirms_makes_no_job_dead(site):
    site.use_plain_root()
    live = site.busy_job(7)
    site.stepd_socket(7).close()
    site.controller_has("7|node1|")
    for source in ("-o", "environment", "settings"):
        if source == "settings":
            site.add_settings(NodeName="n1.cluster")
        arguments = ["-oNodeName=n1.cluster"] * (source == "-o")
        variables = {"SLURMD_NODENAME": "n1.cluster"} if source == "environment" else {}
        done = site.run(site.cgreap_command("sweep", *arguments), **variables)
        assert done.returncode == 1 and "nothing confirms that name" in done.stderr
        assert is_untouched(*live)

    # Here the socket confirms the name, so the job has moved to another node.
    site.controller_has("7|node2|")
    assert site.cgreap("sweep", "-oNodeName=node1").returncode == 0
    assert not live[0].exists()


@pytest.mark.parametrize("requeued", [True, False], ids=["late", "aborted"])
def test_an_epilog_that_finds_a_step_listening_needs_the_controllers_word(site, requeued):
    job = site.busy_job(7)
    site.record(7)
    site.controller_has(*["7|node1|"] * requeued)
    with site.stepd_socket(7):
        site.epilog(7)
    assert site.outcome(7)["result"] == ("requeued" if requeued else "removed")
    assert is_untouched(*job) == requeued
    assert not (site.state / "7.ended").exists()


def test_a_sweep_cannot_be_suspended_with_slurms_lock(site):
    job = site.job(7)
    with locked(site.root):
        sweep = site.start(site.cgreap_command("sweep", "-oTimeout=20s"), env=site.environment, process_group=0)
        wait_until(lambda: (site.state / "7.progress").exists(), pause=0.01)
        sweep.send_signal(signal.SIGTSTP)
    assert sweep.wait(20) == 0 and not job.exists()


def test_a_mark_that_a_user_could_have_written_is_not_believed(site):
    job = site.busy_job(7)
    site.record(7)
    site.write("state/node1/7.ended", f"1 ended at={int(time.time() * 1000)} .\n")
    site.state.chmod(0o777)
    site.controller_has("7|node1|")
    site.cgreap("sweep")
    assert is_untouched(*job)


def test_the_epilog_returns_while_its_worker_is_blocked(site):
    job = site.job(7)
    settings = (site.home / "cgreap.conf").read_text()
    os.mkfifo(site.home / "stalled.conf")
    try:
        assert site.epilog(7, f"--config={site.home}/stalled.conf", under=["timeout", "10"]).returncode == 0
    finally:
        subprocess.run(
            ["timeout", "2", "tee", site.home / "stalled.conf"], input=settings, text=True, capture_output=True
        )
    wait_until(lambda: not job.exists(), timeout=10)


def test_an_epilog_that_starts_inside_the_job_leaves_it_first(site):
    job, orphan = site.busy_job(7)
    site.add_to_slurm_conf("PrologFlags=RunInJob")
    inside = in_cgroup(job / "step_0/slurm")
    with site.stepd_socket(7):
        assert site.epilog(7, under=inside).returncode == 0
    assert site.outcome(7)["result"] == "removed"
    assert orphan.wait(5) == -9 and not job.exists()


def test_a_directory_in_which_a_reclaim_may_be_in_flight_is_not_removed(site):
    job = site.job(7)
    (job / "step_cgreap_hold").mkdir()
    with locked(job):
        assert site.cgreap("sweep").returncode == 1
        assert site.cgreap("release").returncode == 1
        assert (job / "step_cgreap_hold").is_dir()
    assert site.cgreap("sweep").returncode == 0 and not job.exists()


def test_nothing_is_done_without_slurms_lock_and_nobody_blocks_on_it(site):
    job = site.busy_job(7)
    with locked(site.root):
        done = site.cgreap("sweep")
        assert is_untouched(*job)
    assert done.returncode == 1 and "Slurm's cgroup lock" in done.stdout


def test_a_step_that_starts_while_the_sweep_waits_for_the_lock_is_seen(site):
    job = site.job(7)
    with locked(site.root):
        sweep = site.start(site.cgreap_command("sweep", "-oTimeout=20s"), env=site.environment)
        wait_until(lambda: (site.state / "7.progress").exists(), pause=0.01)
        listener = site.stepd_socket(7)
    sweep.wait(30)
    listener.close()
    assert all((job / name).is_dir() for name in STEP_DIRS)


def test_a_step_that_starts_just_before_the_sweep_gets_the_lock_is_seen(site):
    """Every other look at the job is over by then, so only the look under the lock can see this step."""
    job = site.job(7)
    trace = site.home / "trace"
    delay_lock = [f"-P{site.root}", "-etrace=flock", "-einject=flock:delay_enter=3s:when=1"]
    strace = [*WITHOUT_LEAK_CHECK, "strace", "-f", *delay_lock, f"-o{trace}"]
    sweep = site.start([*strace, *site.cgreap_command("sweep")], env=site.environment)
    wait_until(lambda: trace.exists() and "flock(" in trace.read_text(), pause=0.01)
    listener = site.stepd_socket(7)
    sweep.wait(30)
    listener.close()
    assert "DELAYED" in trace.read_text()
    assert all((job / name).is_dir() for name in STEP_DIRS)


def test_proc_is_not_searched_while_steps_wait_for_slurms_lock(site):
    site.busy_job(7)
    trace = site.home / "trace"
    strace = [*WITHOUT_LEAK_CHECK, "strace", "-fy", "-etrace=flock,close,getdents64", f"-o{trace}"]
    site.epilog(7, under=strace)
    assert site.outcome(7)["killed"] == "1"
    calls = trace.read_text()
    while_locked = re.findall(rf"flock\((\d+<{site.root}>), LOCK_EX(.*?)close\(\1", calls, re.DOTALL)
    listing_of_proc = re.compile(r"getdents64\(\d+</proc>")
    assert while_locked and listing_of_proc.search(calls)
    assert not any(listing_of_proc.search(part) for _, part in while_locked)


def test_no_task_is_moved_or_frozen_and_no_limit_is_lowered(site):
    job, task = site.busy_job(7)
    place = f"/proc/{task.pid}/cgroup"
    with open(place) as before:
        assert site.cgreap("sweep", "-oKill=no").returncode == 1
        assert subprocess.check_output(["cat", place], text=True) == before.read()

    trace = site.home / "trace"
    site.cgreap("sweep", under=[*WITHOUT_LEAK_CHECK, "strace", "-fy", "-etrace=write", f"-o{trace}"])
    assert set(re.findall(rf"write\(\d+<{site.top}/[^>]*/([^/>]+)>", trace.read_text())) == {"cgroup.kill"}
    assert not job.exists()


@pytest.mark.parametrize(
    "arguments", [["-oTimout=1"], ["--nonsense"], ["--config=/nowhere"], ["-oCgroupRoot=/nowhere"]]
)
def test_the_epilogs_own_trouble_changes_nothing_and_drains_nothing(site, arguments):
    job = site.busy_job(7)
    assert site.epilog(7, *arguments).returncode == 0
    if arguments != ["--nonsense"]:
        assert site.outcome(7)["result"] == "failed"
    assert is_untouched(*job)


def test_the_epilog_does_nothing_inside_a_job_or_a_prolog(site):
    job = site.busy_job(7)
    done = site.run(site.cgreap_command(name="cgreap-epilog"), SLURM_JOB_ID="7", SLURM_SCRIPT_CONTEXT="prolog_slurmd")
    assert done.returncode == 0 and "only for Epilog=" in done.stderr
    assert is_untouched(*job)


def test_a_directory_that_would_not_go_is_not_called_removed_and_the_sweep_goes_on(site):
    earlier, blocked, later = map(site.job, (6, 7, 8))
    (site.home / "cover/task_0").mkdir(parents=True)
    covered = ["unshare", "-m", "sh", "-c", f'mount --bind {site.home}/cover {blocked}/step_0/user; exec "$@"', "sh"]
    done = site.cgreap("sweep", under=covered)
    assert done.returncode == 1 and "Reaped 2 dead jobs:" in done.stdout
    assert blocked.exists() and not earlier.exists() and not later.exists()
    assert (site.home / "cover/task_0").exists()


def test_names_that_users_choose_are_escaped(site):
    job = site.job(7)
    name = "a\x1b[2J b=c\"'"
    site.task(job / "step_0/user/task_0", name)
    site.cgreap("sweep")
    shown = site.log() + site.cgreap("why", "7").stdout
    assert "\x1b" not in shown and shown.count("a\\x1b[2J") == 2
    assert site.cgreap_json("why", "7")["jobs"][0]["victims"][0]["command"] == name


def test_each_guard_of_the_table_is_in_the_source():
    assert [guard for guard in GUARDS if (SOURCE / guard.file).read_text().count(guard.code) != 1] == []
