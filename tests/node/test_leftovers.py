# SPDX-License-Identifier: GPL-2.0-or-later
"""What a job leaves outside its cgroup: files, IPC objects and processes."""

import pytest

from harness.faults import DISK, NFS, LocalDisk, Nfs, StalledFuse, freeze_memory_statistics, lose_epilog
from harness.logs import log_entries
from harness.node import MIB, PAUSE, WORK, as_user
from harness.slurm_files import EPILOG, PROLOG, WITHOUT_CONTAIN
from harness.waiting import wait_until

CLEAN = {"CleanDirs": "/dev/shm,/tmp", "CleanIPC": "yes", "KillStrays": "job"}

FILES_AND_IPC = """
head -c 20M /dev/zero >/dev/shm/large.$SLURM_JOB_ID
mkdir -p /tmp/folder.$SLURM_JOB_ID/inner; touch /tmp/folder.$SLURM_JOB_ID/inner/empty
workload sysv 10; ipcmk -S 1 -Q; workload queue /queue.$SLURM_JOB_ID
"""

# As a daemon would do it, root takes the process out of the job.
STRAY = "setsid sleep 1001 &>/dev/null & echo $! >stray.$SLURM_JOB_ID"


@pytest.fixture(autouse=True)
def tidy(node):
    node.afterwards("ipcrm -a; find /tmp /dev/mqueue -mindepth 1 ! -user root -delete; rm -rf /tmp/roots")


def move_out(node, job):
    pid = node.run(f"cat {WORK}/stray.{job}")
    node.run(f"for top in /sys/fs/cgroup{'/*' * node.v1}; do echo {pid} >$top/cgroup.procs; done")
    return pid


def things_of(node, user="alice"):
    files = node.run(f"find /dev/shm /tmp /dev/mqueue -xdev -mindepth 1 -user {user} 2>/dev/null || true").split()
    objects = node.run(
        f"for kind in m s q; do ipcs -$kind | awk '$3 == \"{user}\" {{print $2}}' | sed s/^/$kind/; done"
    )
    return sorted(files + objects.split())


def test_shared_memory_that_late_statistics_hide_is_named(node):
    node.configure(plugin=True)
    job = node.start(f"{PAUSE}; head -c 30M /dev/zero >/dev/shm/left; exit")
    freeze_memory_statistics(node)
    assert node.finish(job) == "COMPLETED"
    assert node.outcome(job)["shmem_files"] == "1"
    assert node.cached("/dev/shm/left") == 30 * MIB


def test_by_default_leftovers_are_named_for_as_long_as_they_are_there(node):
    node.configure(plugin=True)
    node.afterwards("umount /mnt")
    node.run("mount -t tmpfs other /mnt")
    node.run(as_user("alice", "dd if=/dev/zero of=/dev/shm/older bs=1M count=3 status=none"))
    small = "for i in {1..20}; do head -c 4k /dev/zero >/dev/shm/small$i; done"
    job = node.start(f"{small}; head -c 30M /dev/zero >/mnt/big; workload sysv 10; {STRAY}")
    stray = move_out(node, job)
    node.finish(job)
    line = node.outcome(job)
    assert (line["shmem_files"], line["strays"]) == ("22", "1")
    assert node.is_alive(stray) and node.cached("/mnt/big") == 30 * MIB

    [report] = node.cgreap_json(f"why {job}")["jobs"]
    holders = report["shmem_holders"]
    assert holders[0] == {"name": "/mnt/big", "bytes": 30 * MIB} and holders[1]["name"].startswith("SysV segment")
    assert abs(sum(holder["bytes"] for holder in holders) - report["shmem_bytes"]) < MIB
    assert report["strays"] == [{"pid": int(stray), "command": "sleep"}]
    checked = node.cgreap("check")
    assert checked.returncode == 1 and "1 job with leftovers" in checked.stdout
    assert "alice: 30M from 1 ended job; it stays because CleanDirs" in node.run("cgreap why")
    for command in ("status", "why -v"):
        assert f"job {job} has left 40M of shared memory in 22 files and 1 process" in node.run(f"cgreap {command}")
    metrics = node.run(f"cgreap-health -o MetricsFile={WORK}/metrics >/dev/null; cat {WORK}/metrics").splitlines()
    assert {"cgreap_leftover_files 22", "cgreap_stray_processes 1"} <= set(metrics)

    node.run(f"rm /mnt/big /dev/shm/small*; ipcrm -a; kill {stray}")
    assert node.run("cgreap why") == "Nothing is wrong on this node."


@pytest.mark.thorough
@pytest.mark.also_on("aarch64")
def test_by_default_why_names_small_files_huge_pages_and_dead_mounts(node):
    node.configure(plugin=True)
    node.reserve_huge_pages(32)
    node.afterwards("umount -l /tmp/env; rm -rf /tmp/env /dev/hugepages/left")
    node.run("chmod 1777 /dev/hugepages")
    node.run(f"modprobe fuse; mksquashfs /etc/skel {WORK}/image")
    node.run(as_user("alice", "touch /tmp/older"))
    job = node.complete("""
        mkdir /tmp/folder /tmp/env; touch /tmp/folder/empty; fallocate -l 32M /dev/hugepages/left
        squashfuse image /tmp/env; pkill -KILL squashfuse
    """)
    node.outcome(job)
    for command in ("why -v", f"why {job}"):
        told = node.run(f"cgreap {command}")
        for thing in ("/tmp/folder (", "/dev/hugepages/left (32M)", "the FUSE mount /tmp/env, whose server is gone"):
            assert thing in told
        assert "it stays because CleanDirs does not cover that place" in told and "/tmp/older" not in told


@pytest.mark.also_on
def test_a_messy_job_leaves_nothing_at_all(node):
    node.configure(plugin=True, settings=CLEAN | {"KillStrays": "user"})
    shared_before = node.memory_stat("shmem")
    node.start_user_manager()
    daemons = """
        export XDG_RUNTIME_DIR=/run/user/1001
        systemd-run -q --user sleep 1002
        setsid systemd-run -q --user --scope sleep 1003 &
    """
    job = node.start(f"{FILES_AND_IPC}{daemons}{STRAY}")
    move_out(node, job)
    node.outside_jobs("env -i sleep 1004")
    assert len(things_of(node)) == 8
    in_scope = node.wait_for("pgrep -fx '[a-z/]*sleep 1003'")
    # On v1 a user's scope leaves the process in the job's freezer, so Slurm kills it.
    has_left_job = f"job_{job}/" not in node.run(f"cat /proc/{in_scope}/cgroup")
    assert has_left_job != node.v1
    node.cancel(job)
    assert things_of(node) == []
    assert set(node.run("ps -U alice -o comm=").split()) <= {"systemd", "(sd-pam)", "dbus-daemon"}

    line = node.outcome(job)
    assert (line["removed_files"], line["removed_ipc"]) == ("4", "4")
    assert len(log_entries(node.log(), job, having="killed_stray")) == int(line["killed_strays"]) == 3 + has_left_job
    node.wait_until_clean()
    wait_until(lambda: node.memory_stat("shmem") - shared_before < MIB, timeout=10)


@pytest.mark.thorough("v1")
def test_only_proven_strays_go_while_the_user_has_other_jobs(node):
    node.configure(plugin=True, settings=CLEAN)
    node.run(as_user("alice", "sh -c 'echo old >/dev/shm/older; ipcmk -S 1'"))
    older = things_of(node)
    job = node.start(f"{FILES_AND_IPC}\necho first >/dev/shm/both\n{STRAY}")
    stray = move_out(node, job)

    running = node.start(f"{FILES_AND_IPC}\nSLURM_JOB_ID={job} sleep 1005 & echo $! >forged\n{STRAY}")
    others_stray = move_out(node, running)
    suspended = node.start("echo data >/dev/shm/suspended; head -c 20k /dev/zero >>/dev/shm/both")
    node.run(f"scontrol suspend {suspended}")
    bobs = node.start(FILES_AND_IPC, user="bob")
    login = node.outside_jobs("sh -c 'echo data >/dev/shm/login; exec sleep 1006'")
    forgers = [node.outside_jobs(f"env SLURM_JOB_ID={job} sleep 1007", user) for user in ("bob", "daemon")]
    node.run("echo data >/tmp/roots")
    before, of_bob = set(things_of(node)), things_of(node, "bob")

    node.finish(job)
    assert set(things_of(node)) == before
    node.outcome(job)
    assert "it stays because its user has another job on this node" in node.run(f"cgreap why {job}")
    assert not node.is_alive(stray)
    assert all(node.is_alive(pid) for pid in (others_stray, login, node.run(f"cat {WORK}/forged"), *forgers))

    node.run(f"scontrol resume {suspended}; kill {forgers[1]}")
    assert [node.finish(other) for other in (running, suspended)] == ["COMPLETED"] * 2
    assert node.is_alive(login) and f"/tmp/folder.{job}" in things_of(node), "the rest waits for the login"
    node.run(f"kill {login}")
    wait_until(lambda: things_of(node) == older, timeout=20)
    assert things_of(node, "bob") == of_bob and node.succeeds("[ -e /tmp/roots ]")
    assert node.finish(bobs) == "COMPLETED"


@pytest.mark.thorough
def test_an_allocation_between_steps_and_a_silent_controller_keep_the_rest(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN, settings=CLEAN | {"KillStrays": "user"})
    allocation = node.allocate()
    login = node.outside_jobs("sleep 1000")
    node.outcome(node.complete("touch /tmp/unproven"))
    assert node.is_alive(login), "the node itself has no trace of that allocation"
    node.run(f"kill {login}; cgreap sweep")
    assert things_of(node) == ["/tmp/unproven"]

    node.run("pkill '^cgreap'")
    lose_epilog(node, f"scancel {allocation}", allocation)
    node.run("systemctl stop slurmctld; cgreap sweep -o ControllerTimeout=2s")
    assert things_of(node) == ["/tmp/unproven"]
    node.run("systemctl start slurmctld")
    node.wait_for("[ ! -e /tmp/unproven ]", timeout=90)


@pytest.mark.thorough
@pytest.mark.parametrize("entry", ["epilog", "sweep"])
@pytest.mark.also_on("26.05")
def test_it_works_without_the_plugin(node, entry):
    node.configure(slurm={"Prolog": PROLOG, "Epilog": EPILOG if entry == "epilog" else ""}, settings=CLEAN)
    job = node.start(f"{FILES_AND_IPC}\n{STRAY}")
    stray = move_out(node, job)
    if entry == "epilog":
        node.finish(job)
    else:
        node.kill_stepd(job)
        node.cancel(job)
        before = things_of(node)
        planned = node.cgreap_json("sweep --dry-run")["would_go"]
        assert things_of(node) == before and node.is_alive(stray)
        assert len(planned) == 7 and {f"process {stray} (sleep)", f"/tmp/folder.{job}"} <= set(planned)
        node.run("cgreap sweep")
    assert things_of(node) == [] and not node.is_alive(stray)


@pytest.mark.thorough
@pytest.mark.parametrize("setting", ["DryRun=yes", "SpareUsers=bob,@alice"])
def test_a_dry_run_and_a_spared_user_lose_nothing(node, setting):
    node.configure(plugin=setting, settings=CLEAN)
    job = node.start(f"echo data >/dev/shm/left; {STRAY}")
    stray = move_out(node, job)
    node.finish(job)
    node.outcome(job, "dry_run" if setting == "DryRun=yes" else "removed")
    assert things_of(node) == ["/dev/shm/left"] and node.is_alive(stray)
    if setting == "DryRun=yes":
        assert f"job={job} would_remove=/dev/shm/left user=alice " in node.log()
        assert f"job={job} would_kill={stray}:sleep\n" in node.log()


@pytest.mark.thorough
def test_strays_are_killed_where_slurm_tracks_without_cgroups(node):
    setup = {"ProctrackType": "proctrack/linuxproc", "TaskPlugin": "", "JobAcctGatherType": ""}
    node.configure(plugin=True, slurm=setup, settings=CLEAN)
    daemon = "(setsid sleep 1000 &>/dev/null & echo $! >stray.$SLURM_JOB_ID)"
    job = node.start(f"{daemon}; (env -i sleep 1000 &>/dev/null & echo $! >bare)")
    other = node.start(f"{daemon}; SLURM_JOB_ID={job} sleep 1000 & echo $! >forged")
    pids = node.run(f"cd {WORK}; cat stray.{job} bare stray.{other} forged").split()
    node.finish(job)
    assert [node.is_alive(pid) for pid in pids] == [False, False, True, True]


@pytest.mark.thorough
def test_a_stray_that_keeps_forking_is_killed(node):
    node.configure(plugin=True, settings=CLEAN)
    job = node.start()
    # pkill would miss it, and it would keep the files of later tests.
    node.afterwards("setpriv --reuid=alice bash -c 'kill -KILL -1'")
    # The kernel tests have it hop every two milliseconds. An emulated CPU needs longer than that to examine a process.
    node.outside_jobs(f"env SLURM_JOB_ID={job} workload hop 20")
    # This call searches inside the kernel, so it cannot miss the process as pgrep can.
    find_process = "python3 -c 'import os; os.getpriority(os.PRIO_USER, 1001)'"
    node.run(find_process)
    node.finish(job)
    node.wait_for(f"{find_process} 2>&1 | grep ProcessLookupError", timeout=5)


@pytest.mark.thorough
def test_an_environment_that_cannot_be_read_holds_nothing_up(node):
    node.configure(plugin=True, settings=CLEAN)
    nfs = Nfs(node, delegations=False)
    node.run("head -c 8k /dev/zero >/export/pages")
    job = node.start()
    hidden = node.outside_jobs(f"workload hide-environment {NFS}/pages")
    node.wait_for(f"ls -l /proc/{hidden}/fd | grep -q pages")
    stray = node.outside_jobs(f"env SLURM_JOB_ID={job} sleep 1000")
    nfs.stall()
    node.wait_for(f"timeout -s KILL 2 cat /proc/{hidden}/environ >/dev/null; [ $? = 137 ]", timeout=90)
    node.finish(job)
    node.outcome(job)
    assert not node.is_alive(stray) and node.is_alive(hidden)
    nfs.repair()


@pytest.mark.thorough
def test_a_mapped_file_and_a_stalled_mount_are_left(node):
    node.configure(plugin=True, settings=CLEAN)
    job = node.start("for name in mapped unused; do head -c 1M /dev/zero >/dev/shm/$name; done; mkdir /dev/shm/folder")
    StalledFuse(node, "/dev/shm/folder/mounted")
    node.start("read -r _ < <(workload map /dev/shm/mapped)", user="bob")
    node.finish(job)
    node.outcome(job)
    assert node.run("cd /dev/shm; echo *") == "folder mapped"
    told = node.run(f"cgreap why {job}")
    assert "something is mounted in it" in told and "uses it" in told


@pytest.mark.thorough
def test_removals_do_not_pile_up_on_a_frozen_filesystem(node):
    LocalDisk(node)
    node.configure(plugin=True, settings={"CleanDirs": DISK, "Timeout": "2s"})
    job = node.start(f"touch {DISK}/left")
    node.run(f"fsfreeze --freeze {DISK}")
    assert node.finish(job) == "COMPLETED"
    node.outcome(job)
    node.run("cgreap sweep; cgreap sweep")
    assert len(node.run("pgrep -r D '^cgreap'").split()) == 1
    node.run(f"fsfreeze --unfreeze {DISK}")
    node.wait_for(f"[ ! -e {DISK}/left ]")
