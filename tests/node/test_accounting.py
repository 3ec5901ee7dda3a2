# SPDX-License-Identifier: GPL-2.0-or-later
"""The example OutcomeProgram that writes to Slurm's accounting database."""

import pytest

from harness.node import as_user

SLURMDBD_CONF = """
DbdHost=localhost
SlurmUser=slurm
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
LogFile=/var/log/slurm/slurmdbd.log
"""


def start_accounting(node):
    node.afterwards("systemctl stop slurmdbd database; rm -r /root/database")
    # The controller and the database must agree on the cluster's id, so the controller starts afresh.
    node.run("systemctl stop slurmctld; rm -r /var/lib/slurm/slurmctld/*")
    node.write("/etc/slurm/slurmdbd.conf", SLURMDBD_CONF, mode="600")
    node.run("""
        chown slurm /etc/slurm/slurmdbd.conf; mkdir /root/database
        systemd-run -q -u database mariadbd --no-defaults --user=root --datadir=/root/database --skip-grant-tables \\
            --bind-address=127.0.0.1 --socket=/root/database/socket --innodb-log-file-size=8M
    """)
    node.wait_for_port(3306)
    node.run("systemctl start slurmdbd")
    node.wait_for_port(6819, timeout=120)


@pytest.mark.thorough
@pytest.mark.only("22.05")
def test_the_example_adds_why_a_job_died_to_its_admin_comment(node):
    start_accounting(node)
    node.configure(
        plugin=True,
        slurm={"AccountingStorageType": "accounting_storage/slurmdbd"},
        settings={"OutcomeProgram": "/usr/local/share/cgreap/outcome-admin-comment", "ControllerTimeout": "1m"},
    )
    job = node.submit("[ $SLURM_ARRAY_TASK_ID = 0 ] || workload use 200", "--array=0-1 --mem=64 --hold")
    node.run(f"scontrol update JobId={job} AdminComment='billed to a'; scontrol release {job}")
    comments = as_user("alice", f"sacct -nXP -j {job} -o JobID,AdminComment")
    node.wait_for(f"rows=$({comments}) && [[ $rows == *_0\\|*cgreap* ]]", timeout=120)
    # The sacctmgr of 22.05 turns the comment into lower case.
    assert node.run(comments).splitlines() == [
        f"{job}_0|billed to a",
        f"{job}_1|billed to a; cgreap on node1: a task was killed at the memory limit of 64m",
    ]
    node.wait_for_workers()
    assert "OutcomeProgram for" not in node.log()
