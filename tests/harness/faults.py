# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults that a node test can plant. Each is undone when the test is over."""

from harness.node import WORK, Node

NFS = "/nfs"
FUSE = "/fuse"
DISK = "/local"


class Nfs:
    """The guest's own export, hard-mounted."""

    def __init__(self, node: Node, delegations: bool = True) -> None:
        """With a delegation the client uses an open file without asking the server, which recalls it only slowly."""
        self._node = node
        node.afterwards("sysctl -q fs.leases-enable=1")
        node.run(f"sysctl -q fs.leases-enable={int(delegations)}")
        node.afterwards(f"nft flush ruleset; sync; umount -l {NFS}; rm -f /export/*")
        node.run(f"""
            install -d -m 1777 /export {NFS}
            echo '/export 127.0.0.1(rw,fsid=0,no_subtree_check,insecure,async)' >/etc/exports
            printf '[nfsd]\\ngrace-time=10\\nlease-time=90\\n' >/etc/nfs.conf
            systemctl start nfs-server
            echo Y >/proc/fs/nfsd/v4_end_grace || true
            mount -t nfs4 -o hard,timeo=10 127.0.0.1:/ {NFS}
        """)

    def stall(self) -> None:
        self._node.run("""nft '
            add table ip stall
            add chain ip stall leaving { type filter hook output priority 0; }
            add rule ip stall leaving tcp dport 2049 drop'
        """)

    def start_job_with_unwritten_pages(self) -> int:
        """Stalls the server, with 20 MiB of the job's still to be written to it."""
        job = self._node.start(f"read -r _ < <(workload dirty {NFS}/data 20)")
        # If the kernel began to write a page that the task is still filling, the task would wait for the server.
        interval = self._node.run("sysctl -n vm.dirty_writeback_centisecs")
        self._node.run(f"sysctl -q vm.dirty_writeback_centisecs=0; sync {NFS}/data")
        try:
            self.stall()
            self._node.run("pkill -USR1 -U alice workload")
            self._node.wait_for_no_process("-U alice -r D,R,S workload")
        finally:
            self._node.run(f"sysctl -q vm.dirty_writeback_centisecs={interval}")
        return job

    def start_job_that_cannot_end(self) -> int:
        """Stalls the server. A task of the job has data to write to it when its file is closed."""
        self._node.run(f"mkfifo -m 666 {WORK}/write")
        first = f"echo first; sync {NFS}/data; touch open; read -r _ <>write"
        second = "echo second; touch written; read -r _ <>write"
        job = self._node.start(f"({first}; {second}) >{NFS}/data & until [ -e open ]; do sleep 0.1; done")
        self.stall()
        self._node.run(f"echo >{WORK}/write")
        self._node.wait_for(f"[ -e {WORK}/written ] || pgrep -U alice -r D")
        return job

    def repair(self) -> None:
        # A new connection, since TCP's own retries have backed off for minutes by now.
        self._node.run("nft flush ruleset; ss -HK dport = 2049 >/dev/null || true")


class LocalDisk:
    """An ext4 filesystem on a device-mapper device."""

    def __init__(self, node: Node) -> None:
        self._node = node
        node.afterwards(
            f"dmsetup resume local; fsfreeze -u {DISK}; umount -l {DISK}; dmsetup remove --deferred local; losetup -D"
        )
        node.run(f"""
            modprobe -a dm_mod loop
            truncate -s 32M /root/disk
            losetup /dev/loop7 /root/disk
            dmsetup create local --table "0 65536 linear /dev/loop7 0"
            mkfs.ext4 -qF -I 256 /dev/mapper/local
            mkdir -p {DISK}; mount /dev/mapper/local {DISK}; chmod 1777 {DISK}
        """)

    def start_writing_job(self, stalling_command: str) -> int:
        """Runs the command, and returns when a task of the job can no longer be killed."""
        job = self._node.start(f"(while :; do echo data; sleep 0.2; done) >{DISK}/$SLURM_JOB_ID &")
        self._node.run(stalling_command)
        self.wait_for_blocked_writer()
        return job

    def wait_for_blocked_writer(self) -> None:
        self._node.wait_for("grep -qs percpu $(pgrep -U alice -r D | sed 's,.*,/proc/&/stack,') /dev/null")


class StalledFuse:
    """Whoever looks at a file there cannot be killed until `release`."""

    # For a job's script: leaves such a task behind.
    TRAP = f"stat {FUSE}/$SLURM_JOB_ID &>/dev/null & until grep -q '(stat) S' /proc/$!/stat; do sleep 0.1; done"

    def __init__(self, node: Node, point: str = FUSE) -> None:
        self._node = node
        server = node.run(f"modprobe fuse; mkdir -p {point}; setsid workload fuse {point} &>/dev/null & echo $!")
        self._release = f"kill {server}; umount -l {point}"
        node.afterwards(self._release)
        node.wait_for(f"grep -q ' {point} ' /proc/mounts")

    def release(self) -> None:
        self._node.run(self._release)


def freeze_memory_statistics(node: Node) -> None:
    """The memory.stat of the one running job keeps its present figures, as the kernel's can for two seconds."""
    [hold] = [path for path in node.leftovers() if path.endswith("/step_cgreap_hold")]
    statistics = hold.removesuffix("step_cgreap_hold") + "memory.stat"
    node.run(f"cat {statistics} >{WORK}/memory.stat; mount --bind {WORK}/memory.stat {statistics}")
    # Once the job's directory is gone, only an open descriptor still leads to the mount.
    holder = node.run(f"setsid sleep 1000 <{statistics} &>/dev/null & echo $!")
    node.afterwards(f"umount --lazy --no-canonicalize /proc/{holder}/fd/0; kill {holder}")


def lose_epilog(node: Node, command: str, job: int) -> None:
    """Ends the job's run with the command, while Slurm cannot find the plugin."""
    node.run(f"mv /etc/slurm/plugstack.conf /etc/slurm/plugstack.away; {command}")
    node.wait_for_none(f"squeue -h -j {job} -t running,completing")
    node.run("mv /etc/slurm/plugstack.away /etc/slurm/plugstack.conf")
