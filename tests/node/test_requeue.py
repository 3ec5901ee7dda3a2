# SPDX-License-Identifier: GPL-2.0-or-later
"""A new run of a job, on the node where its old run's directory still is."""

import signal

import pytest

from harness.faults import StalledFuse, lose_epilog
from harness.node import BRIEFLY_WARM, MIB, STATE, WORK
from harness.slurm_files import QUICK_REQUEUE, WITHOUT_CONTAIN
from harness.waiting import wait_until

# The first run has a process killed at its limit. The second needs more than that limit.
SCRIPT = """
if [ -z "$SLURM_RESTART_COUNT" ]; then
    workload use 200
    {first_run}
else
    read -r _ < <(workload use 200 stay) || exit 1
    cat {data} >/dev/null
fi
"""


def run_again_with_more_memory(node, job):
    node.wait_for(f"squeue -h -j {job} -o %T | grep -qx PENDING")
    node.run(f"scontrol update job={job} MinMemoryNode=400")
    node.run_again(job)


@pytest.mark.only("20.11")
def test_on_stock_slurm_the_new_run_inherits_the_old_limit(node):
    # The first write of the new limit fails. With Contain a second step writes it again, and that works.
    node.configure(slurm=QUICK_REQUEUE | WITHOUT_CONTAIN)
    job = node.start('[ -z "$SLURM_RESTART_COUNT" ] || { workload use 200; echo status=$?; }', "--mem=100 --requeue")
    node.run(f"mkdir {node.job_dir(job)}/leftover; scontrol requeuehold {job}")
    run_again_with_more_memory(node, job)
    node.wait_for_pause(job)
    assert node.job_field(job, "MinMemoryNode") == "400M"
    assert node.run(f"cat {node.job_dir(job)}/memory.limit_in_bytes") == str(100 * MIB)
    assert f"status={128 + signal.SIGKILL}" in node.output(job).splitlines()


@pytest.mark.parametrize(
    ("old_run", "slurm"),
    [
        pytest.param("held", {}, id="held", marks=pytest.mark.thorough),
        # Only this case shows the old limit, for the reason given in the test of stock Slurm.
        pytest.param("held", WITHOUT_CONTAIN, id="held-without_contain", marks=pytest.mark.only("20.11")),
        pytest.param("waiting", {}, id="waiting"),
        pytest.param("stuck", {}, id="stuck", marks=pytest.mark.thorough),
    ],
)
@pytest.mark.also_on("20.11", "22.05-v2", "26.05")
def test_the_new_run_is_unharmed_and_has_its_own_limit_and_verdict(node, old_run, slurm):
    node.configure(plugin="Timeout=2s", slurm=QUICK_REQUEUE | slurm, settings=BRIEFLY_WARM)
    old_data, new_data = node.cold_file("old", 48), node.cold_file("new", 20)
    fuse = StalledFuse(node)
    first_run = {"held": ":", "waiting": f"cat {old_data} >/dev/null", "stuck": fuse.TRAP}[old_run]
    sibling = node.start()
    job = node.start(SCRIPT.format(first_run=first_run, data=new_data), "--mem=100 --requeue")
    assert node.cgreap_json(f"why {job}")["jobs"][0]["oom"] == "job_limit"

    if old_run == "held":
        lose_epilog(node, f"scontrol requeuehold {job}", job)
    else:
        if old_run == "stuck":
            node.kill_stepd(job)
        node.run(f"scontrol requeuehold {job}")
        node.wait_for(f"grep -qE 'result=stuck|reason=shared_cache' {STATE}/{job}.progress")
    assert node.dirs_of(job)
    run_again_with_more_memory(node, job)
    node.wait_for_pause(job)

    # All that the old run waited for goes away, under the new run's feet.
    fuse.release()
    node.finish(sibling)
    node.cgreap("sweep")
    assert node.succeeds("pgrep -U alice -r S workload")
    assert node.cached(new_data) == 20 * MIB
    limit = "memory.limit_in_bytes" if node.v1 else "memory.max"
    assert node.run(f"cat {node.job_dir(job)}/{limit}") == str(400 * MIB)

    # Slurm itself counts the kills of a v2 directory that it finds there, as it would without cgreap.
    assert node.finish(job) in (
        ("COMPLETED", "OUT_OF_MEMORY") if old_run == "stuck" and not node.v1 else ("COMPLETED",)
    )
    node.wait_until_clean()
    assert node.outcome(job)["oom"] == "none"
    assert node.cached(old_data) == node.cached(new_data) == 0


@pytest.mark.thorough
@pytest.mark.only("debian")
def test_a_job_over_two_nodes_is_shrunk_and_requeued(node):
    node.configure(plugin=True, nodes=2, slurm=QUICK_REQUEUE, settings=BRIEFLY_WARM)
    data = "srun sh -c 'dd if=/dev/zero of=data.$SLURMD_NODENAME bs=1M count=20 conv=fsync'"
    job = node.start(f"[ $SLURM_JOB_NUM_NODES = 1 ] || {data}", "-N2 --requeue")
    assert node.leftovers("node1") and node.leftovers("node2")
    assert node.cached(f"{WORK}/data.node2") == 20 * MIB

    node.run(f"cd {WORK}; scontrol update JobId={job} NodeList=node1")
    wait_until(lambda: not node.leftovers("node2"))
    assert node.job_field(job, "JobState") == "RUNNING" and node.leftovers("node1")
    assert (node.cached(f"{WORK}/data.node1"), node.cached(f"{WORK}/data.node2")) == (20 * MIB, 0)

    node.run(f"scontrol requeuehold {job}")
    wait_until(lambda: not node.leftovers("node1"))
    assert node.cached(f"{WORK}/data.node1") == 0
    node.run_again(job)
    node.wait_for_pause(job)
    assert node.finish(job) == "COMPLETED"
    wait_until(lambda: not node.leftovers("node1") and not node.leftovers("node2"))
    assert node.run("sinfo -h -p main -o %T") == "idle"
