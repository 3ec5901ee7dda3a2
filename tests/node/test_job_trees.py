# SPDX-License-Identifier: GPL-2.0-or-later
"""Whatever a job can leave in its tree."""

import pytest

from harness.faults import lose_epilog
from harness.node import MIB, WORK

RUN_IN = """run_in() {
    setsid setpriv --ruid=alice sleep 1000 &>/dev/null &
    until grep -qx sleep /proc/$!/comm; do :; done
    echo $! >"$1/cgroup.procs"
}"""


def plant_thicket(node, job):
    """A frozen child, a threaded one, a fork bomb, many children, a deep chain and odd names."""
    top = node.job_dir(job).replace("memory", "freezer") if node.v1 else node.job_dir(job)
    if node.v1:
        node.afterwards("echo 0 >/sys/fs/cgroup/pids/bomb/pids.max")
        bomb, particular = "/sys/fs/cgroup/pids/bomb", "echo FROZEN >frozen/freezer.state"
    else:
        bomb = f"{top}/bomb"
        particular = """
            echo 1 >frozen/cgroup.freeze
            mkdir -p domain/thread; echo threaded >domain/thread/cgroup.type; run_in domain/thread
            echo +pids >../cgroup.subtree_control; echo +pids >cgroup.subtree_control
        """
    node.run(f"""
        {RUN_IN}
        cd {top}
        mkdir -p frozen bomb deep {bomb} many/{{1..600}} $'odd \\033[31m"\\xff\\\\'
        run_in frozen
        run_in odd*
        {particular}
        echo 20 >{bomb}/pids.max
        (echo 0 >bomb/cgroup.procs; exec setsid setpriv --ruid=alice workload forkbomb {bomb} &>/dev/null) &
        read -r _ < <(exec setsid setpriv --ruid=alice workload nest deep 30 2>/dev/null)
    """)
    node.wait_for(f"[ $(cat {bomb}/pids.current) = 20 ]")


@pytest.mark.thorough
def test_any_tree_is_removed(node):
    node.configure(plugin=True)
    job = node.start()
    node.kill_stepd(job)
    plant_thicket(node, job)
    lose_epilog(node, f"scancel {job}", job)
    assert len(node.processes()) >= 20 and len(node.dirs_of(job)) > 600, "stock Slurm leaves it all"

    node.run(node.epilog_command(job))
    node.wait_until_clean(timeout=90)
    assert not node.processes()
    assert node.outcome(job)["user"] == "alice"


@pytest.mark.thorough
def test_shared_memory_is_reported_and_neither_deleted_nor_swapped(node):
    node.configure(plugin=True, cgroup={"ConstrainSwapSpace": "no"})
    node.afterwards("ipcrm -a; rm -f /dev/shm/*; swapoff /swap; rm /swap")
    node.run("dd if=/dev/zero of=/swap bs=1M count=128 oflag=direct; chmod 600 /swap; mkswap /swap; swapon /swap")
    data = node.cold_file("data", 20)
    job = node.complete(f"cat {data} >/dev/null; head -c 30M /dev/zero >'/dev/shm/a b'; workload sysv 10")
    node.outcome(job)
    node.wait_until_clean()
    assert node.run("swapon --show=used --bytes --noheadings") == "0"
    assert node.cached("'/dev/shm/a b'") == 30 * MIB
    # v1 cannot reclaim the cache without swapping, so there it is left too.
    assert node.cached(data) == (20 * MIB if node.v1 else 0)

    [report] = node.cgreap_json(f"why {job}")["jobs"]
    assert 39 * MIB <= report["shmem_bytes"] <= 41 * MIB
    segment = node.run("ipcs -m | awk '/alice/ {print $2}'")
    assert report["shmem_holders"] == [
        {"name": "/dev/shm/a b", "bytes": 30 * MIB},
        {"name": f"SysV segment {segment}", "bytes": 10 * MIB},
    ]


@pytest.mark.thorough
@pytest.mark.parametrize("setting", ["Kill=no", "Reclaim=no", "Hold=no", "DryRun=yes"])
def test_each_part_can_be_turned_off(node, setting):
    node.configure(plugin=True, settings=dict([setting.split("=")]))
    data = node.cold_file("data", 20)
    job = node.start(f"cat {data} >/dev/null; sleep 1000 &")
    assert node.succeeds(f"[ -d {node.job_dir(job)}/step_cgreap_hold ]") == (setting in ("Kill=no", "Reclaim=no"))
    node.kill_stepd(job)
    node.cancel(job)
    node.outcome(job, {"Kill=no": "kept", "DryRun=yes": "dry_run"}.get(setting, "removed"))
    untouched = setting in ("Kill=no", "DryRun=yes")
    assert (bool(node.processes()), bool(node.dirs_of(job))) == (untouched, untouched)
    assert node.cached(data) == (0 if setting == "Hold=no" else 20 * MIB)


@pytest.mark.thorough
def test_with_reclaim_wait_the_memory_is_free_when_the_job_has_ended(node):
    node.configure(plugin="ReclaimWait=30s")
    node.complete(f"dd if=/dev/zero of={WORK}/data bs=1M count=100")
    assert node.cached(f"{WORK}/data") <= MIB
