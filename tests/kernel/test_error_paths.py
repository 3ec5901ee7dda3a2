# SPDX-License-Identifier: GPL-2.0-or-later
"""Whatever fails, nothing crashes. In the sanitized build this also finds each misuse of memory on the way out."""

import itertools

import pytest

from harness.site import epilog_variables, in_cgroup

COMMANDS = ["status", "sweep", "release", "why", "why 7", "check", "gres", "doctor", "epilog", "health", "plugin"]

# Each is a file's name and its text. No text makes it a folder.
BROKEN_FILES = [
    ("slurm.conf", None),
    ("slurm.conf", "\0\0\0"),
    ("slurm.conf", "Include slurm.conf\n"),
    ("slurm.conf", "NodeName=node[9-\n"),
    ("cgroup.conf", "CgroupMountpoint=/nonexistent\n"),
    ("plugstack.conf", "optional spank_cgreap.so Timeout=soon\n"),
    ("gres.conf", "Name=gpu File=/dev/gpu[\n"),
    ("state", "a file in place of the folder"),
    ("state/node1/7.progress", "1 outcome job=7 result=\xff began=99999999999999999999 .\n1 vic"),
    ("squeue", "#!/nonexistent\n"),
]


def command_line(site, command):
    if command == "plugin":
        plugin, socket = site.build / "spank_cgreap.so", site.home / "spool/node1_7.0"
        in_step = in_cgroup(site.root / "job_7/step_0/user/task_0")
        return [*in_step, site.build / "spank_host", plugin, socket, f"StateDir={site.state.parent}"]
    if command in ("epilog", "health"):
        return site.cgreap_command(name=f"cgreap-{command}")
    return site.cgreap_command(*command.split())


def assert_no_crash(site, command, under=(), **variables):
    if not (site.root / "job_7/step_0/user/task_0").exists():
        (site.root / "job_7/step_0/user/task_0").mkdir(parents=True)
    reports = f"log_path={site.home}/sanitizer:detect_leaks=0"
    variables |= epilog_variables(7) | {"ASAN_OPTIONS": reports, "UBSAN_OPTIONS": reports}
    done = site.run([*under, *command_line(site, command)], **variables)
    assert [report.read_text() for report in site.home.glob("sanitizer.*")] == []
    assert done.returncode in ((0,) if command in ("plugin", "epilog") else (0, 1, 2, 3)), done
    return done


def test_a_missing_slurm_conf(site):
    for command in COMMANDS:
        done = assert_no_crash(site, command, SLURM_CONF="/nonexistent")
        assert command == "epilog" or "/nonexistent" in done.stdout + done.stderr


@pytest.mark.parametrize(("name", "text"), BROKEN_FILES, ids=range(len(BROKEN_FILES)))
def test_a_broken_file(site, name, text):
    if text is None:
        (site.home / name).unlink()
        (site.home / name).mkdir()
    else:
        site.write(name, text)
    for command in COMMANDS:
        assert_no_crash(site, command)


@pytest.mark.parametrize("command", ["plugin", "sweep", "epilog"])
def test_each_failure_to_open_a_file_of_the_site(site, command):
    trace = site.home / "trace"
    names = ["slurm.conf", "cgroup.conf", "cgreap.conf", "plugstack.conf", "spool", "state", "state/node1"]
    paths = [site.home / name for name in names] + [site.top, site.root, site.root / "job_7"]
    for count in itertools.count(1):
        failing = ["strace", "-f", f"-o{trace}", "-etrace=openat", f"-einject=openat:error=EIO:when={count}"]
        assert_no_crash(site, command, under=[*failing, *(f"-P{path}" for path in paths), "-equiet=all"])
        if "INJECTED" not in trace.read_text():
            break
        for leftover in site.state.glob("7.*"):
            leftover.unlink()
    assert count > 10
