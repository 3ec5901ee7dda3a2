# SPDX-License-Identifier: GPL-2.0-or-later
"""cgreap check and cgreap gres."""

import re

import pytest

from harness.node import WORK, as_user
from harness.slurm_files import WITHOUT_CONTAIN


def findings(node, options=""):
    return [(f["kind"], f["job"], f["pid"]) for f in node.cgreap_json(f"check {options}")["findings"]]


@pytest.mark.thorough
def test_a_busy_healthy_node_raises_nothing(node):
    node.configure(plugin=True)
    node.start("read -r _ < <(exec 3</dev/gpu0 || exec 3</dev/gpu1; workload use 1 stay)", "--gres=gpu:1")
    suspended = node.start(options="--gres=gpu:1")
    node.run(f"scontrol suspend {suspended}")
    between_steps = node.allocate(user="bob")
    node.step(between_steps, "true", user="bob")
    array = node.run(as_user("bob", "sbatch --parsable --array=1-4%2 --wrap='srun true'"))
    while node.run(f"squeue -h -j {array}"):
        checked = node.cgreap("check")
        assert checked.returncode == 0, checked.stdout
        assert re.fullmatch(r"CGREAP OK - [^|\n]+ \|( \w+=\d+B?)+\n", checked.stdout)
        assert node.run("cgreap gres") == "No stale GRES on 1 node."
    node.run(f"scontrol resume {suspended}")


@pytest.mark.thorough
def test_leaks_and_jobs_without_a_record_are_warnings(node):
    node.configure()
    leaked, unrecorded = node.leak(), node.start(user="bob")
    node.configure(plugin=True)
    node.run("systemctl stop slurmctld")
    assert sorted(findings(node)) == [
        ("leak", node.dir_name(leaked).removeprefix("job_"), None),
        ("unrecorded", str(unrecorded), None),
    ]
    assert node.cgreap("check").returncode == 1
    assert ("cgroup_ids", None, None) in findings(node, "-o CgroupIdWarning=10")
    assert node.processes()


@pytest.mark.also_on
def test_a_process_outside_its_jobs_cgroup_and_a_device_holder_are_named(node):
    node.configure(plugin=True)
    job = node.start("sleep 1000 & echo $! >pid")
    pid = int(node.run(f"cat {WORK}/pid"))
    assert findings(node) == []
    if node.v1:
        devices = node.job_dir(job).replace("memory", "devices")
        node.run(f"""
            for pid in $(cat $(find {devices} -name tasks)); do
                echo $pid >/sys/fs/cgroup/devices/tasks || [ ! -e /proc/$pid ]
            done
            find {devices} -depth -type d -delete
        """)
    else:
        node.run(f"echo {pid} >/sys/fs/cgroup/cgroup.procs")
    assert ("escape", str(job), pid) in findings(node)
    assert node.cgreap("check").returncode == 2
    node.run(f"cgreap sweep; kill {pid}")
    assert node.finish(job) == "COMPLETED"

    node.run(
        f"cp /bin/sleep {WORK}/nvidia-persistenced; setsid {WORK}/nvidia-persistenced 1000 </dev/gpu0 &>/dev/null &"
    )
    node.afterwards("pkill -x nvidia-persiste")
    assert findings(node) == []
    holder = int(
        node.run(f"setsid setpriv --reuid=bob {WORK}/nvidia-persistenced 1000 </dev/gpu0 &>/dev/null & echo $!")
    )
    assert findings(node) == [("device_holder", None, holder)]
    assert findings(node, "-o DeviceDaemons=nvidia-persistenced,nvidia-persistenced:1002") == []


@pytest.mark.thorough
@pytest.mark.only("v1")
def test_a_missing_delegate_is_named_as_the_cause_of_an_escape(node):
    unit = "/etc/systemd/system/slurmd.service.d/undelegated.conf"
    node.afterwards(f"systemctl stop quota; rm {unit}; systemctl daemon-reload")
    node.write(unit, "[Service]\nDelegate=no\n")
    node.run("systemctl daemon-reload")
    node.configure(plugin=True, slurm={"JobAcctGatherType": "jobacct_gather/cgroup"}, restart=True)
    node.forget_configuration()
    job = node.start("sleep 1000 & echo $! >pid")
    pid = int(node.run(f"cat {WORK}/pid"))
    node.run("systemd-run -q -u quota -p CPUQuota=50% sleep 1000; systemctl daemon-reload")
    node.wait_for(f"grep cpuacct /proc/{pid}/cgroup | grep -qv job_{job}")
    [finding] = [finding for finding in node.cgreap_json("check")["findings"] if finding["pid"] == pid]
    assert "cpuacct" in finding["text"] and "lacks Delegate=yes" in finding["text"]


@pytest.mark.thorough
def test_a_gpu_that_is_used_over_ssh_in_an_allocation_without_a_step_is_no_finding(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN)
    job = node.allocate("--gres=gpu:1")
    holder = int(node.outside_jobs("sh -c 'exec sleep 1000 </dev/gpu0'"))
    node.wait_for(f"grep -qx sleep /proc/{holder}/comm")
    assert findings(node) == []
    node.cancel(job)
    assert findings(node) == [("device_holder", None, holder)]


@pytest.mark.thorough
@pytest.mark.also_on("20.11", "26.05")
def test_a_prolog_and_an_epilog_that_hang_are_named_with_their_child(node):
    script = "/usr/local/sbin/site-script"
    node.write(script, f"#!/bin/sh\n/bin/cat {WORK}/gate\nexit 0\n", mode="755")
    node.run(f"mkfifo {WORK}/gate")
    node.afterwards(f"rm {WORK}/gate; pkill -x cat")
    node.configure(plugin=True, slurm={"Prolog": script, "Epilog": script, "UnkillableStepTimeout": "5"})
    job = node.submit("true")
    for kind in ("prolog", "epilog"):
        told = node.wait_for(f"cgreap why | grep 'the {kind} of job'")
        [child] = node.pids(f"-f '^/bin/cat {WORK}/gate'")
        assert re.search(
            rf"job {job}, process \d+ \(site-script\), has run for \d+.*s, and waits for process {child} ", told
        )
        assert node.cgreap("check").stdout.startswith("CGREAP WARNING - 1 overdue script")
        node.run(f"echo >{WORK}/gate")
    assert node.wait_for_end(job) == "COMPLETED"
    assert findings(node) == []


def edit_scontrols_answers(node, edit, first_line=""):
    """Slurm cannot be made to miscount, so a script in WORK/bin passes its real answers through sed."""
    script = f'#!/bin/sh\nreal={node.run("command -v scontrol")}\n{first_line}\n$real "$@" | /bin/sed {edit}\n'
    node.write(f"{WORK}/bin/scontrol", script, mode="755")


@pytest.mark.thorough
@pytest.mark.only("debian")
@pytest.mark.also_on("20.11", "26.05")
def test_gres_is_silent_on_real_jobs_and_names_what_no_job_holds(node):
    node.configure(plugin=True, nodes=2)
    node.start(options="-N2 -n2 --gpus-per-task=1")
    assert node.run("cgreap gres") == "No stale GRES on 2 nodes."

    edit = "'/NodeName=node2/,$ s/\\(GresUsed=gpu\\(:(null)\\)\\?\\):1/\\1:2/'"
    edit_scontrols_answers(node, edit)
    stale = node.cgreap(f"gres -o SlurmBinDir={WORK}/bin")
    assert stale.returncode == 1
    assert stale.stdout.splitlines()[1].split() == ["node2", "gpu", "2", "1"]
    assert "scontrol reconfigure" in stale.stdout

    assert node.run(as_user("alice", "/usr/local/sbin/cgreap gres")) == "No stale GRES on 2 nodes."
    assert node.attempt(as_user("alice", "/usr/local/sbin/cgreap gres --fix")).returncode == 2
    until_fixed = f'[ $1 != reconfigure ] || echo >>{WORK}/fixed; [ ! -e {WORK}/fixed ] || exec $real "$@"'
    edit_scontrols_answers(node, edit, first_line=until_fixed)
    for expected in ("Ran scontrol reconfigure for 1 stale count.\n", ""):
        assert node.run(f"cgreap gres --fix -o SlurmBinDir={WORK}/bin") == f"{expected}No stale GRES on 2 nodes."
    assert node.run(f"wc -l <{WORK}/fixed") == "1"


@pytest.mark.thorough
@pytest.mark.also_on("20.11", "26.05")
def test_gres_knows_typed_shared_and_count_only_kinds(node):
    shared = "mps:100" if node.slurm == "20.11" else "shard:8"
    name, count = shared.split(":")
    node.configure(plugin=True)
    node.forget_configuration()
    node.run(f"""
        cd /etc/slurm
        sed -i 's/^GresTypes=.*/&,{name},disk/; s/Gres=gpu:2/Gres=gpu:a:1,gpu:b:1,{shared},disk:4G/' slurm.conf
        printf '%s\\n' 'Name=gpu Type=a File=/dev/gpu0' 'Name=gpu Type=b File=/dev/gpu1' 'Name={name} Count={count}' \\
            'Name=disk Count=4G Flags=CountOnly' >gres.conf
        systemctl restart slurmctld slurmd
    """)
    node.wait_for("scontrol update nodename=node1 state=resume; sinfo -h -p main -o %T | grep -qx idle")
    node.start(options="--gres=gpu:b:1,disk:1500M")
    node.start(options=f"--gres={name}:3")
    used = node.run("scontrol -d show node | grep GresUsed")
    # Older releases count the devices that are shared, not the shares. cgreap must give the controller's own figure.
    shares = sum(map(int, re.findall(rf"\b{name}:(?:\w+:|\(null\):)?(\d+)", used)))
    assert "gpu:b:1" in used and shares > 0 and re.search("disk:[1-9]", used)
    assert node.run("cgreap gres") == "No stale GRES on 1 node."

    edit_scontrols_answers(node, "/CPU_IDs=/d")
    stale = node.cgreap_json(f"gres -o SlurmBinDir={WORK}/bin")["stale"]
    assert {row["gres"]: row["used"] for row in stale} == {"gpu": 1, name: shares, "disk": 1500 << 20}
