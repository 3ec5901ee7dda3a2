# SPDX-License-Identifier: GPL-2.0-or-later
"""The CPU time of the follower while 100 jobs wait and nothing changes, beside a shell loop that polls them."""

import time
from pathlib import Path

from bench import private_site
from harness.waiting import wait_until

JOBS = 100
SECONDS = 60


def cpu_seconds(cgroup: Path) -> float:
    return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6


def main() -> None:
    with private_site() as site:
        for job in range(1, JOBS + 1):
            site.job(job)
            site.record(job)
            site.exiting_stepd(job)
            site.epilog(job)
        # A wait is logged once, when it is overdue. After that nothing changes.
        wait_until(lambda: all(site.results(job) for job in range(1, JOBS + 1)), pause=2)
        wait_until(lambda: len(site.background_processes()) == 1)
        loop = site.start(["sh", "-c", "while sleep 1; do cat job_*/cgroup.events >/dev/null; done"], cwd=site.root)
        cgroups = {"the follower": site.top / "follower", "a shell loop, each second": site.top / "loop"}
        for cgroup, pid in zip(cgroups.values(), (site.followers()[0], loop.pid), strict=True):
            cgroup.mkdir()
            (cgroup / "cgroup.procs").write_text(str(pid))
        time.sleep(SECONDS)
        for name, cgroup in cgroups.items():
            print(f"  {name:<28}{cpu_seconds(cgroup) / SECONDS:.4%} of a CPU")
        if len(list(site.root.glob("job_*"))) != JOBS:
            raise RuntimeError("the jobs did not wait")


if __name__ == "__main__":
    main()
