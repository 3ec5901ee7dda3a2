# SPDX-License-Identifier: GPL-2.0-or-later
"""Removing dead jobs of five directories each from real cgroupfs."""

import statistics
import subprocess
import time
from collections import defaultdict

from bench import private_site, spread
from harness.site import STEP_DIRS, Site

ROUNDS = 5
SHELL_LOOP = 'for job in job_*; do find "$job" -type d | tac | while read -r dir; do rmdir "$dir"; done; done'


def contenders(site: Site, jobs: int) -> dict[str, list[str]]:
    names = [f"job_{job}" for job in range(1, jobs + 1)]
    site.write("list", "".join(f"{site.root}/{name}/{step}\n" for name in names for step in (*STEP_DIRS[::-1], "")))
    commands = {
        "bare rmdir": [str(site.build / "workload"), "rmdir", str(site.home / "list")],
        "find -delete": ["find", *names, "-depth", "-type", "d", "-delete"],
        "cgreap sweep": site.cgreap_command("sweep"),
        "cgreap sweep, 24 descriptors": ["prlimit", "--nofile=24", *site.cgreap_command("sweep")],
    }
    if jobs <= 1000:
        commands["shell loop"] = ["bash", "-c", SHELL_LOOP]
    return commands


def measure(site: Site, jobs: int, command: list[str]) -> tuple[float, int]:
    """Seconds, and the peak resident KiB."""
    for job in range(1, jobs + 1):
        site.job(job)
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
        for jobs in (1000, 10000):
            results: dict[str, list[tuple[float, int]]] = defaultdict(list)
            for _ in range(ROUNDS):
                for name, command in contenders(site, jobs).items():
                    if name != "shell loop" or not results[name]:
                        results[name].append(measure(site, jobs, command))
            bare = statistics.median(seconds for seconds, _ in results["bare rmdir"])
            print(f"{jobs} jobs")
            for name, runs in results.items():
                times = [seconds for seconds, _ in runs]
                resident = max(kib for _, kib in runs) / 1024
                print(f"  {name:<30}{spread(times, 's')}  {statistics.median(times) / bare:5.2f}x  {resident:5.1f} MiB")


if __name__ == "__main__":
    main()
