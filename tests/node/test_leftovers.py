# SPDX-License-Identifier: GPL-2.0-or-later
"""What a job leaves outside its cgroup: files, IPC objects and processes."""

import pytest

from harness.faults import DISK, NFS, LocalDisk, Nfs, StalledFuse, freeze_memory_statistics, lose_epilog
from harness.logs import log_entries
from harness.node import MIB, PAUSE, STATE, WORK, as_user
from harness.slurm_files import EPILOG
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


def outside_jobs(node, command, user="alice"):
    """As a login would run it. Returns its pid."""
    return node.run(as_user(user, f"setsid {command}") + " </dev/null &>/dev/null & echo $!")


def is_alive(node, pid):
    return node.succeeds(f"grep -q '^State:.[RSDT]' /proc/{pid}/status")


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
    assert is_alive(node, stray) and node.cached("/mnt/big") == 30 * MIB

    [report] = node.cgreap_json(f"why {job}")["jobs"]
    holders = report["shmem_holders"]
    assert holders[0] == {"name": "/mnt/big", "bytes": 30 * MIB} and holders[1]["name"].startswith("SysV segment")
    assert abs(sum(holder["bytes"] for holder in holders) - report["shmem_bytes"]) < MIB
    assert report["strays"] == [{"pid": int(stray), "command": "sleep"}]
    checked = node.cgreap("check")
    assert checked.returncode == 1 and "1 job with leftovers" in checked.stdout
    for command in ("status", "why"):
        assert f"job {job} has left 40M of shared memory in 22 files and 1 process" in node.run(f"cgreap {command}")
    metrics = node.run(f"cgreap-health -o MetricsFile={WORK}/metrics >/dev/null; cat {WORK}/metrics").splitlines()
    assert {"cgreap_leftover_files 22", "cgreap_stray_processes 1"} <= set(metrics)

    node.run(f"rm /mnt/big /dev/shm/small*; ipcrm -a; kill {stray}")
    assert node.run("cgreap why") == "Nothing is wrong on this node."


def test_a_messy_job_leaves_nothing_at_all(node):
    node.configure(plugin=True, settings=CLEAN | {"KillStrays": "user"})
    shared_before = node.memory_stat("shmem") if node.succeeds(f"[ -d {node.root} ]") else 0
    node.start_user_manager()
    daemons = """
        export XDG_RUNTIME_DIR=/run/user/1001
        systemd-run -q --user sleep 1002
        setsid systemd-run -q --user --scope sleep 1003 &
    """
    job = node.start(f"{FILES_AND_IPC}{daemons}{STRAY}")
    move_out(node, job)
    outside_jobs(node, "env -i sleep 1004")
    assert len(things_of(node)) == 8
    node.cancel(job)
    assert (things_of(node), node.processes()) == ([], [])

    line = node.outcome(job)
    assert (line["removed_files"], line["removed_ipc"]) == ("4", "4")
    assert len(log_entries(node.log(), job, having="killed_stray")) == int(line["killed_strays"]) >= 4
    node.wait_until_clean()
    wait_until(lambda: node.memory_stat("shmem") - shared_before < MIB, timeout=10)


def test_only_what_is_proven_goes_while_the_user_has_other_jobs(node):
    node.configure(plugin=True, settings=CLEAN)
    node.run(as_user("alice", "sh -c 'echo old >/dev/shm/older; ipcmk -S 1'"))
    older = things_of(node)
    job = node.start(f"{FILES_AND_IPC}\necho first >/dev/shm/both\n{STRAY}")
    stray = move_out(node, job)
    own = set(things_of(node)) - set(older)

    running = node.start(f"{FILES_AND_IPC}\nSLURM_JOB_ID={job} sleep 1005 & echo $! >forged\n{STRAY}")
    others_stray = move_out(node, running)
    suspended = node.start("echo data >/dev/shm/suspended; head -c 20k /dev/zero >>/dev/shm/both")
    node.run(f"scontrol suspend {suspended}")
    bobs = node.start(FILES_AND_IPC, user="bob")
    login = outside_jobs(node, "sh -c 'echo data >/dev/shm/login; exec sleep 1006'")
    forgers = [outside_jobs(node, f"env SLURM_JOB_ID={job} sleep 1007", user) for user in ("bob", "daemon")]
    node.run("echo data >/tmp/roots")
    before, of_bob = set(things_of(node)), things_of(node, "bob")

    node.finish(job)
    gone = before - set(things_of(node))
    assert len(gone) == 2 and f"/dev/shm/large.{job}" in gone and gone <= own
    assert not is_alive(node, stray)
    assert all(is_alive(node, pid) for pid in (others_stray, login, node.run(f"cat {WORK}/forged"), *forgers))

    node.run(f"scontrol resume {suspended}; kill {forgers[1]}")
    assert [node.finish(other) for other in (running, suspended)] == ["COMPLETED"] * 2
    assert is_alive(node, login) and f"/tmp/folder.{job}" in things_of(node), "the rest waits for the login"
    node.run(f"kill {login}; while [ -e /proc/{login} ]; do :; done; cgreap sweep")
    assert things_of(node) == older
    assert things_of(node, "bob") == of_bob and node.succeeds("[ -e /tmp/roots ]")
    assert node.finish(bobs) == "COMPLETED"


@pytest.mark.thorough
def test_an_allocation_between_steps_and_a_silent_controller_keep_the_rest(node):
    node.configure(plugin=True, settings=CLEAN | {"KillStrays": "user"})
    allocation = node.allocate()
    login = outside_jobs(node, "sleep 1000")
    node.outcome(node.complete("touch /tmp/unproven"))
    assert is_alive(node, login), "the node itself has no trace of that allocation"
    node.run(f"kill {login}; cgreap sweep")
    assert things_of(node) == ["/tmp/unproven"]

    lose_epilog(node, f"scancel {allocation}", allocation)
    node.run("systemctl stop slurmctld; cgreap sweep -o ControllerTimeout=2s")
    assert things_of(node) == ["/tmp/unproven"]
    node.run("systemctl start slurmctld")
    node.wait_for("cgreap sweep; [ ! -e /tmp/unproven ]")


@pytest.mark.thorough
@pytest.mark.parametrize("entry", ["epilog", "sweep"])
def test_it_works_without_the_plugin(node, entry):
    node.configure(slurm={"Epilog": EPILOG if entry == "epilog" else ""}, settings=CLEAN)
    job = node.start(f"{FILES_AND_IPC}\n{STRAY}")
    stray = move_out(node, job)
    if entry == "epilog":
        node.finish(job)
    else:
        node.kill_stepd(job)
        node.cancel(job)
        before = things_of(node)
        planned = node.cgreap_json("sweep --dry-run")["would_go"]
        assert things_of(node) == before and is_alive(node, stray)
        assert len(planned) == 9 and {f"process {stray} (sleep)", *(x for x in before if "/" in x)} <= set(planned)
        node.run("cgreap sweep")
    assert things_of(node) == [] and not is_alive(node, stray)


@pytest.mark.thorough
@pytest.mark.parametrize("setting", ["DryRun=yes", "SpareUsers=carol,alice"])
def test_a_dry_run_and_a_spared_user_lose_nothing(node, setting):
    node.configure(plugin=setting, settings=CLEAN)
    job = node.start(f"echo data >/dev/shm/left; {STRAY}")
    stray = move_out(node, job)
    node.finish(job)
    node.outcome(job, "dry_run" if setting == "DryRun=yes" else "removed")
    assert things_of(node) == ["/dev/shm/left"] and is_alive(node, stray)
    if setting == "DryRun=yes":
        assert f"job={job} would_remove=/dev/shm/left\n" in node.log()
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
    assert [is_alive(node, pid) for pid in pids] == [False, False, True, True]


@pytest.mark.thorough
def test_a_holder_of_the_jobs_gpu_is_killed_or_reported_before_the_next_job(node):
    node.configure(plugin=True, settings=CLEAN | {"Drain": "device_holder"})
    job = node.start("echo $SLURM_JOB_GPUS >gpu", "--gres=gpu:1")
    device = "/dev/gpu" + node.run(f"cat {WORK}/gpu")
    users, roots = (outside_jobs(node, f"sh -c 'exec sleep 1000 <{device}'", user) for user in ("alice", "root"))
    node.afterwards(f"kill {roots}")
    node.finish(job)
    assert not is_alive(node, users) and is_alive(node, roots)
    assert f"job={job} device_holder={roots}:sleep uid=0 device={device}" in node.log()
    assert node.node_state() == "drained cgreap: device holder"
    node.run(f"kill {roots}")
    node.wait_for("sinfo -h -o %T | grep -qx idle")


@pytest.mark.thorough
def test_an_environment_that_cannot_be_read_holds_nothing_up(node):
    node.configure(plugin=True, settings=CLEAN)
    nfs = Nfs(node, delegations=False)
    node.run("head -c 8k /dev/zero >/export/pages")
    job = node.start()
    hidden = outside_jobs(node, f"workload hide-environment {NFS}/pages")
    node.wait_for(f"ls -l /proc/{hidden}/fd | grep -q pages")
    stray = outside_jobs(node, f"env SLURM_JOB_ID={job} sleep 1000")
    nfs.stall()
    node.wait_for(f"timeout -s KILL 2 cat /proc/{hidden}/environ >/dev/null; [ $? = 137 ]", timeout=90)
    node.finish(job)
    node.outcome(job)
    assert not is_alive(node, stray) and is_alive(node, hidden)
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


@pytest.mark.thorough
def test_a_step_is_not_credited_with_the_gpus_of_another_node(node):
    node.configure(plugin=True, settings=CLEAN)
    # On its second node, a step has the value that the batch script had on the first.
    job = node.start("SLURM_JOB_GPUS=1 srun true", "--gres=gpu:1")
    assert node.attempt(f"grep -o 'gpus=[0-9,]*' {STATE}/{job}.record").stdout.split() == ["gpus=0"] * 2
    holder = outside_jobs(node, "sh -c 'exec sleep 1000 </dev/gpu1'")
    node.finish(job)
    assert is_alive(node, holder)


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
    node.run(f"fsfreeze --unfreeze {DISK}; cgreap sweep; [ ! -e {DISK}/left ]")
