# SPDX-License-Identifier: GPL-2.0-or-later
"""Rules for every suite."""

import os

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    is_known_fault = hasattr(report, "wasxfail")
    if report.skipped and not is_known_fault and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"


def pytest_addoption(parser):
    parser.addoption("--configuration", default="24.11-v2", help="node tests: Slurm release and cgroup version")
    parser.addoption("--slurm", help="node tests: the folder of an installed Slurm, to use in place of Debian's")
    parser.addoption("--kernel", help="node tests: a kernel image, to boot in place of Debian's")
    parser.addoption("--archive", help="node tests: a portable archive, whose files take the place of the build")
    parser.addoption("--thorough", action="store_true", help="the slow tests too")
    parser.addoption("--version-dependent", action="store_true", help="node tests: only those that depend on a version")
    parser.addoption("--build", default="build", help="kernel tests: the folder with the binaries")
