# SPDX-License-Identifier: GPL-2.0-or-later
"""why, on a node that Slurm has drained for a reason of its own."""

import pytest

from harness.node import WORK
from harness.slurm_files import WITHOUT_CONTAIN

pytestmark = pytest.mark.thorough

SPOOL = "/var/spool/slurmd/node1"
CONTROLLERS_STATE = "/var/lib/slurm/slurmctld"
PAM = "/etc/pam.d/slurm"


@pytest.fixture(autouse=True)
def configured(node):
    """One configuration for all, in which nothing fails until a test says so."""
    for script in ("prolog", "epilog"):
        node.write(f"/usr/local/sbin/site-{script}", f"#!/bin/bash\n[ ! -e {WORK}/{script} ] || . {WORK}/{script}\n")
    node.run("chmod +x /usr/local/sbin/site-{prolog,epilog}")
    node.write(PAM, "auth required pam_permit.so\nsession required pam_permit.so\n")
    slurm = {"Prolog": "/usr/local/sbin/site-prolog", "Epilog": "/usr/local/sbin/site-epilog", "UsePAM": "1"}
    node.configure(plugin=True, slurm=slurm | WITHOUT_CONTAIN, settings={"Drain": "yes", "Resume": "yes"})
    node.afterwards(f"rm -f {PAM} {WORK}/{{prolog,epilog}}")


def explained(node, reason):
    """The finding for the drain, which cgreap has had the chance to lift."""
    node.wait_for(f"sinfo -h -o '%T %E' | grep -qx 'drained {reason}'")
    node.attempt("cgreap-health")
    (finding,) = [finding for finding in node.cgreap_json("why")["findings"] if finding["kind"] == "drained"]
    assert finding["advice"].endswith("scontrol update NodeName=node1 State=RESUME")
    assert node.node_state() == f"drained {reason}"
    return finding


@pytest.mark.also_on("20.11", "26.05")
def test_a_failed_prolog(node):
    node.write(f"{WORK}/prolog", r"printf 'no \033[2J scratch\n'; exit 3")
    job = node.submit("true")
    finding = explained(node, "Prolog error")
    assert finding["job"] == str(job)
    assert f"the prolog of job {job} exited with status 3" in finding["text"]
    if node.slurm >= "22.05":
        assert r"output:no \x1b[2J scratch" in node.cgreap("why").stdout


@pytest.mark.also_on("20.11", "26.05")
def test_of_two_failed_epilogs_the_one_that_drained_the_node(node):
    first, second = node.start(), node.start()
    node.write(f"{WORK}/epilog", "kill -KILL $$")
    node.finish(first)
    node.write(f"{WORK}/epilog", "sleep 2; exit 4")
    node.finish(second)
    assert "epilog failed status=4:0" in node.log()
    finding = explained(node, "Epilog error")
    assert finding["job"] == str(first)
    assert f"the epilog of job {first} was killed by signal 9" in finding["text"]


@pytest.mark.also_on("20.11", "26.05")
def test_a_batch_job_that_pam_refuses(node):
    node.write(PAM, "auth required pam_permit.so\nsession required pam_deny.so\n")
    job = node.submit("true", "--no-requeue")
    finding = explained(node, "batch job complete failure")
    assert finding["job"] == str(job)
    assert "pam_open_session" in finding["text"]


@pytest.mark.also_on("20.11", "26.05")
def test_a_spool_directory_without_a_free_inode(node):
    node.afterwards(f"umount -l {SPOOL}")
    node.run(f"mount -t tmpfs -o nr_inodes=1 full {SPOOL}")
    job = node.submit("true")
    finding = explained(node, "SlurmdSpoolDir is full")
    assert finding["job"] == str(job)
    assert f"mkdir({SPOOL}/job{job:05}): No space left on device" in finding["text"]


@pytest.mark.also_on("20.11", "26.05")
def test_a_job_that_a_controller_with_old_state_starts_again(node):
    node.afterwards(f"rm -rf {CONTROLLERS_STATE}.old")
    job = node.submit("sleep 1000", "--hold")
    node.run(f"systemctl stop slurmctld; cp -a {CONTROLLERS_STATE} {CONTROLLERS_STATE}.old; systemctl start slurmctld")
    node.wait_for(f"scontrol release {job}")
    node.wait_for("pgrep -U alice -x sleep")
    # If slurmd could still list the step, the controller would have it aborted.
    node.kill_stepd(job)
    node.run(f"""
        systemctl stop slurmctld
        rm {SPOOL}/node1_{job}.*
        cp -a {CONTROLLERS_STATE}.old/. {CONTROLLERS_STATE}
        systemctl start slurmctld
    """)
    node.wait_for(f"scontrol release {job}")
    finding = explained(node, "Duplicate jobid")
    assert finding["job"] == str(job)
    assert "which slurmd had started already" in finding["text"]
