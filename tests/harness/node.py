# SPDX-License-Identifier: GPL-2.0-or-later
"""A Slurm node in a guest: its configuration, its jobs, and what its kernel shows of them."""

import json
import re
import shlex
import subprocess
from collections.abc import Mapping
from typing import Any

from harness.guest import Guest, GuestError
from harness.logs import log_entries
from harness.slurm_files import EPILOG, GPUS, MEMORY, PLUGIN, key_value_lines, slurm_files

MIB = 1 << 20
UIDS = {"alice": 1001, "bob": 1002}
WORK = "/scratch"
LOG = "/var/log/slurm/node1.log"
STATE = "/run/cgreap/node1"

# For a test that waits until the cache of a stream of jobs has gone. By default that takes a minute.
BRIEFLY_WARM = {"KeepWarm": "3s"}
# Any job may be the first to read some program, and then has a cache that is kept for that minute.
PAST_KEEP_WARM = 100

# A job script's way to say that it has come this far, and to wait until the test calls `let_go`.
PAUSE = "mkfifo -m 666 go.$SLURM_JOB_ID 2>/dev/null; touch ready.$SLURM_JOB_ID; read -r _ <>go.$SLURM_JOB_ID"

# A wait stays in the guest, because a call from outside costs more CPU time than most looks do. A look would also
# slow down what it waits for, so for up to a second it is put off while anything else runs. Tests set the clock,
# so the time is the uptime. Only the script itself starts a process.
_WAIT = """
look() {{ {script}
}}
exec {{silence}}<> <(:)
read_clock() {{ read -r now _ </proc/uptime; now=$((10#${{now/./}})); }}
is_guest_busy() {{ read -r _ _ _ tasks _ </proc/loadavg; [[ $tasks != 1/* ]]; }}
read_clock; began=$now
until output=$(look); do
    status=$?
    ((status != 126 && status != 127)) || exit $status
    read_clock
    ((now - began < {hundredths})) || exit 1
    read -rt "0.$((now - began < 800 ? 10 + (now - began) / 10 : 90))" -u $silence
    for _ in {{1..10}}; do is_guest_busy || break; read -rt 0.1 -u $silence; done
done
echo "$output"
"""


def as_user(user: str, command: str) -> str:
    return f"cd {WORK}; setpriv --reuid={user} --regid={user} --init-groups env HOME={WORK} {command}"


class Node:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.run, self.attempt, self.succeeds, self.write = guest.run, guest.attempt, guest.succeeds, guest.write
        self.slurm = guest.configuration.slurm
        self.v1 = guest.configuration.cgroup == "v1"
        self.has_plain_roots = guest.configuration.own_slurm is not None
        v1_name, v2_name = (
            ("slurm", "slurmstepd.scope") if self.has_plain_roots else ("slurm_node1", "node1_slurmstepd.scope")
        )
        # The hierarchy with the memory controller.
        self.root = f"/sys/fs/cgroup/memory/{v1_name}" if self.v1 else f"/sys/fs/cgroup/system.slice/{v2_name}"
        self._files: dict[str, str] = {}
        self._plugin_loaded = False
        self._directories: dict[int, str] = {}
        self._cleanups: list[str] = []
        self._prepare_after_boot()

    def _prepare_after_boot(self) -> None:
        devices = "\n".join(f"mknod -m 666 {path} c {numbers}" for path, numbers in GPUS.items())
        self.run(f"""
            {devices}
            install -d -m 1777 {WORK}
            mkdir -p /var/spool/slurmd/node{{1,2}}
            echo 'SLURMD_OPTIONS="{"" if self.has_plain_roots else "-N node1"}"' >/etc/default/slurmd
            sysctl -q vm.dirty_expire_centisecs=200 vm.dirty_writeback_centisecs=100
            sysctl -q fs.protected_fifos=0 fs.protected_regular=0
            systemctl start munge
        """)

    # Configuration

    def configure(
        self,
        plugin: bool | str = False,
        slurm: Mapping[str, str] | None = None,
        cgroup: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        nodes: int = 1,
        restart: bool = False,
        memory: str = MEMORY,
    ) -> None:
        """Without arguments, stock Slurm. A `plugin` that is text gives the arguments of its line.

        slurmstepd reads plugstack.conf anew for each step and epilog, so taking the plugin out needs no restart.
        """
        files = slurm_files(self.guest.configuration, slurm or {}, cgroup or {}, nodes, memory)
        line = f"optional {PLUGIN} {plugin if isinstance(plugin, str) else ''}\n" if plugin else ""
        ours = {"plugstack.conf": line, "cgreap.conf": key_value_lines(settings or {})}
        self.run(
            "\n".join(f"printf %s {shlex.quote(text)} >/etc/slurm/{name}" for name, text in (files | ours).items())
        )
        if restart or files != self._files or (plugin and not self._plugin_loaded):
            self._restart(nodes, controller_too=files != self._files)
            self._files, self._plugin_loaded = files, bool(plugin)

    def make_root(self) -> None:
        """On v1 Slurm makes its roots only for the first job after a boot, and `leftovers` needs them."""
        if self.v1:
            self.complete("true")
            self.reset()

    def _restart(self, nodes: int, controller_too: bool) -> None:
        self.run(f"""
            systemctl stop slurmd 'slurmd2*'
            systemctl reset-failed
            {"systemctl restart slurmctld" if controller_too else ""}
            systemctl start slurmd
        """)
        if nodes == 2:
            self.run("systemd-run -q -u slurmd2 -p Delegate=yes -p KillMode=process slurmd -D -N node2")
        for number in range(1, nodes + 1):
            self.wait_for_slurmd(number)
        self.wait_for(f"[ $(sinfo -h -N -p main -o %T | grep -cE '^(idle|mixed|allocated|drain[a-z]*)$') = {nodes} ]")

    def reboot(self) -> None:
        """The controller runs in the same guest, so it saves its state first."""
        self.run("systemctl stop slurmctld")
        self.guest.reset()
        self._prepare_after_boot()
        self._cleanups.clear()
        self._restart(nodes=1, controller_too=True)

    def start_user_manager(self) -> None:
        """alice's own systemd, as a login would start it."""
        self.afterwards("systemctl stop user@1001")
        self.write(
            "/etc/systemd/system/user@.service.d/runtime.conf", "[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n"
        )
        self.run("systemctl daemon-reload; systemctl start user@1001")

    def reserve_huge_pages(self, mebibytes: int) -> None:
        """A huge page has 2 MiB on x86-64, and 32 MiB in the arm64 guest."""
        self.afterwards("sysctl -q vm.nr_hugepages=0")
        kibibytes_each = int(self.run("grep ^Hugepagesize: /proc/meminfo").split()[1])
        self.run(f"sysctl -q vm.nr_hugepages={mebibytes * 1024 // kibibytes_each}")

    def forget_configuration(self) -> None:
        """For a test that changed Slurm's files or daemons by itself."""
        self._files = {}

    def afterwards(self, script: str) -> None:
        """Runs the script when the test is over, whatever became of it."""
        self._cleanups.append(script)

    def reset(self) -> None:
        """Ends every job and removes what is left of them, without cgreap."""
        while self._cleanups:
            self.attempt(self._cleanups.pop())
        self.run(f"""
            [ -L /run/systemd/units/invocation:slurmctld.service ] || systemctl start slurmctld
            jobs=$(squeue -a -h -o %A)
            [ -z "$jobs" ] || scancel $jobs 2>/dev/null || true
            pkill -KILL -U alice,bob || true
            while [ -n "$jobs" ]; do sleep 0.3; jobs=$(squeue -a -h -o %A); done
            pkill -KILL '^cgreap' || true
            for attempt in {{1..100}}; do
                left=$({self._list_leftovers(self.root, tops_only=True)})
                [ -n "$left" ] || break
                find $left -name cgroup.procs -execdir cat {{}} + 2>/dev/null | xargs -r kill -KILL 2>/dev/null || true
                find $left -depth -type d -delete 2>/dev/null || sleep 0.1
            done
            [ -z "$left" ]
            find {WORK} /dev/shm -mindepth 1 -delete
            [ ! -d {STATE} ] || find {STATE} -type f ! -name slurmd.lock ! -name kernel -delete
            # A restarted controller starts no job on the node until slurmd has registered again.
            while [[ $(sinfo -h -n node1 -o %T) == unknown* ]] && systemctl -q is-active slurmd; do sleep 0.3; done
            state=$(sinfo -h -o %T)
            [[ $state != *drain* && $state != *down* ]] || scontrol update nodename=node1 state=resume
            rm -f /var/spool/slurmd/node1/cgreap-*
            : >{LOG}
        """)

    # Waiting

    def wait_for(self, script: str, timeout: float = 60) -> str:
        """Returns the script's output once it succeeds. A command after ! would pass by failing, so do not use that."""
        done = self.attempt(_WAIT.format(script=script, hundredths=int(timeout * 100)), timeout=timeout + 120)
        if done.returncode != 0:
            raise TimeoutError(f"not within {timeout} s: {script}\n{done.stderr[-1000:]}")
        return done.stdout.strip()

    def wait_for_none(self, script: str, timeout: float = 60) -> None:
        """Until the script succeeds and prints nothing."""
        self.wait_for(f'found=$({script}) && [ -z "$found" ]', timeout)

    def wait_for_no_process(self, pgrep_options: str, timeout: float = 60) -> None:
        self.wait_for(f"pgrep {pgrep_options}; [ $? = 1 ]", timeout)

    def wait_until_in_service(self, timeout: float = 30) -> None:
        self.wait_for("state=$(sinfo -h -o %T) && [[ $state && $state != *drain* ]]", timeout)

    def wait_for_port(self, port: int, timeout: float = 60) -> None:
        self.wait_for(f"ss -Hltn sport = {port} | grep -q .", timeout)

    def wait_for_slurmd(self, node_number: int = 1) -> None:
        self.wait_for_port(17000 + node_number)

    # Jobs

    def submit(self, script: str, options: str = "", user: str = "alice") -> int:
        command = as_user(user, f"sbatch --parsable -o {WORK}/out.%j {options}")
        return int(self.run(command, stdin=f"#!/bin/bash\n{script}\n".encode()))

    def start(self, script: str = "", options: str = "", user: str = "alice") -> int:
        """A job that has run the script, and waits for `let_go`."""
        job = self.submit(f"{script}\n{PAUSE}", options, user)
        self.wait_for_pause(job)
        return job

    def wait_for_pause(self, job: int, timeout: float = 60) -> None:
        self.wait_for(f"[ -e {WORK}/ready.{job} ] && rm {WORK}/ready.{job}", timeout)
        if self._has_sluid_names and (stepd := self.stepd(job)):
            for name in re.findall(r"/(s[0-9A-Z]{13})/", self.run(f"cat /proc/{stepd}/cgroup")):
                self._directories[job] = name

    def let_go(self, job: int) -> None:
        self.run(f"echo >{WORK}/go.{job}")

    def allocate(self, options: str = "", user: str = "alice") -> int:
        """An allocation with no step."""
        granted = self.run(as_user(user, f"salloc --no-shell {options} 2>&1"))
        return int(re.findall(r"Granted job allocation (\d+)", granted)[0])

    def step(self, job: int, command: str, user: str = "alice") -> subprocess.CompletedProcess[str]:
        return self.attempt(as_user(user, f"srun --jobid={job} {command}"))

    def job_field(self, job: int, field: str) -> str:
        return str(re.findall(rf"\b{field}=(\S*)", self.run(f"scontrol show job {job}"))[0])

    def wait_for_end(self, job: int, timeout: float = 90) -> str:
        """The job's final state, once it has left COMPLETING."""
        going_on = "PENDING|CONFIGURING|RUNNING|SUSPENDED|COMPLETING"
        shown = f"[[ $(scontrol show job {job}) =~ JobState=([A-Z_]+) ]]"
        return self.wait_for(
            f"{shown} && state=${{BASH_REMATCH[1]}} && [[ ! $state =~ {going_on} ]] && echo $state", timeout
        )

    def complete(self, script: str, options: str = "", user: str = "alice") -> int:
        job = self.submit(script, options, user)
        assert self.wait_for_end(job) == "COMPLETED", self.output(job)
        return job

    def finish(self, job: int) -> str:
        self.let_go(job)
        return self.wait_for_end(job)

    def run_again(self, job: int) -> None:
        """Releases a job that was requeued and held. slurmd refuses one in the second in which it was killed."""
        self.wait_for(f"squeue -h -j {job} -o %T | grep -qx PENDING")
        self.run(f"sleep 1.1; scontrol release {job}")
        self.wait_for(f"scontrol update job={job} StartTime=now; squeue -h -j {job} -o %T | grep -qx RUNNING", 180)

    def cancel(self, job: int) -> None:
        self.run(f"scancel {job}")
        self.wait_for_end(job)

    def output(self, job: int) -> str:
        return self.run(f"cat {WORK}/out.{job}")

    def stepd(self, job: int, step: str = "batch") -> str:
        """Its pid, or nothing if there is none."""
        return "".join(self.pids(f"-o -f '^slurmstepd: \\[{job}\\.{step}'"))

    def kill_stepd(self, job: int, step: str = "batch") -> None:
        pid = self.stepd(job, step)
        self.run(f"kill -KILL {pid}")
        self.wait_for(f"[ ! -e /proc/{pid} ]")

    def leak(self, script: str = "sleep 1000 &", options: str = "", user: str = "alice") -> int:
        """A job that has ended after its slurmstepd was killed."""
        job = self.start(script, options, user)
        self.kill_stepd(job)
        self.cancel(job)
        return job

    def outside_jobs(self, command: str, user: str = "alice") -> str:
        """Starts the command as a login would. Returns its pid."""
        return self.run(as_user(user, f"setsid {command}") + " </dev/null &>/dev/null & echo $!")

    def is_alive(self, pid: str) -> bool:
        status = self.run(f"[ -e /proc/self ]; cat /proc/{int(pid)}/status || [ ! -e /proc/{int(pid)} ]")
        return bool(re.search(r"^State:\s[RSDT]", status, re.MULTILINE))

    def node_state(self) -> str:
        """With its reason only if it is out of service, since Slurm may go on showing an old one."""
        # When it is asked for one node, the controller answers with an old count of allocated CPUs.
        shown = self.run("sinfo -h -N -p main -o '%N %T %E' | sed -n 's/^node1 //p'")
        return shown if shown.startswith(("drain", "down", "fail")) else shown.split()[0].rstrip("*")

    def comment(self) -> str:
        return self.run("sinfo -h -n node1 -p main -O Comment:200").replace("(null)", "")

    # What the kernel shows

    def _list_leftovers(self, root: str, tops_only: bool = False) -> str:
        """A script that fails unless it has read all that is below the root, and on v1 below its namesakes."""
        others = ("freezer", "cpuset", "devices", "cpuacct") if self.v1 else ()
        namesakes = " ".join(root.replace("/memory/", f"/{other}/") for other in others)
        # find fails when a directory is removed under it, so it gets more tries.
        return f"""
            roots={root}
            for other in {namesakes}; do [ ! -d $other ] || roots+=" $other"; done
            for try in {{1..20}}; do
                listed=$(find $roots -mindepth 1 -type d ! -name system {"-prune" * tops_only}) && break
                [ -d {root} -a $try -lt 20 ] || exit 2
            done
            printf %s "$listed"
        """

    def leftovers(self, node_name: str = "node1") -> list[str]:
        """Every directory below Slurm's roots that is not Slurm's own."""
        return self.run(self._list_leftovers(self.root.replace("node1", node_name))).splitlines()

    def wait_until_clean(self, timeout: float = PAST_KEEP_WARM) -> None:
        try:
            self.wait_for_none(self._list_leftovers(self.root, tops_only=True), timeout)
        except TimeoutError:
            raise TimeoutError(f"left after {timeout} s: {self.leftovers()[:20]}") from None

    @property
    def _has_sluid_names(self) -> bool:
        """From Slurm 26.05 on, a job's directory on v2 is named after its SLUID."""
        return not self.v1 and self.slurm >= "26.05"

    def dir_name(self, job: int) -> str:
        if not self._has_sluid_names:
            return f"job_{job}"
        if job not in self._directories:
            self._directories[job] = re.findall(r"\bSLUID=(\S+)", self.run(f"scontrol -d show job {job}"))[0]
        return self._directories[job]

    def job_dir(self, job: int, user: str = "alice") -> str:
        """In the hierarchy with the memory controller."""
        return f"{self.root}/uid_{UIDS[user]}/job_{job}" if self.v1 else f"{self.root}/{self.dir_name(job)}"

    def dirs_of(self, job: int) -> list[str]:
        return sorted(path for path in self.leftovers() if re.search(rf"/{self.dir_name(job)}(\.|/|$)", path))

    def pids(self, pgrep_options: str) -> list[str]:
        done = self.attempt(f"pgrep {pgrep_options}")
        # Status 1 says that no process matches.
        if done.returncode > 1 or done.stderr:
            raise GuestError(done)
        return done.stdout.split()

    def processes(self, user: str = "alice") -> list[str]:
        return self.pids(f"-U {user} -r D,R,S,T")

    def memory_stat(self, key: str, directory: str | None = None) -> int:
        """By its v2 name."""
        v1_names = {"anon": "rss", "file": "cache", "file_dirty": "dirty", "file_writeback": "writeback"}
        name = f"total_{v1_names.get(key, key)}" if self.v1 else key
        return int(self.run(f"grep -w ^{name} {directory or self.root}/memory.stat").split()[1])

    def cached(self, path: str) -> int:
        return int(self.run(f"workload cached {path}"))

    def cached_of_each(self, pattern: str) -> list[int]:
        return [int(size) for size in self.run(f"for file in {pattern}; do workload cached $file; done").split()]

    def cold_file(self, name: str, mebibytes: int) -> str:
        """A file that is on disk and not in the cache."""
        path = f"{WORK}/{name}"
        self.run(f"dd if=/dev/zero of={path} bs=1M count={mebibytes} oflag=direct status=none")
        return path

    # What cgreap says

    def log(self) -> str:
        return self.run(f"cat {LOG}")

    def outcome(self, job: int | str, result: str = "removed", timeout: float = PAST_KEEP_WARM) -> dict[str, str]:
        """The log line with that result, once it is there."""
        lines = self.wait_for(f"grep -aE 'cgreap: job={job} (.* )?result={result}( |$)' {LOG}", timeout)
        return [entry for entry in log_entries(lines, job) if entry["result"] == result][-1]

    def epilog_command(self, job: int, user: str = "alice") -> str:
        """What slurmd runs for the job."""
        variables = f"SLURM_JOB_ID={job} SLURM_JOB_UID={UIDS[user]} SLURM_JOB_USER={user}"
        variables += f" SLURM_JOB_SLUID={self.dir_name(job)}"
        return f"env -i {variables} SLURMD_NODENAME=node1 SLURM_SCRIPT_CONTEXT=epilog_slurmd {EPILOG}"

    def cgreap(self, arguments: str) -> subprocess.CompletedProcess[str]:
        return self.attempt(f"cgreap {arguments}")

    def cgreap_json(self, arguments: str) -> dict[str, Any]:
        return dict(json.loads(self.cgreap(f"{arguments} --json").stdout))

    def wait_for_workers(self, timeout: float = PAST_KEEP_WARM) -> None:
        self.wait_for_no_process("'^cgreap'", timeout)
