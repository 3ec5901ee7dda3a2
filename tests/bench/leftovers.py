# SPDX-License-Identifier: GPL-2.0-or-later
"""What real programs leave on a node, and whether they still work: stock, a site's epilog script and cgreap.

After the build folder, the arguments can name contenders and programs. Without them, all are tried.
"""

import sys
from collections import Counter

from harness.census import Thing
from harness.guest import CONFIGURATIONS, Guest
from harness.node import Node
from harness.programs import PROGRAMS, Program, Trial

EPILOG = "/root/epilog"
CONTENDERS = ("stock", "script", "cgreap")

# Nothing removes anything later on stock Slurm. Otherwise logind takes ten seconds to notice that a user has gone.
SECONDS_TO_SETTLE = {"stock": 0, "script": 15, "cgreap": 15}

SITE_SCRIPT = """#!/bin/bash
PATH=/usr/bin:/usr/local/bin
[ "$SLURM_JOB_UID" -ge 1000 ] || exit 0
jobs=$(squeue -h -u "$SLURM_JOB_USER" -w "$SLURMD_NODENAME" -o %A) || exit 0
for job in $jobs; do
    [ "$job" = "$SLURM_JOB_ID" ] || exit 0
done
pkill -9 -u "$SLURM_JOB_USER"
find /tmp /dev/shm -mindepth 1 -user "$SLURM_JOB_USER" -delete
for kind in m s q; do
    ipcs -$kind | awk -v user="$SLURM_JOB_USER" '$3 == user {print $2}' | xargs -r -n 1 ipcrm -$kind
done
exit 0
"""

PLURALS = {"process": "processes", "file": "files", "ipc": "IPC objects", "mount": "mounts", "container": "containers"}


def begin_trial(node: Node, contender: str, program: Program) -> Trial:
    return Trial(node, program, plugin=contender == "cgreap", slurm={"Epilog": EPILOG} if contender == "script" else {})


def summary(things: set[Thing]) -> str:
    counts = Counter(thing.kind for thing in sorted(things))
    parts = [f"{count} {kind if count == 1 else PLURALS[kind]}" for kind, count in counts.items()]
    return ", ".join(parts) or "nothing"


def verdict(state: str) -> str:
    return "works" if state == "COMPLETED" else "FAILS"


def kill_and_run_again(node: Node, contender: str, program: Program) -> tuple[str, str, str]:
    trial = begin_trial(node, contender, program)
    trial.kill_hard(trial.start())
    left = trial.lasting_changes(SECONDS_TO_SETTLE[contender])
    other_user = trial.run("bob")
    same_user = trial.run("alice")
    node.reset()
    return summary(left), verdict(other_user), verdict(same_user)


def overlap(node: Node, contender: str, program: Program) -> str:
    trial = begin_trial(node, contender, program)
    first = trial.start()
    second = trial.start(copy="2")
    trial.kill_hard(first)
    if contender == "cgreap":
        trial.wait_for_cgreap(first)
    state = trial.finish(second)
    node.reset()
    return verdict(state)


def print_row(program: str, left: str, other_user: str, same_user: str, overlapping: str) -> None:
    print(f"  {program:<15}{left:<36}{other_user:<12}{same_user:<11}{overlapping}", flush=True)


def compare(node: Node, wanted: list[str]) -> None:
    node.write(EPILOG, SITE_SCRIPT, mode="755")
    programs = [PROGRAMS[word] for word in wanted if word in PROGRAMS] or list(PROGRAMS.values())
    for contender in [word for word in wanted if word in CONTENDERS] or CONTENDERS:
        print(contender)
        print_row("program", "left after a hard kill", "other user", "same user", "overlapping job")
        for program in programs:
            left, other_user, same_user = kill_and_run_again(node, contender, program)
            print_row(program.name, left, other_user, same_user, overlap(node, contender, program))


def main() -> None:
    wanted = sys.argv[2:]
    if unknown := set(wanted) - {*CONTENDERS, *PROGRAMS}:
        sys.exit(f"neither a contender nor a program: {' '.join(sorted(unknown))}")
    guest = Guest(CONFIGURATIONS["24.11-v2"], has_parallel_cpus=True)
    try:
        guest.install_cgreap()
        compare(Node(guest), wanted)
    finally:
        guest.stop()


if __name__ == "__main__":
    main()
