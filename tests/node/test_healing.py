# SPDX-License-Identifier: GPL-2.0-or-later
"""A node that takes itself out of service, says why, and comes back by itself."""

import pytest

from harness.faults import DISK, FUSE, NFS, LocalDisk, Nfs, StalledFuse
from harness.node import STATE, WORK

HEALING = {"Timeout": "2s", "Drain": "yes", "Resume": "yes"}
GIVES_UP_SOON = {"UnkillableStepTimeout": "20"}
IS_IN_SERVICE = "! sinfo -h -o %T | grep -q drain"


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
    node.wait_for(IS_IN_SERVICE, timeout=30)
    assert node.wait_for_end(waiting) == "COMPLETED"
    assert node.comment() == ""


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
    node.wait_for(IS_IN_SERVICE, timeout=30)
    assert node.wait_for_end(waiting) == "COMPLETED"
    assert node.comment() == ""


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
    node.wait_for(IS_IN_SERVICE, timeout=30)
    assert node.comment() == "rack 4"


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
    node.wait_for("! pgrep -U alice -r D,S stat")
    node.finish(job)
    node.wait_for(IS_IN_SERVICE, timeout=30)


@pytest.mark.thorough
def test_a_reboot_ends_the_drain_and_why_still_knows_the_job(node):
    node.configure(plugin=True, slurm=GIVES_UP_SOON, settings=HEALING)
    job = node.start(StalledFuse(node).TRAP)
    cancel_until_slurm_gives_up(node, job)
    node.outcome(job, "stuck", timeout=120)
    node.reboot()
    node.wait_for(IS_IN_SERVICE, timeout=60)
    assert f"cause=fuse mount={FUSE}" in node.run(f"cgreap why {job}")
    node.complete("true")
    assert node.comment() == ""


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
    node.wait_for(IS_IN_SERVICE, timeout=30)
