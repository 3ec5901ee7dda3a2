# SPDX-License-Identifier: GPL-2.0-or-later
"""CleanDirs with an awkward user, in a folder of the test's own and under a uid that nobody has."""

import itertools
import os
import re
import shutil
import signal
import time

import pytest

from harness.site import WITHOUT_LEAK_CHECK, epilog_variables, in_own_mounts, locked
from harness.site_user import OTHER_USER, SUBORDINATE, USER, begin_job, end_job, make, names, with_accounts
from harness.waiting import wait_until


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


@pytest.mark.parametrize(
    ("user", "spared"),
    [(0, ""), (999, ""), *((USER, spared) for spared in (str(USER), "ben, Anna", "@admins", "@lab", "ana", "@amdins"))],
)
def test_system_accounts_and_spared_users_lose_nothing(site, folder, user, spared):
    site.add_settings(SpareUsers=spared)
    begin_job(site, user)
    make(folder, "touch file", user)
    end_job(site, under=with_accounts(site))
    assert names(folder) == ["file"]
    diagnosis = site.cgreap("doctor", under=with_accounts(site)).stdout
    assert (f"does not know {spared}" in diagnosis) == (spared in ("ana", "@amdins"))


def test_an_unknown_name_in_spare_users_is_a_warning_and_fires_the_alert(site, folder):
    site.add_settings(SpareUsers="ben", MetricsFile=f"{site.home}/metrics")
    for accounts, is_known in ((with_accounts(site), True), ([], False)):
        checked = site.cgreap("check", "--only=spare_users", under=accounts)
        site.run([*accounts, *site.cgreap_command(name="cgreap-health")])
        assert checked.returncode == (0 if is_known else 1), checked.stdout
        assert f"cgreap_settings_valid {int(is_known)}\n" in (site.home / "metrics").read_text()


def test_a_group_that_cannot_be_looked_up_spares_everybody(site, folder):
    site.add_settings(SpareUsers="@admins")
    shutil.copy("/usr/bin/getent", site.home / "real-getent")
    site.command("getent", f'[ "$2" != initgroups ] || exit 1; exec {site.home}/real-getent "$@"')
    failing = [*with_accounts(site), *in_own_mounts(f"mount --bind {site.home}/getent /usr/bin/getent")]
    begin_job(site)
    make(folder, "touch file")
    end_job(site, under=failing)
    assert names(folder) == ["file"] and "the name service failed" in site.log()


def test_the_files_of_a_job_that_ended_under_a_wrong_setting_go_once_it_is_right(site, folder):
    settings = (site.home / "cgreap.conf").read_text()
    site.add_settings(Reclam="no")
    begin_job(site)
    make(folder, "touch file")
    assert end_job(site)["result"] == "failed" and names(folder) == ["file"]
    site.write("cgreap.conf", settings)
    site.run(site.cgreap_command(name="cgreap-health"))
    wait_until(lambda: not names(folder))


def test_a_dry_run_counts_a_file_once_however_its_folder_is_written(site, folder):
    site.add_settings(DryRun="yes", CleanDirs=f"{folder}/,{folder}/inner")
    (folder / "inner").mkdir()
    (folder / "inner").chmod(0o1777)
    begin_job(site)
    make(folder, "touch file inner/file")
    assert end_job(site)["would_remove_files"] == "2"


def test_a_user_who_is_not_listed_is_not_spared(site, folder):
    site.add_settings(SpareUsers="ben, @guests")
    begin_job(site)
    make(folder, "touch file")
    end_job(site, under=with_accounts(site))
    assert names(folder) == []


@pytest.mark.parametrize("home", ["scratch/anna", "link/anna"])
def test_a_folder_that_has_a_home_in_it_is_refused(site, folder, home):
    (site.home / "link").symlink_to("scratch")
    make(folder, "mkdir anna")
    begin_job(site)
    make(folder, "touch anna/result")
    accounts = with_accounts(site, f"{site.home}/{home}")
    end_job(site, under=accounts)
    assert names(folder / "anna") == ["result"]
    assert f"users keep their own files in {folder}/anna" in site.cgreap("doctor", under=accounts).stdout


def test_no_link_is_followed_and_no_mount_is_entered(site, folder):
    outside = site.home / "outside"
    outside.mkdir()
    outside.chmod(0o777)
    begin_job(site)
    make(folder, f"touch {outside}/file; ln -s {outside} link; ln {outside}/file hard; mkdir -p parent/mounted")
    end_job(site, under=in_own_mounts(f"mount --bind {outside} {folder}/parent/mounted"))
    assert names(outside) == ["file"]
    assert names(folder) == ["parent"]


def uids_that_removed(calls, folder):
    uids, current = set(), 0
    for line in calls.splitlines():
        if changed := re.search(r"setfsuid\((\d+)", line):
            current = int(changed[1])
        elif str(folder) in line:
            uids.add(current)
    return uids


def test_files_are_removed_with_the_users_own_rights(site, folder):
    begin_job(site)
    (folder / "closed").mkdir(mode=0o755)
    (folder / "closed/file").touch()
    os.chown(folder / "closed/file", USER, USER)
    make(folder, "mkdir -m 777 tree; touch tree/own")
    login = site.start(["sleep", "1000"], user=USER)
    end_job(site)
    site.kill_follower()
    login.kill()
    trace = site.home / "trace"
    site.cgreap(
        "sweep", under=[*WITHOUT_LEAK_CHECK, "strace", "-fy", "-etrace=setfsuid,unlinkat,renameat", f"-o{trace}"]
    )
    assert names(folder) == ["closed"] and names(folder / "closed") == ["file"]
    assert uids_that_removed(trace.read_text(), folder) == {USER}


def test_nesting_past_path_max(site, folder):
    begin_job(site)
    make(folder, "for i in {1..300}; do mkdir folder-with-a-long-name; cd folder-with-a-long-name; done; touch file")
    assert end_job(site, under=["prlimit", "--nofile=40"])["removed_files"] == "301"
    assert names(folder) == []


@pytest.mark.parametrize("answer", ["8|SUSPENDED|1|N/A|node[1-4]|", "8|CONFIGURING|1|N/A|node1|", "nonsense"])
def test_nothing_goes_while_the_user_may_have_a_job(site, folder, answer):
    site.user_has(answer)
    begin_job(site)
    make(folder, "touch file")
    end_job(site)
    site.kill_follower()
    assert names(folder) == ["file"]

    time.sleep(0.03)
    make(folder, "touch newer")
    site.user_has("8|COMPLETED|1|2|node1|", "9|RUNNING|1|N/A|node2|", "10|PENDING|N/A|N/A||")
    assert site.cgreap_json("sweep", "--dry-run")["would_go"] == [f"{folder}/file"]
    site.cgreap("sweep")
    assert names(folder) == ["newer"]


@pytest.mark.parametrize(
    ("waiting", "stays"),
    [
        ("8|PENDING|N/A|N/A||0|node[1-2]|wide|", True),
        ("8|PENDING|N/A|N/A||0||narrow|", True),
        ("7|COMPLETING|1|2|node1|1|node1|wide|", True),
        ("8|PENDING|N/A|N/A||0|node2|wide|", False),
        ("8|PENDING|N/A|N/A||0||narrow,wide|", False),
        ("7|COMPLETING|1|2|node1|0|node1|narrow|", False),
    ],
)
def test_files_wait_for_a_job_that_can_run_on_this_node_alone(site, folder, waiting, stays):
    site.user_has(waiting)
    site.command("scontrol", "echo PartitionName=wide Nodes=node[1-2] A=1; echo PartitionName=narrow Nodes=node1 A=1")
    begin_job(site)
    make(folder, "touch file")
    end_job(site)
    assert names(folder) == ["file"] * stays
    assert (f"job {waiting[0]} of its user waits for this node" in site.cgreap("why", "7").stdout) == stays
    site.user_has()
    wait_until(lambda: not names(folder))


def test_a_user_whom_squeue_does_not_know_may_have_a_job(site, folder):
    header = "JOBID|STATE|START_TIME|END_TIME|NODELIST|"
    site.command("squeue", f"echo 'squeue: error: Invalid user: {USER}' >&2; echo '{header}'")
    begin_job(site)
    make(folder, "touch file")
    end_job(site)
    assert names(folder) == ["file"] and "Invalid user" in site.log()


def test_files_wait_for_the_users_processes_and_a_tree_in_use_waits_whole(site, folder):
    begin_job(site)
    make(folder, "mkdir used; touch used/open used/closed unused")
    login = site.start(["sleep", "1000"], user=USER)
    with (folder / "used/open").open() as file:
        reader = site.start(["sleep", "1000"], stdin=file)
    end_job(site)
    assert names(folder) == ["unused", "used"]
    assert f"it stays because its user still has process {login.pid} (sleep) here" in site.cgreap("why", "7").stdout

    login.kill()
    wait_until(lambda: names(folder) == ["used"])
    assert names(folder / "used") == ["closed", "open"]
    assert f"it stays because process {reader.pid} uses it" in site.cgreap("why").stdout
    reader.kill()
    wait_until(lambda: not names(folder) and not site.background_processes())


def test_a_tree_that_a_container_has_as_a_volume_waits(site, folder):
    begin_job(site)
    make(folder, "mkdir -p data/volume; touch data/volume/file unused")
    container = site.start([*in_own_mounts(f"mount --bind {folder}/data/volume /mnt"), "sleep", "1000"])
    wait_until(lambda: os.path.exists(f"/proc/{container.pid}/root/mnt/file"))
    end_job(site)
    assert names(folder) == ["data"]
    container.kill()
    wait_until(lambda: not names(folder))


@pytest.mark.thorough
def test_no_job_under_one_login_is_forgotten(site, folder):
    login = site.start(["sleep", "1000"], user=USER)
    site.user_has()
    for job in range(1, 21):
        begin_job(site, job=job)
        make(folder, f"touch {job}")
        end_job(site, job=job)
    assert len(names(folder)) == 20, "the files wait for the login"
    login.kill()
    wait_until(lambda: not names(folder))


@pytest.mark.parametrize("inside", ["mv older tree", "touch tree/newer", "install -o 0 /dev/null tree/roots"])
def test_a_tree_with_something_that_must_stay_in_it_stays_whole(site, folder, inside):
    make(folder, "touch older")
    begin_job(site)
    make(folder, "mkdir -p tree/inner; touch tree/inner/file")
    login = site.start(["sleep", "1000"], user=USER)
    if "newer" not in inside:
        make(folder, inside, user=0)
    end_job(site)
    if "newer" in inside:
        time.sleep(0.03)
        make(folder, inside)
    login.kill()
    wait_until(lambda: not site.background_processes())
    assert len(names(folder / "tree")) == 2 and names(folder / "tree/inner") == ["file"]
    assert f"{folder}/tree (" in site.cgreap("why", "7").stdout

    site.user_has()
    begin_job(site, job=8)
    make(folder, "touch tree/inner/index")
    end_job(site, job=8)
    assert names(folder / "tree/inner") == ["file", "index"], "a later job does not split it"


def test_a_folder_that_a_prolog_has_made_for_the_user_is_emptied(site, folder):
    (folder / "users").mkdir(mode=0o755)
    begin_job(site)
    make(folder, f"install -d -o {USER} users/anna", user=0)
    make(folder, "touch users/anna/file")
    end_job(site)
    assert names(folder / "users/anna") == []


def test_jobs_that_end_together_leave_nothing(site, folder):
    site.user_has()
    for job in range(1, 7):
        begin_job(site, job=job)
        make(folder, f"mkdir -p shared; touch shared/{job} {job}")
    for job in range(1, 7):
        site.start(site.cgreap_command(name="cgreap-epilog"), env=site.environment | epilog_variables(job))
    wait_until(lambda: not names(folder))


def test_a_busy_lock_is_a_wait(site, folder):
    begin_job(site)
    make(folder, "touch file")
    lock = site.state / f"{USER}.removal"
    lock.touch()
    with locked(lock):
        end_job(site)
        assert names(folder) == ["file"]
    wait_until(lambda: not names(folder))


def test_a_failed_fork_is_a_wait(site, folder):
    site.add_settings(KillStrays="job")
    site.user_has()
    # Each of the worker's forks fails in turn. A first fork is left out, because the epilog's makes the worker.
    for count in itertools.count(2):
        begin_job(site, job=count)
        make(folder, "touch file")
        stray = site.start(["sleep", "1000"], user=USER, env={"SLURM_JOB_ID": str(count)})
        # strace counts for each process, so it must let go of the follower, or every retry would fail alike.
        failing = ["strace", "-f", "-bexecve", f"-o{site.home}/trace", f"-einject=clone:error=EAGAIN:when={count}"]
        end_job(site, job=count, under=[*WITHOUT_LEAK_CHECK, *failing, "-etrace=clone"])
        assert stray.wait(5) == -9
        wait_until(lambda: not names(folder) and not site.background_processes())
        if not site.was_fault_injected():
            break
    assert count > 2


def test_read_only_trees_and_files_of_any_date_go_even_without_statx(site, folder):
    begin_job(site)
    make(folder, "mkdir -p a/b; touch -d 2001-01-01 a/b/old; touch -d tomorrow a/b/new new; chmod 0 a/b; chmod 500 a")
    end_job(site, under=site.without_call("statx"))
    assert names(folder) == [] and site.was_fault_injected()


def test_files_of_subordinate_ids_go_unless_the_id_is_an_accounts(site, folder):
    begin_job(site)
    make(folder, "mkdir -m 777 store")
    make(folder, "mkdir -p store/layer top; touch store/layer/file top/file; chmod 500 store/layer top", SUBORDINATE)
    make(folder, "touch carls", SUBORDINATE + 99)
    make(folder, "touch beyond", SUBORDINATE + 100)
    end_job(site, under=with_accounts(site))
    assert names(folder) == ["beyond", "carls"]


def test_subordinate_ids_may_come_from_a_directory(site, folder):
    """As with FreeIPA."""
    site.write("nsswitch.conf", "passwd: files\ngroup: files\nsubid:  sss  # not files\n")
    site.command("bin/getsubids", f'[ "$1" = alice ] && echo "0: alice {SUBORDINATE + 500} 10"')
    mounts = f"mount --bind {site.home}/nsswitch.conf /etc/nsswitch.conf"
    mounts += f"; mount -t overlay -o lowerdir={site.home}/bin:/usr/bin none /usr/bin"
    begin_job(site)
    make(folder, "touch own", SUBORDINATE + 500)
    make(folder, "touch beyond", SUBORDINATE + 510)
    end_job(site, under=in_own_mounts(mounts))
    assert names(folder) == ["beyond"]


def test_a_mount_hides_no_other_folder_of_its_name(site, folder):
    (folder / "bob/env").mkdir(parents=True)
    begin_job(site)
    make(folder, "mkdir -p anna/env; touch anna/env/file")
    end_job(site, under=in_own_mounts(f"mount -t tmpfs none {folder}/bob/env"))
    assert names(folder) == ["bob"]


def count_calls(site, job):
    trace = site.home / "trace"
    end_job(site, job=job, under=[*WITHOUT_LEAK_CHECK, "strace", "-fy", f"-o{trace}"])
    return sum("scratch" in line for line in trace.read_text().splitlines())


def test_another_users_tree_is_not_entered(site, folder):
    site.user_has()
    begin_job(site)
    without_tree = count_calls(site, 7)
    begin_job(site, job=8)
    make(folder, "mkdir -p tree/{1..30}; touch tree/{1..30}/{1..30}", OTHER_USER)
    assert 0 < count_calls(site, 8) - without_tree < 5


def test_a_job_that_ends_beside_its_users_other_job_walks_no_folder(site, folder):
    begin_job(site)
    begin_job(site, job=8)
    make(folder, "touch file")
    with site.stepd_socket(8):
        assert count_calls(site, 7) == 0
    assert names(folder) == ["file"] and site.requests() == []


def slowly(site):
    """Runs a command whose every removal takes a while."""
    delay = ["-etrace=unlinkat", "-einject=unlinkat:delay_enter=20000"]
    return [*WITHOUT_LEAK_CHECK, "strace", "-f", f"-o{site.home}/trace", *delay]


def start_slow_sweep(site, folder, script):
    site.user_has("8|RUNNING|1|N/A|node1|")
    begin_job(site)
    make(folder, script)
    end_job(site)
    site.kill_follower()
    site.user_has()
    return site.start([*slowly(site), *site.cgreap_command("sweep")], env=site.environment)


def wait_for_half_removed(folder, path, count):
    """Returns the tree that was renamed aside, once some of the files at that path in it have gone."""
    [aside] = wait_until(lambda: list(folder.glob(".cgreap-removed-*")), pause=0.01)
    wait_until(lambda: len(names(aside / path)) < count, pause=0.01)
    return aside


def test_the_removal_stops_when_a_job_starts_and_takes_the_newest_first(site, folder):
    sweep = start_slow_sweep(site, folder, "touch data{1..200}; sleep 0.02; touch marker")
    wait_until(lambda: len(names(folder)) < 201, pause=0.01)
    with site.stepd_socket(8):
        sweep.wait(30)
        assert len(names(folder)) > 100 and "marker" not in names(folder)


def test_a_tree_vanishes_in_one_step_and_a_removal_that_is_cut_off_is_finished(site, folder):
    start_slow_sweep(site, folder, "mkdir -p a/b; touch a/b/{1..200}")
    aside = wait_for_half_removed(folder, "b", 200)
    for pid in site.background_processes():
        os.kill(pid, signal.SIGKILL)
    assert names(folder) == [aside.name]
    wait_until(lambda: not site.background_processes())
    site.cgreap("sweep")
    assert names(folder) == []


def test_a_folder_that_is_moved_meanwhile_does_not_lead_out(site, folder):
    outside = site.home / "outside"
    outside.mkdir()
    os.chown(outside, USER, USER)
    sweep = start_slow_sweep(site, folder, f"mkdir -p a/b; touch a/b/{{1..50}} {outside}/file")
    aside = wait_for_half_removed(folder, "b", 50)
    (aside / "b").rename(outside / "b")
    sweep.wait(30)
    assert names(outside) == ["b", "file"]


def test_a_job_that_leaves_nothing_costs_no_request(site, folder):
    begin_job(site)
    end_job(site)
    assert site.requests() == []
