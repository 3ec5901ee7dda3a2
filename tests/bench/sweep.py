# SPDX-License-Identifier: GPL-2.0-or-later
"""Removing dead jobs from real cgroupfs."""

import random
import statistics
import subprocess
import time
from collections import defaultdict

from bench import private_site, spread
from harness.site import Site

ROUNDS = 7


def trees_of(jobs: int, mixed: bool) -> list[list[str]]:
    """Each job's directories, from the top down. Mixed jobs have up to three steps, of up to four tasks."""
    chance = random.Random(1)
    trees = []
    for job in range(1, jobs + 1):
        steps = chance.sample(("batch", "extern", "0", "1", "2"), chance.randint(1, 3)) if mixed else ["0"]
        tree = [f"job_{job}"]
        for step in steps:
            tasks = [f"/user/task_{task}" for task in range(chance.randint(1, 4) if mixed else 1)]
            tree += [f"job_{job}/step_{step}{below}" for below in ("", "/slurm", "/user", *tasks)]
        trees.append(tree)
    return trees


def contenders(site: Site, trees: list[list[str]]) -> dict[str, list[str]]:
    names = [tree[0] for tree in trees]
    site.write("list", "".join(f"{site.root}/{path}\n" for tree in trees for path in reversed(tree)))
    commands = {
        "bare rmdir": [str(site.build / "workload"), "rmdir", str(site.home / "list")],
        "find -delete": ["find", *names, "-depth", "-type", "d", "-delete"],
        "cgreap sweep": site.cgreap_command("sweep"),
    }
    return commands


def measure(site: Site, trees: list[list[str]], command: list[str]) -> tuple[float, int]:
    """Seconds, and the peak resident KiB."""
    for tree in trees:
        for path in tree:
            (site.root / path).mkdir()
    began = time.perf_counter()
    timed = ["/usr/bin/time", "-f%M", *command]
    done = subprocess.run(timed, cwd=site.root, env=site.environment, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - began
    if any(site.root.glob("job_*")):
        raise RuntimeError(f"{command[0]} left directories")
    # The kernel frees removed cgroups in the background, which would be charged to the next contender.
    for _ in range(100):
        if "nr_dying_descendants 0" in (site.top / "cgroup.stat").read_text():
            break
        time.sleep(0.1)
    return seconds, int(done.stderr.split()[-1])


def main() -> None:
    with private_site() as site:
        for jobs, mixed in ((1000, False), (1000, True)):
            trees = trees_of(jobs, mixed)
            results: dict[str, list[tuple[float, int]]] = defaultdict(list)
            for _ in range(ROUNDS):
                for name, command in contenders(site, trees).items():
                    results[name].append(measure(site, trees, command))
            bare = statistics.median(seconds for seconds, _ in results["bare rmdir"])
            print(f"{jobs} jobs of {'mixed shapes' if mixed else 'one shape'}")
            for name, runs in results.items():
                times = [seconds for seconds, _ in runs]
                resident = max(kib for _, kib in runs) / 1024
                print(f"  {name:<30}{spread(times, 's')}  {statistics.median(times) / bare:5.2f}x  {resident:5.1f} MiB")


if __name__ == "__main__":
    main()
