# SPDX-License-Identifier: GPL-2.0-or-later
"""A node that takes itself out of service, says why, and comes back by itself."""

import pytest

from harness.faults import DISK, FUSE, NFS, LocalDisk, Nfs, StalledFuse
from harness.node import STATE, WORK
from harness.slurm_files import UNKILLABLE

HEALING = {"Timeout": "2s", "Drain": "yes", "Resume": "yes"}
GIVES_UP_SOON = {"UnkillableStepTimeout": "10", "UnkillableStepProgram": UNKILLABLE}


def cancel_until_slurm_gives_up(node, job):
    node.run(f"scancel {job}")
    node.wait_for("sinfo -h -o '%T %E' | grep -q '^drain.* Kill task failed'", timeout=180)


def start_waiting_job(node):
    """One that needs the whole node."""
    return node.submit("true", "--mem=8100", user="bob")


@pytest.mark.thorough
def test_a_job_on_stalled_nfs_ends_with_the_next_job_running(node):
    node.configure(plugin=True, slurm=GIVES_UP_SOON, settings=HEALING)
    nfs = Nfs(node)
    job = nfs.start_job_that_cannot_end()
    waiting = start_waiting_job(node)
    cancel_until_slurm_gives_up(node, job)
    node.wait_for(f"sinfo -h -O Comment:200 | grep -q 'cgreap: job={job} cause=nfs mount={NFS} '", timeout=120)
    told = node.run("cgreap why")
    assert f"because of job {job}" in told and "do not resume the node yet" in told
    assert node.job_field(waiting, "JobState") == "PENDING"

    nfs.repair()
    node.wait_until_clean(timeout=120)
    node.wait_until_in_service()
    assert node.wait_for_end(waiting) == "COMPLETED"
    assert node.comment() == ""


@pytest.mark.thorough
@pytest.mark.also_on("20.11", "26.05")
def test_a_job_on_a_suspended_device_ends_with_the_next_job_running(node):
    node.configure(plugin=True, slurm=GIVES_UP_SOON, settings=HEALING)
    job = LocalDisk(node).start_writing_job("dmsetup suspend local")
    waiting = start_waiting_job(node)
    cancel_until_slurm_gives_up(node, job)
    node.wait_for("sinfo -h -O Comment:200 | grep -q cgreap", timeout=120)
    assert node.comment() == f"cgreap: job={job} cause=suspended_device mount={DISK} device=local"
    told = node.run(f"cgreap why {job}")
    assert "run dmsetup resume local" in told and "signalled" in told and "killed" not in told
    metrics = node.run(f"cgreap-health -o MetricsFile={WORK}/metrics >/dev/null; cat {WORK}/metrics")
    assert 'cgreap_stuck_jobs_by_cause{cause="suspended_device"} 1' in metrics
    assert node.job_field(waiting, "JobState") == "PENDING"

    node.run("dmsetup resume local")
    node.wait_until_in_service()
    assert node.wait_for_end(waiting) == "COMPLETED"
    assert node.comment() == ""


def start_job_whose_script_blocks(node, launcher=""):
    """The task that cannot be killed is the slurmstepd's own child."""
    disk = LocalDisk(node)
    node.run(f"fsfreeze --freeze {DISK}")
    job = node.submit(f"{launcher} sh -c 'echo x >{DISK}/file'" if launcher else f"echo x >{DISK}/file")
    disk.wait_for_blocked_writer()
    return job


@pytest.mark.thorough
@pytest.mark.parametrize("program", ["", UNKILLABLE], ids=["without_hook", "with_hook"])
@pytest.mark.also_on("26.05")
def test_a_node_that_an_admin_has_drained_stays_so_when_a_job_sticks(node, program):
    node.configure(plugin=True, slurm=GIVES_UP_SOON | {"UnkillableStepProgram": program}, settings=HEALING)
    if node.slurm < "25.11":
        job = start_job_whose_script_blocks(node)
    else:
        # This Slurm runs the epilog only if the task is not the slurmstepd's own child.
        job = LocalDisk(node).start_writing_job(f"fsfreeze --freeze {DISK}")
    node.run(f"scontrol update nodename=node1 state=drain reason='bad DIMM'; scancel {job}")
    node.outcome(job, "stuck", timeout=180)
    assert "reason set to: Kill task failed" in node.run("tail -n 20 /var/log/slurm/slurmctld.log")
    node.run(f"fsfreeze --unfreeze {DISK}")
    node.wait_until_clean()
    if not program:
        node.wait_until_in_service()
        return
    node.wait_for("sinfo -h -o %E | grep -qx 'bad DIMM'")
    node.run("cgreap-health")
    assert node.node_state() == "drained bad DIMM" and "action=resume" not in node.log()


@pytest.mark.thorough
@pytest.mark.only("26.05")
@pytest.mark.parametrize("blocked", ["script", "srun"])
def test_a_job_is_stuck_where_slurm_never_gives_up_on_its_blocked_task(node, blocked):
    node.configure(plugin=True, slurm=GIVES_UP_SOON, settings=HEALING)
    job = start_job_whose_script_blocks(node, "srun" if blocked == "srun" else "")
    [task] = node.pids("-U alice -r D")
    node.run(f"scancel {job}; sleep 3")
    assert node.cgreap("check").returncode == 0, "Slurm's own timeout has not passed"
    node.wait_for("cgreap check; [ $? = 2 ]")
    assert (node.job_field(job, "JobState"), node.node_state()) == ("COMPLETING", "completing")
    assert f"job {job} is stuck on a frozen filesystem" in node.cgreap("check").stdout
    stuck = node.cgreap_json("why")["jobs"][0]["stuck_tasks"]
    assert [(shown["pid"], shown["cause"]) for shown in stuck] == [(int(task), "frozen_filesystem")]
    assert f"run fsfreeze --unfreeze {DISK}" in node.cgreap(f"why {job}").stdout

    node.run("cgreap-health")
    assert node.node_state() == "draining cgreap: stuck job"
    assert node.comment() == f"cgreap: job={job} cause=frozen_filesystem mount={DISK}"
    node.run(f"fsfreeze --unfreeze {DISK}")
    assert node.wait_for_end(job) == "CANCELLED"
    node.wait_until_clean()
    node.wait_until_in_service()


@pytest.mark.thorough
@pytest.mark.only("26.05")
def test_on_stock_slurm_a_job_with_a_blocked_script_stays_completing(node):
    node.configure(slurm=GIVES_UP_SOON | {"UnkillableStepProgram": ""})
    job = start_job_whose_script_blocks(node)
    node.run(f"scancel {job}; sleep 25")
    assert (node.job_field(job, "JobState"), node.node_state()) == ("COMPLETING", "completing")
    node.run(f"fsfreeze --unfreeze {DISK}")
    assert node.wait_for_end(job) == "CANCELLED"
    node.wait_until_clean()


@pytest.mark.thorough
@pytest.mark.only("25.11")
@pytest.mark.parametrize("plugin", [False, True], ids=["stock", "cgreap"])
def test_a_job_stays_completing_where_slurm_gives_up_and_runs_no_epilog(node, plugin):
    node.configure(plugin=plugin, slurm=GIVES_UP_SOON, settings=HEALING if plugin else {})
    job = start_job_whose_script_blocks(node)
    cancel_until_slurm_gives_up(node, job)
    node.run("sleep 10")
    assert node.job_field(job, "JobState") == "COMPLETING"
    if plugin:
        assert f"job {job} is stuck on a frozen filesystem" in node.cgreap("check").stdout
        node.run("cgreap-health")
    assert node.node_state().startswith("draining Kill task failed")
    node.run(f"fsfreeze --unfreeze {DISK}")
    assert node.wait_for_end(job) == "CANCELLED"
    if plugin:
        node.wait_until_clean()
        node.wait_until_in_service()


@pytest.mark.thorough
@pytest.mark.only("20.11", "22.05", "23.11", "24.11")
@pytest.mark.also_on("20.11")
def test_a_job_is_stuck_while_its_slurmstepd_waits_for_the_blocked_script(node):
    node.configure(plugin=True, slurm=GIVES_UP_SOON, settings=HEALING)
    job = start_job_whose_script_blocks(node)
    [task] = node.processes()
    cancel_until_slurm_gives_up(node, job)
    node.outcome(job, "stuck", timeout=120)
    if node.slurm == "24.11":
        assert node.stepd(job), "the slurmstepd has given up, and stays"
    assert node.cgreap("check").stdout.startswith("CGREAP CRITICAL - 1 stuck job |")
    stuck = node.cgreap_json(f"why {job}")["jobs"][0]["stuck_tasks"]
    assert [(shown["pid"], shown["cause"]) for shown in stuck] == [(int(task), "frozen_filesystem")]

    node.run("scontrol update nodename=node1 state=resume")
    node.wait_for("sinfo -h -o '%T %E' | grep -qx 'drained cgreap: stuck job'", timeout=90)
    node.run(f"fsfreeze --unfreeze {DISK}")
    node.wait_until_clean()
    node.wait_until_in_service()


@pytest.mark.thorough
def test_no_job_starts_beside_a_stuck_task_and_an_early_resume_is_taken_back(node):
    node.configure(plugin=True, settings=HEALING)
    node.afterwards("scontrol update nodename=node1 comment=")
    node.run("scontrol update nodename=node1 comment='rack 4'")
    job = LocalDisk(node).start_writing_job(f"fsfreeze --freeze {DISK}")
    waiting = start_waiting_job(node)
    node.kill_stepd(job)
    node.cancel(job)
    assert node.node_state() == "drained cgreap: stuck job"
    assert node.job_field(waiting, "JobState") == "PENDING"
    assert f"run fsfreeze --unfreeze {DISK}" in node.run(f"cgreap why {job}")

    node.run(f"scancel {waiting}; scontrol update nodename=node1 state=drain reason=old")
    node.run("scontrol update nodename=node1 state=resume")
    node.wait_for("sinfo -h -o '%T %E' | grep -qx 'drained cgreap: stuck job'")
    node.run(f"fsfreeze --unfreeze {DISK}")
    node.wait_until_in_service()
    assert node.comment() == "rack 4"


@pytest.mark.thorough
def test_no_job_starts_beside_a_stuck_task_when_a_slurmstepd_exits_late(node):
    node.configure(plugin=True, settings=HEALING | {"Timeout": "10s"})
    job = LocalDisk(node).start_writing_job(f"fsfreeze --freeze {DISK}")
    waiting = start_waiting_job(node)
    node.kill_stepd(job)
    extern = node.stepd(job, "extern")
    node.run(f"setsid strace -f -e trace=exit_group -e inject=exit_group:delay_enter=6s -p {extern} &>/dev/null &")
    node.wait_for(f"grep -q '^TracerPid:.[1-9]' /proc/{extern}/status")
    node.cancel(job)
    assert node.node_state() == "drained cgreap: stuck job"
    assert node.job_field(waiting, "JobState") == "PENDING"


@pytest.mark.thorough
def test_a_task_that_dies_before_the_epilog_leaves_no_drain(node):
    node.configure(plugin=True, slurm=GIVES_UP_SOON, settings=HEALING)
    node.complete("true")
    node.wait_for_workers()
    fuse = StalledFuse(node)
    node.write(f"{WORK}/step", f"{fuse.TRAP}; touch trapped; sleep 1000")
    job = node.start("srun bash step & until [ -e trapped ]; do sleep 0.2; done")
    cancel_until_slurm_gives_up(node, f"{job}.0")
    node.run("cgreap-health")
    assert node.node_state().startswith("draining Kill task failed"), "the task is still there, in a live job"
    node.run(f"pkill '^cgreap'; touch {STATE}/not-drained.stamp")
    fuse.release()
    node.wait_for_no_process("-U alice -r D,S stat")
    node.finish(job)
    node.wait_until_in_service()


@pytest.mark.thorough
def test_a_reboot_ends_the_drain_and_why_still_knows_the_job(node):
    node.configure(plugin=True, slurm=GIVES_UP_SOON, settings=HEALING)
    job = node.start(StalledFuse(node).TRAP)
    cancel_until_slurm_gives_up(node, job)
    node.outcome(job, "stuck", timeout=120)
    node.reboot()
    node.wait_until_in_service(timeout=60)
    assert f"cause=fuse mount={FUSE}" in node.run(f"cgreap why {job}")
    node.complete("true")
    assert node.comment() == ""


@pytest.mark.thorough
def test_the_drain_is_lifted_from_a_node_that_was_away_for_longer_than_slurmd_timeout(node):
    node.configure(plugin=True, slurm={"SlurmdTimeout": "10"}, settings=HEALING)
    node.wait_for_workers()
    node.afterwards("systemctl start slurmd")
    node.run("scontrol update nodename=node1 state=drain reason='Kill task failed'")
    # A reboot also empties StateDir.
    node.run(f"systemctl stop slurmd; rm -f {STATE}/*.stamp")
    node.wait_for("scontrol show node node1 | grep -q 'State=DOWN'", timeout=120)
    if node.slurm >= "23.02":
        assert node.node_state().endswith("Kill task failed : Not responding")
    node.run("systemctl start slurmd")
    node.wait_until_in_service(timeout=60)


@pytest.mark.thorough
def test_a_reason_that_an_admin_has_edited_is_never_lifted(node):
    node.configure(plugin=True, settings=HEALING)
    node.run("scontrol update nodename=node1 state=drain reason='Kill task failed, see ticket 12'")
    node.run(f"rm -f {STATE}/not-drained.stamp; cgreap-health")
    node.wait_for_workers()
    assert node.node_state() == "drained Kill task failed, see ticket 12"


@pytest.mark.thorough
def test_an_escape_drains_the_node_until_the_process_has_gone(node):
    node.configure(plugin=True, settings={"Drain": "stuck,escape"})
    node.start("sleep 1000 & echo $! >task")
    task = node.run(f"cat {WORK}/task")
    node.run(f"echo {task} >/sys/fs/cgroup{'/devices' * node.v1}/cgroup.procs; cgreap-health")
    assert node.node_state() == "draining cgreap: escaped process"
    node.run(f"kill {task}")
    node.wait_until_in_service()
