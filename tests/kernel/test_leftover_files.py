# SPDX-License-Identifier: GPL-2.0-or-later
"""CleanDirs and KillStrays with an awkward user, in a folder of the test's own and under a uid that nobody has."""

import os
import subprocess
import time

import pytest

from harness.site import WITHOUT_LEAK_CHECK, in_own_mounts
from harness.waiting import wait_until

USER, OTHER_USER = 61001, 61002


@pytest.fixture
def folder(site):
    folder = site.home / "scratch"
    folder.mkdir()
    folder.chmod(0o1777)
    site.home.chmod(0o755)
    site.add_settings(CleanDirs=str(folder))
    site.user_has("7|COMPLETING|1|N/A|node1|")
    yield folder
    subprocess.run(["find", folder, "-delete"], check=True)


def make(folder, script, user=USER):
    subprocess.run(["bash", "-ec", script], cwd=folder, user=user, group=user, extra_groups=[], check=True)


def begin_job(site, user=USER):
    site.job(7)
    time.sleep(0.01)
    site.record_of_user(7, user)


def end_job(site, under=()):
    site.epilog(7, under=under)
    return site.outcome(7)


def names(folder):
    return sorted(os.listdir(folder))


def test_what_the_user_made_during_the_job_goes_and_nothing_else(site, folder):
    make(folder, "touch older; mkdir older-folder")
    begin_job(site)
    make(folder, "mkdir -p a/b; touch a/b/c older-folder/new $'odd\\n'; mkfifo fifo; chmod 0 a/b; echo more >>older")
    make(folder, "mkdir -m 777 shared; touch others", OTHER_USER)
    make(folder, "touch shared/new")
    (folder / "roots").touch()
    assert end_job(site)["removed_files"] == "7"
    assert names(folder) == ["older", "older-folder", "others", "roots", "shared"]
    assert names(folder / "shared") == names(folder / "older-folder") == []


@pytest.mark.parametrize(("user", "spared"), [(0, ""), (999, ""), (USER, str(USER))])
def test_system_accounts_and_spared_users_lose_nothing(site, folder, user, spared):
    site.add_settings(SpareUsers=spared)
    begin_job(site, user)
    make(folder, "touch file", user)
    end_job(site)
    assert names(folder) == ["file"]


def test_no_link_is_followed_and_no_mount_is_entered(site, folder):
    outside = site.home / "outside"
    outside.mkdir()
    outside.chmod(0o777)
    begin_job(site)
    make(folder, f"touch {outside}/file; ln -s {outside} link; ln {outside}/file hard; mkdir -p parent/mounted")
    end_job(site, under=in_own_mounts(f"mount --bind {outside} {folder}/parent/mounted"))
    assert names(outside) == ["file"]
    assert names(folder) == ["parent"]


def test_files_are_removed_with_the_users_own_rights(site, folder):
    begin_job(site)
    (folder / "closed").mkdir(mode=0o755)
    (folder / "closed/file").touch()
    os.chown(folder / "closed/file", USER, USER)
    end_job(site)
    assert names(folder / "closed") == ["file"]


def test_nesting_past_path_max(site, folder):
    begin_job(site)
    make(folder, "for i in {1..300}; do mkdir folder-with-a-long-name; cd folder-with-a-long-name; done; touch file")
    assert end_job(site, under=["prlimit", "--nofile=40"])["removed_files"] == "301"
    assert names(folder) == []


@pytest.mark.parametrize("answer", ["8|SUSPENDED|1|N/A|node[1-4]|", "8|CONFIGURING|1|N/A|node1|", "nonsense"])
def test_nothing_unproven_goes_while_the_user_may_have_a_job(site, folder, answer):
    site.user_has(answer)
    begin_job(site)
    make(folder, "touch file")
    end_job(site)
    assert names(folder) == ["file"]

    time.sleep(0.03)
    make(folder, "touch newer")
    site.user_has("8|COMPLETED|1|2|node1|", "9|RUNNING|1|N/A|node2|", "10|PENDING|N/A|N/A||")
    assert site.cgreap_json("sweep", "--dry-run")["would_go"] == [f"{folder}/file"]
    site.cgreap("sweep")
    assert names(folder) == ["newer"]


def test_files_wait_for_the_users_processes_and_open_files_stay(site, folder):
    begin_job(site)
    make(folder, "touch open unused")
    login = site.start(["sleep", "1000"], user=USER)
    end_job(site)
    assert names(folder) == ["open", "unused"]
    login.kill()
    login.wait()
    with (folder / "open").open():
        site.cgreap("sweep")
    assert names(folder) == ["open"]


def slowly(site):
    """Runs a command whose every removal takes a while."""
    delay = ["-etrace=unlinkat", "-einject=unlinkat:delay_enter=20000"]
    return [*WITHOUT_LEAK_CHECK, "strace", "-f", f"-o{site.home}/trace", *delay]


def start_slow_sweep(site, folder, script):
    """Returns once it has begun to remove what the script has made in `a/b`."""
    site.user_has("8|RUNNING|1|N/A|node1|")
    begin_job(site)
    make(folder, script)
    end_job(site)
    site.user_has()
    count = len(names(folder / "a/b"))
    sweep = site.start([*slowly(site), *site.cgreap_command("sweep")], env=site.environment)
    wait_until(lambda: len(names(folder / "a/b")) < count, pause=0.01)
    return sweep


def test_the_removal_stops_when_a_job_starts(site, folder):
    sweep = start_slow_sweep(site, folder, "mkdir -p a/b; touch a/b/{1..200}")
    with site.stepd_socket(8):
        sweep.wait(30)
    assert len(names(folder / "a/b")) > 100


def test_a_folder_that_is_moved_meanwhile_does_not_lead_out(site, folder):
    outside = site.home / "outside"
    outside.mkdir()
    outside.chmod(0o777)
    sweep = start_slow_sweep(site, folder, f"mkdir -p a/b; touch a/b/{{1..50}} {outside}/file")
    (folder / "a/b").rename(outside / "b")
    sweep.wait(30)
    assert names(outside) == ["b", "file"]


def test_a_job_that_leaves_nothing_costs_no_request(site, folder):
    begin_job(site)
    end_job(site)
    assert site.requests() == []


def test_only_proven_strays_of_the_jobs_user_are_killed(site):
    def process(job, user=USER):
        return site.start(["sleep", "1000"], user=user, env={"SLURM_JOB_ID": str(job)})

    site.add_settings(KillStrays="job")
    older = process(7)
    time.sleep(0.03)
    begin_job(site)
    stray, spared = process(7), [older, process(8), process(""), process(7, OTHER_USER), process(7)]
    (site.job(8) / "step_0/slurm/cgroup.procs").write_text(str(spared[-1].pid))
    assert end_job(site)["killed_strays"] == "1"
    assert stray.wait(5) == -9 and all(other.poll() is None for other in spared)
    assert f"killed_stray={stray.pid}:sleep as=job" in site.log()


@pytest.mark.parametrize("is_requeued", [False, True])
def test_a_sweep_kills_the_strays_of_a_sluid_but_not_those_of_its_next_run(site, is_requeued):
    sluid = "s8CM2BS1FZ3W00"
    listed = f"7|CANCELLED|{int(time.time()) - 5}|N/A|node1|{sluid}|"
    site.command(
        "squeue",
        f"""
        case $* in
            *--user*) echo 'JOBID|STATE|START_TIME|END_TIME|NODELIST|SLUID|'; echo '{listed}' ;;
            *) echo 'JOBID|NODELIST|SLUID|' ;;
        esac
        """,
    )
    site.task(site.job(sluid) / "step_0/user/task_0", user=USER)
    stray = site.start(["sleep", "1000"], user=USER, env={"SLURM_JOB_ID": "7"})
    with site.stepd_socket(7 if is_requeued else 8):
        site.cgreap("sweep", "-oKillStrays=job")
    assert not (site.root / sluid).exists()
    assert stray.poll() == (None if is_requeued else -9)
