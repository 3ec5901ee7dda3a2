# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs that leave things on a node, and the steps of trying one in jobs."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.census import FOLDERS, Thing, census
from harness.logs import log_entries
from harness.node import PAUSE, STATE, Node
from harness.waiting import wait_until

RECOMMENDED = {
    "CleanDirs": "/dev/shm,/tmp",
    "CleanIPC": "yes",
    "KillStrays": "job",
    "Drain": "yes",
    "Resume": "yes",
    "JobOutput": "yes",
}

# What the programs need is installed here.
SHARE = "/opt/programs"
JOB_TIMEOUT = 180


@dataclass(frozen=True)
class Program:
    name: str
    # A job's script that leaves the program running. $COPY is empty, except in the second of two overlapping jobs.
    start: str
    # A job's script that fails unless the program works.
    check: str
    # A job's script that ends the program in good order, where the next user depends on that.
    stop: str = ""
    # The census must show a thing whose text matches each of these while the program runs.
    makes: tuple[str, ...] = ()
    # Programs to install in SHARE, by name.
    files: Mapping[str, str] = field(default_factory=dict)
    # Root runs these two before the first job and after the last.
    set_up: str = ""
    clean_up: str = ""
    job_options: str = ""
    slurm: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    # A quick program is in every guest. The others are only in that of Debian 13.
    quick: bool = False


# The harness submits with root's environment, so this first makes it the user's own.
_JOB_PREAMBLE = """
set -e
export USER=$SLURM_JOB_USER LOGNAME=$SLURM_JOB_USER HOME=/home/$SLURM_JOB_USER
PORT=$((20000 + SLURM_JOB_ID))

# Repeats a command until it succeeds. It gives up when the process with the given pid has gone.
retry_while_alive() {
    until "${@:2}"; do
        kill -0 "$1"
        sleep 0.3
    done
}

# The job's coprocess answers each line with "works".
ask_coprocess() {
    echo >&"${COPROC[1]}"
    read -r answer <&"${COPROC[0]}"
    [ "$answer" = works ]
}
"""

_MPI_RANK = """#!/usr/bin/python3
import sys
from mpi4py import MPI

world = MPI.COMM_WORLD
while world.bcast(world.rank == 0 and sys.stdin.readline()):
    total = world.allreduce(world.rank + 1)
    if world.rank == 0:
        print("works" if total == 3 else "fails", flush=True)
"""

# Each new worker opens the memory, the semaphore and the manager's socket by name.
_MULTIPROCESSING = """#!/usr/bin/python3
import multiprocessing.util
import sys
from multiprocessing.shared_memory import SharedMemory


def work(memory, semaphore, results):
    with semaphore:
        results.append(bytes(memory.buf[:5]).decode())


if __name__ == "__main__":
    # Python 3.9 gives the manager an abstract socket, and so makes its folder only when it is asked to.
    if sys.version_info < (3, 10):
        multiprocessing.util.get_temp_dir()
    manager = multiprocessing.get_context("fork").Manager()
    results = manager.list()
    spawning = multiprocessing.get_context("spawn")
    semaphore = spawning.Semaphore()
    memory = SharedMemory(create=True, size=1 << 20)
    memory.buf[:5] = b"works"
    for _ in sys.stdin:
        worker = spawning.Process(target=work, args=(memory, semaphore, results))
        worker.start()
        worker.join()
        print(results.pop(), flush=True)
"""

_MAKE_DATA = f"""
mkdir -p {SHARE}/data
echo works >{SHARE}/data/answer
head -c 1M /dev/zero >{SHARE}/data/large
"""

_STAGE_DATA = f"""
mkdir -p /dev/shm/$USER
(
    flock 9
    if [ ! -e /dev/shm/$USER/data.done ]; then
        cp -r {SHARE}/data /dev/shm/$USER/
        touch /dev/shm/$USER/data.done
    fi
) 9>/dev/shm/$USER/lock
"""

# In a rootless store, the files of user 100 belong to a subordinate id.
MAKE_IMAGE = f"""
mkdir -p {SHARE}/image/{{bin,www}}
cp /usr/bin/busybox {SHARE}/image/bin
echo works >{SHARE}/image/www/answer
chown -R 100:100 {SHARE}/image/www
tar -C {SHARE}/image --numeric-owner -cf {SHARE}/image.tar .
"""
_WEB_SERVER = "--detach --network=host --user=100 localhost/web /bin/busybox httpd -f -p 127.0.0.1:$PORT -h /www"
_ASK_WEB_SERVER = "curl -fsS --retry 5 --retry-connrefused http://127.0.0.1:$PORT/answer | grep -x works"


def _start_podman(command: str = "podman") -> str:
    return f"""
        {command} image exists localhost/web || {command} import -q {SHARE}/image.tar localhost/web
        {command} run --name=job$SLURM_JOB_ID {_WEB_SERVER}
    """


def _check_podman(command: str = "podman") -> str:
    """The running container still answers, and the store can start another."""
    return f"""
        {_ASK_WEB_SERVER}
        {command} run --rm --network=host localhost/web /bin/busybox grep -x works /www/answer
    """


_PODMAN_IN_TMP = "podman --root=/tmp/$USER/store"
_REMOVE_PODMAN_STORES = "rm -rf /home/{alice,bob}/{.local/share,.config,.cache}/containers"

_LINGERING_PROLOG = """#!/bin/sh
PATH=/usr/bin
loginctl enable-linger "$SLURM_JOB_USER"
systemctl start "user@$SLURM_JOB_UID"
"""

START_DOCKER = f"""
mkdir -p /etc/docker
echo '{{"bridge": "none", "iptables": false, "ip6tables": false, "ip-forward": false}}' >/etc/docker/daemon.json
systemctl start docker
# Slurm caches the groups of a user, so it would not notice a new member of the group docker.
chmod 666 /run/docker.sock
docker import {SHARE}/image.tar localhost/web
"""
STOP_DOCKER = """
docker ps -aq | xargs -r docker rm -f
docker rmi localhost/web
systemctl stop docker.socket docker containerd
rm /etc/docker/daemon.json
"""

_SSH_PORT = 2222
SSH = f"ssh -n -F {SHARE}/ssh_config 127.0.0.1"
_SSH_CONFIG = f"""
Port {_SSH_PORT}
IdentityFile {SHARE}/key.%u
KexAlgorithms curve25519-sha256
BatchMode yes
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
"""
_SSHD_CONFIG = f"""
ListenAddress 127.0.0.1:{_SSH_PORT}
PidFile none
AuthorizedKeysFile {SHARE}/key.%u.pub
UsePAM yes
PAMServiceName sshd-for-jobs
"""

# Launchers that do not know Slurm start their workers like this. ssh passes none of the job's variables on.
_SSH_WORKER = """#!/bin/sh
mkdir "/tmp/worker.$1"
echo works >"/tmp/worker.$1/answer"
nohup sleep 1000 >/dev/null 2>&1 &
echo $! >"/tmp/worker.$1/pid"
"""


def _ssh_program(name: str, pam_line: str, cgroup: str, settings: Mapping[str, str]) -> Program:
    """The jobs log in to a second sshd, because the harness depends on the first."""
    return Program(
        name,
        files={"ssh-worker": _SSH_WORKER, "ssh_config": _SSH_CONFIG, "sshd_config": _SSHD_CONFIG},
        set_up=f"""
            for user in alice bob; do
                ssh-keygen -q -t ed25519 -N '' -f {SHARE}/key.$user
                chown $user {SHARE}/key.$user
            done
            printf '%s\\n' {{auth,account,session}}' required pam_unix.so' '{pam_line}' >/etc/pam.d/sshd-for-jobs
            systemd-run -q -u sshd-for-jobs -p Type=notify -p KillMode=process /usr/sbin/sshd -D -f {SHARE}/sshd_config
        """,
        start=f"{SSH} {SHARE}/ssh-worker $SLURM_JOB_ID",
        check=f'{SSH} "cd /tmp/worker.$SLURM_JOB_ID && xargs kill -0 <pid && grep -x works answer"',
        makes=("file /tmp/worker", f"sleep 1000 in .*{cgroup}"),
        clean_up="systemctl stop sshd-for-jobs; rm /etc/pam.d/sshd-for-jobs",
        settings=settings,
    )


_TABLE = (
    Program(
        "python",
        files={"workers.py": _MULTIPROCESSING},
        start=f"coproc {SHARE}/workers.py",
        check="ask_coprocess",
        makes=("file /dev/shm/psm_", "file /dev/shm/sem.mp-", "file /tmp/pymp-"),
        quick=True,
    ),
    # A server that two jobs share dies with the first of them, so each job has its own.
    Program(
        "tmux",
        start="tmux -L job$SLURM_JOB_ID new-session -d -s work sleep 1000",
        check="tmux -L job$SLURM_JOB_ID has-session -t work",
        makes=("file /tmp/tmux-1001/job", "process .* tmux"),
        quick=True,
    ),
    # A mount that two jobs share dies with the first of them, so the second job has its own.
    Program(
        "squashfuse",
        set_up=f"{_MAKE_DATA}\nmodprobe fuse\nmksquashfs {SHARE}/data {SHARE}/env.squashfs -quiet -no-progress",
        start=f"mkdir -p /tmp/$USER/env$COPY\nsquashfuse {SHARE}/env.squashfs /tmp/$USER/env$COPY",
        check=f"diff -r {SHARE}/data /tmp/$USER/env$COPY",
        makes=("mount /tmp/alice/env",),
        quick=True,
    ),
    Program(
        "staging",
        set_up=_MAKE_DATA,
        start=_STAGE_DATA,
        check=f"diff -r {SHARE}/data /dev/shm/$USER/data",
        makes=("file /dev/shm/alice/data.done", "file /dev/shm/alice/data/large"),
        job_options="--array=1",
        quick=True,
    ),
    Program(
        "openmpi",
        files={"rank.py": _MPI_RANK},
        start=f"coproc mpirun -n 2 --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm {SHARE}/rank.py",
        check="ask_coprocess",
        makes=("file /dev/shm/sm_segment", "file /tmp/"),
    ),
    # The registry answers the greeting of the RMI protocol with N. Tools such as jps need the file.
    Program(
        "jvm",
        start="""
            rmiregistry -J-Xint $PORT &
            jvm=$!
            retry_while_alive $jvm eval ': 2>/dev/null <>/dev/tcp/127.0.0.1/$PORT'
        """,
        check=r"""
            exec 3<>/dev/tcp/127.0.0.1/$PORT
            printf 'JRMI\0\2K' >&3
            read -r -n 1 answer <&3
            [ "$answer" = N ]
            [ -s /tmp/hsperfdata_$USER/$jvm ]
        """,
        makes=("file /tmp/hsperfdata_alice/",),
    ),
    Program(
        "xvfb",
        start="""
            export DISPLAY=:99$COPY
            Xvfb $DISPLAY -noreset -screen 0 320x240x8 -extension GLX &
            server=$!
            retry_while_alive $server setxkbmap -query
        """,
        check="setxkbmap -query\n[ -S /tmp/.X11-unix/X99$COPY ]",
        stop="kill $server\nwait $server",
        makes=("file /tmp/.X99-lock", "file /tmp/.X11-unix/X99"),
    ),
    Program(
        "podman",
        set_up=MAKE_IMAGE,
        start=_start_podman(),
        check=_check_podman(),
        makes=("file /tmp/storage-run-1001", "process .* uid=100099 .*httpd"),
        clean_up=_REMOVE_PODMAN_STORES,
    ),
    Program(
        "podman-tmp",
        set_up=MAKE_IMAGE,
        start=_start_podman(_PODMAN_IN_TMP),
        check=_check_podman(_PODMAN_IN_TMP),
        makes=("file /tmp/alice/store/.* uid=100099", "process .* uid=100099 .*httpd"),
        clean_up=_REMOVE_PODMAN_STORES,
    ),
    Program(
        "podman-linger",
        files={"prolog": _LINGERING_PROLOG},
        set_up=MAKE_IMAGE,
        start=f"export XDG_RUNTIME_DIR=/run/user/$UID\n{_start_podman()}",
        check=_check_podman(),
        makes=("process .* uid=100099 .*httpd.* in .*/user@1001.service/",),
        clean_up=f"loginctl disable-linger alice bob\n{_REMOVE_PODMAN_STORES}",
        slurm={"Prolog": f"{SHARE}/prolog"},
    ),
    Program(
        "docker",
        set_up=MAKE_IMAGE + START_DOCKER,
        start=f"docker run {_WEB_SERVER}",
        check=_ASK_WEB_SERVER,
        makes=("container ",),
        clean_up=STOP_DOCKER,
    ),
    # pam_systemd would take the login out of the job again, so sites leave it out.
    _ssh_program(
        "ssh-adopted",
        pam_line="account required pam_slurm_adopt.so service=sshd-for-jobs nodename=node1",
        cgroup="/step_extern/",
        settings={},
    ),
    _ssh_program(
        "ssh-plain",
        pam_line="session required pam_systemd.so",
        cgroup="/session-",
        settings={"KillStrays": "user"},
    ),
)
PROGRAMS = {program.name: program for program in _TABLE}

# The subordinate ids of the guest's users begin at 100000.
_END_JOBS_AND_PROCESSES = """
scancel --partition=main
while [ -n "$(squeue -h)" ]; do sleep 0.3; done
ps -e -o pid=,ruid= | awk '$2 == 1001 || $2 == 1002 || $2 >= 100000 {print $1}' | xargs -r kill -KILL
"""
_REMOVE_THE_REST = f"""
if [ -e /run/user/1001 ] || [ -e /run/user/1002 ]; then
    loginctl terminate-user alice
    loginctl terminate-user bob
    systemctl stop user{{,-runtime-dir}}@{{1001,1002}}
    systemctl reset-failed
fi
awk '$4 ~ /user_id=100[12],/ {{print $2}}' /proc/mounts | xargs -r umount --lazy
find {FOLDERS} -mindepth 1 \\( -user alice -o -user bob -o -uid +99999 \\) -prune -exec rm -rf {{}} +
rm -rf {SHARE}
"""


class Trial:
    """One program on one node. `Node.reset` undoes all of it."""

    def __init__(self, node: Node, program: Program, plugin: bool, slurm: Mapping[str, str] | None = None) -> None:
        self.node = node
        self.program = program
        node.afterwards("\n".join((_END_JOBS_AND_PROCESSES, program.clean_up, _REMOVE_THE_REST)))
        for name, text in program.files.items():
            node.write(f"{SHARE}/{name}", text, mode="755")
        node.run(program.set_up)
        node.configure(plugin, slurm={**program.slurm, **(slurm or {})}, settings={**RECOMMENDED, **program.settings})
        self._before = census(node)

    def script(self, pause: bool = False, copy: str = "") -> str:
        """A job that starts the program and checks it. If it pauses, it checks again afterwards."""
        steps = [_JOB_PREAMBLE, f"COPY={copy}", self.program.start, self.program.check]
        if pause:
            steps += [PAUSE, self.program.check]
        return "\n".join([*steps, self.program.stop])

    def _submit(self, script: str, user: str) -> int:
        return self.node.submit(script, f"--mem=800 {self.program.job_options}", user)

    def start(self, copy: str = "") -> int:
        """A job of alice's in which the program works, and that waits for `finish`."""
        job = self._submit(self.script(pause=True, copy=copy), "alice")
        try:
            self.node.wait_for_pause(job, JOB_TIMEOUT)
        except TimeoutError:
            raise AssertionError(f"{self.program.name} did not start:\n{self.node.output(job)}") from None
        return job

    def finish(self, job: int) -> str:
        """The job's final state, after it has checked the program again."""
        self.node.let_go(job)
        return self.node.wait_for_end(job, JOB_TIMEOUT)

    def run(self, user: str) -> str:
        """The final state of a job that starts the program, checks it and ends."""
        return self.node.wait_for_end(self._submit(self.script(), user), JOB_TIMEOUT)

    def kill_hard(self, job: int) -> None:
        """All of the job's processes are stopped first, so that none can tidy up after another."""
        self.node.run(f"""
            in_job=$(find {self.node.job_dir(job)} -name cgroup.procs -exec cat {{}} +)
            pids=$(ps -o pid=,ruid= $in_job | awk '$2 != 0 {{print $1}}')
            [ -n "$pids" ]
            kill -STOP $pids || true
            kill -KILL $pids || true
            scancel {job} || true
        """)
        self.node.wait_for_end(job)

    def wait_for_cgreap(self, job: int) -> None:
        """Slurm does not wait for all that cgreap does. The last thing is the job's line, or a wait with its cache."""
        keeps_cache = f"grep -s reason=shared_cache {STATE}/{job}.progress || true"
        wait_until(lambda: log_entries(self.node.log(), job) or self.node.run(keeps_cache))

    def changes(self) -> set[Thing]:
        """What has come or gone since before the first job."""
        return census(self.node) ^ self._before

    def lasting_changes(self, timeout: float = 45) -> set[Thing]:
        """The changes once only containers are among them, which nothing is to remove, or else after the timeout."""
        changes: set[Thing] = set()

        def only_containers_differ() -> bool:
            nonlocal changes
            changes = self.changes()
            return all(thing.kind == "container" for thing in changes)

        with contextlib.suppress(TimeoutError):
            wait_until(only_containers_differ, timeout, pause=0.5)
        return changes
