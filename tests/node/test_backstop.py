# SPDX-License-Identifier: GPL-2.0-or-later
"""Caches that are too many to wait, or may not wait, are freed all the same."""

import pytest

from harness.dying import count_once_settled, free_dying
from harness.logs import log_entries
from harness.node import BRIEFLY_WARM, MIB, STATE, WORK, as_user

pytestmark = pytest.mark.thorough


def make_dead_jobs(node, count):
    """Each has written a file that is still dirty. Four of five files have 512 KiB, and the others have one line."""
    parent = f"{node.root}/uid_1001" if node.v1 else node.root
    node.run(f"""
        printf -v large '%524288s'
        for job in {{90001..{90000 + count}}}; do echo {parent}/job_$job/step_0; done | xargs mkdir -p
        for job in {{90001..{90000 + count}}}; do
            echo 0 >{parent}/job_$job/step_0/cgroup.procs
            if ((job % 5)); then printf %s "$large"; else echo done; fi >{WORK}/data.$job
        done
        echo 0 >/sys/fs/cgroup{"/memory" * node.v1}/cgroup.procs
    """)


def blocks_that_no_reclaim_takes(node):
    """Each CPU keeps its 16 latest blocks of ext4's metadata. Only newer kernels let a reclaim have them."""
    lets_go = node.succeeds("grep -qw invalidate_bh_lrus_cpu /proc/kallsyms")
    return 0 if lets_go else 16 * int(node.run("nproc"))


def test_a_burst_of_250_dead_jobs_within_one_flush_interval_leaves_no_cache(node):
    node.configure(plugin=True, settings=BRIEFLY_WARM)
    node.complete("true")
    node.wait_for_workers()
    dying = free_dying(node)
    node.afterwards("sysctl -q vm.dirty_expire_centisecs=200")
    node.run("sysctl -q vm.dirty_expire_centisecs=60000")
    make_dead_jobs(node, 250)
    assert sum(node.cached_of_each(f"{WORK}/data.*")) >= 100 * MIB
    node.attempt("cgreap sweep", timeout=300)

    node.run("sysctl -q vm.dirty_expire_centisecs=200")
    node.wait_until_clean(timeout=240)
    node.wait_for_workers(timeout=120)
    assert sum(node.cached_of_each(f"{WORK}/data.*")) < MIB
    assert count_once_settled(node) - dying <= 10 + blocks_that_no_reclaim_takes(node)


@pytest.mark.also_on("22.05-v2", "26.05")
def test_an_array_that_leaves_files_on_tmpfs_reads_its_data_once_and_leaves_no_cache(node):
    node.configure(plugin=True, settings={"KeepWarm": "8s", "CleanDirs": "/dev/shm"})
    data = node.cold_file("data", 20)
    # The kernel tells only a file's owner how much of it is cached.
    node.run(f"chown alice {data}")
    dying = free_dying(node)
    task = f"workload cached {data}; cat {data} >/dev/null; head -c 1M /dev/zero >/dev/shm/$SLURM_JOB_ID"
    other = node.start()
    array = node.run(as_user("alice", f"sbatch --parsable --array=1-4%1 -o found.%a --wrap='{task}'"))
    node.wait_for_none(f"squeue -h -j {array}", timeout=120)
    assert node.run(f"cat {WORK}/found.*").split() == ["0", *[str(20 * MIB)] * 3]
    assert node.cached(data) == 20 * MIB
    if not node.v1 and node.slurm < "26.05":
        log = node.log()
        [first] = [entry for job in range(other, other + 5) for entry in log_entries(log, job, having="kept_for")]
        assert first["reason"] == "shared_memory"
        assert "a requeued run would inherit" in node.run(f"cgreap why {first['job']}")

    node.finish(other)
    node.wait_for_workers()
    assert node.cached(data) == 0
    assert count_once_settled(node) - dying <= 10


def test_the_backstop_takes_nothing_from_a_running_job_and_waits_for_its_end(node):
    node.configure()
    stranded, own = node.cold_file("stranded", 20), node.cold_file("own", 20)
    node.complete(f"cat {stranded} >/dev/null")
    node.configure(plugin=True, settings={"KeepWarm": "0"})
    running = node.start(f"cat {own} >/dev/null", user="bob")
    node.run(f"touch {STATE}/passed-over.stamp; cgreap sweep; cgreap sweep --follow")
    assert (node.cached(stranded), node.cached(own)) == (20 * MIB, 20 * MIB)
    node.finish(running)
    node.wait_for_workers()
    assert (node.cached(stranded), node.cached(own)) == (0, 0)
