# SPDX-License-Identifier: GPL-2.0-or-later
"""No data goes that a user had before the jobs, whatever the jobs do to its files."""

import os
import subprocess
import time

import pytest

from harness.site import WITHOUT_LEAK_CHECK
from harness.site_user import OTHER_USER, USER, begin_job, end_job, make, names, with_accounts
from harness.waiting import wait_until

with_and_without_birth_times = pytest.mark.parametrize("has_birth_times", [True, False], ids=["born", "unborn"])


def run_job(site, folder, script, has_birth_times=True, job=7):
    """A kernel without statx hides birth times, as EL8's tmpfs does."""
    kernel = [] if has_birth_times else site.without_call("statx")
    begin_job(site, job=job, under=kernel)
    make(folder, script)
    end_job(site, job=job, under=kernel)
    assert has_birth_times or site.was_fault_injected()


def has_data(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return bool(files) and b"precious" in subprocess.run(["zcat", "-f", *files], capture_output=True).stdout


@with_and_without_birth_times
@pytest.mark.parametrize(
    "use",
    [
        "mkdir new; mv older new",
        "echo more >>older; cat older >/dev/null",
        "ln older link",
        "mv older proj/moved",
        "sed -i s/1/2/ proj/params",
        "cat proj/params >proj/draft; mv proj/draft proj/params",
        "gzip proj/params",
    ],
)
def test_older_data_stays_and_the_jobs_own_file_goes(site, folder, use, has_birth_times):
    make(folder, "mkdir proj; echo 1 >older; echo 1 >proj/params")
    make(folder, f"echo precious >>{'proj/params' if 'params' in use else 'older'}")
    run_job(site, folder, f"{use}; touch own", has_birth_times)
    assert has_data(folder) and "own" not in names(folder)


@with_and_without_birth_times
@pytest.mark.parametrize(
    ("use", "named"),
    [
        ("sed -i s/x/y/ older", "older"),
        ("gzip older", "older.gz"),
        # On ext4 the new file gets the inode number of the old one.
        ("tar -cf archive --remove-files older; echo other >older", "archive"),
        ("tar -cf archive --remove-files proj/params", "archive"),
        ("tar -cf archive --remove-files proj/params; ln -s ../archive proj/params", "archive"),
        ("tar -cf archive --remove-files proj/params; echo sum >proj/params.md5", "archive"),
        # This is what mv does between two filesystems.
        ("cp -p proj/params moved; rm proj/params; echo new >proj/params", "moved"),
        ("mv proj renamed; gzip renamed/params", "renamed"),
    ],
)
def test_what_may_have_the_data_of_a_vanished_file_stays_and_is_named(site, folder, use, named, has_birth_times):
    make(folder, f"mkdir proj; echo precious >{'proj/params' if 'params' in use else 'older'}")
    run_job(site, folder, use, has_birth_times)
    assert has_data(folder)
    assert f"{folder}/{named} (" in site.cgreap("why", "7").stdout


@with_and_without_birth_times
def test_a_tree_that_a_job_has_unpacked_goes(site, folder, has_birth_times):
    make(folder, "mkdir data; touch -d 2001-01-01 data/file data; tar -cf archive --remove-files data")
    run_job(site, folder, "tar -xf archive", has_birth_times)
    assert names(folder) == ["archive"]


@pytest.mark.parametrize(
    ("in_login", "in_second_job"),
    [
        ("mkdir proj; echo precious >proj/table", "gzip proj/table"),
        ("mv ../outside/proj .", "sed -i s/x/y/ proj/table"),
        ("echo precious >>out/table", "echo more >>out/table"),
        ("echo precious >>out/table; chmod -R 777 out", ""),
        ("mv out keep", ""),
    ],
)
@pytest.mark.parametrize("has_second_job", [True, False], ids=["between_jobs", "after_jobs"])
def test_what_a_login_changes_outside_the_jobs_stays(site, folder, in_login, in_second_job, has_second_job):
    site.user_has()
    make(site.home, f"install -d -o {USER} outside", user=0)
    make(site.home / "outside", "mkdir proj; echo precious >proj/table")
    login = site.start(["sleep", "1000"], user=USER)
    run_job(site, folder, f"umask 002; touch own; mkdir out; echo {'precious' if 'keep' in in_login else 1} >out/table")
    time.sleep(0.03)
    make(folder, in_login)
    if has_second_job:
        run_job(site, folder, in_second_job, job=8)
    login.kill()
    wait_until(lambda: "own" not in names(folder) and not site.background_processes())
    assert has_data(folder)


@pytest.mark.parametrize("use", ["sed -i s/x/y/ lab/table", "gzip lab/table"])
def test_another_users_older_data_stays_when_a_job_has_become_its_owner(site, folder, use):
    make(folder, "mkdir -m 777 lab; echo precious >lab/table", OTHER_USER)
    run_job(site, folder, f"{use}; touch own")
    assert has_data(folder) and names(folder) == ["lab"]


def test_a_folder_of_a_supplementary_group_is_listed_and_cleaned(site, folder):
    make(folder, f"install -d -m 2775 -o {OTHER_USER} -g 62000 full empty; echo precious >full/table", user=0)
    os.chown(folder / "full/table", USER, USER)
    as_member = f"setpriv --reuid={USER} --groups=62000 sh -ec"
    for job, script in ((7, "touch empty/own"), (8, "tar -cf archive --remove-files full/table")):
        site.user_has()
        begin_job(site, job=job, under=with_accounts(site))
        make(folder, f"{as_member} '{script}'", user=0)
        end_job(site, job=job, under=with_accounts(site))
    assert has_data(folder) and names(folder / "empty") == []


def test_trees_that_share_a_file_go_together(site, folder):
    begin_job(site)
    make(folder, "mkdir cache env; touch cache/file env/open; ln cache/file env")
    with (folder / "env/open").open() as file:
        reader = site.start(["sleep", "1000"], stdin=file)
    end_job(site)
    assert "env" in names(folder)
    reader.kill()
    wait_until(lambda: not names(folder))


def test_files_that_waited_without_a_list_stay_and_those_of_later_jobs_go(site, folder):
    """As after an upgrade, or without the plugin and a prolog."""
    site.user_has()
    make(folder, "echo precious >table")
    login = site.start(["sleep", "1000"], user=USER)
    site.job(7)
    site.record_of_user(7, USER)
    make(folder, "gzip table")
    end_job(site)
    run_job(site, folder, "touch later", job=8)
    login.kill()
    wait_until(lambda: names(folder) == ["table.gz"] and not site.background_processes())
    assert f"{folder}/table.gz (" in site.cgreap("why", "7").stdout


def test_a_folder_that_came_into_clean_dirs_during_the_job_is_not_cleaned(site, folder):
    later = site.home / "later"
    later.mkdir()
    later.chmod(0o1777)
    make(later, "echo precious >table")
    begin_job(site)
    make(later, f"gzip table; touch {folder}/own")
    site.add_settings(CleanDirs=f"{folder},{later}")
    end_job(site)
    assert has_data(later) and names(folder) == []


@pytest.mark.thorough
def test_a_user_with_too_many_older_files_loses_none(site, folder):
    (folder / "many").mkdir()
    (folder / "many/0").touch()
    for path in ("many", "many/0"):
        os.chown(folder / path, USER, USER)
    for name in range(1, 50_001):
        os.link(folder / "many/0", folder / f"many/{name}")
    run_job(site, folder, "touch own")
    assert "the files of job 7 will stay" in site.log() and names(folder) == ["many", "own"]


@pytest.mark.thorough
def test_a_stalled_search_holds_no_job_up_and_is_logged(site, folder):
    # strace complains when a process is killed during the delay.
    quietly = ["sh", "-c", '"$@" 2>/dev/null; true', "sh"]
    stalling = [*quietly, *WITHOUT_LEAK_CHECK, "strace", "-f", f"-o{site.home}/trace", f"-P{folder}"]
    begin_job(site, under=[*stalling, "-einject=getdents64:delay_enter=5s"])
    make(folder, "touch own")
    end_job(site)
    assert "the files of job 7 will stay" in site.log() and names(folder) == ["own"]


def test_doctor_warns_where_nothing_makes_the_list(site, folder):
    assert "do nothing" in site.cgreap("doctor").stdout
    site.add_to_slurm_conf(f"Prolog={site.build}/cgreap-prolog")
    assert "do nothing" not in site.cgreap("doctor").stdout
