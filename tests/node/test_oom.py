# SPDX-License-Identifier: GPL-2.0-or-later
"""OOM verdicts: Slurm's are as without cgreap, and cgreap's come from the kernel's counters."""

import pytest

from harness.node import MIB

FALSE_OOM_SETUP = {"JobAcctGatherType": "jobacct_gather/linux"}


def verdict(node, job):
    logged = node.outcome(job)["oom"]
    [report] = node.cgreap_json(f"why {job}")["jobs"]
    assert report["oom"] == logged
    return report


@pytest.mark.also_on
def test_a_kill_at_the_limit_is_told_from_reaching_it_and_from_the_node_wide_killer(node):
    node.configure(plugin=True)
    data = node.cold_file("data", 100)
    killed = node.submit("srun --mem=64 workload use 150", "--mem=128")
    # Reaches its limit with cache, and exits as a killed process does.
    reached = node.submit(f"cat {data} >/dev/null; exit 137", "--mem=64", user="bob")
    assert node.wait_for_end(reached) == "FAILED"
    node.wait_for_end(killed)
    assert "oom" in node.output(killed).lower()

    report = verdict(node, killed)
    assert (report["oom"], report["oom_step"], report["limit_bytes"]) == ("job_limit", "0", 64 * MIB)
    assert report["peak_bytes"] >= 63 * MIB
    report = verdict(node, reached)
    assert report["oom"] == "none" and report["peak_bytes"] >= 63 * MIB

    victim = node.start("read -r _ < <(choom -n 1000 workload use 100 stay)")
    node.run("echo f >/proc/sysrq-trigger")
    node.wait_for_no_process("-r S,R workload")
    node.finish(victim)
    report = verdict(node, victim)
    assert (report["oom"], report["oom_step"]) == ("node", "batch")


@pytest.mark.only("20.11")
def test_removing_a_live_jobs_empty_step_is_a_false_oom_and_cgreap_never_does(node):
    node.configure(slurm=FALSE_OOM_SETUP)
    job = node.start()
    node.run(f"rmdir {node.job_dir(job)}/step_extern")
    node.finish(job)
    node.wait_for("grep -q oom-kill /var/log/slurm/node1.log")
    node.reset()

    node.configure(plugin=True, slurm=FALSE_OOM_SETUP)
    job = node.start()
    node.run("cgreap sweep; cgreap-health")
    assert node.finish(job) == "COMPLETED"
    assert verdict(node, job)["oom"] == "none"
    assert "oom-kill" not in node.log()
