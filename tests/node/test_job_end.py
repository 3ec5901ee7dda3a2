# SPDX-License-Identifier: GPL-2.0-or-later
"""What is left of a job when it ends: first on stock Slurm, then with cgreap."""

import pytest

from harness.logs import log_entries
from harness.node import BRIEFLY_WARM, MIB, STATE, WORK, as_user
from harness.slurm_files import EPILOG
from harness.waiting import wait_until


def run_caching_jobs(node, label):
    """One job writes 100 MiB and another reads as much. Returns the jobs and their files."""
    written, read = f"{WORK}/{label}.written", node.cold_file(f"{label}.read", 100)
    jobs = [
        node.submit(f"dd if=/dev/zero of={written} bs=1M count=100"),
        node.submit(f"srun dd if={read} of=/dev/null bs=1M", user="bob"),
    ]
    assert [node.wait_for_end(job) for job in jobs] == ["COMPLETED"] * 2
    return jobs, [written, read]


@pytest.mark.also_on
def test_jobs_give_back_their_cache(node):
    node.configure()
    _, files = run_caching_jobs(node, "stock")
    assert all(node.cached(file) >= 99 * MIB for file in files)
    # memory.stat can be two seconds behind.
    wait_until(lambda: node.memory_stat("file") >= 198 * MIB, timeout=10)
    node.reset()

    node.configure(plugin=True)
    before = node.memory_stat("file")
    jobs, files = run_caching_jobs(node, "reaped")
    node.wait_until_clean()
    assert all(node.cached(file) <= 1 * MIB for file in files)
    wait_until(lambda: node.memory_stat("file") - before <= 2 * MIB, timeout=10)
    for job, user in zip(jobs, ["alice", "bob"], strict=True):
        assert node.outcome(job)["user"] == user
        [line] = log_entries(node.log(), job)
        assert line["oom"] == "none"
        assert 99 <= float(line["reclaimed"].removesuffix("M")) <= 110
        assert "cgreap" not in node.output(job)


def test_stock_slurm_leaves_the_tasks_of_a_killed_stepd(node):
    node.configure()
    job = node.leak()
    assert node.node_state() == "idle"
    assert node.processes()
    assert node.dirs_of(job)


@pytest.mark.parametrize("entry", ["plugin", "epilog", "both", pytest.param("wrapper", marks=pytest.mark.thorough)])
@pytest.mark.also_on("20.11", "26.05")
def test_tasks_of_a_killed_stepd_are_gone_when_the_job_ends(node, entry):
    node.write("/etc/slurm/site-epilog", f"#!/bin/sh\necho before\n{EPILOG}\necho after\n", mode="755")
    epilog = {"plugin": "", "wrapper": "/etc/slurm/site-epilog"}.get(entry, EPILOG)
    node.configure(plugin=entry in ("plugin", "both"), slurm={"Epilog": epilog})
    job = node.leak()
    assert not node.processes()
    node.wait_until_clean()
    node.wait_for_workers()
    [line] = log_entries(node.log(), job)
    assert (line["result"], line["user"], line["killed"]) == ("removed", "alice", "2")
    assert "sleep" in log_entries(node.log(), job, having="leftovers")[0]["leftovers"]
    assert node.node_state() == "idle"


def end_job_with_nested_cgroup(node):
    job = node.start()
    nested = f"{node.job_dir(job)}/step_batch/{'' if node.v1 else 'user/'}container/inner"
    pid = node.run(f"mkdir -p {nested}; setsid sleep 1000 &>/dev/null & echo $! | tee {nested}/cgroup.procs")
    node.let_go(job)
    node.wait_for_end(job)
    return job, pid


@pytest.mark.also_on
@pytest.mark.thorough("v1")
def test_nested_cgroups_and_their_processes_are_gone(node):
    node.configure()
    job, pid = end_job_with_nested_cgroup(node)
    assert node.dirs_of(job)
    # Slurm kills such a process itself from 25.05 on, but still leaves the directories.
    assert node.succeeds(f"kill {pid}") or node.slurm >= "25.05"
    node.reset()

    node.configure(plugin=True)
    job, pid = end_job_with_nested_cgroup(node)
    node.wait_for(f"[ ! -e /proc/{pid} ]", timeout=5)
    node.wait_until_clean()


def test_a_running_neighbour_keeps_everything(node):
    node.configure(plugin=True)
    own, other = node.cold_file("own", 40), node.cold_file("other", 40)
    neighbour = node.start(f"cat {own} >/dev/null; sleep 1000 &", user="bob")
    before = node.processes("bob"), node.dirs_of(neighbour)

    node.outcome(node.leak(f"cat {other} >/dev/null; sleep 1000 &"))
    assert node.cached(other) == 0
    assert (node.processes("bob"), node.dirs_of(neighbour)) == before
    assert node.cached(own) == 40 * MIB
    assert node.finish(neighbour) == "COMPLETED"


@pytest.mark.thorough
@pytest.mark.parametrize("plugin", [False, True], ids=["stock", "cgreap"])
@pytest.mark.also_on("20.11")
def test_a_burst_of_jobs_from_two_users(node, plugin):
    node.configure(plugin=plugin, settings=BRIEFLY_WARM)
    script = "--wrap='head -c 1M /dev/zero >data.$SLURM_JOB_ID'"
    arrays = [int(node.run(as_user(user, f"sbatch --parsable --array=1-20 {script}"))) for user in ("alice", "bob")]
    node.wait_for_none("squeue -h", timeout=300)
    ended = node.run(f"squeue -h -r -t all -j {arrays[0]},{arrays[1]} -o '%A %T'").splitlines()
    assert [line.split()[1] for line in ended] == ["COMPLETED"] * 40
    assert node.node_state() == "idle"
    # Stock Slurm now and then leaks a directory in such a burst.
    if plugin:
        # On Linux 5.10 each force_empty sleeps for 1.7 seconds.
        node.wait_until_clean(timeout=180)
        node.wait_for_workers(timeout=120)
    log = node.log()
    assert "oom-kill" not in log and "oom_kill" not in log
    jobs = [line.split()[0] for line in ended]
    assert node.cached_of_each(f"{WORK}/data.*") == [0 if plugin else MIB] * 40
    if plugin:
        results = [[(entry["result"], entry["oom"]) for entry in log_entries(log, job)] for job in jobs]
        assert results == [[("removed", "none")]] * 40
        assert node.run(f"find {STATE} -name '[0-9]*' ! -name '*.user'") == ""
