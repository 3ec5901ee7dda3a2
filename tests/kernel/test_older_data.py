# SPDX-License-Identifier: GPL-2.0-or-later
"""No data goes that a user had before the jobs, whatever the jobs do to its files."""

import os
import subprocess
import time

import pytest

from harness.site_user import USER, begin_job, end_job, make, names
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


def test_what_a_login_makes_between_two_jobs_is_older_than_the_second(site, folder):
    site.user_has()
    login = site.start(["sleep", "1000"], user=USER)
    run_job(site, folder, "touch first")
    time.sleep(0.03)
    make(folder, "mkdir proj; echo precious >proj/table")
    run_job(site, folder, "gzip proj/table; touch second", job=8)
    login.kill()
    wait_until(lambda: names(folder) == ["proj"] and not site.background_processes())
    assert has_data(folder)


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


def test_a_user_with_too_many_older_files_loses_none(site, folder):
    (folder / "many").mkdir()
    (folder / "many/0").touch()
    for path in ("many", "many/0"):
        os.chown(folder / path, USER, USER)
    for name in range(1, 50_001):
        os.link(folder / "many/0", folder / f"many/{name}")
    run_job(site, folder, "touch own")
    assert "the files of job 7 will stay" in site.log() and names(folder) == ["many", "own"]


def test_doctor_warns_where_nothing_makes_the_list(site, folder):
    assert "remove nothing" in site.cgreap("doctor").stdout
    site.add_to_slurm_conf(f"Prolog={site.build}/cgreap-prolog")
    assert "remove nothing" not in site.cgreap("doctor").stdout
