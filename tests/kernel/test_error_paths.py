# SPDX-License-Identifier: GPL-2.0-or-later
"""Whatever fails, each command exits as the manual says. The sanitized build also finds each misuse of memory."""

import itertools

import pytest

from harness.site import epilog_variables, in_cgroup
from harness.waiting import wait_until

# The exit codes where job 7 has leaked, Slurm does not call cgreap, and nothing else is wrong.
USUAL = {
    "status": 0,
    "sweep": 0,
    "release": 0,
    "why": 0,
    "why 7": 0,
    "check": 1,
    "gres": 0,
    "doctor": 1,
    "epilog": 0,
    "health": 0,
    "plugin": 0,
}
CANNOT_RUN = dict.fromkeys(USUAL, 2) | {"check": 3, "doctor": 1, "epilog": 0, "plugin": 0}

# Each is a file's name, its text, the exit codes, and what a command says if its code is not the usual one.
# No text makes the file a folder.
BROKEN_FILES = [
    ("slurm.conf", None, CANNOT_RUN, "Is a directory"),
    ("slurm.conf", "\0\0\0", CANNOT_RUN, "has NUL bytes"),
    ("slurm.conf", "Include slurm.conf\n", CANNOT_RUN, "include itself"),
    ("slurm.conf", "NodeName=node[9-\n", CANNOT_RUN, "unbalanced brackets"),
    ("cgroup.conf", "CgroupMountpoint=/nonexistent\n", CANNOT_RUN | {"gres": 0}, "no Slurm root found"),
    ("plugstack.conf", "optional spank_cgreap.so Timeout=soon\n", CANNOT_RUN, "Timeout takes a duration"),
    ("gres.conf", "Name=gpu File=/dev/gpu[\n", USUAL | {"check": 3}, "unbalanced brackets"),
    ("state", "a file in place of the folder", USUAL, None),
    ("state/node1/7.progress", "1 outcome job=7 result=\xff began=99999999999999999999 .\n1 vic", USUAL, None),
    ("squeue", "#!/nonexistent\n", USUAL | {"sweep": 1, "health": 2}, "squeue failed"),
]


def command_line(site, command):
    if command == "plugin":
        return [*in_cgroup(site.root / "job_7/step_0/user/task_0"), *site.plugin_command()]
    if command in ("epilog", "health"):
        return site.cgreap_command(name=f"cgreap-{command}")
    return site.cgreap_command(*command.split())


def run_beside_leak(site, command, under=(), **variables):
    (site.root / "job_7/step_0/user/task_0").mkdir(parents=True, exist_ok=True)
    reports = f"log_path={site.home}/sanitizer:detect_leaks=0"
    variables |= {"ASAN_OPTIONS": reports, "UBSAN_OPTIONS": reports}
    # The plugin's host is a process of job 7, which that job's epilog would kill.
    variables |= {} if command == "plugin" else epilog_variables(7)
    done = site.run([*under, *command_line(site, command)], **variables)
    if command == "epilog":
        wait_until(lambda: not site.background_processes(), pause=0.02)
        assert done.stdout + done.stderr == ""
    assert [report.read_text() for report in site.home.glob("sanitizer.*")] == []
    return done


def test_a_missing_slurm_conf(site):
    for command, code in CANNOT_RUN.items():
        done = run_beside_leak(site, command, SLURM_CONF="/nonexistent")
        assert done.returncode == code, done
        assert command == "epilog" or "/nonexistent" in done.stdout + done.stderr


@pytest.mark.parametrize(("name", "text", "codes", "cause"), BROKEN_FILES, ids=range(len(BROKEN_FILES)))
def test_a_broken_file(site, name, text, codes, cause):
    site.command("scontrol", "case $* in *node*) echo NodeName=node1 ;; *) echo 'No jobs in the system' ;; esac")
    if text is None:
        (site.home / name).unlink()
        (site.home / name).mkdir()
    else:
        site.write(name, text)
    for command, code in codes.items():
        done = run_beside_leak(site, command)
        assert done.returncode == code, done
        assert code == USUAL[command] or cause in done.stdout + done.stderr, done


def with_each_failure_to_open(site, command):
    """Runs the command once for each time that it opens a file of the site, and makes that call fail."""
    trace = site.home / "trace"
    names = ["slurm.conf", "cgroup.conf", "cgreap.conf", "plugstack.conf", "spool", "state", "state/node1"]
    paths = [site.home / name for name in names] + [site.top, site.root, site.root / "job_7"]
    for count in itertools.count(1):
        failing = ["strace", "-f", f"-o{trace}", "-etrace=openat", f"-einject=openat:error=EIO:when={count}"]
        site.write("node1.log", "")
        yield run_beside_leak(site, command, under=[*failing, *(f"-P{path}" for path in paths), "-equiet=all"])
        if "INJECTED" not in trace.read_text():
            break
        for leftover in site.state.glob("7.*"):
            leftover.unlink()
    assert count > 10


@pytest.mark.thorough
def test_no_failure_to_open_a_file_fails_a_step(site):
    assert {done.returncode for done in with_each_failure_to_open(site, "plugin")} == {0}


@pytest.mark.thorough
def test_after_a_failure_to_open_a_file_the_epilog_has_cleaned_the_job_or_logged_why_not(site):
    for done in with_each_failure_to_open(site, "epilog"):
        assert done.returncode == 0, done
        assert not (site.root / "job_7").exists() or "Input/output error" in site.log()


def test_after_a_failure_to_open_a_file_the_exit_code_of_a_sweep_says_what_became_of_the_job(site):
    codes = set()
    for done in with_each_failure_to_open(site, "sweep"):
        could_not_run = "Input/output error" in done.stderr
        job_has_failed = "Input/output error" in done.stdout
        assert done.returncode == (2 if could_not_run else 1 if job_has_failed else 0), done
        # A job that has failed may have been finished by the follower since.
        assert job_has_failed or (site.root / "job_7").exists() == could_not_run, done
        codes.add(done.returncode)
    assert codes == {0, 1, 2}
