# SPDX-License-Identifier: GPL-2.0-or-later
"""report, on the rotated log of a real slurmd."""

import json

import pytest

from harness.node import LOG, MIB, as_user


def shares(figure):
    return {user["name"]: user["value"] for user in figure["users"]}


@pytest.mark.thorough
def test_a_user_who_may_read_the_rotated_log_sees_what_the_jobs_did(node):
    node.configure(plugin=True)
    node.afterwards(f"rm -f {LOG}.*; chown root:root {LOG}; chmod 600 {LOG}")

    def rotate(name):
        """As logrotate does. SIGUSR2 has slurmd open its log anew."""
        node.wait_until_clean()
        node.wait_for_workers()
        node.run(f"mv {LOG} {name}; kill -USR2 $(systemctl show -P MainPID slurmd)")
        node.wait_for(f"[ -e {LOG} ]")

    data = node.cold_file("data", 100)
    node.outcome(node.complete(f"cat {data} >/dev/null", user="bob"))
    assert node.cached(data) <= 1 * MIB
    rotate(f"{LOG}.2")
    node.run(f"gzip {LOG}.2")

    leak = node.start("sleep 1000 & sleep 1000 &")
    node.kill_stepd(leak)
    survivors = len(node.processes())
    node.cancel(leak)
    node.outcome(leak)
    assert survivors == 3 and not node.processes()
    rotate(f"{LOG}.1")

    killed = node.submit("srun --mem=64 workload use 150", "--mem=128", user="bob")
    node.wait_for_end(killed)
    assert "oom" in node.output(killed).lower()
    node.outcome(killed)

    refused = node.attempt(as_user("alice", "cgreap report"))
    assert refused.returncode == 2 and "Permission denied" in refused.stderr
    node.run(f"chgrp alice {LOG}*; chmod 640 {LOG}*")

    report = json.loads(node.run(as_user("alice", "cgreap report --since 1h --json")))
    assert report["files"] == [LOG, f"{LOG}.1", f"{LOG}.2.gz"]
    assert shares(report["jobs"]) == {"bob": 2, "alice": 1}
    assert report["jobs"]["nodes"] == [{"name": "node1", "value": 3}]
    assert 99 * MIB <= shares(report["reclaimed_bytes"])["bob"] <= 115 * MIB
    assert shares(report["killed_processes"]) == {"alice": survivors}
    assert shares(report["oom_kills"]) == {"bob": 1}
    assert [report[figure]["total"] for figure in ("removed_files", "stuck_jobs", "drains")] == [0, 0, 0]
    assert report["unreadable_lines"] == 0

    table = node.run(as_user("alice", "cgreap report"))
    rows = [" ".join(row.split()) for row in table.splitlines()]
    assert "jobs 3 bob 2, alice 1 node1 3" in rows
    assert "OOM kills at a job's limit 1 bob 1 node1 1" in rows

    gathered = f"zcat -f {LOG}* {LOG}* | sed 's/^/node9: /' | cgreap report --json -"
    assert json.loads(node.run(gathered))["killed_processes"]["nodes"] == [{"name": "node9", "value": survivors}]
