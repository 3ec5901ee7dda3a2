# SPDX-License-Identifier: GPL-2.0-or-later
"""Processes that hold a job's GPU from outside its cgroup."""

import pytest

from harness.node import WORK
from harness.slurm_files import WITHOUT_CONTAIN

pytestmark = pytest.mark.thorough

KILL_STRAYS = {"KillStrays": "job"}
NOTE_GPU = """
echo $SLURM_JOB_GPUS >index.$SLURM_JOB_ID
for gpu in /dev/gpu?; do ! true <$gpu || echo $gpu; done >gpu.$SLURM_JOB_ID
"""


def gpus_of(node, job):
    """Those that the job itself could open."""
    return node.run(f"cat {WORK}/gpu.{job}").split()


def hold(node, device, user="alice"):
    pid = node.outside_jobs(f"sh -c 'exec sleep 1000 <{device}'", user)
    node.wait_for(f"grep -qx sleep /proc/{pid}/comm")
    return pid


def change_gres(node, script):
    node.forget_configuration()
    node.run(f"cd /etc/slurm; {script}; systemctl restart slurmctld slurmd")
    node.wait_for("scontrol update nodename=node1 state=resume; sinfo -h -p main -o %T | grep -qx idle")


def test_a_holder_of_the_jobs_gpu_is_killed_or_reported_before_the_next_job(node):
    node.configure(plugin=True, settings=KILL_STRAYS | {"Drain": "device_holder"})
    job = node.start(NOTE_GPU, "--gres=gpu:1")
    [device] = gpus_of(node, job)
    users, roots = hold(node, device), hold(node, device, "root")
    node.afterwards(f"kill {roots}")
    node.finish(job)
    assert not node.is_alive(users) and node.is_alive(roots)
    assert f"job={job} device_holder={roots}:sleep uid=0 device={device}" in node.log()
    assert node.node_state() == "drained cgreap: device holder"
    node.run(f"kill {roots}")
    node.wait_for("sinfo -h -o %T | grep -qx idle")


@pytest.mark.also_on("20.11", "26.05")
def test_a_gpus_index_is_not_taken_for_its_file(node):
    node.configure(plugin=True, settings=KILL_STRAYS)
    if node.slurm >= "24.11":
        node.afterwards("rm /etc/slurm/fake_gpus.conf")
        change_gres(node, "printf 'x|2|0-1|0,-1|/dev/gpu0\\nx|2|0-1|-1,0|/dev/gpu1\\n' >fake_gpus.conf")
    dead, living = (node.start(NOTE_GPU, "--gres=gpu:1") for _ in range(2))
    if node.slurm >= "24.11":
        assert (node.run(f"cat {WORK}/index.{dead}"), gpus_of(node, dead)) == ("0", ["/dev/gpu1"])
    holders = [hold(node, *gpus_of(node, job)) for job in (dead, living)]
    node.finish(dead)
    assert [node.is_alive(pid) for pid in holders] == [False, True]
    assert node.cgreap("check").returncode == 0


def test_a_holder_of_every_gpu_and_an_mps_server_are_no_trace_and_no_fault(node):
    node.configure(plugin=True, settings=KILL_STRAYS | {"Drain": "device_holder"})
    job = node.start(NOTE_GPU, "--gres=gpu:1")
    [device] = gpus_of(node, job)
    of_all = hold(node, "/dev/gpu0 3</dev/gpu1")
    node.afterwards("pkill -x nvidia-cuda-mps")
    node.run(f"""
        cp /bin/dash {WORK}/nvidia-cuda-mps-control; cp /bin/sleep {WORK}/nvidia-cuda-mps-server
        server='setpriv --reuid=alice {WORK}/nvidia-cuda-mps-server 1000 <{device}; true'
        SLURM_JOB_ID={job} setsid {WORK}/nvidia-cuda-mps-control -c "$server" </dev/null &>/dev/null &
    """)
    server = node.wait_for("pgrep -U alice -x nvidia-cuda-mps")
    node.finish(job)
    assert node.is_alive(of_all) and node.is_alive(server)
    node.run(f"kill {of_all}; cgreap-health")
    assert node.node_state() == "idle" and node.cgreap("check --only=device_holder").returncode == 0


def test_without_device_rules_no_gpu_is_a_proof(node):
    node.configure(plugin=True, cgroup={"ConstrainDevices": "no"}, settings=KILL_STRAYS)
    job = node.start(NOTE_GPU, "--gres=gpu:1")
    holders = [hold(node, device) for device in gpus_of(node, job)]
    node.finish(job)
    assert [node.is_alive(pid) for pid in holders] == [True, True]


@pytest.mark.only("22.05", "24.11", "26.05")
@pytest.mark.parametrize("slurm", [{}, WITHOUT_CONTAIN], ids=["contain", "without_contain"])
def test_a_gpu_that_another_allocation_shares_is_no_proof(node, slurm):
    node.configure(plugin=True, slurm=slurm, settings=KILL_STRAYS)
    change_gres(
        node,
        "sed -i 's/^GresTypes=.*/&,shard/; s/Gres=gpu:2/Gres=gpu:1,shard:2/' slurm.conf; "
        "printf 'Name=gpu File=/dev/gpu0\\nName=shard Count=2\\n' >gres.conf",
    )
    job = node.start(NOTE_GPU, "--gres=shard:1")
    node.allocate("--gres=shard:1")
    assert "/dev/gpu0" in gpus_of(node, job)
    holder = hold(node, "/dev/gpu0")
    node.finish(job)
    assert node.is_alive(holder)


@pytest.mark.only("22.05", "24.11", "26.05")
def test_each_file_of_a_gpu_with_multiple_files_is_a_proof(node):
    node.configure(plugin=True, settings=KILL_STRAYS)
    change_gres(
        node, "sed -i s/Gres=gpu:2/Gres=gpu:1/ slurm.conf; echo 'Name=gpu MultipleFiles=/dev/gpu0,/dev/gpu1' >gres.conf"
    )
    job = node.start(NOTE_GPU, "--gres=gpu:1")
    holders = [hold(node, device) for device in gpus_of(node, job)]
    node.finish(job)
    assert [node.is_alive(pid) for pid in holders] == [False, False]
