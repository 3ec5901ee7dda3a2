# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds a copy of the source without one guard at a time, and runs that guard's test."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from guards.table import GUARDS, Guard
from harness.guest import CONFIGURATIONS, SOURCE


def run_test(guard: Guard, copy: Path) -> str:
    """Builds the copy as it is now. Returns pytest's summary."""
    if guard.suite == "kernel":
        targets = "cgreap workload spank_cgreap spank_host"
        build = f"cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=None && ninja -C build {targets}"
        tests = ["tests/kernel", "--thorough"]
    else:
        build = f"scripts/guest-build {CONFIGURATIONS[guard.suite].suite}"
        tests = ["tests/node", "--thorough", "--configuration", guard.suite]
    subprocess.run(build, shell=True, cwd=copy, stdout=subprocess.DEVNULL, check=True)
    pytest = [sys.executable, "-m", "pytest", "-xq", "--tb=line", "-k", guard.test, *tests]
    return subprocess.run(pytest, cwd=copy, capture_output=True, text=True).stdout.splitlines()[-1]


def fails_without(guard: Guard, copy: Path) -> bool:
    file = copy / guard.file
    original = file.read_text()
    if original.count(guard.code) != 1:
        sys.exit(f"{guard.file} does not have this exactly once: {guard.code}")
    file.write_text(original.replace(guard.code, guard.without_guard))
    try:
        return "1 failed" in run_test(guard, copy)
    finally:
        file.write_text(original)


def main() -> None:
    chosen = [guard for guard in GUARDS if not sys.argv[1:] or {str(guard.rule), guard.suite} & set(sys.argv[1:])]
    unnoticed = 0
    with tempfile.TemporaryDirectory(prefix="cgreap-guards-") as scratch:
        copy = Path(scratch) / "cgreap"
        shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("build", "dist", ".git"))
        # What is taken out can leave a function unused.
        build_script = copy / "scripts/guest-build"
        build_script.write_text(build_script.read_text().replace("WERROR=ON", "WERROR=OFF"))
        # A test that fails anyway would seem to catch everything.
        for guard in chosen:
            if not re.match(r"\d+ passed", run_test(guard, copy)):
                sys.exit(f"{guard.test} does not pass with its guard in place")
        for guard in chosen:
            failed = fails_without(guard, copy)
            unnoticed += not failed
            print(f"rule {guard.rule:>2}  {'caught' if failed else 'UNNOTICED':<9}  {guard.test}", flush=True)
    sys.exit(1 if unnoticed or not chosen else 0)


if __name__ == "__main__":
    main()
