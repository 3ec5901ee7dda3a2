# SPDX-License-Identifier: GPL-2.0-or-later
"""A throw-away Debian machine in QEMU, reached by ssh on a loopback port and with no route out."""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from harness.waiting import wait_until

SOURCE = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("CGREAP_CACHE", "/var/cache/cgreap-dev"))

# Emulation now and then locks a kernel up while it boots.
BOOT_ATTEMPTS = 3
# These come from bash when it cannot start a command, and from ssh when it cannot reach the guest.
NOT_RUN = (126, 127, 255)


class GuestError(RuntimeError):
    """A script has failed, so nothing may be concluded from its output."""

    def __init__(self, done: subprocess.CompletedProcess[str]) -> None:
        super().__init__(f"exit {done.returncode} from: {done.args}\n{done.stdout}{done.stderr}")


@dataclass(frozen=True)
class Configuration:
    slurm: str
    cgroup: str
    suite: str
    architecture: str = "x86_64"
    # A Slurm that was built from source. It has plain root names, and takes the place of Debian's.
    own_slurm: Path | None = None
    # A kernel image with its drivers built in. It takes the place of Debian's.
    own_kernel: Path | None = None

    def with_own_slurm(self, folder: Path) -> "Configuration":
        header = (folder / "include/slurm/slurm_version.h").read_text()
        number = int(re.findall(r"#define SLURM_VERSION_NUMBER +(\w+)", header)[0], 16)
        return replace(self, slurm=f"{number >> 16}.{number >> 8 & 255:02}", own_slurm=folder)

    @property
    def name(self) -> str:
        return f"{self.slurm}-{'arm64' if self.is_arm64 else self.cgroup}"

    @property
    def is_arm64(self) -> bool:
        return self.architecture == "aarch64"


CONFIGURATIONS = {
    configuration.name: configuration
    for configuration in (
        Configuration("20.11", "v1", "bullseye"),
        Configuration("22.05", "v1", "bookworm"),
        Configuration("22.05", "v2", "bookworm"),
        Configuration("24.11", "v2", "trixie"),
        Configuration("24.11", "v2", "trixie-arm64", "aarch64"),
        Configuration("26.05", "v2", "forky"),
    )
}


def _take_cpu() -> IO[str]:
    """Waits until fewer guests run on this machine than it has CPUs."""

    def free_slot() -> IO[str] | None:
        for number in range(os.cpu_count() or 1):
            slot = (CACHE / f"guest{number}.lock").open("w")
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return slot
            except BlockingIOError:
                slot.close()
        return None

    return wait_until(free_slot, timeout=3600, pause=0.5)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Guest:
    def __init__(self, configuration: Configuration, has_parallel_cpus: bool = False) -> None:
        """By default its two CPUs take turns on one of this machine's, which costs a quarter less CPU time."""
        self.configuration = configuration
        self._emulation = "tcg,thread=multi" if has_parallel_cpus else "tcg,thread=single"
        self._home = CACHE / configuration.suite
        self._slot = _take_cpu()
        self._scratch = Path(tempfile.mkdtemp(prefix="cgreap-guest-"))
        self._port = _free_port()
        self.ssh = [
            *("ssh", "-F", "none", "-p", str(self._port), "-i", str(self._home / "key")),
            *("-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR"),
            *("-o", "BatchMode=yes", "-o", "ConnectTimeout=5", "-o", "KexAlgorithms=curve25519-sha256"),
            *("-o", "ControlMaster=auto", "-o", "ControlPersist=yes", "-o", f"ControlPath={self._scratch}/ssh"),
            "root@127.0.0.1",
        ]
        self._qemu = self._start_qemu()
        try:
            self._wait_for_boot()
            if configuration.own_kernel:
                self.run("ln -sf /bin/true /usr/sbin/modprobe")
            if configuration.own_slurm:
                self.install_own_slurm(configuration.own_slurm)
        except BaseException:
            print(self.console())
            self.stop()
            raise

    def _start_qemu(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self._qemu_command(), stdin=subprocess.DEVNULL)

    def _end_qemu(self) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def _patience_with_boot(self) -> float:
        return 240 if self.configuration.is_arm64 else 150

    def _wait_for_boot(self) -> None:
        for _ in range(BOOT_ATTEMPTS - 1):
            try:
                wait_until(self._is_up, self._patience_with_boot(), pause=0.5)
                return
            except TimeoutError:
                print(f"The guest has locked up, and boots again. Its console had:\n{self.console()}")
            self._end_qemu()
            self._qemu = self._start_qemu()
        wait_until(self._is_up, self._patience_with_boot(), pause=0.5)

    def _kernel_options(self) -> list[str]:
        if self.configuration.own_kernel:
            return ["-kernel", str(self.configuration.own_kernel)]
        return ["-kernel", str(self._home / "kernel"), "-initrd", str(self._home / "initrd")]

    def _qemu_command(self) -> list[str]:
        unified = int(self.configuration.cgroup == "v2")
        if self.configuration.is_arm64:
            # This CPU has 16 KiB pages, and no pointer authentication, which is slow to emulate.
            machine, console = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "neoverse-n1"], "ttyAMA0"
        else:
            machine, console = ["qemu-system-x86_64", "-cpu", "Nehalem"], "ttyS0"
        # With norandmaps a library has the same address in every process, so QEMU translates its code only once.
        kernel_line = (
            f"root=/dev/vda rw console={console} quiet systemd.unified_cgroup_hierarchy={unified} swapaccount=1 "
            "mitigations=off no_timer_check fsck.mode=skip cryptomgr.notests norandmaps init_on_alloc=0"
        )
        # /dev/kvm can exist and still not run a kernel, as in some nested setups, so it is asked for and not guessed.
        is_native = self.configuration.architecture == os.uname().machine
        accelerator = "kvm" if is_native and os.environ.get("CGREAP_KVM") == "1" else self._emulation
        return [
            *("setpriv", "--pdeathsig", "KILL", *machine, "-nodefaults", "-display", "none"),
            *("-accel", accelerator, "-smp", "2", "-m", "2048"),
            *(*self._kernel_options(), "-append", kernel_line),
            *("-drive", f"file={self._home}/disk.img,format=raw,if=virtio,snapshot=on,cache=unsafe"),
            *("-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{self._port}-10.0.2.15:22"),
            *("-device", "virtio-net-pci,netdev=net,romfile=", "-device", "virtio-rng-pci"),
            *("-serial", f"file:{self._scratch}/console"),
        ]

    def _is_up(self) -> bool:
        if self._qemu.poll() is not None:
            raise RuntimeError("QEMU has exited")
        silent = subprocess.DEVNULL
        return subprocess.run([*self.ssh, "true"], stdin=silent, stdout=silent, stderr=silent).returncode == 0

    def reset(self) -> None:
        """As the reset button would, but with the disk written."""
        boot = self.run("cat /proc/sys/kernel/random/boot_id; sync -f /")
        self.run("setsid sh -c 'sleep 1; echo b >/proc/sysrq-trigger' &>/dev/null &")
        subprocess.run([*self.ssh, "-O", "exit"], capture_output=True)
        ask = [*self.ssh[:-1], "-o", "ServerAliveInterval=5", self.ssh[-1], "cat /proc/sys/kernel/random/boot_id"]
        unshared = [word.replace("ControlMaster=auto", "ControlMaster=no") for word in ask]
        wait_until(
            lambda: subprocess.run(unshared, capture_output=True, text=True).stdout.strip() not in ("", boot), 400, 2
        )
        wait_until(self._is_up)

    def console(self) -> str:
        console = self._scratch / "console"
        return console.read_text(errors="replace") if console.exists() else ""

    def attempt(self, script: str, stdin: bytes = b"", timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """Runs a bash script as root. The script may fail, but it must have run."""
        done = subprocess.run([*self.ssh, script], input=stdin, capture_output=True, timeout=timeout)
        out, err = (stream.decode(errors="backslashreplace") for stream in (done.stdout, done.stderr))
        result = subprocess.CompletedProcess(script, done.returncode, out, err)
        if result.returncode in NOT_RUN:
            raise GuestError(result)
        return result

    def run(self, script: str, stdin: bytes = b"", timeout: float = 120) -> str:
        """The output of a bash script whose every command must succeed."""
        done = self.attempt(f"set -e\n{script}", stdin, timeout)
        if done.returncode != 0:
            raise GuestError(done)
        return done.stdout.strip()

    def succeeds(self, script: str) -> bool:
        return self.attempt(script).returncode == 0

    def write(self, path: str, content: str | bytes, mode: str = "644") -> None:
        data = content.encode() if isinstance(content, str) else content
        self.run(f"install -D -m {mode} /dev/stdin {path}", stdin=data)

    def install_own_slurm(self, folder: Path) -> None:
        """Under the prefix that it was built for. /etc/slurm becomes a link to its configuration."""
        prefix = re.findall(r"ExecStart=(\S+)/sbin/slurmd", (folder / "slurmd.service").read_text())[0]
        archive = subprocess.check_output(["tar", "-C", folder, "--exclude=share", "-c", "."])
        self.run(f"mkdir -p {prefix}/etc; tar -C {prefix} -x", stdin=archive, timeout=300)
        self.run(f"""
            rm $(dpkg -L slurmd slurmctld slurm-client | grep bin/) {{/usr,}}/lib/systemd/system/slurm*.service -f
            rm -r /etc/slurm; ln -s {prefix}/etc /etc/slurm
            ln -s {prefix}/{{,s}}bin/* /usr/local/bin
            cp {prefix}/slurm{{,ctl}}d.service /etc/systemd/system
            systemctl daemon-reload
        """)

    def install_cgreap(self) -> None:
        """What scripts/guest-build has built, under /usr/local."""
        name = "cgreap-own-slurm.tar" if self.configuration.own_slurm else "cgreap.tar"
        archive = SOURCE / "build" / self.configuration.suite / name
        self.run("tar -C / --no-overwrite-dir -xf -", stdin=archive.read_bytes())

    def stop(self) -> None:
        subprocess.run([*self.ssh, "-O", "exit"], capture_output=True)
        self._end_qemu()
        shutil.rmtree(self._scratch)
        self._slot.close()
