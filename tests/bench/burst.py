# SPDX-License-Identifier: GPL-2.0-or-later
"""The throughput of a burst of short jobs on a real node, with the plugin and without, in turns."""

import statistics

from bench import spread
from harness.guest import CONFIGURATIONS, Guest
from harness.node import Node, as_user

JOBS = 40
PAIRS = 5


def burst(node: Node, plugin: bool) -> float:
    """Jobs per second, until the last has left the queue and the last worker has exited."""
    node.configure(plugin=plugin)
    submit = as_user("alice", f"sbatch -Q --array=1-{JOBS} --wrap='head -c 1M /dev/zero >data.$SLURM_JOB_ID'")
    clock = node.run(
        f"""
        : >/var/log/slurm/slurmctld.log; date +%s.%N; {submit}
        until [ $(grep -c '_job_complete.* done' /var/log/slurm/slurmctld.log) -ge {JOBS} ]; do sleep 0.5; done
        while [ -n "$(squeue -h)" ] || pgrep '^cgreap' >/dev/null; do sleep 0.1; done; date +%s.%N
        """,
        timeout=600,
    )
    node.reset()
    began, ended = map(float, clock.split())
    return JOBS / (ended - began)


def main() -> None:
    guest = Guest(CONFIGURATIONS["24.11-v2"])
    try:
        guest.install_cgreap()
        node = Node(guest)
        burst(node, plugin=True)  # warms the caches
        rates: dict[bool, list[float]] = {False: [], True: []}
        for pair in range(PAIRS):
            for plugin in (False, True) if pair % 2 == 0 else (True, False):
                rates[plugin].append(burst(node, plugin))
        print(f"  stock   {spread(rates[False], 'jobs/s')}\n  cgreap  {spread(rates[True], 'jobs/s')}")
        print(f"  cgreap reaches {statistics.median(rates[True]) / statistics.median(rates[False]):.1%} of stock")
    finally:
        guest.stop()


if __name__ == "__main__":
    main()
