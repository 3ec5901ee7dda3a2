# SPDX-License-Identifier: GPL-2.0-or-later
"""Beside libcgroup's cgdelete, which sees only hierarchies that have controllers, and so needs a guest."""

from bench import spread
from harness.guest import CONFIGURATIONS, Guest
from harness.node import Node

JOBS = 300
ROUNDS = 3


def main() -> None:
    guest = Guest(CONFIGURATIONS["24.11-v2"], has_parallel_cpus=True)
    try:
        guest.install_cgreap()
        node = Node(guest)
        node.configure()
        node.complete("true")
        groups = f"memory:{node.root.removeprefix('/sys/fs/cgroup')}/job_{{1001..{1000 + JOBS}}}"
        commands = {
            "find -delete": "find job_* -depth -type d -delete",
            "cgdelete -r": f"cgdelete -r {groups}",
            "cgreap sweep": "cgreap sweep",
        }
        for name, command in commands.items():
            script = f"""
                cd {node.root}; mkdir -p job_{{1001..{1000 + JOBS}}}/step_0/{{slurm,user/task_0}}
                date +%s.%N; {command} >&2; date +%s.%N
                ! ls -d job_*
            """
            clocks = [node.run(script).split() for _ in range(ROUNDS)]
            print(f"  {name:<14}{spread([float(end) - float(start) for start, end in clocks], 's')} for {JOBS} jobs")
    finally:
        guest.stop()


if __name__ == "__main__":
    main()
