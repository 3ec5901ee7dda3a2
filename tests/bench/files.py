# SPDX-License-Identifier: GPL-2.0-or-later
"""Removing a user's leftover files from a tmpfs folder, beside find -user -delete."""

import os
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from bench import private_site, spread
from harness.site import Site

USER = 61001
FILES = 100_000
ROUNDS = 7
# Where the files are, below the folder that is cleaned.
SHAPES = {"each file is a tree": ".", "one tree has them all": "tree"}


def measure(site: Site, folder: Path, below: str, command: list[str]) -> tuple[float, int]:
    """Seconds, and the peak resident KiB."""
    if not (site.root / "job_7").exists():
        site.job(7)
    site.record_of_user(7, USER)
    site.prolog(7, USER)
    subprocess.run(["mkdir", "-p", folder / below], user=USER, check=True)
    subprocess.run([site.home / "workload", "files", folder / below, str(FILES)], user=USER, check=True)
    ended = f"JOBID|STATE|START_TIME|END_TIME|NODELIST|\n7|COMPLETED|1|{int(time.time()) + 1}|node1|"
    site.command("squeue", f"case $* in *--user=*) echo '{ended}' ;; *) echo 'JOBID|NODELIST|' ;; esac")
    began = time.perf_counter()
    done = site.run(["/usr/bin/time", "-f%M", *command])
    seconds = time.perf_counter() - began
    if os.listdir(folder):
        raise RuntimeError(f"{command[0]} left files: {done.stdout}{done.stderr}")
    return seconds, int(done.stderr.split()[-1])


def main() -> None:
    with private_site() as site, tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        folder.chmod(0o1777)
        site.home.chmod(0o755)
        subprocess.run(["cp", site.build / "workload", site.home], check=True)
        site.add_settings(CleanDirs=name)
        commands = {
            "find -user -delete": ["find", name, "-mindepth", "1", "-user", str(USER), "-delete"],
            "cgreap sweep": site.cgreap_command("sweep"),
        }
        for shape, below in SHAPES.items():
            results = defaultdict(list)
            for _ in range(ROUNDS):
                for contender, command in commands.items():
                    results[contender].append(measure(site, folder, below, command))
            print(f"{FILES} files, {shape}")
            for contender, runs in results.items():
                resident = max(kib for _, kib in runs) / 1024
                print(f"  {contender:<22}{spread([seconds for seconds, _ in runs], 's')}  {resident:5.1f} MiB")


if __name__ == "__main__":
    main()
