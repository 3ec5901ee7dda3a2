# SPDX-License-Identifier: GPL-2.0-or-later
"""What a job costs does not grow with the cluster or the node, and nothing that is stored for that goes stale."""

import os
import re
import time

import pytest

from harness.site import WITHOUT_LEAK_CHECK, in_cgroup
from harness.waiting import wait_until


def let_files_settle():
    """A file that was changed within a tick of its clock is read anew each time."""
    time.sleep(0.1)


def traced(site, calls):
    return [*WITHOUT_LEAK_CHECK, "strace", "-f", "-y", f"-o{site.home}/trace", f"-etrace={calls}"]


def run_step(site):
    """Returns the calls that were made, and whether the step has placed the hold."""
    task = site.root / "job_7/step_0/user/task_0"
    task.mkdir(parents=True, exist_ok=True)
    assert site.run([*in_cgroup(task), *traced(site, "execve,read,mkdirat"), *site.plugin_command()]).returncode == 0
    trace = (site.home / "trace").read_text()
    return trace, bool(re.search(r'mkdirat\(.*"step_cgreap_hold".* = 0', trace))


def times_asked_for_settings(trace):
    """slurmd itself asks once, when it starts."""
    return len(re.findall(r'execve\("/usr/local/sbin/cgreap",', trace)) - 1


def test_a_step_asks_the_companion_only_after_a_change(site):
    site.write("plugstack.conf", "optional spank_cgreap.so\n")
    let_files_settle()
    trace, is_held = run_step(site)
    assert times_asked_for_settings(trace) == 1 and is_held

    trace, is_held = run_step(site)
    assert times_asked_for_settings(trace) == 0 and is_held
    host = re.findall(r"^(\d+) +execve\(.*/spank_host\", ", trace, re.MULTILINE)[-1]
    assert not re.search(rf"^{host} +read\(\d+<.*\.conf>", trace, re.MULTILINE)

    site.write("plugstack.conf", "optional spank_cgreap.so Hold=no\n")
    trace, is_held = run_step(site)
    assert times_asked_for_settings(trace) == 1 and not is_held


@pytest.mark.parametrize("text", ["", "1 plugin_settings request=", "\0\xff"], ids=["empty", "torn", "garbage"])
@pytest.mark.thorough
def test_a_damaged_file_of_settings_is_made_anew(site, text):
    let_files_settle()
    run_step(site)
    stored = site.home / "spool/cgreap-node1.settings"
    stored.write_text(text)
    assert run_step(site)[1]
    assert str(site.state.parent) in stored.read_text()


@pytest.mark.thorough
def test_a_step_starts_without_a_hold_while_slurms_files_cannot_be_read(site):
    let_files_settle()
    assert run_step(site)[1]
    (site.home / "cgroup.conf").unlink()
    os.mkfifo(site.home / "cgroup.conf")
    assert not run_step(site)[1]


def end_job(site, job):
    """Returns the calls with which the epilog has read files and folders."""
    directory = site.job(job)
    site.environment["SLURMD_NODENAME"] = "node1"
    site.epilog(job, under=traced(site, "read,getdents64"))
    wait_until(lambda: not directory.exists() and not site.background_processes(), pause=0.02)
    return (site.home / "trace").read_text()


def test_an_epilog_reads_slurm_conf_only_after_a_change(site):
    site.add_to_slurm_conf("\n".join(f"NodeName=other{number} CPUs=4" for number in range(1000)))
    let_files_settle()
    assert "/slurm.conf>" in end_job(site, 7)
    assert "/slurm.conf>" not in end_job(site, 8)
    assert site.results(8) == ["removed"]

    site.add_to_slurm_conf(f"SlurmdLogFile={site.home}/moved.log")
    end_job(site, 9)
    assert "job=9 " in (site.home / "moved.log").read_text()


@pytest.mark.parametrize("has_claims", [True, False])
def test_an_epilog_lists_the_processes_only_for_a_job_from_before_the_upgrade(site, has_claims):
    site.record(7)
    site.write("state/node1/7.record", f"1 run uid=61001 started=1{' stepds_have_claims=1' * has_claims} .\n")
    assert bool(re.search(r"getdents64\(\d+</proc>", end_job(site, 7))) != has_claims
