# SPDX-License-Identifier: GPL-2.0-or-later
"""doctor, on what can be told from files."""

import pytest


def findings(site, *arguments):
    return {finding["kind"]: finding for finding in site.cgreap_json("doctor", *arguments)["findings"]}


def test_a_required_plugin_ahead_of_cgreap_is_named(site):
    lines = ["optional spank_cgreap.so\n", "optional x11.so\n", "Required /usr/lib/spank_pyxis.so\n"]
    site.write("plugstack.conf", "".join(lines))
    assert "plugin_order" not in findings(site)
    site.write("plugstack.conf", "".join(reversed(lines)))
    text = findings(site)["plugin_order"]["text"]
    assert "spank_pyxis.so" in text and "x11" not in text


@pytest.mark.parametrize(("tracking", "found"), [("linuxproc", True), ("pgid", True), ("cgroup", False)])
def test_tracking_without_cgroups(site, tracking, found):
    site.add_to_slurm_conf(f"ProctrackType=proctrack/{tracking}")
    assert ("no_cgroup_tracking" in findings(site)) == found


@pytest.mark.parametrize(
    ("line", "kinds"),
    [
        ("echo 3 > /proc/sys/vm/drop_caches", ["epilog_drops_caches"]),
        ('pkill -KILL -U "$SLURM_UID"', ["epilog_kills_by_user"]),
        ("/usr/bin/killall -9 --user=$SLURM_JOB_USER", ["epilog_kills_by_user"]),
        ("kill -9 $(pgrep -u $SLURM_JOB_USER)", ["epilog_kills_by_user"]),
        ("loginctl terminate-user $SLURM_JOB_USER", ["epilog_kills_by_user"]),
        ("# pkill -u alice; sysctl vm.drop_caches=3", []),
        ("pkill -x nvidia-cuda-mps", []),
    ],
)
def test_harmful_lines_of_an_epilog_script_are_found(site, line, kinds):
    site.write("epilog.sh", f"#!/bin/sh\n\n{line}\n")
    (site.home / "epilog.sh").chmod(0o755)
    site.add_to_slurm_conf(f"Epilog={site.home}/epilog.sh")
    found = {kind: finding for kind, finding in findings(site).items() if kind.startswith("epilog_")}
    assert list(found) == kinds
    assert all("epilog.sh:3" in finding["text"] for finding in found.values())


def test_a_guessed_node_name_is_reported(site):
    assert "node_name" not in findings(site)
    site.write("slurm.conf", f"SlurmdSpoolDir={site.home}/spool\nNodeName=elsewhere\n")
    assert "is a guess" in findings(site)["node_name"]["text"]


def test_findings_come_first_and_found_values_are_shown(site):
    findings_text, table = site.cgreap("doctor", "--verbose").stdout.split("\n\n")
    assert "neither as a plugin nor from Epilog=" in findings_text
    values = {row.split()[0]: row.split()[-1] for row in table.splitlines()}
    assert values["CgroupRoot"] == str(site.root)
    assert values["SlurmConf"] == str(site.home / "slurm.conf")
    assert "-" not in values.values()


def test_the_hooks_that_a_setting_needs_are_named(site):
    needed = {"no_unkillable_program", "no_health_check"}
    assert not needed & set(findings(site))
    site.add_settings(Resume="yes", Drain="escape")
    assert needed <= set(findings(site))
    assert "Drain=escape does nothing" in findings(site)["no_health_check"]["text"]

    site.write("unkillable.sh", "#!/bin/sh\n/usr/sbin/cgreap-unkillable\n")
    (site.home / "unkillable.sh").chmod(0o755)
    site.add_to_slurm_conf(f"UnkillableStepProgram={site.home}/unkillable.sh")
    site.add_to_slurm_conf(f"HealthCheckProgram={site.build}/cgreap-health")
    assert needed & set(findings(site)) == {"no_health_check"}, "without an interval Slurm never runs it"
    site.add_to_slurm_conf("HealthCheckInterval=300")
    assert not needed & set(findings(site))


def test_only_changed_settings_are_shown_unless_all_are_asked_for(site):
    site.add_settings(CleanIPC="yes", Kill="yes")
    table = site.cgreap("doctor").stdout.split("SETTING")[1]
    assert [row.split()[0] for row in table.splitlines()[1:]] == ["Timeout", "CleanIPC", "StateDir", "SlurmBinDir"]
    keys = [setting["key"] for setting in site.cgreap_json("doctor")["settings"]]
    assert {"Kill", "LogFile"} < set(keys)
    assert [row.split("|")[0] for row in site.cgreap("doctor", "-Pn").stdout.splitlines()] == keys


@pytest.mark.parametrize(
    "wrapper",
    [
        "run-parts {parts}",
        'for part in {parts}/*; do "$part"; done',
        'run-parts "$(dirname "$0")/epilog.d"',
        'run-parts "$0.d"',
        "DIR={parts}",
    ],
)
@pytest.mark.thorough
def test_the_parts_of_an_epilog_behind_a_wrapper_are_read(site, wrapper):
    scripts = {
        "epilog": wrapper.format(parts=site.home / "epilog.d"),
        "epilog.d/50-kill": "pkill -u $SLURM_JOB_USER",
        "epilog.d/90-cgreap": "/usr/sbin/cgreap-epilog",
    }
    for name, text in scripts.items():
        site.write(name, f"#!/bin/sh\n{text}\n")
        (site.home / name).chmod(0o755)
    site.add_to_slurm_conf(f"Epilog={site.home}/epilog")
    found = findings(site)
    assert "50-kill:2" in found["epilog_kills_by_user"]["text"] and "not_enabled" not in found


def test_advice_goes_by_the_settings(site):
    site.write("epilog.sh", "#!/bin/sh\npkill -u $SLURM_JOB_USER\n")
    (site.home / "epilog.sh").chmod(0o755)
    site.add_to_slurm_conf(f"Epilog={site.home}/epilog.sh\nProctrackType=proctrack/pgid")
    assert findings(site)["epilog_kills_by_user"]["advice"].startswith("delete that line; KillStrays=job")
    found = findings(site, "-oKillStrays=job", "-oDryRun=yes")
    assert found["epilog_kills_by_user"]["advice"].startswith("keep that line until DryRun is off")
    assert not [finding for finding in found.values() if "KillStrays=" in (finding["advice"] or "")]
