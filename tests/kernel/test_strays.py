# SPDX-License-Identifier: GPL-2.0-or-later
"""KillStrays, under uids that nobody has."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness.site import in_cgroup, in_own_mounts
from harness.site_user import OTHER_USER, SUBORDINATE, USER, begin_job, end_job, make, names, with_accounts
from harness.waiting import wait_until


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


def test_strays_under_subordinate_ids_are_killed_unless_the_id_is_an_accounts(site):
    site.add_settings(KillStrays="job")
    begin_job(site)
    own, carls = (site.start(["sleep", "1000"], user=SUBORDINATE + n, env={"SLURM_JOB_ID": "7"}) for n in (0, 99))
    end_job(site, under=with_accounts(site))
    assert own.wait(5) == -9 and carls.poll() is None


@pytest.mark.parametrize(("policy", "variables"), [("job", ["SLURM_JOB_ID=7"]), ("user", [])])
def test_a_stray_that_keeps_forking_is_killed(site, policy, variables):
    site.add_settings(KillStrays=policy)
    site.user_has()
    site.home.chmod(0o755)
    workload = shutil.copy(site.build / "workload", site.home)
    outside = site.top / "outside"
    outside.mkdir()
    begin_job(site)
    as_user = ["setpriv", f"--reuid={USER}", "env", "-i", *variables]
    site.start([*in_cgroup(outside), *as_user, workload, "hop"]).wait()
    assert "populated 1" in (outside / "cgroup.events").read_text()
    end_job(site)
    assert "populated 0" in (outside / "cgroup.events").read_text()


def test_an_idle_user_manager_is_no_login_and_is_never_killed(site, folder):
    site.add_settings(KillStrays="user")
    begin_job(site)
    service = site.top / f"user.slice/user-{USER}.slice/user@{USER}.service"
    for unit in ("init.scope", "app.slice"):
        (service / unit).mkdir(parents=True)
    manager = site.task(service / "init.scope", "systemd", user=USER)
    daemon = site.task(service / "app.slice", user=USER)
    make(folder, "touch file")
    end_job(site)
    assert daemon.wait(5) == -9 and manager.poll() is None and names(folder) == []


def test_a_root_daemons_container_is_never_killed(site):
    site.add_settings(KillStrays="user")
    site.user_has()
    begin_job(site)
    scope = site.top / f"system.slice/docker-{'ab' * 32}.scope"
    scope.mkdir()
    container = site.task(scope, user=USER)
    end_job(site)
    assert container.poll() is None and f"container {'ab' * 6}," in site.cgreap("why", "7").stdout


def test_a_login_is_killed_once_the_controller_is_back(site):
    site.add_settings(KillStrays="user")
    site.command("squeue", "exit 1")
    begin_job(site)
    login = site.start(["sleep", "1000"], user=USER)
    end_job(site)
    time.sleep(0.03)
    later = site.start(["sleep", "1000"], user=USER)
    assert login.poll() is None
    site.user_has()
    assert login.wait(30) == -9
    wait_until(lambda: not site.background_processes())
    assert later.poll() is None


def test_by_default_why_names_a_process_that_outlives_its_users_last_job(site):
    older = site.start(["sleep", "1000"], user=USER)
    time.sleep(0.03)
    begin_job(site)
    daemon = site.start(["sleep", "1000"], user=USER)
    end_job(site)
    for arguments in (["why"], ["why", "7"]):
        named = [finding for finding in site.cgreap_json(*arguments)["findings"] if finding["kind"] == "left_process"]
        assert [(found["pid"], found["advice"]) for found in named] == [
            (daemon.pid, "it stays because KillStrays is off")
        ]
    assert older.poll() is None and daemon.poll() is None


def start_under_daemon(site, name):
    """Returns the pid of a process of the user's that a daemon from job 7's prolog runs."""
    site.home.chmod(0o755)
    daemon = shutil.copy("/bin/dash", site.home / name)
    as_user = f"setpriv --reuid={USER} sleep 1000 & echo $!; wait"
    command = [*in_cgroup(site.root / "system"), daemon, "-c", as_user]
    pid = int(site.start(command, env={"SLURM_JOB_ID": "7"}, stdout=subprocess.PIPE).stdout.readline())
    wait_until(lambda: Path(f"/proc/{pid}/comm").read_text() == "sleep\n", pause=0.01)
    return pid


@pytest.mark.parametrize("daemon", ["nvidia-cuda-mps-control", "other-daemon"])
def test_what_a_daemon_runs_for_all_of_a_users_jobs_does_not_die_with_the_first(site, folder, daemon):
    site.add_settings(KillStrays="job")
    site.user_has()
    begin_job(site)
    begin_job(site, job=8)
    server = Path(f"/proc/{start_under_daemon(site, daemon)}")
    make(folder, "touch file")
    end_job(site)
    assert server.exists()
    end_job(site, job=8)
    wait_until(lambda: server.exists() == (daemon != "other-daemon") and not names(folder))


@pytest.mark.parametrize("remove_ipc", ["yes", "no"])
def test_a_stray_in_a_session_waits_for_the_last_job_where_logind_removes_ipc(site, remove_ipc):
    site.add_settings(KillStrays="job")
    site.user_has()
    site.command("bin/loginctl", f"echo RemoveIPC={remove_ipc}")
    logind = f"mount -t overlay -o lowerdir={site.home}/bin:/usr/bin none /usr/bin; mount -t tmpfs none /run"
    logind += f"; install -D /dev/null /run/systemd/users/{USER}"
    begin_job(site)
    begin_job(site, job=8)
    session = site.top / f"user.slice/user-{USER}.slice/session-3.scope"
    session.mkdir(parents=True)
    worker = site.start(["sleep", "1000"], user=USER, env={"SLURM_JOB_ID": "7"})
    (session / "cgroup.procs").write_text(str(worker.pid))
    end_job(site, under=in_own_mounts(logind))
    assert (worker.poll() is None) == (remove_ipc == "yes")
    end_job(site, job=8, under=in_own_mounts(logind))
    assert worker.wait(5) == -9


def test_slurms_own_account_is_spared(site):
    site.add_to_slurm_conf("SlurmUser=alice")
    site.add_settings(KillStrays="user")
    site.user_has()
    controller = site.start(["sleep", "1000"], user=USER)
    begin_job(site)
    end_job(site)
    assert controller.poll() is None


def start_stray(site):
    site.add_settings(KillStrays="job")
    begin_job(site)
    return site.start(["sleep", "1000"], user=USER, env={"SLURM_JOB_ID": "7"})


def test_a_stray_is_killed_through_a_handle_where_pidfd_open_is_missing(site):
    """As on EL8."""
    stray = start_stray(site)
    el8 = [*site.without_call("pidfd_open"), "-y", "-etrace=pidfd_open,pidfd_send_signal,kill"]
    assert end_job(site, under=el8)["killed_strays"] == "1"
    assert stray.wait(5) == -9
    calls = (site.home / "trace").read_text()
    assert f"</proc/{stray.pid}>, SIGKILL" in calls and f"kill({stray.pid}," not in calls
    assert "KillStrays kills nothing" not in site.cgreap("doctor", under=el8).stdout


def test_where_a_kernel_signals_only_by_pid_a_stray_stays_and_doctor_and_why_say_so(site):
    """As on EL7. The job's own tasks are still killed."""
    stray = start_stray(site)
    task = site.task(site.root / "job_7/step_0/user/task_0")
    el7 = site.without_call("pidfd_send_signal")
    assert "killed_strays" not in end_job(site, under=el7) and site.was_fault_injected()
    assert task.wait(5) == -9 and stray.poll() is None
    assert "KillStrays kills nothing" in site.cgreap("doctor", under=el7).stdout
    assert "it stays because KillStrays cannot work on this kernel" in site.cgreap("why", "7", under=el7).stdout


def test_why_does_not_deny_the_trace_of_a_stray_that_was_not_killed(site):
    start_stray(site)
    end_job(site, under=site.without_call("pidfd_send_signal"))
    told = site.cgreap("why", "7").stdout
    assert "(sleep)" in told and "no trace of the job" not in told
