# SPDX-License-Identifier: GPL-2.0-or-later
"""cgreap report on a million lines, beside grep and awk that add up three figures by user and node."""

import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from bench import spread

LINES = 1_000_000
ROUNDS = 7
# It takes the fields by position, which is awk's quickest way, and it does not look for repeated lines.
AWK = """
{
    size = substr($9, 11); unit = substr(size, length(size))
    size *= unit == "G" ? 2^30 : unit == "M" ? 2^20 : unit == "K" ? 2^10 : 1
    killed = substr($8, 8)
    jobs[$1]++; freed[$1] += size; kills[$1] += killed
    jobs[$5]++; freed[$5] += size; kills[$5] += killed
}
END { for (name in jobs) print name, jobs[name], freed[name], kills[name] }
"""


def write_log(path: Path, lines: int, lines_per_job: int) -> None:
    """As clush gives it for 500 nodes, 200 users and 30 days."""
    chance = random.Random(1)
    began = time.time() - 30 * 86400
    with path.open("w") as log:
        for number in range(lines):
            stamp = time.strftime("%FT%T.123", time.localtime(began + number * 30 * 86400 / lines))
            text = f"[{number}.batch] task/cgroup: _memcg_initialize: job: alloc=4096MB mem.limit=4096MB"
            if number % lines_per_job == 0:
                text = (
                    f"cgreap: job={number} user=user{chance.randrange(200)} result=removed dirs=7"
                    f" killed={chance.randrange(3)} reclaimed={chance.randrange(1, 999)}M left=12K peak=9.1G oom=none"
                    f" took={chance.randrange(999)}ms"
                )
            log.write(f"node{chance.randrange(500)}: [{stamp}] {text}\n")


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str]) -> tuple[float, float, int]:
    """Seconds on the clock, seconds of CPU time, and the peak resident KiB."""
    cpu = cpu_of_children()
    began = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f%M", *command], capture_output=True, text=True, check=True)
    return time.perf_counter() - began, cpu_of_children() - cpu, int(done.stderr.split()[-1])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        report = [f"{sys.argv[1]}/cgreap", "report", "--json", str(log)]
        commands = {
            "grep | awk": ["sh", "-c", 'LC_ALL=C grep "cgreap: job=" "$0" | LC_ALL=C awk "$1"', str(log), AWK],
            "cgreap report": report,
        }
        for lines, lines_per_job in ((LINES, 10), (LINES, 1), (4 * LINES, 1)):
            write_log(log, lines, lines_per_job)
            jobs = json.loads(subprocess.check_output(report))["jobs"]["total"]
            if jobs != lines // lines_per_job:
                raise RuntimeError(f"cgreap counted {jobs} jobs")
            results = defaultdict(list)
            for _ in range(ROUNDS if lines == LINES else 1):
                for contender, command in commands.items():
                    results[contender].append(measure(command))
            print(f"{lines} lines, {jobs} jobs")
            for contender, runs in results.items():
                clock, cpu, resident = zip(*runs, strict=True)
                print(
                    f"  {contender:<14}{spread(clock, 's')}{spread(cpu, 's of CPU')}  {max(resident) / 1024:5.1f} MiB"
                )


if __name__ == "__main__":
    main()
