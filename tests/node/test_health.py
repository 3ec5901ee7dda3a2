# SPDX-License-Identifier: GPL-2.0-or-later
"""cgreap-health, Drain and doctor."""

import pytest

from harness.faults import StalledFuse
from harness.node import STATE, WORK
from harness.slurm_files import EPILOG, HEALTH, PLUGIN
from harness.waiting import wait_until


@pytest.mark.thorough
def test_the_health_check_sweeps_and_node_exporter_serves_its_metrics(node):
    node.configure()
    node.leak()
    assert node.processes()
    node.run(f"mkdir {WORK}/metrics")
    node.configure(
        slurm={"HealthCheckProgram": HEALTH, "HealthCheckInterval": "300"},
        settings={"MetricsFile": f"{WORK}/metrics/cgreap.prom"},
    )
    node.wait_until_clean()
    assert not node.processes()
    # A job is counted when it is finished. If it has waited for writeback, only the next health check shows it.
    wait_until(lambda: "result=removed" in node.log())
    node.wait_for_workers()
    node.run(HEALTH)

    node.afterwards("systemctl stop exporter")
    node.run(f"""
        systemd-run -q -u exporter -p User=prometheus prometheus-node-exporter --web.listen-address=127.0.0.1:9100 \\
            --collector.disable-defaults --collector.textfile --collector.textfile.directory={WORK}/metrics
    """)
    node.wait_for("curl -sf http://127.0.0.1:9100/metrics | grep -q ^cgreap_")
    served = node.run("curl -sf http://127.0.0.1:9100/metrics").splitlines()
    for line in ("node_textfile_scrape_error 0", "cgreap_killed_processes_total 2", "cgreap_leaked_jobs 0"):
        assert line in served


@pytest.mark.thorough
def test_a_stuck_job_drains_the_node_and_an_admins_drain_is_never_touched(node):
    node.configure(plugin="Timeout=1s Drain=yes")
    fuse = StalledFuse(node)
    node.leak(fuse.TRAP)
    node.wait_for("sinfo -h -o '%T %E' | grep -qx 'drained cgreap: stuck job'")
    fuse.release()
    node.wait_for("sinfo -h -o %T | grep -qx idle")

    fuse = StalledFuse(node)
    job = node.start(fuse.TRAP)
    node.run("scontrol update nodename=node1 state=drain reason='new disk'")
    node.kill_stepd(job)
    node.cancel(job)
    node.outcome(job, "stuck")
    node.run(HEALTH)
    assert node.node_state() == "drained new disk"
    fuse.release()
    node.wait_until_clean()
    node.run(HEALTH)
    assert node.node_state() == "drained new disk"

    # As after a reboot, which empties StateDir.
    node.run(f"scontrol update nodename=node1 state=drain reason='cgreap: stuck job'; rm {STATE}/*.stamp; {HEALTH}")
    assert node.node_state() == "idle"


def faults(node):
    diagnosis = node.cgreap_json("doctor")
    assert all(finding["advice"] for finding in diagnosis["findings"])
    return [finding["kind"] for finding in diagnosis["findings"] if finding["severity"] != "note"]


@pytest.mark.thorough
@pytest.mark.also_on("20.11", "26.05")
def test_doctor_finds_each_planted_fault_and_is_quiet_otherwise(node):
    node.configure(plugin=True)
    node.complete("true")
    assert faults(node) == []
    assert "No fault found." in node.run("cgreap doctor")

    unit = "/etc/systemd/system/slurmd.service.d"
    restore = f"cp -r /root/slurm/. /etc/slurm; ln -sf cgreap {EPILOG}"
    node.afterwards(f"{restore}; rm -f {unit}/planted.conf; systemctl daemon-reload")
    node.run(f"""
        rm -rf /root/slurm; cp -r /etc/slurm/. /root/slurm; mkdir -p {unit}
        sed 's/slurm={node.slurm}/slurm=19.05/' {PLUGIN} >{WORK}/spank_cgreap.so
    """)
    for fault, planting in {
        "plugin_missing": "echo optional /nowhere/spank_cgreap.so >plugstack.conf",
        "plugin_release": f"echo optional {WORK}/spank_cgreap.so >plugstack.conf",
        "plugin_required": "sed -i s/optional/required/ plugstack.conf",
        "companion_missing": f"rm {EPILOG}",
        "not_enabled": ": >plugstack.conf",
        "epilog_missing": "echo 'Epilog=/etc/slurm/epilog.d/*' >>slurm.conf",
        "timeout": "echo PrologEpilogTimeout=8 >>slurm.conf",
        "settings": "echo Kill=perhaps >cgreap.conf",
        "no_delegate": f"printf '[Service]\\nDelegate=no\\n' >{unit}/planted.conf; systemctl daemon-reload",
    }.items():
        node.run(f"{restore}; cd /etc/slurm; {planting}")
        assert faults(node) == [fault]
    assert node.cgreap("doctor").returncode == 1

    node.run(f"rm {unit}/planted.conf; systemctl daemon-reload")
    node.configure(restart=True)
    node.run(f"echo optional {PLUGIN} >/etc/slurm/plugstack.conf")
    assert faults(node) == ["plugin_not_loaded"]
