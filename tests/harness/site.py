# SPDX-License-Identifier: GPL-2.0-or-later
"""A pretend Slurm node on this machine's own kernel, inside a private cgroup that is removed again."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.logs import log_entries
from harness.waiting import wait_until

STEP_DIRS = ("step_0", "step_0/slurm", "step_0/user", "step_0/user/task_0")

# Goes before strace, because LeakSanitizer fails in a process that is traced.
WITHOUT_LEAK_CHECK = ("env", "ASAN_OPTIONS=detect_leaks=0")


def cgroup2_mount() -> Path | None:
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return next((Path(point) for _, point, kind, *_ in mounts if kind == "cgroup2" and os.access(point, os.W_OK)), None)


def pids_of(command_pattern: str) -> list[int]:
    found = subprocess.run(["pgrep", "-f", command_pattern], capture_output=True, text=True)
    # Status 1 says that no process matches.
    if found.returncode != 1:
        found.check_returncode()
    return [int(pid) for pid in found.stdout.split()]


class Site:
    def __init__(self, build: Path, mount: Path) -> None:
        self.build = build.resolve()
        self.home = Path(tempfile.mkdtemp(prefix="cgreap-"))
        self.top = mount / self.home.name
        self.root = self.top / "system.slice/node1_slurmstepd.scope"
        self.state = self.home / "state/node1"
        self.environment = {"SLURM_CONF": str(self.home / "slurm.conf"), "PATH": os.environ["PATH"]}
        self._processes: list[subprocess.Popen[bytes]] = []
        (self.root / "system").mkdir(parents=True)
        (self.home / "spool").mkdir()
        self.write(
            "slurm.conf",
            f"SlurmdSpoolDir={self.home}/spool\nSlurmdLogFile={self.home}/%n.log\n"
            f"NodeName=node1 NodeHostname={socket.gethostname().split('.')[0]}\n",
        )
        self.write("cgroup.conf", f"CgroupMountpoint={self.top}\n")
        self.write("cgreap.conf", f"StateDir={self.state.parent}\nSlurmBinDir={self.home}\nTimeout=1s\n")
        self.controller_has()
        self.controller_shows_node("idle|none")

    def close(self) -> None:
        (self.top / "cgroup.kill").write_text("1")
        for process in self._processes:
            process.kill()
            process.wait()
        remove = ["find", str(self.top), "-depth", "-type", "d", "-delete"]
        wait_until(lambda: subprocess.run(remove, capture_output=True).returncode == 0)
        shutil.rmtree(self.home, ignore_errors=True)

    def write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def add_settings(self, **settings: str) -> None:
        with (self.home / "cgreap.conf").open("a") as conf:
            conf.writelines(f"{key}={value}\n" for key, value in settings.items())

    def add_to_slurm_conf(self, line: str) -> None:
        with (self.home / "slurm.conf").open("a") as conf:
            conf.write(f"{line}\n")

    def background_processes(self) -> list[int]:
        """This site's workers and its follower."""
        return pids_of(f"config={self.home}/")

    def followers(self) -> list[int]:
        return pids_of(f"sweep --follow --config={self.home}/")

    def kill_follower(self) -> None:
        """For a test of what a sweep does with the work that the follower has."""
        wait_until(lambda: self.followers() and self.background_processes() == self.followers(), pause=0.02)
        for pid in self.followers():
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not self.background_processes(), pause=0.02)

    def use_plain_root(self) -> None:
        """As a Slurm from source names it, without the node's name."""
        (self.root / "system").rmdir()
        self.root.rmdir()
        self.root = self.root.with_name("slurmstepd.scope")
        (self.root / "system").mkdir(parents=True)

    def results(self, job: int) -> list[str]:
        return [entry["result"] for entry in log_entries(self.log(), job)]

    def record_of_user(self, job: int, uid: int) -> None:
        """For a run that begins now."""
        self.write("plugstack.conf", "optional spank_cgreap.so\n")
        self.write(f"state/node1/{job}.record", f"1 run uid={uid} started={int(time.time() * 1000)} .\n")
        # A file's time is taken from a clock that lags by a tick.
        time.sleep(0.03)

    def prolog(self, job: int, uid: int, under: Sequence[str] = ()) -> None:
        variables = {"SLURM_JOB_ID": str(job), "SLURM_JOB_UID": str(uid), "SLURM_JOB_GID": str(uid)}
        done = self.run([*under, *self.cgreap_command(name="cgreap-prolog")], **variables)
        if done.returncode != 0 or done.stderr:
            raise RuntimeError(done.stderr)

    def user_has(self, *lines: str) -> None:
        self.command(
            "squeue", "\n".join(f"echo '{line}'" for line in ("JOBID|STATE|START_TIME|END_TIME|NODELIST|", *lines))
        )

    def command(self, name: str, script: str) -> None:
        """Stands in for one of Slurm's commands."""
        self.write(name, f"#!/bin/sh\nPATH=/usr/bin:/bin\necho {name} >>{self.home}/requests\n{script}\n")
        (self.home / name).chmod(0o755)

    def controller_has(self, *lines: str) -> None:
        self.command("squeue", "\n".join(f"echo '{line}'" for line in ("JOBID|NODELIST|", *lines)))

    def controller_shows_node(self, state_and_reason: str, comment: str = "(null)") -> None:
        """Until scontrol drains or resumes it. What scontrol is told shows in `updates`."""
        shown = self.home / "shown"
        shown.write_text(f"{state_and_reason}\n")
        self.command("sinfo", f"case $* in *Comment*) echo '{comment}' ;; *) cat {shown} ;; esac")
        self.command(
            "scontrol",
            f"""
            case $3 in
                State=UNDRAIN) echo 'idle|none' >{shown} ;;
                State=DRAIN) echo "drained|${{4#Reason=}}" >{shown} ;;
            esac
            echo "$@" >>{self.home}/updates
            """,
        )

    def updates(self) -> list[str]:
        updates = self.home / "updates"
        return updates.read_text().splitlines() if updates.exists() else []

    def requests(self) -> list[str]:
        requests = self.home / "requests"
        return requests.read_text().split() if requests.exists() else []

    def job(self, job: int | str) -> Path:
        directory = self.root / (f"job_{job}" if isinstance(job, int) else job)
        for name in ("", *STEP_DIRS):
            os.mkdir(directory / name)
        return directory

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        self._processes.append(subprocess.Popen(command, **options))
        return self._processes[-1]

    def task(self, cgroup: Path, name: str = "sleep", title: str = "sleep", user: int = 0) -> subprocess.Popen[bytes]:
        self.home.chmod(0o755)
        program = self.home / name
        if not program.exists():
            program.symlink_to("/bin/sleep")
        process = self.start([title, "1000"], executable=program, user=user)
        (cgroup / "cgroup.procs").write_text(str(process.pid))
        return process

    def busy_job(self, job: int | str) -> tuple[Path, subprocess.Popen[bytes]]:
        directory = self.job(job)
        return directory, self.task(directory / STEP_DIRS[-1])

    def stepd_socket(self, job: int) -> socket.socket:
        """Closing it leaves the file, as a killed slurmstepd does."""
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(self.home / f"spool/node1_{job}.0"))
        listener.listen()
        return listener

    def exiting_stepd(self, job: int) -> subprocess.Popen[bytes]:
        """One that has closed its socket already."""
        return self.task(self.root / "system", "slurmstepd", f"slurmstepd: [{job}.batch]")

    def record(self, job: int) -> None:
        """As the plugin would."""
        self.write("plugstack.conf", "optional spank_cgreap.so\n")
        self.write(f"state/node1/{job}.record", "1 run uid=5 started=1 .\n")

    def cgreap_command(self, *arguments: str, name: str = "cgreap") -> list[str]:
        return [str(self.build / name), f"--config={self.home}/cgreap.conf", *arguments]

    def plugin_command(self, *arguments: str) -> list[str]:
        """Calls the plugin for a step of job 7. It finds the companion where that would be installed."""
        host = [self.build / "spank_host", self.build / "spank_cgreap.so", self.home / "spool/node1_7.0"]
        # The plugin passes no ASAN_OPTIONS on, and LeakSanitizer fails in a process that is traced.
        options = f"ASAN_OPTIONS=detect_leaks=0:log_path={self.home}/sanitizer"
        for name in ("cgreap", "cgreap-prolog", "cgreap-epilog"):
            if not (self.home / "sbin" / name).exists():
                self.write(f"sbin/{name}", f'#!/bin/sh\n{options} exec {self.build}/{name} "$@"\n')
                (self.home / "sbin" / name).chmod(0o755)
        installed = in_own_mounts(f"mount --bind {self.home}/sbin /usr/local/sbin")
        return [*installed, *map(str, host), f"StateDir={self.state.parent}", *arguments]

    def run(self, command: Sequence[str], **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, env=self.environment | variables, capture_output=True, text=True, timeout=60)

    def cgreap(self, *arguments: str, under: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        return self.run([*under, *self.cgreap_command(*arguments)])

    def cgreap_json(self, *arguments: str) -> dict[str, Any]:
        return dict(json.loads(self.cgreap(*arguments, "--json").stdout))

    def epilog(self, job: int, *arguments: str, under: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        return self.run([*under, *self.cgreap_command(*arguments, name="cgreap-epilog")], **epilog_variables(job))

    def log(self) -> str:
        log = self.home / "node1.log"
        return log.read_text() if log.exists() else ""

    def without_call(self, call: str) -> list[str]:
        """Put before a command, runs it as on a kernel that lacks this system call."""
        failing = [f"-etrace={call}", f"-einject={call}:error=ENOSYS"]
        return [*WITHOUT_LEAK_CHECK, "strace", "-f", "-bexecve", f"-o{self.home}/trace", *failing]

    def was_fault_injected(self) -> bool:
        return "INJECTED" in (self.home / "trace").read_text()

    def outcome(self, job: int) -> dict[str, str]:
        return wait_until(lambda: log_entries(self.log(), job), timeout=20, pause=0.02)[-1]


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def in_own_mounts(script: str) -> list[str]:
    """Put before a command, runs it after the script in a mount namespace of its own."""
    return ["unshare", "-m", "sh", "-c", f'{script}; exec "$@"', "sh"]


def in_cgroup(cgroup: Path) -> list[str]:
    return ["sh", "-c", f'echo 0 >{cgroup}/cgroup.procs; exec "$@"', "sh"]


def epilog_variables(job: int) -> dict[str, str]:
    return {"SLURM_JOB_ID": str(job), "SLURM_JOB_USER": "alice", "SLURM_SCRIPT_CONTEXT": "epilog_slurmd"}
