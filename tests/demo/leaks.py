# SPDX-License-Identifier: GPL-2.0-or-later
"""The same leaking jobs on a real Slurm node, without cgreap and with it."""

from harness.dying import count_dying, free_dying
from harness.guest import CONFIGURATIONS, Guest
from harness.node import LOG, MIB, Node
from harness.slurm_files import PLUGIN


def say(text: str) -> None:
    print(f"==> {text}", flush=True)


def run_leaking_jobs(node: Node) -> None:
    say("five jobs write 100 MiB each")
    for job in [node.submit("dd if=/dev/zero of=data.$SLURM_JOB_ID bs=1M count=100") for _ in range(5)]:
        node.wait_for_end(job)
    say("a sixth loses its slurmstepd, and is cancelled")
    node.leak()


def show_what_is_left(node: Node, dying_before: int) -> tuple[int, int, int, int]:
    print(f"\n$ cgreap status\n{node.run('cgreap status')}\n", flush=True)
    return (
        node.memory_stat("file") // MIB,
        len(node.leftovers()),
        len(node.processes()),
        count_dying(node) - dying_before,
    )


def main() -> None:
    say("booting Debian 13 with Slurm 24.11 in QEMU (about a minute)")
    guest = Guest(CONFIGURATIONS["24.11-v2"])
    try:
        guest.install_cgreap()
        node = Node(guest)
        node.configure()
        say("WITHOUT cgreap")
        dying = free_dying(node)
        run_leaking_jobs(node)
        before = show_what_is_left(node, dying)
        node.reset()

        say(f"WITH this line in plugstack.conf: optional {PLUGIN}")
        node.configure(plugin=True)
        dying = free_dying(node)
        run_leaking_jobs(node)
        node.wait_until_clean()
        # The kernel frees a removed cgroup a moment later.
        node.run("sleep 3")
        after = show_what_is_left(node, dying)
        print(f"$ grep 'cgreap: job' {LOG}\n" + node.run(f"grep 'cgreap: job' {LOG}"))

        print(f"\n{'left on the idle node':<24}{'stock':>7}{'cgreap':>8}")
        labels = ("page cache, MiB", "cgroup directories", "processes", "dying memory cgroups")
        for label, *figures in zip(labels, before, after, strict=True):
            print(f"{label:<24}{figures[0]:>7}{figures[1]:>8}")
    finally:
        guest.stop()


if __name__ == "__main__":
    main()
