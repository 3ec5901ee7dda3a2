# SPDX-License-Identifier: GPL-2.0-or-later
"""Memory cgroups that were removed, and that the kernel cannot free because something is still charged to them."""

from harness.node import WORK, Node, as_user


def count_dying(node: Node) -> int:
    if not node.v1:
        return int(node.run("awk '$1 == \"nr_dying_descendants\" {print $2}' /sys/fs/cgroup/cgroup.stat"))
    known = int(node.run("awk '$1 == \"memory\" {print $3}' /proc/cgroups"))
    return known - int(node.run("find /sys/fs/cgroup/memory -type d | wc -l"))


def count_once_settled(node: Node) -> int:
    """The kernel frees a cgroup in steps, a moment after its last page has gone."""
    earlier, count = None, count_dying(node)
    while count != earlier:
        node.run("sleep 2")
        earlier, count = count, count_dying(node)
    return count


def free_dying(node: Node) -> int:
    """Frees what earlier jobs have pinned. Returns how many are dying all the same."""
    node.run("sync; echo 3 >/proc/sys/vm/drop_caches")
    return count_once_settled(node)


def dying_after_array(node: Node, tasks: int) -> int:
    """Counts the new ones that stay for good. Each task has one srun, and ends with unwritten output."""
    before = free_dying(node)
    # These are the kernel's defaults, which the other tests shorten.
    node.afterwards("sysctl -q vm.dirty_expire_centisecs=200 vm.dirty_writeback_centisecs=100")
    node.run("sysctl -q vm.dirty_expire_centisecs=3000 vm.dirty_writeback_centisecs=500")
    node.run(as_user("alice", f"sbatch -Q --array=1-{tasks}%2 -o {WORK}/out.%j --wrap='srun echo done'"))
    node.wait_for_none("squeue -h", timeout=30 * tasks)
    node.wait_for_workers(timeout=150)
    # Nothing else is left to happen but the kernel's own flush.
    node.run("sync")
    return count_once_settled(node) - before
