# SPDX-License-Identifier: GPL-2.0-or-later
"""cgreap clean, and what check, why and report say about the user who never leaves."""

import subprocess
import time

import pytest

from harness.site import in_own_mounts
from harness.site_user import OTHER_USER, USER, begin_job, end_job, make, names, with_accounts
from harness.waiting import wait_until


def clean(site, *arguments):
    done = site.cgreap("clean", *arguments, under=with_accounts(site))
    assert done.returncode == 0, done
    return done.stdout


def end_jobs_beside_a_long_one(site, folder, script, jobs=range(10, 16)):
    """Job 4 goes on for as long as the returned socket is open."""
    begin_job(site, job=4)
    running = site.stepd_socket(4)
    for job in jobs:
        begin_job(site, job=job)
        make(folder, script.format(job=job))
        end_job(site, job=job)
    return running


def test_without_a_flag_it_lists_and_removes_nothing(site, folder):
    make(folder, "head -c 2M /dev/zero >large; touch small")
    make(folder, "touch of-ben", OTHER_USER)
    rows = {row.split("|")[0]: row.split("|") for row in clean(site, "-Pn").splitlines()}
    assert rows["anna"][1:4] == ["no", str(2 << 20), "2"] and rows["anna"][-1] == f"{folder}/large" and "ben" in rows
    assert names(folder) == ["large", "of-ben", "small"]


def test_a_users_unused_files_go_although_the_user_has_a_job(site, folder):
    make(folder, "echo data >older; mkdir used; touch used/{open,closed} $'new\\nline'")
    make(folder, "touch of-ben", OTHER_USER)
    with end_jobs_beside_a_long_one(site, folder, "touch left.{job}", [10]), (folder / "used/open").open():
        before = names(folder)
        planned = site.cgreap_json("clean", f"--user={USER}", "--dry-run")
        assert names(folder) == before and not planned["changed"] and "removed=" not in site.log()
        assert {thing["name"] for thing in planned["users"][0]["removed"]} == {
            f"{folder}/{name}" for name in ("older", "left.10", "new\nline")
        }

        told = clean(site, "--user=anna")
        assert names(folder) == ["of-ben", "used"] and names(folder / "used") == ["closed", "open"]
        assert "anna: removed" in told and f"{folder}/used, because process" in told
        assert f"job=10 user=anna removed={folder}/left.10 " in site.log()
        assert site.cgreap_json("report", "--user=anna")["removed_files"]["total"] == 3

        make(folder, "touch later")
    site.user_has()
    end_job(site, job=4)
    wait_until(lambda: "later" not in names(folder), timeout=10)


@pytest.mark.parametrize("pipe", ["top", "top/pipe"])
def test_a_pipe_stays_while_its_user_has_a_process(site, folder, pipe):
    make(folder, f"mkdir -p $(dirname {pipe}); mkfifo {pipe}")
    reader = site.start(["cat", pipe], user=USER, cwd=folder)
    clean(site, "--user=anna")
    assert names(folder) == ["top"] and reader.poll() is None


def test_a_tree_with_a_socket_stays_while_its_server_runs(site, folder):
    make(folder, "mkdir session")
    serve = "import os, socket, time; s = socket.socket(socket.AF_UNIX); s.bind('session/socket'); "
    serve += "os.chdir('/'); time.sleep(1000)"
    server = site.start(["/usr/bin/python3", "-c", serve], user=USER, cwd=folder)
    wait_until(lambda: names(folder / "session"))
    clean(site, "--user=anna")
    assert names(folder) == ["session"]
    server.kill()
    server.wait()
    clean(site, "--user=anna")
    assert names(folder) == []


def test_the_backlog_of_users_who_are_not_on_the_node_goes(site, folder):
    site.user_has()
    make(folder, "mkdir old changed; touch old/data changed/data")
    make(folder, "touch of-ben", OTHER_USER)
    make(folder, "touch of-nobody", 61009)
    site.start(["sleep", "1000"], user=OTHER_USER)
    time.sleep(3.1)
    make(folder, "echo more >>changed/data")
    told = clean(site, "--older-than=3s")
    assert names(folder) == ["changed", "of-ben", "of-nobody"]
    assert all(reason in told for reason in ("changed too recently", "its user is on this node", "has no account"))


def test_the_backlog_stays_for_a_user_whose_job_only_the_controller_knows(site, folder):
    make(folder, "touch staged")
    site.user_has("8|RUNNING|1|N/A|node1|")
    clean(site, "--older-than=0s")
    site.command("squeue", "exit 1")
    clean(site, "--older-than=0s")
    assert names(folder) == ["staged"]


@pytest.mark.parametrize("arguments", [["--user=anna", "-oSpareUsers=@admins"], ["--user=anna", "-oDryRun=yes"]])
def test_a_spared_user_and_a_dry_run_lose_nothing(site, folder, arguments):
    make(folder, "touch data")
    (folder / "roots").touch()
    clean(site, *arguments)
    clean(site, "--user=0")
    assert names(folder) == ["data", "roots"]


@pytest.mark.parametrize("argument", ["--user=", "--user=nosuchuser", "--older-than=", "--older-than=7"])
def test_a_wrong_argument_removes_nothing(site, folder, argument):
    make(folder, "touch data")
    assert site.cgreap("clean", argument).returncode == 2 and names(folder) == ["data"]


def test_why_groups_by_user_and_cause_and_answers_for_a_user_and_a_path(site, folder):
    with end_jobs_beside_a_long_one(site, folder, "head -c 1M /dev/zero >left.{job}"):
        told = site.cgreap("why").stdout
        assert told.startswith("alice: 6.0M from 6 ended jobs, kept by job 4\n") and len(told.splitlines()) == 4
        assert told.count("cgreap clean --user alice,") == 1
        assert site.cgreap("why", "-v").stdout.count(f"{folder}/left.") > 6
        assert "6.0M from 6 ended jobs" in site.cgreap("why", f"--user={USER}").stdout
        assert site.cgreap("why", f"--user={OTHER_USER}").returncode == 1
        assert "1.0M from 1 ended job, kept by job 4" in site.cgreap("why", f"{folder}/left.12").stdout

        clean(site, "--user=anna")
        assert f"{folder}/left.12 (1.0M in 1 file" in site.cgreap("why", f"{folder}/left.12/below").stdout
        assert len(site.cgreap_json("why", f"--user={USER}")["removed"]) == 6
        assert site.cgreap("why", f"{folder}/left.1").returncode == 1

    (site.state / "outcomes").unlink()
    assert f"job=12 user=anna removed={folder}/left.12 " in site.cgreap("why", f"{folder}/left.12").stdout


@pytest.mark.parametrize(
    ("options", "script"), [("size=8m", "head -c 1300K /dev/zero >{job}"), ("nr_inodes=64", "touch {job}.{{1..10}}")]
)
@pytest.mark.thorough
def test_check_warns_when_ended_jobs_fill_a_filesystem(site, folder, options, script):
    # The mount lasts as long as this process, and is seen only in its namespace.
    holder = site.start([*in_own_mounts(f"mount -t tmpfs -o {options} none {folder}"), "sleep", "1000"])
    wait_until(lambda: str(folder) in subprocess.check_output(["cat", f"/proc/{holder.pid}/mounts"], text=True))
    inside = ["nsenter", f"--target={holder.pid}", "--mount"]

    def kinds():
        return site.cgreap("check", "--only=full_filesystem", under=inside)

    begin_job(site, job=4, under=inside)
    with site.stepd_socket(4):
        for job in range(10, 16):
            assert kinds().returncode == 0
            begin_job(site, job=job, under=inside)
            fill = ["setpriv", f"--reuid={USER}", "bash", "-ec", f"cd {folder}; {script.format(job=job)}"]
            subprocess.run([*inside, *fill], check=True)
            end_job(site, job=job, under=inside)
        checked = kinds()
        assert checked.returncode == 1 and "6 ended jobs of alice" in checked.stdout
        assert "cgreap clean --user alice," in checked.stdout
        site.cgreap("clean", f"--user={USER}", under=inside)
        assert kinds().returncode == 0


def test_a_dry_runs_report_has_what_would_go_by_user_and_by_folder(site, folder):
    site.add_settings(DryRun="yes")
    begin_job(site)
    site.task(site.root / "job_7/step_0/user/task_0")
    make(folder, "mkdir tree; head -c 2M /dev/zero >tree/data; touch file")
    end_job(site)
    wait_until(lambda: not site.background_processes())
    log = str(site.home / "node1.log")
    dry_run = site.cgreap_json("report", log, log)["dry_run"]
    assert [dry_run[field]["total"] for field in ("jobs", "killed_processes", "removed_files")] == [1, 1, 3]
    [row] = dry_run["folders"]
    assert row["folder"] == str(folder) and row["removed_bytes"]["users"] == [{"name": "alice", "value": 2 << 20}]
    told = site.cgreap("report").stdout
    assert "on 1 node." in told and str(folder) in told
