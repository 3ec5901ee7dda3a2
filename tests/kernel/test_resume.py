# SPDX-License-Identifier: GPL-2.0-or-later
"""Resume and the node's comment, against a stand-in for the controller."""

import os
import shutil
from pathlib import Path

import pytest

from harness.site import in_own_mounts
from harness.waiting import wait_until

UNDRAIN = "update NodeName=node1 State=UNDRAIN"
GAVE_UP = "[t] [7.0] error: *** STEP 7.0 STEPD TERMINATED ON node1 AT t DUE TO JOB NOT ENDING WITH SIGNALS ***\n"


def check_health(site, under=()):
    site.run([*under, *site.cgreap_command(name="cgreap-health")])


def reboot(site):
    wait_until(lambda: not site.background_processes())
    (site.state / "not-drained.stamp").unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def resume(site):
    site.add_settings(Resume="yes", Drain="yes")
    site.write("node1.log", "[t] slurmd started\n")


def test_a_healthy_node_asks_once_after_boot_and_never_again(site):
    check_health(site)
    wait_until(lambda: not site.background_processes())
    asked = site.requests()
    assert set(asked) == {"sinfo"}
    site.job(7)
    site.epilog(7)
    site.outcome(7)
    wait_until(lambda: not site.background_processes())
    check_health(site)
    assert site.requests() == asked


def test_a_task_that_died_before_the_epilog_is_known_from_the_log(site):
    check_health(site)
    wait_until(lambda: not site.background_processes())
    site.controller_shows_node("drained|Kill task failed (JobId=7 StepId=0)")
    site.write("node1.log", GAVE_UP)
    site.epilog(7)
    assert wait_until(site.updates) == [UNDRAIN]


def test_the_fourth_drain_in_a_day_stays_even_over_reboots(site):
    for _ in range(4):
        site.controller_shows_node("drained|Kill task failed")
        check_health(site)
        reboot(site)
    assert site.updates()[:3] == [UNDRAIN] * 3
    assert site.updates()[3:] == [
        "update NodeName=node1 State=DRAIN Reason=Kill task failed; "
        "cgreap has resumed this node 3 times in a day, and leaves it drained"
    ]


@pytest.mark.thorough
def test_a_node_with_processes_of_an_ended_job_is_not_resumed(site):
    site.add_settings(Kill="no")
    site.controller_shows_node("drained|Kill task failed")
    _, task = site.busy_job(7)
    check_health(site)
    assert site.updates() == []
    assert "do not resume the node yet, because job 7 has left processes" in site.cgreap("why").stdout
    task.kill()
    task.wait()
    assert wait_until(site.updates, timeout=30) == [UNDRAIN]


def test_a_node_on_which_resumes_cannot_be_counted_is_not_resumed(site):
    site.controller_shows_node("drained|Kill task failed")
    check_health(site, under=in_own_mounts(f"mount --bind -o ro {site.home}/spool {site.home}/spool"))
    assert "resumes" in site.log() and site.updates() == []


def test_why_gives_the_job_and_the_command_and_then_the_jobs_lines(site):
    site.controller_shows_node("drained|Kill task failed")
    site.write("node1.log.1", "[t] error: cgreap: job=7 stuck_task=42 cause=nfs mount=/home\n[t] cgreap: job=77 a=b\n")
    site.write("node1.log", GAVE_UP)
    told = site.cgreap("why", "-oResume=no").stdout
    assert "because of job 7" in told and "safe to resume the node: scontrol update NodeName=node1 State=RESUME" in told
    assert len(site.cgreap_json("why", "7")["log_lines"]) == 2
    assert "cause=nfs mount=/home" in site.cgreap("why", "7").stdout
    assert site.cgreap("why", "8").returncode == 1


def test_a_wrong_name_resumes_no_other_node(site):
    site.use_plain_root()
    site.controller_shows_node("drained|Kill task failed")
    site.cgreap("sweep", "-oNodeName=node2")
    site.run(site.cgreap_command(name="cgreap-health"), SLURMD_NODENAME="node2")
    wait_until(lambda: not site.background_processes())
    assert site.updates() == []
    check_health(site)
    assert site.updates() == [UNDRAIN]


@pytest.mark.parametrize("is_same_process", [True, False])
def test_a_drain_does_not_wait_for_a_later_process_with_the_same_pid(site, is_same_process):
    process = site.start(["sleep", "1000"])
    ticks = int(Path(f"/proc/{process.pid}/stat").read_text().split()[21])
    started = ticks * 1000 // os.sysconf("SC_CLK_TCK") - (0 if is_same_process else 5000)
    site.write("state/node1/faulty-processes", f"1 process kind=escape pid={process.pid} started={started} .\n")
    site.controller_shows_node("drained|cgreap: escaped process")
    assert ("do not resume the node yet" in site.cgreap("why").stdout) == is_same_process


def give_up_on_a_step(site):
    """As slurmstepd does it: first the program, and then the drain."""
    assert site.run(site.cgreap_command(name="cgreap-unkillable"), SLURM_JOB_ID="7").returncode == 0
    site.controller_shows_node("drained|Kill task failed")


@pytest.mark.parametrize("settings", [{}, {"Resume": "no", "Drain": "no"}], ids=["resume", "defaults"])
def test_an_admins_reason_is_put_back_even_after_a_reboot(site, settings):
    site.add_settings(**settings)
    site.controller_shows_node("draining|bad DIMM")
    give_up_on_a_step(site)
    site.kill_follower()
    shutil.rmtree(site.state)
    check_health(site)
    assert set(site.updates()) == {"update NodeName=node1 State=DRAIN Reason=bad DIMM"}


def test_a_node_stays_drained_if_the_controller_did_not_say_what_it_was_before(site):
    site.add_settings(ControllerTimeout="500ms")
    site.command("sinfo", "exec sleep 100")
    give_up_on_a_step(site)
    [update] = wait_until(site.updates)
    assert "State=DRAIN Reason=Kill task failed; cgreap could not see whether" in update


@pytest.mark.parametrize(
    ("shown", "real_memory", "updates"),
    [
        ("idle|none", 10**9, ["update NodeName=node1 State=DRAIN Reason=cgreap: short of memory"]),
        ("drained|new disk", 10**9, []),
        ("drained|new disk", 1, []),
        ("drained|cgreap: short of memory", 10**9, []),
        ("drained|cgreap: short of memory", 1, [UNDRAIN]),
    ],
)
def test_a_drain_for_memory_follows_a_new_look_even_after_a_reboot(site, shown, real_memory, updates):
    conf = (site.home / "slurm.conf").read_text()
    site.write("slurm.conf", conf.replace("NodeName=node1", f"NodeName=node1 RealMemory={real_memory}"))
    site.add_settings(Drain="memory")
    site.controller_shows_node(shown)
    check_health(site)
    assert site.updates() == updates


@pytest.mark.parametrize(
    ("reason", "setting", "advice"),
    [
        ("Kill task failed", "Resume=no", "safe to resume the node: scontrol update"),
        ("Kill task failed", "Resume=yes", "cgreap is about to resume it"),
        ("Low RealMemory (reported:1960 < 100.00% of configured:8192)", "Resume=yes", "slurmd -C"),
        ("bad fan", "Resume=yes", "ask whoever has set it"),
    ],
)
def test_the_advice_on_a_drain_goes_by_its_reason_and_the_settings(site, reason, setting, advice):
    site.controller_shows_node(f"drained|{reason}")
    assert advice in site.cgreap("why", f"-o{setting}").stdout
