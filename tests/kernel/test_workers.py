# SPDX-License-Identifier: GPL-2.0-or-later
"""Work that is cut off, or has to wait, is finished all the same."""

import itertools
import subprocess

import pytest

from harness.waiting import wait_until


@pytest.mark.parametrize("call", ["write", "unlinkat", "renameat", "mkdirat,mkdir", "flock"])
def test_an_epilog_that_is_killed_at_any_step_is_finished_by_the_next_run(site, call):
    for count in itertools.count(1):
        job, task = site.busy_job(count)
        site.record(count)
        trace = site.home / "trace"
        killer = ["strace", "-f", f"-o{trace}", f"-etrace={call}", f"-einject={call}:signal=KILL:when={count}"]
        site.epilog(count, under=["env", "ASAN_OPTIONS=detect_leaks=0", *killer])
        assert site.cgreap("sweep").returncode == 0
        assert task.wait(5) == -9 and not job.exists()
        assert not list(site.state.glob("*.ended"))
        if "killed by SIGKILL" not in trace.read_text():
            break


def test_many_waiting_jobs_are_left_to_one_process(site):
    stepds = [site.exiting_stepd(job) for job in range(1, 41)]
    for job in range(1, 41):
        site.job(job)
        site.record(job)
        site.epilog(job, "-oTimeout=0")
    workers = ["pgrep", "-cf", f"config={site.home}/"]
    wait_until(lambda: subprocess.run(workers, capture_output=True).stdout == b"1\n", timeout=30)
    for stepd in stepds:
        stepd.kill()
        stepd.wait()
    wait_until(lambda: not list(site.root.glob("job_*")), timeout=60)


def test_the_follower_outlasts_a_typo_and_a_controller_that_is_away(site):
    job, task = site.busy_job(7)
    site.record(7)
    stepd = site.exiting_stepd(7)
    site.command("sinfo", "exit 1")
    site.command("scontrol", f'echo "$@" >{site.home}/update')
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
    site.command("sinfo", "echo 'drained|cgreap: stuck job'")
    wait_until(lambda: "action=resume" in site.log())
    assert (site.home / "update").read_text() == "update NodeName=node1 State=UNDRAIN\n"


def test_a_stuck_job_that_somebody_else_has_removed_is_closed(site):
    site.write("state/node1/7.progress", "1 outcome job=7 result=stuck reason=tasks began=1 counters_read=1 .\n")
    site.command("sinfo", "echo 'idle|none'")
    assert site.run(site.cgreap_command("-oDrain=yes", name="cgreap-health")).returncode == 0
    assert "scontrol" not in site.requests()
    assert not (site.state / "7.progress").exists()
