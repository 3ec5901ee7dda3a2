# SPDX-License-Identifier: GPL-2.0-or-later
"""Clusters as they are really run: large, with a name service that hangs, and with files in other places."""

import fcntl
import socket

from harness.site import epilog_variables, in_cgroup, in_own_mounts
from harness.waiting import wait_until


def health(site, *arguments):
    return site.run(site.cgreap_command(*arguments, name="cgreap-health"))


def test_an_allocation_between_steps_costs_the_controller_nothing(site):
    held = site.root / "job_7/step_cgreap_hold"
    held.mkdir(parents=True)
    site.record(7)
    assert [health(site).returncode for _ in range(2)] == [0, 0]
    assert site.requests() == [] and held.exists()


def test_a_doubt_about_a_few_jobs_asks_about_those_only(site):
    jobs = [site.job(7), site.job(8)]
    gone = "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1"
    site.command("squeue", f'echo "$4" >>{site.home}/asked; {gone}')
    assert health(site).returncode == 0
    assert (site.home / "asked").read_text().split() == ["--jobs=7", "--jobs=8"]
    assert not any(job.exists() for job in jobs)


def test_a_hung_name_service_holds_nothing_up(site):
    job, _ = site.busy_job(7)
    hung = in_own_mounts(f"mkfifo {site.home}/passwd 2>/dev/null; mount --bind {site.home}/passwd /etc/passwd")
    site.record(7)
    assert site.cgreap("status", "-Pn", under=hung).stdout.startswith("7|5|dead|")
    assert site.cgreap("sweep", under=hung).returncode == 0
    assert site.outcome(7)["user"] == "5" and not job.exists()


def test_slurm_conf_is_found_by_the_setting_and_in_the_usual_places(site):
    job = site.job(7)
    del site.environment["SLURM_CONF"]
    elsewhere = in_own_mounts(f"mount --bind {site.home} /usr/local/etc")
    assert site.cgreap("status", "-Pn", under=elsewhere).stdout.startswith("7||dead|")
    site.add_settings(SlurmConf=f"{site.home}/slurm.conf")
    assert health(site).returncode == 0 and not job.exists()


def test_a_node_that_slurm_knows_by_its_full_name(site):
    conf = (site.home / "slurm.conf").read_text()
    site.write("slurm.conf", conf.replace(f"={socket.gethostname().split('.')[0]}\n", "=n1.cluster\n"))
    job = site.job(7)
    renamed = ["unshare", "-u", "sh", "-c", 'hostname n1.cluster; exec "$@"', "sh"]
    assert site.cgreap("sweep", under=renamed).returncode == 0 and not job.exists()


def test_without_a_slurm_root_records_go_and_a_drain_is_lifted(site):
    (site.root / "system").rmdir()
    site.root.rmdir()
    site.record(7)
    site.epilog(7)
    assert "no Slurm root found" in site.outcome(7)["error"]
    wait_until(lambda: not list(site.state.glob("7.*")))

    site.controller_shows_node("drained|cgreap: stuck job")
    health(site, "-oDrain=yes")
    assert site.updates() == ["update NodeName=node1 State=UNDRAIN"]


def test_an_epilog_timeout_of_zero_is_no_limit(site):
    site.add_to_slurm_conf("PrologEpilogTimeout=0")
    assert "timeout" not in [finding["kind"] for finding in site.cgreap_json("doctor")["findings"]]
    job, task = site.busy_job(7)
    site.epilog(7)
    assert task.poll() == -9, "Slurm is released only when the job's tree is empty"
    wait_until(lambda: not job.exists())


def test_only_slurmd_turns_a_guessed_name_into_a_known_one(site):
    def is_guess():
        return "node_name" in [finding["kind"] for finding in site.cgreap_json("doctor")["findings"]]

    site.use_plain_root()
    site.write("slurm.conf", (site.home / "slurm.conf").read_text().replace("NodeName=", "#"))
    health(site)
    site.job(7)
    site.cgreap("sweep", "-oNodeName=typo")
    assert is_guess()
    site.run(site.cgreap_command(name="cgreap-epilog"), SLURMD_NODENAME="node1", **epilog_variables(8))
    assert not is_guess()


def test_a_run_that_begins_under_a_wrong_setting_is_not_taken_for_the_ended_one(site):
    site.record(7)
    site.write("state/node1/7.ended", "1 ended at=2 .\n")
    job, task = site.busy_job(7)
    site.controller_has("7|node1|")
    assert site.cgreap("status", "-Pn").stdout.split("|")[2] == "dead"
    assert "soon" in site.run(site.plugin_command("Timeout=soon")).stdout
    site.cgreap("sweep")
    assert task.poll() is None and job.exists()


def test_a_late_epilog_script_leaves_a_requeued_run_alone(site):
    for job, restarts in ((7, 1), (8, 0)):
        site.record(job)
        site.write(f"state/node1/{job}.record", f"1 run uid=5 started=1 restarts={restarts} .\n")
        (site.root / f"job_{job}/step_cgreap_hold").mkdir(parents=True)
    with (site.state / "slurmd.lock").open("w+") as held_by_slurmd:
        fcntl.lockf(held_by_slurmd, fcntl.LOCK_SH)
        site.epilog(7)
        site.epilog(8)
        wait_until(lambda: not site.background_processes())
    assert [job.name for job in site.root.glob("job_*")] == ["job_7"]


def test_no_part_of_the_health_check_runs_in_slurmds_cgroup(site):
    slurmd = site.top / "system.slice/slurmd.service"
    slurmd.mkdir()
    site.command("sinfo", f"cat {slurmd}/cgroup.procs >>{site.home}/in-slurmd; echo 'idle|none'")
    site.run([*in_cgroup(slurmd), *site.cgreap_command("-oDrain=yes", name="cgreap-health")])
    assert (site.home / "in-slurmd").read_text() == ""


def test_a_caller_that_ignores_sigchld_gets_its_answer(site):
    job = site.job(7)
    assert site.cgreap("sweep", under=["env", "--ignore-signal=CHLD"]).returncode == 0
    assert not job.exists()
