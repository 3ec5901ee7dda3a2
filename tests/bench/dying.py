# SPDX-License-Identifier: GPL-2.0-or-later
"""The dying memory cgroups that 40 array tasks leave, on stock Slurm and with cgreap."""

from harness.dying import dying_after_array
from harness.guest import CONFIGURATIONS, Guest
from harness.node import Node


def main() -> None:
    for name in ("24.11-v2", "22.05-v1"):
        guest = Guest(CONFIGURATIONS[name], has_parallel_cpus=True)
        try:
            guest.install_cgreap()
            node = Node(guest)
            for contender in ("stock", "cgreap"):
                node.configure(plugin=contender == "cgreap")
                print(f"  {name:<10}{contender:<8}{dying_after_array(node, tasks=40):>4} dying", flush=True)
                node.reset()
        finally:
            guest.stop()


if __name__ == "__main__":
    main()
