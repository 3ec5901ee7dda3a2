# SPDX-License-Identifier: GPL-2.0-or-later
"""Work that is cut off, or has to wait, is finished all the same."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.site import WITHOUT_LEAK_CHECK, in_cgroup, in_own_mounts, locked
from harness.waiting import wait_until


@pytest.mark.parametrize("call", ["write", "unlinkat", "renameat", "mkdirat,mkdir", "flock"])
@pytest.mark.thorough
def test_an_epilog_that_is_killed_at_any_step_is_finished_by_the_next_run(site, call):
    for count in itertools.count(1):
        job, task = site.busy_job(count)
        site.record(count)
        # Only a node without its StateDir has a folder to make.
        if call.startswith("mkdir"):
            shutil.rmtree(site.state.parent)
        trace = site.home / "trace"
        killer = ["strace", "-f", f"-o{trace}", f"-etrace={call}", f"-einject={call}:signal=KILL:when={count}"]
        site.epilog(count, under=[*WITHOUT_LEAK_CHECK, *killer])
        assert site.cgreap("sweep").returncode == 0
        assert task.wait(5) == -9 and not job.exists()
        assert not list(site.state.glob("*.ended"))
        if "killed by SIGKILL" not in trace.read_text():
            break
    assert count > 1, "the epilog never makes this call, so nothing was tested"


def end(process):
    process.kill()
    process.wait()


def waiting_job(site, job, *arguments, under=()):
    """A job whose epilog has run while its slurmstepd lingers. Returns its directory, its task and the slurmstepd."""
    directory, task = site.busy_job(job)
    site.record(job)
    stepd = site.exiting_stepd(job)
    site.epilog(job, *arguments, under=under)
    return directory, task, stepd


def only_the_follower(site):
    wait_until(lambda: len(site.followers()) == 1 and site.background_processes() == site.followers(), timeout=30)
    return site.followers()[0]


@pytest.mark.thorough
def test_many_waiting_jobs_are_left_to_one_process_which_exits_with_the_last(site):
    stepds = [waiting_job(site, job, "-oTimeout=0")[2] for job in range(1, 41)]
    only_the_follower(site)
    for stepd in stepds:
        end(stepd)
    wait_until(lambda: not list(site.root.glob("job_*")))
    wait_until(lambda: not site.background_processes())
    assert site.requests() == []


def test_no_process_outlives_the_epilog_in_slurmds_cgroup(site):
    slurmd = site.top / "system.slice/slurmd.service"
    slurmd.mkdir()
    waiting_job(site, 7, under=in_cgroup(slurmd))
    assert site.background_processes()
    assert (slurmd / "cgroup.procs").read_text() == ""
    follower = only_the_follower(site)
    assert site.run([*in_cgroup(slurmd), *site.cgreap_command(name="cgreap-health")]).returncode == 0
    assert (slurmd / "cgroup.procs").read_text() == ""
    assert b"SLURM_JOB" not in Path(f"/proc/{follower}/environ").read_bytes()


def test_the_follower_goes_by_the_present_settings(site):
    job, task, stepd = waiting_job(site, 7, "-oKill=yes")
    only_the_follower(site)
    site.write("plugstack.conf", "optional spank_cgreap.so Kill=no Debug=yes\n")
    # A round that is under way still has the old settings.
    wait_until(lambda: "debug:" in site.log())
    end(stepd)
    wait_until(lambda: "kept" in site.results(7))
    wait_until(lambda: not site.background_processes())
    assert task.poll() is None and job.exists()


@pytest.mark.thorough
def test_the_follower_gives_way_to_an_upgraded_binary(site):
    installed = site.home / "bin"
    installed.mkdir()
    original = site.build / "cgreap"
    shutil.copy(original, installed)
    (installed / "cgreap-epilog").symlink_to("cgreap")
    site.build = installed
    job, _, stepd = waiting_job(site, 7)
    old = only_the_follower(site)

    shutil.copy(original, installed / "new")
    (installed / "new").rename(installed / "cgreap")
    wait_until(lambda: site.followers() and old not in site.followers())
    assert Path(f"/proc/{only_the_follower(site)}/exe").samefile(installed / "cgreap")
    end(stepd)
    wait_until(lambda: not job.exists())


@pytest.mark.thorough
def test_a_long_wait_is_logged_once_and_is_not_called_stuck(site):
    site.add_settings(Timeout="0")
    job, _, stepd = waiting_job(site, 7)
    assert site.results(7) == []
    assert site.outcome(7)["reason"] == "slurmstepd"
    site.cgreap("sweep")
    assert [finding["kind"] for finding in site.cgreap_json("check")["findings"]] == ["leak"]
    end(stepd)
    wait_until(lambda: "removed" in site.results(7))
    assert site.results(7) == ["waiting", "removed"] and not job.exists()


def test_a_wait_for_a_lock_names_its_holder_and_kills_are_still_counted(site):
    site.add_settings(Timeout="0")
    job, task = site.busy_job(7)
    with locked(job):
        site.epilog(7)
        line = site.outcome(7)
    assert task.wait(5) == -9
    assert (line["reason"], line["killed"]) == ("other_worker", "1")
    assert line["lock_holder"].startswith(f"{os.getpid()}:")
    wait_until(lambda: not job.exists())
    wait_until(lambda: "removed" in site.results(7))
    assert site.outcome(7)["killed"] == "1"


def test_an_orphan_that_holds_slurms_lock_is_killed(site):
    job = site.job(7)
    hold_lock = ["flock", "--no-fork", site.root, "sh", "-c", "echo; exec sleep 1000"]
    orphan = site.start([*in_cgroup(job / "step_0/slurm"), *hold_lock], stdout=subprocess.PIPE)
    orphan.stdout.readline()
    assert site.cgreap("sweep").returncode == 0
    assert orphan.wait(5) == -9 and not job.exists()
    assert f"leftovers={orphan.pid}:" in site.log()


def test_a_waiting_job_that_is_requeued_gets_its_line(site):
    job, task, stepd = waiting_job(site, 7)
    only_the_follower(site)
    with site.stepd_socket(7):
        (site.state / "7.ended").unlink()
        end(stepd)
        wait_until(lambda: not site.background_processes())
    assert site.results(7) == ["requeued"]
    assert task.poll() is None and job.exists()


def test_a_job_of_which_nothing_can_be_told_is_not_logged_as_requeued(site):
    site.add_settings(Timeout="0")
    site.command("squeue", "exit 1")
    job, task = site.busy_job(7)
    stepd = site.exiting_stepd(7)
    site.epilog(7)
    only_the_follower(site)
    end(stepd)
    wait_until(lambda: "reason=controller" in (site.state / "7.progress").read_text())
    assert task.poll() is None
    site.controller_has()
    wait_until(lambda: not job.exists())
    assert "requeued" not in site.results(7)


def test_a_repeated_epilog_keeps_the_verdict_and_counts_once(site):
    site.job(7)
    site.record(7)
    with (site.state / "7.record").open("a") as record:
        record.write("1 step_end step=0 oom=job_limit .\n")
    for _ in range(2):
        site.epilog(7)
        wait_until(lambda: not site.background_processes())
    assert site.results(7) == ["removed"]
    assert site.cgreap_json("why", "7")["jobs"][0]["oom"] == "job_limit"
    assert "jobs_reaped=1 " in (site.state / "totals").read_text()


def test_without_state_a_worker_makes_one_attempt_and_says_so(site):
    site.add_settings(Drain="yes", Timeout="0")
    site.record(7)
    read_only = in_own_mounts(f"mount --bind -o ro {site.state.parent} {site.state.parent}")
    job, _, stepd = waiting_job(site, 7, under=read_only)
    wait_until(lambda: not site.background_processes(), timeout=20)
    assert site.outcome(7)["reason"] == "slurmstepd"
    end(stepd)
    assert site.cgreap("sweep").returncode == 0 and not job.exists()


def test_debug_logs_each_decision_with_its_evidence(site):
    site.busy_job(7)
    site.cgreap("sweep", "-oDebug=yes")
    assert "debug: cgreap: job=7 verdict=dead slurmstepd=absent mark=false" in site.log()


@pytest.mark.thorough
def test_the_follower_outlasts_a_typo_and_a_controller_that_is_away(site):
    job, task = site.busy_job(7)
    site.record(7)
    stepd = site.exiting_stepd(7)
    site.command("sinfo", "exit 1")
    site.add_settings(Timeout="0", Drain="yes")
    site.epilog(7)
    wait_until(lambda: "sinfo failed" in site.log())

    settings = (site.home / "cgreap.conf").read_text()
    site.write("cgreap.conf", settings + "DryRun=yse\n")
    wait_until(lambda: "yse" in site.log())
    stepd.kill()
    stepd.wait()
    assert task.poll() is None
    site.write("cgreap.conf", settings)
    wait_until(lambda: not job.exists())
    site.controller_shows_node("drained|cgreap: stuck job")
    wait_until(lambda: "action=resume" in site.log())
    assert "failed" not in site.results(7), "the follower's own trouble is no job's"
    assert site.updates() == ["update NodeName=node1 State=UNDRAIN"]


def test_the_follower_outlasts_an_error_between_its_passes(site):
    job, _, stepd = waiting_job(site, 7)
    follower = only_the_follower(site)
    unreadable = site.state / "8.progress"
    unreadable.mkdir()
    (site.state / "follower.request").touch()
    wait_until(lambda: "follower: cannot read" in site.log())
    unreadable.rmdir()
    assert site.followers() == [follower]
    end(stepd)
    wait_until(lambda: not job.exists())


def test_a_stuck_job_that_somebody_else_has_removed_is_closed(site):
    site.write("state/node1/7.progress", "1 outcome job=7 result=stuck reason=tasks began=1 counters_read=1 .\n")
    site.controller_shows_node("idle|none")
    assert site.run(site.cgreap_command("-oDrain=yes", name="cgreap-health")).returncode == 0
    assert "scontrol" not in site.requests()
    assert not (site.state / "7.progress").exists()


def test_a_kept_job_is_finished_after_its_last_process_has_exited(site):
    site.add_settings(Kill="no")
    job, task = site.busy_job(7)
    site.record(7)
    site.epilog(7)
    assert site.outcome(7)["result"] == "kept"
    end(task)
    site.epilog(8)
    wait_until(lambda: not job.exists(), timeout=20)


def test_an_aborted_job_is_finished_when_the_controller_is_back(site):
    job, task = site.busy_job(7)
    site.record(7)
    site.command("squeue", "exit 1")
    with site.stepd_socket(7):
        site.epilog(7)
    assert site.outcome(7)["reason"] == "controller" and task.poll() is None
    site.controller_has()
    wait_until(lambda: not job.exists())
