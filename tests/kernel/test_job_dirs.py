# SPDX-License-Identifier: GPL-2.0-or-later
"""JobDirs: folders that are one job's, and go with it."""

import os
import re
import shutil
import stat
import subprocess

import pytest

from harness.site import WITHOUT_LEAK_CHECK, in_own_mounts
from harness.site_user import OTHER_USER, USER, begin_job, end_job, make, names
from harness.waiting import wait_until


@pytest.fixture
def parent(site):
    """Only root may write to it."""
    parent = site.home / "local"
    parent.mkdir()
    site.home.chmod(0o755)
    site.add_settings(JobDirs=f"{parent}/job.%j")
    site.user_has("8|RUNNING|1|N/A|node1|")
    return parent


def records(site):
    return list(site.home.glob("spool/*.folders"))


def test_a_folder_is_private_and_goes_beside_its_users_other_job_and_login(site, parent):
    login = site.start(["sleep", "1000"], user=USER)
    for job in (7, 8):
        begin_job(site, job=job)
        make(parent, f"cd job.{job}; mkdir -p a/b; head -c 2M /dev/zero >a/b/data; chmod 0 a/b; ln -s ../job.8 link")
    made = (parent / "job.7").stat()
    assert (made.st_uid, made.st_gid, stat.S_IMODE(made.st_mode)) == (USER, USER, 0o700)
    with site.stepd_socket(8):
        line = end_job(site)
    assert names(parent) == ["job.8"] and names(parent / "job.8") == ["a", "link"] and login.poll() is None
    assert (line["removed_files"], line["removed_size"]) == ("5", "2.0M")
    assert f"removed    {parent}/job.7 (2.0M" in site.cgreap("why", "7").stdout
    assert len(records(site)) == 1


def stage_input(parent, name="staged"):
    """As a site's prolog does."""
    (parent / "job.7").mkdir(exist_ok=True)
    os.chown(parent / "job.7", USER, USER)
    make(parent, f"touch job.7/{name}")


def test_a_folder_that_a_prolog_has_made_is_taken_over(site, parent):
    stage_input(parent)
    begin_job(site)
    assert names(parent / "job.7") == ["staged"]
    end_job(site)
    assert names(parent) == records(site) == []


def test_a_prologs_folder_that_has_had_to_wait_is_left_to_the_requeued_run(site, parent):
    stage_input(parent)
    begin_job(site)
    (parent / "job.7/roots").touch()
    end_job(site)
    wait_until(lambda: not site.background_processes())

    (parent / "job.7/roots").unlink()
    site.controller_has("7|node1|")
    stage_input(parent, "again")
    site.cgreap("sweep")
    begin_job(site)
    assert names(parent / "job.7") == ["again", "staged"]
    end_job(site)
    wait_until(lambda: names(parent) == records(site) == [])


@pytest.mark.parametrize("squatter", ["link", "other_owner", "root", "file"])
def test_a_link_or_another_owner_at_that_name_is_refused(site, parent, squatter):
    parent.chmod(0o1777)
    make(parent, "mkdir precious; touch precious/data")
    scripts = {"link": "ln -s precious job.7", "file": "touch job.7"}
    owners = {"other_owner": OTHER_USER, "root": 0}
    make(parent, scripts.get(squatter, "mkdir job.7"), owners.get(squatter, USER))
    before = (parent / "job.7").lstat()
    begin_job(site)
    assert f"job 7 goes without {parent}/job.7, because a link, a file or another owner" in site.log()
    end_job(site)
    assert (parent / "job.7").lstat().st_ctime_ns == before.st_ctime_ns and names(parent / "precious") == ["data"]
    assert records(site) == []


def test_a_folder_that_cannot_be_made_does_not_keep_the_others_from_it(site, parent):
    site.add_settings(JobDirs="none")
    site.add_settings(JobDirs=f"{parent}/missing/%j, {parent}/job.%j")
    begin_job(site)
    assert names(parent) == ["job.7"] and "No such file" in site.log()
    assert f"jobs get no folder in {parent}/missing, because it does not exist" in site.cgreap("doctor").stdout


@pytest.mark.parametrize("value", ["/local/job", "/local/%j/tmp", "/local/%u.%j", "/local/%j.%j", "local/%j"])
@pytest.mark.thorough
def test_a_folder_that_would_not_be_one_jobs_is_a_wrong_setting(site, value):
    done = site.cgreap("status", f"-oJobDirs={value}")
    assert done.returncode == 2 and "JobDirs takes" in done.stderr


@pytest.mark.parametrize("setting", [{"DryRun": "yes"}, {"SpareUsers": str(USER)}])
def test_no_folder_is_made_that_would_not_be_removed(site, parent, setting):
    site.add_settings(**setting)
    begin_job(site)
    assert names(parent) == []


@pytest.mark.parametrize(
    "use", ["exec 3<data", "python3 -c 'import socket, time; SERVE; time.sleep(1000)' & cd /; wait"]
)
def test_a_folder_waits_for_a_process_that_uses_it(site, parent, use):
    begin_job(site)
    make(parent, "touch job.7/data")
    serve = f's = socket.socket(socket.AF_UNIX); s.bind("{parent}/job.7/socket"); import os; os.chdir("/")'
    script = f"cd {parent}/job.7; {use.replace('SERVE', serve)}; cd /; exec sleep 1000"
    user = site.start(["bash", "-c", script], user=USER, start_new_session=True, env={"PATH": "/usr/bin"})
    try:
        wait_until(
            lambda: os.readlink(f"/proc/{user.pid}/cwd") == "/" and len(names(parent / "job.7")) == 1 + ("SERVE" in use)
        )
        end_job(site)
        assert names(parent) == ["job.7"] and "data" in names(parent / "job.7")
        assert re.search(r"job\.7, because (a process|process \d+) uses it", site.cgreap("why", "7").stdout)
    finally:
        os.killpg(user.pid, 9)
    user.wait()
    wait_until(lambda: not names(parent) and not site.background_processes())
    assert records(site) == []


def test_a_folder_with_a_file_of_roots_stays_whole_and_a_new_run_gets_an_empty_one(site, parent):
    begin_job(site)
    make(parent, "touch job.7/own")
    (parent / "job.7/roots").touch()
    end_job(site)
    wait_until(lambda: not site.background_processes())
    assert names(parent / "job.7") == ["own", "roots"]
    assert "it has files of another user in it" in site.cgreap("why").stdout

    begin_job(site)
    assert names(parent / "job.7") == []
    [aside] = parent.glob(".cgreap-removed-*")
    (aside / "roots").unlink()
    with site.stepd_socket(7):
        site.cgreap("sweep")
    assert names(parent) == ["job.7"]


def test_a_mount_in_a_folder_is_not_crossed(site, parent):
    begin_job(site)
    make(parent, "mkdir job.7/mounted")
    site.write("outside/data", "")
    os.chown(site.home / "outside/data", USER, USER)
    end_job(site, under=in_own_mounts(f"mount --bind {site.home}/outside {parent}/job.7/mounted"))
    assert names(parent / "job.7") == ["mounted"] and names(site.home / "outside") == ["data"]


@pytest.mark.parametrize("lost", ["epilog", "boot"])
def test_a_sweep_finds_a_folder_that_is_all_that_is_left_of_its_job(site, parent, lost):
    site.record_of_user(7, USER)
    site.prolog(7, USER)
    make(parent, "touch job.7/data")
    (parent / "job.6").mkdir()
    (site.state / "7.record").unlink()
    site.controller_has("7|node1|")
    site.cgreap("sweep")
    assert names(parent) == ["job.6", "job.7"], "it may be an allocation between two steps"

    if lost == "boot":
        [record] = records(site)
        record.write_text(re.sub(r"boot=\w+", "boot=0", record.read_text()))
    else:
        site.controller_has()
    assert site.cgreap_json("sweep", "--dry-run")["would_go"] == [f"{parent}/job.7"] and len(names(parent)) == 2
    site.cgreap("sweep")
    assert names(parent) == ["job.6"] and records(site) == []


@pytest.mark.parametrize("is_new_run", [True, False])
def test_only_a_new_run_empties_the_folder(site, parent, is_new_run):
    """The plugin calls the prolog again for a running job whose record was lost."""
    begin_job(site)
    make(parent, "touch job.7/data")
    site.record_of_user(7, USER)
    record = site.state / "7.record"
    record.write_text(record.read_text().replace(" .", f" follows_ended_run={int(is_new_run)} ."))
    site.prolog(7, USER)
    assert names(parent / "job.7") == ([] if is_new_run else ["data"])
    end_job(site)
    assert names(parent) == []


@pytest.mark.parametrize("change", ["Debug=no", "JobDirs=none", "NodeName=node2"])
def test_clean_never_takes_a_running_jobs_folder(site, folder, change):
    site.add_settings(JobDirs=f"{folder}/job.%j")
    begin_job(site)
    make(folder, "touch job.7/data other")
    assert site.cgreap("clean", f"--user={USER}", f"-o{change}").returncode == 0
    assert names(folder) == ["job.7"] and names(folder / "job.7") == ["data"]
    assert "is a folder of job 7, and goes with it" in site.cgreap("why", f"{folder}/job.7/data").stdout


@pytest.mark.parametrize("bound", ["JobDirs", "CleanDirs"])
def test_clean_knows_a_running_jobs_folder_through_a_bind_mount(site, folder, bound):
    alias = site.home / "alias"
    alias.mkdir()
    mounted = in_own_mounts(f"mount --bind {folder} {alias}")
    site.add_settings(JobDirs=f"{alias if bound == 'JobDirs' else folder}/job.%j")
    begin_job(site, under=mounted)
    make(folder, "touch job.7/data other")
    cleaned = alias if bound == "CleanDirs" else folder
    done = site.cgreap("clean", f"--user={USER}", f"-oCleanDirs={cleaned}", "-oJobDirs=none", under=mounted)
    assert done.returncode == 0
    assert names(folder) == ["job.7"] and names(folder / "job.7") == ["data"]


@pytest.mark.parametrize(("owner", "mode"), [(0, 0o1777), (0, 0o755), (USER, 0o755)])
def test_clean_leaves_a_prologs_folder_until_its_job_has_ended(site, folder, owner, mode):
    above = folder / "jobs"
    above.mkdir()
    above.chmod(mode)
    os.chown(above, owner, owner)
    site.add_settings(JobDirs=f"{above}/job.%j")
    site.add_to_slurm_conf("Prolog=/etc/slurm/stage")
    stage_input(above)
    staged = above / "job.7/staged"
    site.command("squeue", "exit 1")
    assert site.cgreap("clean", f"--user={USER}").returncode == 1 and staged.exists()
    site.user_has("7|RUNNING|1|N/A|node2|")
    assert site.cgreap("clean", f"--user={USER}").returncode == 0 and staged.exists()
    site.user_has("7|COMPLETED|1|2|node2|")
    assert site.cgreap("clean", f"--user={USER}").returncode == 0 and not staged.exists()


def test_clean_says_that_a_tree_holds_a_running_jobs_folder(site, folder):
    make(folder, "mkdir jobs")
    site.add_settings(JobDirs=f"{folder}/jobs/job.%j")
    begin_job(site)
    assert "it holds the folder of a job" in site.cgreap("clean", f"--user={USER}").stdout
    assert names(folder / "jobs") == ["job.7"]


@pytest.mark.parametrize("above", [".", "jobs"])
def test_clean_leaves_a_folder_that_is_made_during_its_search(site, folder, above):
    make(folder, f"mkdir -p {above}")
    folder = folder / above
    site.add_settings(JobDirs=f"{folder}/job.%j")
    trace = site.home / "trace"
    slow = [*WITHOUT_LEAK_CHECK, "strace", f"-o{trace}", f"-P{folder}", "-etrace=getdents64"]
    slow += ["-einject=getdents64:delay_enter=2000000:when=1"]
    command = [*slow, *site.cgreap_command("clean", f"--user={USER}")]
    cleaning = site.start(command, env=site.environment, stdout=subprocess.DEVNULL)
    wait_until(lambda: trace.exists() and "getdents64" in trace.read_text(), pause=0.02)
    begin_job(site)
    assert cleaning.wait() == 0 and names(folder) == ["job.7"]


def test_a_link_that_a_job_has_put_in_its_folders_place_goes_without_its_target(site, folder):
    site.add_settings(CleanDirs="none", JobDirs=f"{folder}/job.%j")
    begin_job(site)
    make(folder, "mkdir kept; touch kept/data; rmdir job.7; ln -s kept job.7")
    end_job(site)
    assert names(folder) == ["kept"] and names(folder / "kept") == ["data"]


def test_a_folder_waits_while_its_job_goes_on_under_another_slurmd_of_the_host(site, parent):
    begin_job(site)
    other = shutil.copy(records(site)[0], site.home / "spool/cgreap-node2.7.folders")
    end_job(site)
    assert names(parent) == ["job.7"]
    os.unlink(other)
    wait_until(lambda: not names(parent))
