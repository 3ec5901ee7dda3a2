# SPDX-License-Identifier: GPL-2.0-or-later
"""The system calls that one trivial job costs on a crowded node, at the usual size and at ten times that.

The kernel's own tracer counts them, in every process of cgreap. Their number does not depend on the emulation.
"""

import re
import time
from collections.abc import Callable

from harness.guest import CONFIGURATIONS, Guest
from harness.node import STATE, Node

TRACER = "/sys/kernel/tracing"
CLOSE, FCNTL = "3", "72"


def count_calls(node: Node, script: str) -> tuple[int, int]:
    """Until Slurm is released, and in all."""
    node.run(f"""
        cd {TRACER}; echo 40000 >buffer_size_kb; : >trace
        echo 'comm ~ "cgreap*"' >events/raw_syscalls/sys_enter/filter; echo 1 >events/raw_syscalls/sys_enter/enable
    """)
    job = node.submit(script)
    node.wait_for_end(job, timeout=300)
    node.outcome(job, timeout=300)
    # The follower may have been woken.
    time.sleep(5)
    trace = node.run(f"cd {TRACER}; echo 0 >events/raw_syscalls/sys_enter/enable; cat trace", timeout=900)
    calls = re.findall(r"(cgreap\S*) .* sys_enter: NR (\d+) \((\w+), (\w+)", trace)
    # The worker's first F_SETFD is on the pipe on which Slurm waits.
    worker, pipe = next(
        (name, first) for name, number, first, second in calls if "epilog" in name and (number, second) == (FCNTL, "2")
    )
    of_worker = [(number, first) for name, number, first, _ in calls if name == worker]
    return of_worker.index((CLOSE, pipe)), len(calls)


def start_crowd(node: Node, arguments: str) -> None:
    """As bob, outside the limits that systemd sets for a login."""
    unlimited = "echo $BASHPID >/sys/fs/cgroup/cgroup.procs; exec prlimit --nproc=100000 --nofile=500000"
    node.run(f"({unlimited} setpriv --reuid=bob workload crowd {arguments}) &>/dev/null </dev/null", timeout=1800)


def quiet(node: Node, scale: int) -> str:
    return "true"


def unwritten_output(node: Node, scale: int) -> str:
    node.afterwards("sysctl -q vm.dirty_expire_centisecs=200 vm.dirty_writeback_centisecs=100")
    node.run("sysctl -q vm.dirty_expire_centisecs=3000 vm.dirty_writeback_centisecs=500")
    return "echo done"


def many_processes(node: Node, scale: int) -> str:
    node.run("sysctl -q kernel.threads-max=100000 kernel.pid_max=200000")
    start_crowd(node, f"{3000 * scale}")
    return "true"


def many_open_files(node: Node, scale: int) -> str:
    data = node.cold_file("data", 40)
    node.start(f"exec 3<{data}", user="bob")
    start_crowd(node, f"1 {20_000 * scale} {node.cold_file('small', 1)}")
    reader = node.complete(f"cat {data} >/dev/null")
    node.wait_for(f"grep -q kept_for= {STATE}/{reader}.progress", timeout=300)
    time.sleep(5)
    return "true"


def many_files_in_tmp(node: Node, scale: int) -> str:
    node.afterwards("umount -l /tmp")
    node.run("mount -t tmpfs -o nr_inodes=2m none /tmp")
    node.run(f"cd /tmp; seq {100_000 * scale} | xargs setpriv --reuid=bob touch", timeout=1800)
    return "head -c 2M /dev/zero >/dev/shm/left"


CROWDS: dict[str, Callable[[Node, int], str]] = {
    "quiet": quiet,
    "quiet, and the job ends with unwritten output": unwritten_output,
    "3,000 other processes": many_processes,
    "a cache kept for an open file, and 20,000 open files": many_open_files,
    "100,000 files of another user in /tmp, and 2 MiB left in /dev/shm": many_files_in_tmp,
}


def measure(node: Node, name: str, scale: int) -> None:
    node.configure(plugin=True)
    # The first job reads Slurm's programs, and is charged for them.
    node.outcome(node.complete("true"))
    until_release, in_all = count_calls(node, CROWDS[name](node, scale))
    print(f"  {name:<68}x{scale:<4}{until_release:>6} while Slurm waits{in_all:>8} in all", flush=True)
    node.reset()


def main() -> None:
    guest = Guest(CONFIGURATIONS["24.11-v2"], has_parallel_cpus=True)
    try:
        guest.install_cgreap()
        node = Node(guest)
        for name in CROWDS:
            for scale in (1,) if name.startswith("quiet") else (1, 10):
                measure(node, name, scale)
    finally:
        guest.stop()


if __name__ == "__main__":
    main()
