# SPDX-License-Identifier: GPL-2.0-or-later
"""Storage that stalls, and tasks that cannot be killed."""

import pytest

from harness.faults import FUSE, NFS, Nfs, StalledFuse, lose_epilog
from harness.logs import log_entries
from harness.node import MIB, STATE, WORK


@pytest.mark.thorough("v1")
@pytest.mark.also_on
def test_a_job_with_pages_for_stalled_storage_holds_nothing_up(node):
    node.configure(plugin=True)
    nfs = Nfs(node)
    job = nfs.start_job_with_unwritten_pages()
    assert node.finish(job) == "COMPLETED"
    node.wait_for(f"grep -q reason=writeback {STATE}/{job}.progress")
    [held] = [path for path in node.dirs_of(job) if path.rsplit("/", 1)[1].startswith(node.dir_name(job))]
    assert node.memory_stat("file_dirty", held) + node.memory_stat("file_writeback", held) >= 19 * MIB

    other = node.leak(user="bob")
    node.outcome(other)
    assert not node.processes("bob") and not node.dirs_of(other)
    assert node.node_state() == "idle"
    assert not node.pids("-r D '^cgreap'")
    assert "dirty pages" in node.run(f"cgreap why {job}")

    if node.v1:
        # What a plain force_empty does there.
        writer = node.run(f"setsid sh -c 'echo 0 >{held}/memory.force_empty' &>/dev/null & echo $!")
        node.wait_for(f"grep -q 'wait.*writeback' /proc/{writer}/stack")
        node.run(f"kill -KILL {writer}; sleep 0.5; grep -q '^State:.D' /proc/{writer}/status")
    nfs.repair()
    node.wait_until_clean(timeout=120)
    assert node.cached(f"{NFS}/data") == 0


@pytest.mark.thorough
@pytest.mark.also_on("20.11", "26.05")
def test_a_task_that_waits_for_nfs_is_named_with_its_mount(node):
    node.configure(plugin="Timeout=3s")
    nfs = Nfs(node)
    job = nfs.start_job_that_cannot_end()
    node.kill_stepd(job)
    node.cancel(job)
    node.outcome(job, "stuck")
    task = node.cgreap_json(f"why {job}")["jobs"][0]["stuck_tasks"][0]
    assert (task["cause"], task["mount"]) == ("nfs", NFS)
    nfs.repair()
    node.wait_until_clean(timeout=120)


@pytest.mark.thorough
def test_stock_slurm_never_comes_back_for_an_unkillable_task(node):
    node.configure()
    fuse = StalledFuse(node)
    job = node.leak(fuse.TRAP)
    node.run("pkill -KILL -U alice")
    assert node.succeeds("pgrep -U alice -r D stat")
    fuse.release()
    node.wait_for_no_process("-U alice")
    node.complete("true")
    assert node.dirs_of(job)


@pytest.mark.also_on
def test_an_unkillable_task_is_named_and_its_job_is_cleaned_when_it_lets_go(node):
    node.configure(plugin="Timeout=3s")
    fuse = StalledFuse(node)
    job = node.leak(fuse.TRAP)
    node.outcome(job, "stuck")
    [pid] = node.processes()
    assert node.node_state() == "idle"
    other = node.leak(user="bob")
    node.outcome(other)
    assert not node.dirs_of(other)

    [logged] = log_entries(node.log(), job, having="stuck_task")
    assert (logged["stuck_task"], logged["cause"], logged["mount"]) == (pid, "fuse", FUSE)
    [task] = node.cgreap_json(f"why {job}")["jobs"][0]["stuck_tasks"]
    assert (task["pid"], task["command"], task["state"], task["cause"]) == (int(pid), "stat", "D", "fuse")
    assert task["wait_channel"] in node.run(f"cat /proc/{pid}/stack")
    assert any("fuse" in frame for frame in task["stack"])
    assert f"fix or end the FUSE server behind {FUSE}" in node.run("cgreap why")
    checked = node.cgreap("check")
    assert checked.returncode == 2 and checked.stdout.startswith("CGREAP CRITICAL - 1 stuck job |")
    assert node.cgreap("sweep").returncode == 1

    fuse.release()
    node.wait_until_clean(timeout=10)
    node.outcome(job)
    assert "held by FUSE" in node.run(f"cgreap why {job}"), "the evidence outlasts the task"
    assert node.cgreap("check").returncode == 0


@pytest.mark.thorough
def test_kill_task_failed_is_explained_and_slurms_drain_stays(node):
    node.configure(plugin="Timeout=3s Drain=yes", slurm={"UnkillableStepTimeout": "10"})
    fuse = StalledFuse(node)
    job = node.start(fuse.TRAP)
    node.run(f"scancel {job}")
    node.wait_for("cgreap why | grep -q 'held by FUSE'")
    node.wait_for_end(job, timeout=180)
    node.outcome(job, "stuck")
    node.wait_for("sinfo -h -o %E | grep -q '^Kill task failed'")
    drained = node.node_state()
    fuse.release()
    node.wait_until_clean(timeout=10)
    node.wait_for_workers()
    node.run("cgreap-health")
    assert node.node_state() == drained


@pytest.mark.thorough
def test_a_slurmstepd_that_is_itself_stuck_is_shown(node):
    node.configure(plugin=True)
    job = node.start()
    stepd = node.stepd(job)
    node.afterwards(f"kill -CONT {stepd}")
    assert node.run("cgreap why") == "Nothing is wrong on this node."
    node.run(f"kill -STOP {stepd}; scancel {job}")
    [report] = node.cgreap_json("why")["jobs"]
    assert (report["job"], report["verdict"]) == (str(job), "live")
    assert [(task["pid"], task["command"]) for task in report["stuck_tasks"]] == [(int(stepd), "slurmstepd")]


@pytest.mark.only("20.11")
def test_slurms_own_hung_force_empty_is_shown(node):
    node.configure(plugin=True, slurm={"JobAcctGatherType": "jobacct_gather/cgroup"})
    nfs = Nfs(node)
    job = nfs.start_job_with_unwritten_pages()
    stepd = node.stepd(job)
    node.let_go(job)
    node.wait_for(f"grep -q force_empty /proc/{stepd}/stack")
    [task] = node.cgreap_json("why")["jobs"][0]["stuck_tasks"]
    assert (task["pid"], task["cause"], task["mount"]) == (int(stepd), "nfs", NFS)
    nfs.repair()
    node.wait_until_clean(timeout=120)


@pytest.mark.only("v1")
@pytest.mark.also_on("20.11")
def test_nothing_is_removed_behind_cgreaps_own_stalled_reclaim(node):
    # The sync below may get the file open, and cgreap would then keep the cache for it.
    node.configure(plugin=True, settings={"Timeout": "1s", "ShareGrace": "0s"})
    nfs = Nfs(node)
    job = nfs.start_job_with_unwritten_pages()
    # The node's own figures are made to say that no page is unflushed, so cgreap writes force_empty.
    node.afterwards("umount /proc/meminfo")
    node.run(
        f"grep -vE 'Dirty|Writeback|Unstable' /proc/meminfo >{WORK}/meminfo; mount --bind {WORK}/meminfo /proc/meminfo"
    )
    node.run(f"setsid sync {NFS}/data &>/dev/null &")
    assert node.finish(job) == "COMPLETED"
    node.wait_for("grep -q force_empty $(pgrep '^cgreap' | sed 's,.*,/proc/&/stack,') /dev/null")

    assert node.outcome(job, "waiting")["reason"] == "reclaim"
    assert node.cgreap("sweep").returncode == 1
    assert node.cgreap("release").returncode == 1
    # An rmdir behind that reclaim would block each of these.
    node.run("timeout 10 cat /proc/self/cgroup")
    assert node.wait_for_end(node.submit("true", user="bob")) == "COMPLETED"
    assert any(path.endswith("step_cgreap_hold") for path in node.dirs_of(job))

    nfs.repair()
    node.wait_until_clean(timeout=120)


@pytest.mark.only("22.05-v1")
@pytest.mark.parametrize("catch_up", [True, pytest.param(False, marks=pytest.mark.thorough)], ids=["el8", "el7"])
def test_a_node_that_is_writing_frees_a_cache_if_its_statistics_catch_up_whatever_its_version(node, catch_up):
    node.configure(plugin=True)
    data = node.cold_file("data", 20)
    job = node.start(f"cat {data} >/dev/null", user="bob")
    lose_epilog(node, f"scancel {job}", job)
    Nfs(node).start_job_with_unwritten_pages()
    node.wait_for("grep -E '^Writeback: +[0-9]{4,} kB' /proc/meminfo")

    # cgreap keeps the kernel's answer in that file.
    node.run(f"rm -f {STATE}/kernel")
    node.afterwards(f"rm -f {STATE}/kernel")
    if not catch_up:
        node.afterwards("umount /proc/kallsyms")
        node.run("mount --bind /dev/null /proc/kallsyms")
    node.run(f"setarch --uname-2.6 {node.epilog_command(job, 'bob')}")
    node.outcome(job)
    assert node.cached(data) == (0 if catch_up else 20 * MIB)
