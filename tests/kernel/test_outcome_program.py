# SPDX-License-Identifier: GPL-2.0-or-later
"""OutcomeProgram, and the example that sends mail."""

import json
import subprocess
from pathlib import Path

from harness.waiting import wait_until

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"


def use_program(site, script):
    site.command("program", script)
    site.add_settings(OutcomeProgram=str(site.home / "program"))


def documents(site):
    received = site.home / "received"
    return [json.loads(line) for line in received.read_text().splitlines()] if received.exists() else []


def test_each_notable_outcome_is_sent_once_and_one_at_a_time(site):
    use_program(site, f"mkdir {site.home}/running && cat >>{site.home}/received && rmdir {site.home}/running")
    site.job(1)
    for job in range(2, 32):
        site.busy_job(job)
    assert site.cgreap("sweep").returncode == 0
    wait_until(lambda: len(documents(site)) == 30 and not site.background_processes())
    # A job whose task is slow to exit finishes after later ones.
    assert sorted(int(document["job"]) for document in documents(site)) == list(range(2, 32))
    first = documents(site)[0]
    assert (first["node"], first["events"], first["killed"]) == ("node1", ["leftovers"], 1)


def test_a_program_that_hangs_holds_nothing_up_and_is_killed_with_its_children(site):
    use_program(site, f"sleep 1000 & echo $! >{site.home}/child; wait")
    site.add_settings(ControllerTimeout="3s")
    job, _ = site.busy_job(7)
    site.epilog(7)
    wait_until(lambda: not job.exists())
    assert "did not end" not in site.log()
    wait_until(lambda: "OutcomeProgram for job 7: program did not end within 3s" in site.log())
    status = Path(f"/proc/{(site.home / 'child').read_text().strip()}/status")
    wait_until(lambda: subprocess.run(["grep", "-qs", "^State:.[RS]", status]).returncode != 0)


def test_a_program_that_cannot_be_run_is_logged_and_found_by_doctor(site):
    site.add_settings(OutcomeProgram="/nowhere/program")
    site.busy_job(7)
    assert site.cgreap("sweep").returncode == 0
    wait_until(lambda: "cannot run /nowhere/program" in site.log())
    assert "outcome_program" in [finding["kind"] for finding in site.cgreap_json("doctor")["findings"]]


def test_the_mail_example_sends_a_failed_cleanup_and_nothing_routine(site):
    site.command("mail", f'{{ printf "%s\\n" "$@"; cat; }} >>{site.home}/mailbox')
    site.add_settings(OutcomeProgram=str(PACKAGING / "outcome-mail"))
    site.busy_job(7)
    site.job(8)
    refuse_rmdir = ["strace", "-o", "/dev/null", "-e", "inject=unlinkat:error=EIO"]
    site.cgreap("sweep", "-j7")
    site.cgreap("sweep", "-j8", under=refuse_rmdir)
    wait_until(lambda: (site.home / "mailbox").exists() and not site.background_processes())
    _, subject, recipient, text = (site.home / "mailbox").read_text().splitlines()
    assert subject.startswith("cgreap on node1, job 8: its cleanup failed") and recipient == "root"
    assert json.loads(text)["events"] == ["failed"]


def run_admin_comment_example(site):
    variables = {"CGREAP_JOB": "7", "CGREAP_NODE": "node1", "CGREAP_SUMMARY": "a", "PATH": f"{site.home}:/usr/bin"}
    return site.run([PACKAGING / "outcome-admin-comment"], **variables)


def test_the_admin_comment_example_writes_nothing_if_it_cannot_read_what_is_there(site):
    site.command("sacct", "exit 1")
    site.command("sacctmgr", "true")
    assert run_admin_comment_example(site).returncode == 1
    assert site.requests() == ["sacct"]


def test_the_admin_comment_example_waits_until_an_array_task_is_known_as_one(site):
    # These are the rows of slurmdbd for a task that ends before the controller has reported its start.
    only_ended = "7||2026-01-01T00:00:00|7|"
    whole = "7|main|2026-01-01T00:00:00|7_1|"
    asked = site.home / "asked"
    site.command("sacct", f"if [ -e {asked} ]; then echo '{whole}'; else echo '{only_ended}'; fi; touch {asked}")
    site.command("sacctmgr", f'echo "$@" >>{site.home}/updates')
    assert run_admin_comment_example(site).returncode == 0
    assert site.updates() == ['--immediate modify job where JobID=7_1 set AdminComment="cgreap on node1: a"']
