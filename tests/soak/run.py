# SPDX-License-Identifier: GPL-2.0-or-later
"""Mixed jobs on a real node, under sweeps, restarts and faults. Afterwards nothing may be wrong or left."""

import random
import sys
import time
from collections import Counter
from typing import NamedTuple

from harness.faults import StalledFuse
from harness.guest import CONFIGURATIONS, SOURCE, Guest
from harness.logs import log_entries
from harness.node import LOG, WORK, Node
from harness.programs import RECOMMENDED
from harness.slurm_files import UNKILLABLE

JOBS_AT_ONCE = 6
SAVED_LOG = SOURCE / "build/soak.log"
SETTINGS = RECOMMENDED | {"KeepWarm": "5s", "Timeout": "3s", "Debug": "yes", "JobDirs": "/dev/shm/job.%j"}


class Kind(NamedTuple):
    script: str
    final_state: str = "COMPLETED"
    options: str = ""


OWN_FILE = "/dev/shm/own.$SLURM_JOB_ID"
# The name of the jobs that send requests to the controller themselves.
CLIENT = "client"
KINDS = {
    "short": Kind("true"),
    "cache": Kind("dd if=/dev/zero of=data.$SLURM_JOB_ID bs=1M count=3 conv=fsync"),
    "steps": Kind("srun true && srun true", options=f"--job-name={CLIENT}"),
    # It fails if its file is taken from it.
    "shared memory": Kind(f"echo data >{OWN_FILE} && workload sysv 1 && sleep 5 && grep data {OWN_FILE}"),
    # A job whose cgreap-prolog is killed has /tmp in its place.
    "own folder": Kind("own=$(mktemp) && echo data >$own && sleep 5 && grep data $own"),
    "daemon": Kind("setsid sleep 1000 &>/dev/null &"),
    "failure": Kind("exit 3", "FAILED"),
    "oom": Kind("workload use 100", "OUT_OF_MEMORY", "--mem=32"),
    "cancelled": Kind("scancel $SLURM_JOB_ID; sleep 1000", "CANCELLED", f"--job-name={CLIENT}"),
}
UPSETS = {
    "sweep": "cgreap sweep",
    "health check": "cgreap-health",
    "restart of slurmd": "systemctl reset-failed; systemctl restart slurmd",
    "restart of slurmctld": "systemctl reset-failed; systemctl restart slurmctld",
    "killed cgreap": "pkill -KILL '^cgreap'",
}


def plant_fault(node: Node, is_stuck: bool) -> int:
    """A job that loses its slurmstepd, and perhaps has a task that cannot be killed for a while."""
    if not is_stuck:
        return node.leak()
    fuse = StalledFuse(node)
    job = node.leak(fuse.TRAP)
    node.outcome(job, "stuck")
    fuse.release()
    return job


def cause_upset(node: Node, upset: str) -> None:
    if upset == "restart of slurmctld":
        # On stock Slurm too, a command fails if the controller stops in the middle of its request.
        node.wait_for_none(f"squeue -h --name={CLIENT}", timeout=300)
    node.attempt(UPSETS[upset])
    node.wait_for_slurmd()


def run_jobs(node: Node, count: int) -> tuple[dict[int, str], Counter[str]]:
    """The final state that each job should have, and how often each upset came."""
    chance = random.Random(1)
    expected: dict[int, str] = {}
    upsets: Counter[str] = Counter()
    while len(expected) < count:
        node.wait_for(f"[ $(squeue -h | wc -l) -lt {JOBS_AT_ONCE} ]", timeout=300)
        if len(expected) % 25 == 24:
            is_stuck = len(expected) % 50 == 49
            expected[plant_fault(node, is_stuck)] = "CANCELLED"
            upsets["stuck task" if is_stuck else "lost slurmstepd"] += 1
            continue
        kind = chance.choice(list(KINDS.values()))
        expected[node.submit(kind.script, kind.options, chance.choice(("alice", "bob")))] = kind.final_state
        if chance.random() < 0.2:
            [upset] = chance.choices(list(UPSETS), weights=(10, 3, 1, 1, 2))
            cause_upset(node, upset)
            upsets[upset] += 1
    node.wait_for_none("squeue -h", timeout=300)
    return expected, upsets


def find_faults(node: Node, expected: dict[int, str]) -> list[str]:
    states = dict(line.split() for line in node.run("squeue -h -t all -o '%A %T'").splitlines())
    log = node.log()
    faults = []
    for job, state in expected.items():
        results = [entry["result"] for entry in log_entries(log, job)]
        if states.get(str(job)) != state:
            output = node.attempt(f"cat {WORK}/out.{job}").stdout
            faults.append(f"job {job} ended {states.get(str(job))}, not {state}, and printed {output!r}")
        if "failed" in results or not {"removed", "clean"} & set(results):
            faults.append(f"job {job} was logged as {results}")
    left = [*node.leftovers(), *node.processes("alice"), *node.processes("bob")]
    left += node.run("ls /dev/shm; ipcs | awk '/alice|bob/'; pgrep -a '^cgreap' || true").splitlines()
    faults += [f"left: {thing}" for thing in left]
    cached = node.cached_of_each(f"{WORK}/data.*")
    if set(cached) != {0}:
        faults.append(f"{len(cached) - cached.count(0)} files are still cached")
    if node.node_state() != "idle":
        faults.append(f"the node is {node.node_state()}")
    return faults


def main() -> None:
    guest = Guest(CONFIGURATIONS[sys.argv[1]])
    try:
        guest.install_cgreap()
        node = Node(guest)
        node.configure(
            plugin=True, slurm={"MinJobAge": "36000", "UnkillableStepProgram": UNKILLABLE}, settings=SETTINGS
        )
        began = time.monotonic()
        try:
            expected, upsets = run_jobs(node, int(sys.argv[2]))
            # As the next health check would, this finishes what a killed process has left.
            node.attempt("cgreap-health")
            node.wait_for_workers()
        finally:
            SAVED_LOG.write_text(node.run(f"cat /var/log/slurm/slurmctld.log {LOG}"))
            print(f"The logs of slurmctld and slurmd are in {SAVED_LOG}.")
        faults = find_faults(node, expected)
        print(
            f"{len(expected)} jobs in {(time.monotonic() - began) / 60:.0f} minutes: {dict(Counter(expected.values()))}"
        )
        print(f"upsets: {dict(upsets)}")
        print("\n".join(faults) or "Each job ended as it should and was logged, and nothing is left.")
    finally:
        guest.stop()
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
