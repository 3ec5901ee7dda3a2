# SPDX-License-Identifier: GPL-2.0-or-later
"""The throughput of a burst of short jobs on a real node: stock, with cgreap, and with a plugin that does nothing."""

import statistics

from bench import spread
from harness.guest import CONFIGURATIONS, Guest
from harness.node import Node, as_user
from harness.slurm_files import PLUGIN

JOBS = 40
ROUNDS = 3

# For any plugin that has an epilog, slurmd starts one more slurmstepd after each job.
EMPTY_PLUGIN = b"""
#include <slurm/spank.h>
SPANK_PLUGIN(empty, 1)
int slurm_spank_job_epilog(spank_t spank, int count, char** arguments) { return 0; }
"""
PLUGSTACKS = {"stock": "", "cgreap": f"optional {PLUGIN}", "empty plugin": "optional /root/empty.so"}


def burst(node: Node, plugstack: str) -> float:
    """Jobs per second, until the last has left the queue and the last worker has exited."""
    node.run(f"echo {plugstack} >/etc/slurm/plugstack.conf; systemctl reset-failed; systemctl restart slurmd")
    node.wait_for("ss -Hltn sport = 17001 | grep -q .")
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
        node.configure(plugin=True)
        node.run("gcc -shared -fPIC -xc -o /root/empty.so -", stdin=EMPTY_PLUGIN)
        node.complete("true")
        rates: dict[str, list[float]] = {name: [] for name in PLUGSTACKS}
        for number in range(ROUNDS):
            for name in reversed(PLUGSTACKS) if number % 2 else PLUGSTACKS:
                rates[name].append(burst(node, PLUGSTACKS[name]))
        for name, samples in rates.items():
            share = statistics.median(samples) / statistics.median(rates["stock"])
            print(f"  {name:<14}{spread(samples, 'jobs/s')}  {share:.1%}")
    finally:
        guest.stop()


if __name__ == "__main__":
    main()
