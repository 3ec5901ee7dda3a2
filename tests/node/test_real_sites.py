# SPDX-License-Identifier: GPL-2.0-or-later
"""What sites and their users really do to a node."""

import pytest

from harness.faults import StalledFuse
from harness.logs import log_entries
from harness.node import MIB, WORK, as_user
from harness.slurm_files import WITHOUT_CONTAIN

pytestmark = pytest.mark.thorough


def severities(node):
    return [(finding["kind"], finding["severity"]) for finding in node.cgreap_json("check")["findings"]]


@pytest.mark.only("own-slurm")
def test_a_wrong_name_does_not_kill_a_live_job(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN)
    job = node.start("sleep 1000 &")
    node.kill_stepd(job)
    before = node.processes()
    # At most sites the spool directory does not have the node's name in it.
    done = node.cgreap("sweep -o NodeName=n1.cluster -o SpoolDir=/var/spool/slurmd/node1")
    assert node.processes() == before and node.job_field(job, "JobState") == "RUNNING"
    assert done.returncode == 1 and "1 unknown" in done.stdout


@pytest.mark.only("own-slurm")
def test_slurm_conf_is_found_outside_etc(node):
    node.configure()
    node.leak()
    node.afterwards("mv /etc/slurm.away /etc/slurm")
    node.run("mv /etc/slurm /etc/slurm.away; env -i /usr/local/sbin/cgreap-health")
    assert not node.processes()


def test_slurmd_restarts_while_a_job_waits(node):
    node.configure(plugin="Timeout=1s")
    fuse = StalledFuse(node)
    node.outcome(node.leak(fuse.TRAP), "stuck")
    node.wait_for("pgrep -f '[s]weep --follow'")
    cgroups = node.run("ps -ww -o cgroup= -p $(pgrep -d, '^cgreap')")
    assert cgroups and "slurmd.service" not in cgroups
    node.run("systemctl restart slurmd")
    node.wait_for_slurmd()
    fuse.release()
    node.wait_until_clean()


def test_a_node_that_slurm_knows_by_its_full_name(node):
    node.configure(plugin=True)
    node.forget_configuration()
    node.afterwards("""
        hostname node1; mv /etc/default/slurmd.kept /etc/default/slurmd
        sed -i 's/NodeHostname=n1.cluster NodeAddr=/NodeHostname=/' /etc/slurm/slurm.conf
        sed -i 's/^SlurmctldHost=.*/SlurmctldHost=node1/' /etc/slurm/slurm.conf
        systemctl restart slurmctld slurmd
    """)
    node.run("""
        hostname n1.cluster; mv /etc/default/slurmd /etc/default/slurmd.kept; rm -rf /run/cgreap
        sed -i 's/NodeHostname=node1/NodeHostname=n1.cluster NodeAddr=node1/' /etc/slurm/slurm.conf
        sed -i 's/^SlurmctldHost=.*/SlurmctldHost=n1(127.0.0.1)/' /etc/slurm/slurm.conf
        systemctl restart slurmctld slurmd
    """)
    data = node.cold_file("data", 20)
    node.outcome(node.complete(f"cat {data} >/dev/null"))
    assert node.cached(data) == 0
    assert node.cgreap("doctor").returncode == 0


@pytest.mark.only("24.11", "25.11", "26.05")
@pytest.mark.also_on("26.05")
def test_a_job_runs_while_slurm_conf_is_missing(node):
    """In older releases slurmstepd itself needs that file."""
    node.configure(plugin=True)
    node.afterwards("mv /etc/slurm/slurm.away /etc/slurm/slurm.conf")
    job = node.submit("true", "--hold")
    node.run("mv /etc/slurm/slurm.conf /etc/slurm/slurm.away")
    away = "export SLURM_CONF=/etc/slurm/slurm.away"
    node.run(f"{away}; scontrol release {job}")
    node.wait_for(f"{away}; scontrol show job {job} | grep -q JobState=COMPLETED")


def test_a_slow_task_epilog_is_no_escape(node):
    node.configure(plugin=True)
    node.write(f"{WORK}/slow", f"#!/bin/sh\ntouch {WORK}/in-epilog\nexec env -i sleep 1000\n", mode="755")
    node.submit(f"srun --task-epilog={WORK}/slow sleep 1")
    node.wait_for(f"[ -e {WORK}/in-epilog ] && pgrep -U alice -f 'sleep 1000'")
    if node.v1:
        assert "job_" not in node.run("grep cpuacct /proc/$(pgrep -U alice -f 'sleep 1000')/cgroup")
    assert severities(node) == []


@pytest.mark.only("v2")
def test_a_process_that_its_user_moved_is_a_warning(node):
    node.configure(plugin=True)
    node.start_user_manager()
    node.start("export XDG_RUNTIME_DIR=/run/user/1001; systemd-run -q --user --scope sleep 1000 & echo $! >pid")
    node.wait_for(f"grep -q user.slice /proc/$(cat {WORK}/pid)/cgroup")
    assert severities(node) == [("escape", "warning")]


def test_only_somebody_elses_gpu_is_critical(node):
    node.configure(plugin=True)
    job = node.start("echo $SLURM_JOB_GPUS >gpu", "--gres=gpu:1")
    device = "/dev/gpu" + node.run(f"cat {WORK}/gpu")
    node.start(user="bob")
    for user, expected in (("alice", []), ("daemon", ["warning"]), ("bob", ["critical"])):
        holder = node.run(f"setsid setpriv --reuid={user} sleep 1000 <{device} &>/dev/null & echo $!")
        assert severities(node) == [("device_holder", severity) for severity in expected]
        node.run(f"kill {holder}")
    assert node.finish(job) == "COMPLETED"


def test_a_clock_that_is_stepped_back(node):
    node.configure(plugin=True)
    job = node.start("sleep 1000 &")
    node.kill_stepd(job)
    node.afterwards("date -s '+100 seconds'")
    node.run("date -s '-100 seconds'")
    node.cancel(job)
    node.wait_until_clean()
    assert not node.processes()
    assert [entry["result"] for entry in log_entries(node.log(), job)] == ["removed"]


def test_a_users_fuse_mount_in_dev_shm_does_not_stop_why(node):
    node.configure(plugin=True)
    job = node.complete("head -c 5M /dev/zero >/dev/shm/left")
    node.outcome(job)
    StalledFuse(node, "/dev/shm/mounted")
    assert node.cgreap_json(f"why {job}")["jobs"][0]["shmem_holders"] == [{"name": "/dev/shm/left", "bytes": 5 * MIB}]


def test_a_forged_restart_count_does_not_erase_the_oom_verdict(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN)
    job = node.allocate("--mem=100")
    assert node.step(job, "workload use 200").returncode != 0
    node.wait_for_no_process("-f '^slurmstepd: '")
    node.run(as_user("alice", f"SLURM_RESTART_COUNT=1 srun --jobid={job} true"))
    node.cancel(job)
    assert node.outcome(job)["oom"] == "job_limit"


def test_dentries_are_reclaimed_when_there_is_no_page_cache(node):
    node.configure(plugin=True)
    count = "cut -f1 /proc/sys/fs/dentry-state"
    before = int(node.run(count))
    job = node.start("seq -f /usr/missing-%g 30000 | xargs rm -f")
    assert int(node.run(count)) > before + 25000
    node.finish(job)
    node.outcome(job)
    assert int(node.run(count)) < before + 5000


def test_every_child_of_a_jobs_directory_is_named_like_a_step(node):
    """The exporters of Jobstats and CEEMS take any other child for a job."""
    node.configure(plugin=True, slurm={"JobAcctGatherFrequency": "1"})
    job = node.start("srun true")
    children = node.run(f"find {node.job_dir(job)} -mindepth 1 -maxdepth 1 -type d -printf '%f\\n'").split()
    assert "step_cgreap_hold" in children and all(child.startswith("step_") for child in children)
    assert node.finish(job) == "COMPLETED"
    node.outcome(job)
    assert [line for line in node.log().splitlines() if "cgreap_hold" in line and "cgreap:" not in line] == []


def test_doctor_notes_remove_ipc(node):
    node.configure(plugin=True)
    node.afterwards("rm -r /etc/systemd/logind.conf.d; systemctl restart systemd-logind")
    for value in ("yes", "no"):
        node.write("/etc/systemd/logind.conf.d/ipc.conf", f"[Login]\nRemoveIPC={value}\n")
        node.run("systemctl restart systemd-logind")
        assert ("remove_ipc" in [finding["kind"] for finding in node.cgreap_json("doctor")["findings"]]) == (
            value == "yes"
        )
