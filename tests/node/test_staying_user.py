# SPDX-License-Identifier: GPL-2.0-or-later
"""A user keeps one job running, and the tasks of that user's array leave their files in memory."""

import re

import pytest

from harness.faults import DISK, LocalDisk, lose_epilog
from harness.node import MIB, PAUSE, WORK, as_user
from harness.slurm_files import EPILOG, PROLOG, QUICK_REQUEUE, WITHOUT_CONTAIN

JOB_DIRS = {"JobDirs": "/dev/shm/job.%j,/var/tmp/job.%j"}
# As programs do that use TMPDIR.
LEAVE_FILE = "head -c 230M /dev/zero >$(mktemp)"


@pytest.fixture(autouse=True)
def tidy(node):
    node.afterwards("ipcrm -a; rm -rf /var/tmp/job.* /var/tmp/.cgreap-* /tmp/tmp.*")


def folders(node):
    return node.run("find /dev/shm /var/tmp -mindepth 1 -maxdepth 1 -name '*job.*'").split()


def run_array_beside_long_job(node, task, settings):
    """On a node whose /dev/shm and /tmp are in memory, and whose RealMemory is what it has."""
    node.afterwards("umount -l /tmp; mount -o remount,size=50% /dev/shm; sysctl -q vm.overcommit_memory=0")
    node.run(
        "mount -t tmpfs -o size=1500m none /tmp; mount -o remount,size=1500m /dev/shm; sysctl -q vm.overcommit_memory=1"
    )
    memory = re.findall(r"RealMemory=\d+", node.run("slurmd -C"))[0]
    node.configure(plugin=True, slurm={"SlurmdParameters": ""}, settings=settings, memory=memory)
    long_job = node.start("echo data >/tmp/tmp.open; exec 3</tmp/tmp.open", "--mem=50")
    node.submit(task, "--array=1-6%1 --mem=300")
    node.wait_for("[ $(squeue -h | wc -l) = 1 ]", timeout=300)
    return long_job


def run_neighbour(node):
    return node.wait_for_end(node.submit("workload use 900", "--mem=1000", user="bob"), timeout=180)


@pytest.mark.thorough
def test_the_neighbour_is_killed_until_one_clean(node):
    settings = {"CleanDirs": "/dev/shm,/tmp", "CleanIPC": "yes", "KillStrays": "job"}
    long_job = run_array_beside_long_job(node, f"{LEAVE_FILE}; workload sysv 2", settings)
    assert run_neighbour(node) != "COMPLETED" and "global_oom" in node.run("dmesg -c")

    told = node.run("cgreap why")
    print(told)
    assert re.search(rf"^alice: 1.4G from 6 ended jobs, kept by job {long_job}$", told, re.MULTILINE)
    assert len(told.splitlines()) <= 24 and told.count("cgreap clean --user alice,") == 1
    for kind in ("memory", "full_filesystem"):
        checked = node.cgreap(f"check --only {kind}")
        assert checked.returncode == 1 and "jobs of alice" in checked.stdout and "clean --user alice," in checked.stdout
    victim = int(node.run("scontrol -o show job | grep bob | tail -n 1 | grep -oP '^JobId=\\K\\d+'"))
    assert "storage" not in node.run(f"cgreap why {victim}")

    node.run("cgreap clean --user alice")
    assert node.run("ls /tmp; ipcs -m | grep alice || true") == "tmp.open"
    assert run_neighbour(node) == "COMPLETED" and node.finish(long_job) == "COMPLETED"
    node.run("cgreap check")
    assert "shared memory" not in node.run(f"cgreap why {long_job + 2}")
    report = node.cgreap_json("report")
    assert (
        report["node_oom_kills"]["users"] == [{"name": "bob", "value": 1}] and report["limit_oom_kills"]["total"] == 0
    )
    assert report["removed_bytes"]["users"] == [{"name": "alice", "value": pytest.approx(1392 * MIB, rel=0.05)}]


@pytest.mark.thorough
def test_with_job_dirs_the_neighbour_survives(node):
    long_job = run_array_beside_long_job(node, LEAVE_FILE, JOB_DIRS)
    assert sorted(folders(node)) == [f"/dev/shm/job.{long_job}", f"/var/tmp/job.{long_job}"]
    assert run_neighbour(node) == "COMPLETED" and node.finish(long_job) == "COMPLETED"
    assert folders(node) == []


@pytest.mark.also_on
@pytest.mark.parametrize(
    "slurm", [{}, pytest.param(WITHOUT_CONTAIN, marks=pytest.mark.thorough)], ids=["contain", "without"]
)
def test_the_first_folder_is_tmpdir_unless_the_user_has_chosen_another(node, slurm):
    node.configure(plugin=True, slurm=slurm, settings=JOB_DIRS)
    script = "echo $TMPDIR; stat -c '%U %a' /var/tmp/job.$SLURM_JOB_ID; srun sh -c 'touch $TMPDIR/left; echo $TMPDIR'"
    job = node.complete(script)
    assert node.output(job).splitlines() == [f"/dev/shm/job.{job}", "alice 700", f"/dev/shm/job.{job}"]
    assert folders(node) == []

    inherited = f"TMPDIR=/dev/shm/job.{job}/sub CGREAP_TMPDIR=/dev/shm/job.{job}"

    show = "srun -Q sh -c 'echo $SLURM_JOB_ID $TMPDIR'"
    assert node.run(as_user("alice", f"TMPDIR={WORK} {show} 2>&1")).split()[1:] == [WORK]
    later, folder = node.run(as_user("alice", f"{inherited} {show} 2>&1")).split()
    assert folder == f"/dev/shm/job.{later}", "a job that was submitted from a job does not keep that one's"
    node.wait_for_none("find /dev/shm -name 'job.*'")


@pytest.mark.thorough
def test_a_job_never_keeps_another_jobs_folder_as_its_tmpdir(node):
    def tmpdir_with(variables):
        """The same in a batch script, in its step, and in a job that srun has started."""
        batch = node.complete("echo $TMPDIR; srun /usr/bin/printenv TMPDIR", f"--export=PATH,{variables}")
        show = "srun -Q sh -c 'echo $SLURM_JOB_ID $TMPDIR'"
        alone, its_tmpdir = node.run(as_user("alice", f"{variables.replace(',', ' ')} {show} 2>&1")).split()
        given = re.sub(rf"job\.{alone}$", "job.own", its_tmpdir)
        assert node.output(batch).splitlines() == [given.replace("job.own", f"job.{batch}")] * 2
        return given

    node.configure(plugin=True, settings=JOB_DIRS)
    parent = node.start("true")
    for folder in (f"/dev/shm/job.{parent}", f"/var/tmp/job.{parent}/sub"):
        assert tmpdir_with(f"TMPDIR={folder}") == "/dev/shm/job.own"
    for look_alike in ("/var/tmp/job.20270101", f"/var/tmp/job.00{parent}"):
        assert tmpdir_with(f"TMPDIR={look_alike}") == look_alike
    node.finish(parent)

    node.configure(plugin=True)
    assert tmpdir_with("TMPDIR=/dev/shm/job.99999,CGREAP_TMPDIR=/dev/shm/job.99999") == "/tmp"
    assert tmpdir_with(f"TMPDIR={WORK},CGREAP_TMPDIR=/dev/shm/job.99999") == WORK


@pytest.mark.thorough
def test_a_step_keeps_the_tmpdir_that_its_script_has_set(node):
    node.configure(plugin=True, settings=JOB_DIRS)
    other = node.start("true")
    chosen = (f"/var/tmp/job.{other}/task", "/var/tmp/job.99999")
    job = node.complete("\n".join(f"TMPDIR={folder} srun printenv TMPDIR" for folder in chosen))
    assert tuple(node.output(job).splitlines()) == chosen
    node.finish(other)


def write_script(node, name, text):
    node.write(f"{WORK}/{name}", f"#!/bin/sh -e\nPATH=/usr/bin:/bin\nfolder=/var/tmp/job.$SLURM_JOB_ID\n{text}\n")
    node.run(f"chmod +x {WORK}/{name}")
    return f"{WORK}/{name}"


def staging_prolog(node):
    return write_script(node, "stage", "mkdir -p $folder; echo staged >$folder/input; chown -R $SLURM_JOB_UID $folder")


@pytest.mark.thorough
@pytest.mark.also_on("20.11", "26.05")
def test_a_prologs_folder_outlasts_the_sites_epilog(node):
    epilog = write_script(node, "save", f"sleep 3; cp $folder/result {WORK}/result")
    node.configure(plugin=True, slurm={"Prolog": staging_prolog(node), "Epilog": epilog}, settings=JOB_DIRS)
    node.complete("cd /var/tmp/job.$SLURM_JOB_ID; cp input result")
    assert node.run(f"cat {WORK}/result") == "staged" and node.node_state() == "idle"
    node.wait_for_none("find /dev/shm /var/tmp -name '*job.*'")


@pytest.mark.thorough
def test_a_prologs_folder_is_its_jobs_without_any_step(node):
    """The user's other job makes it new to CleanDirs, and ends while the site's epilog has yet to read it."""
    wait = f"until [ -e {WORK}/go ] || [ $SLURM_JOB_ID = $(cat {WORK}/other) ]; do sleep 0.2; done"
    epilog = write_script(node, "save", f"{wait}; cp $folder/input {WORK}/input.$SLURM_JOB_ID")
    slurm = {"Prolog": staging_prolog(node), "Epilog": epilog, "PrologFlags": "Alloc"}
    node.configure(plugin=True, slurm=slurm, settings=JOB_DIRS | {"CleanDirs": "/var/tmp"})
    node.afterwards(f"touch {WORK}/go")
    other = node.start("true")
    node.write(f"{WORK}/other", str(other))
    job = node.allocate()
    node.wait_for(f"find /var/tmp/job.{job} -name input -user alice | grep .")
    node.run(f"cgreap clean --user alice; scancel {job}")
    node.wait_for("pgrep -x save")
    assert node.finish(other) == "COMPLETED"
    node.run(f"touch {WORK}/go")
    node.wait_for_end(job)
    assert node.run(f"cat {WORK}/input.{job}") == "staged"
    node.wait_for_none("find /dev/shm /var/tmp -name '*job.*'")


@pytest.mark.thorough
def test_a_job_keeps_its_tmpdir_whatever_becomes_of_the_settings(node):
    node.configure(plugin=True, settings=JOB_DIRS)
    job = node.allocate()
    assert node.step(job, "sh -c 'echo data >$TMPDIR/kept'").returncode == 0
    for settings in ("Drian=yes", "JobDirs=/var/tmp/other.%j", ""):
        node.write("/etc/slurm/cgreap.conf", settings)
        assert node.step(job, "sh -c 'cat $TMPDIR/kept'").stdout == "data\n"
    node.cancel(job)
    assert folders(node) == []


@pytest.mark.thorough
@pytest.mark.only("debian")
def test_a_job_that_shrinks_keeps_its_folder_where_two_slurmd_share_the_host(node):
    node.configure(plugin=True, nodes=2, settings=JOB_DIRS)
    job = node.start("echo data >$TMPDIR/kept; srun true; scontrol update job=$SLURM_JOB_ID NodeList=node1", "-N2")
    node.wait_for(f"grep 'job={job} .*result=' /var/log/slurm/node2.log", timeout=100)
    assert node.run(f"cat /dev/shm/job.{job}/kept") == "data"
    assert node.finish(job) == "COMPLETED"
    node.wait_for_none("find /dev/shm /var/tmp -name '*job.*'")


@pytest.mark.thorough
@pytest.mark.only("24.11-v2")
def test_doctor_warns_where_rootless_podman_would_fail(node):
    for parent, warns in (("/srv", True), ("/var/tmp", False)):
        assert ("rootless podman" in node.cgreap(f"doctor -o JobDirs={parent}/job.%j").stdout) == warns


@pytest.mark.thorough
def test_without_contain_a_folder_lasts_from_step_to_step(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN, settings=JOB_DIRS)
    job = node.allocate()
    assert node.step(job, "sh -c 'echo data >$TMPDIR/kept'").returncode == 0
    node.run("cgreap sweep; rm -f /run/cgreap/node1/old-holds.stamp; cgreap-health")
    assert node.step(job, "sh -c 'cat $TMPDIR/kept'").stdout == "data\n"
    node.cancel(job)
    assert folders(node) == []


@pytest.mark.thorough
@pytest.mark.also_on("26.05")
def test_job_dirs_work_without_the_plugin(node):
    node.configure(slurm={"Prolog": PROLOG, "Epilog": EPILOG}, settings=JOB_DIRS)
    node.complete("touch /dev/shm/job.$SLURM_JOB_ID/left")
    assert folders(node) == []


@pytest.mark.thorough
@pytest.mark.parametrize("epilog", ["run", "lost"])
@pytest.mark.also_on("26.05")
def test_a_requeued_run_starts_with_empty_folders(node, epilog):
    node.configure(plugin=True, slurm=QUICK_REQUEUE, settings=JOB_DIRS)
    job = node.start("ls $TMPDIR; touch $TMPDIR/run.$SLURM_RESTART_COUNT", "--requeue")
    requeue = f"scontrol requeuehold {job}"
    lose_epilog(node, requeue, job) if epilog == "lost" else node.run(requeue)
    node.run_again(job)
    node.wait_for_pause(job)
    assert node.run(f"ls /dev/shm/job.{job}") == "run.1"
    assert node.finish(job) == "COMPLETED" and folders(node) == []


@pytest.mark.thorough
def test_the_folders_go_after_a_lost_epilog_and_after_a_reboot(node):
    node.configure(plugin=True, settings=JOB_DIRS)
    leave = "touch /var/tmp/job.$SLURM_JOB_ID/left"
    job = node.start(leave)
    lose_epilog(node, f"scancel {job}", job)
    assert len(folders(node)) == 2
    node.run("cgreap-health")
    assert folders(node) == []

    node.start(leave, "--no-requeue")
    node.reboot()
    node.wait_for_none("find /var/tmp -name '*job.*'")
    node.run("scancel -u alice")
    node.make_root()


@pytest.mark.thorough
def test_a_folder_that_cannot_be_made_never_fails_the_job(node):
    LocalDisk(node)
    node.configure(plugin=True, settings={"JobDirs": f"{DISK}/job.%j"})
    for fault in (f"mount -o remount,ro {DISK}", f"mount -o remount,rw {DISK}; fsfreeze --freeze {DISK}"):
        node.run(fault)
        assert node.output(node.complete("echo $TMPDIR; srun true")) == "/tmp"
    node.run(f"fsfreeze --unfreeze {DISK}")
    node.wait_for(f"cgreap sweep; [[ $(ls -A {DISK}) = lost+found ]]", timeout=20)
    assert node.node_state() == "idle"


@pytest.mark.thorough
def test_a_dead_fuse_mount_does_not_keep_a_folder(node):
    node.configure(plugin=True, settings=JOB_DIRS)
    node.run(f"modprobe fuse; mksquashfs /etc/skel {WORK}/image")
    node.cancel(node.start("mkdir $TMPDIR/env; squashfuse image $TMPDIR/env; pkill -KILL squashfuse"))
    assert folders(node) == [] and "job." not in node.run("cat /proc/mounts")


@pytest.mark.thorough
def test_clean_leaves_a_running_jobs_ipc_objects(node):
    node.configure(plugin=True, settings={"CleanDirs": "/dev/shm", "CleanIPC": "yes"})
    pool = f"import multiprocessing, os; lock = multiprocessing.get_context('spawn').Lock(); os.system('{PAUSE}')"
    node.write(f"{WORK}/pool.py", pool.replace("read -r _", "head -n1"))
    job = node.submit("ipcmk -S 1; workload sysv 2; python3 pool.py")
    node.wait_for_pause(job)
    node.run("cgreap clean --user alice")
    assert "alice" in node.run("ipcs -s") and "alice" not in node.run("ipcs -m") and "sem." in node.run("ls /dev/shm")
    assert node.finish(job) == "COMPLETED"
