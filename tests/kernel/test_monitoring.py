# SPDX-License-Identifier: GPL-2.0-or-later
"""check, cgreap-health, and what is shipped for monitoring."""

import json
import os
import subprocess
from pathlib import Path

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"


def test_check_ends_even_if_it_cannot_read_its_settings(site):
    os.mkfifo(site.home / "stalled.conf")
    done = site.cgreap("check", f"--config={site.home}/stalled.conf")
    assert done.returncode == 3 and done.stdout.startswith("CGREAP UNKNOWN - ")


def test_check_gives_nagios_unknown_for_wrong_arguments_and_for_no_root(site):
    assert site.cgreap("check", "--nonsense").returncode == 3
    done = site.cgreap("check", "-oNodeName=node9")
    assert done.returncode == 3 and "no Slurm root found" in done.stdout


def test_the_metrics_pass_promtool_and_name_no_job_or_user(site):
    dead, _ = site.busy_job(4711)
    metrics = site.home / "cgreap.prom"
    assert site.run(site.cgreap_command(f"-oMetricsFile={metrics}", name="cgreap-health")).returncode == 0
    assert not dead.exists()
    text = metrics.read_text()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert {"cgreap_reaped_jobs_total 1", "cgreap_killed_processes_total 1"} <= set(text.splitlines())
    assert "job=" not in text and "user=" not in text
    assert metrics.stat().st_mode & 0o777 == 0o644


def test_the_alert_rules():
    subprocess.run(["promtool", "test", "rules", "alerts_test.yml"], cwd=Path(__file__).parent, check=True)


def test_every_query_of_the_dashboard_finds_something_in_the_real_metrics(site):
    metrics = site.home / "cgreap.prom"
    site.run(site.cgreap_command(f"-oMetricsFile={metrics}", name="cgreap-health"))
    samples = [line.split() for line in metrics.read_text().splitlines() if not line.startswith("#")]
    dashboard = json.loads((PACKAGING / "cgreap.dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries.append(dashboard["templating"]["list"][1]["query"].removeprefix("label_values(").split(",")[0])
    case = {
        "interval": "5m",
        "input_series": [{"series": series, "values": f"{value}x12"} for series, value in samples],
        "promql_expr_test": [
            {"expr": f"absent({query.replace('$instance', '.*')})", "eval_time": "1h", "exp_samples": []}
            for query in queries
        ],
    }
    site.write("dashboard_test.yml", json.dumps({"tests": [case]}))
    assert subprocess.run(["promtool", "test", "rules", site.home / "dashboard_test.yml"]).returncode == 0


def test_the_nhc_check_fails_only_on_critical_findings_and_passes_on_no_users_text(site):
    site.command("cgreap", 'echo "CGREAP X - 1 stuck job | a=1"; echo "evil\'"; exit $STATUS')
    script = f'die() {{ echo "$2"; }}; . {PACKAGING}/cgreap.nhc; CGREAP={site.home}/cgreap check_cgreap'
    results = [site.run(["bash", "-c", script], STATUS=status) for status in "012"]
    assert [(done.returncode, done.stdout) for done in results] == [
        (0, ""),
        (0, ""),
        (1, "check_cgreap: 1 stuck job\n"),
    ]


def test_completion_offers_commands_flags_and_settings(site):
    def offered(*words):
        script = (
            f'. {PACKAGING}/cgreap.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cgreap; echo "${{COMPREPLY[@]}}"'
        )
        return site.run(["bash", "-c", script, "bash", "cgreap", *words]).stdout.split()

    listed = [line.split()[0] for line in site.cgreap("--help").stdout.split("\n\n")[2].splitlines()[1:]]
    assert offered("") == listed
    assert offered("sweep", "--d") == ["--dry-run"]
    assert offered("sweep", "-o", "") == [f"{row['key']}=" for row in site.cgreap_json("doctor")["settings"]]


def test_the_manual_has_every_setting(site):
    manual = (PACKAGING.parent / "docs/man/cgreap.conf.5").read_text()
    assert [row["key"] for row in site.cgreap_json("doctor")["settings"] if f" {row['key']} " not in manual] == []


def test_findings_can_be_chosen_by_kind_also_through_nhc(site):
    site.busy_job(7)
    statuses = {
        (): 1,
        ("--only", "Leak,stuck"): 1,
        ("--only", "stuck"): 0,
        ("--ignore", "leak"): 0,
        ("--ignore", "leek"): 3,
        ("--only", "stuck", "-oNodeName=node9"): 3,
    }
    assert {arguments: site.cgreap("check", *arguments).returncode for arguments in statuses} == statuses

    nhc = f"die() {{ :; }}; . {PACKAGING}/cgreap.nhc; CGREAP={site.build}/cgreap check_cgreap -w"
    nhc += f" --config={site.home}/cgreap.conf"
    assert site.run(["bash", "-c", nhc]).returncode == 1
    assert site.run(["bash", "-c", f"{nhc} --ignore leak"]).returncode == 0


def test_a_wrong_setting_shows_in_the_metrics_and_uninstalling_removes_them(site):
    metrics = site.home / "cgreap.prom"
    site.add_settings(Kill="perhaps", MetricsFile=str(metrics))
    job, _ = site.busy_job(7)
    assert site.run(site.cgreap_command(name="cgreap-health")).returncode == 2
    assert {"cgreap_settings_valid 0", "cgreap_check_status 3"} <= set(metrics.read_text().splitlines())
    assert "cgreap_leaked_jobs" not in metrics.read_text() and job.exists()
    assert site.cgreap("release", "--uninstall").returncode == 0
    assert not metrics.exists()


def test_every_json_document_names_its_node(site):
    site.command("scontrol", "exit 1")
    for arguments in ("status", "sweep", "release", "why", "why 7", "check", "gres", "doctor", "status -oKill=perhaps"):
        assert site.cgreap_json(*arguments.split())["node"] == "node1", arguments
    assert '"node":"node1"' in site.run(site.cgreap_command("--json", name="cgreap-health")).stdout
