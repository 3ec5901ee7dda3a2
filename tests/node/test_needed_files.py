# SPDX-License-Identifier: GPL-2.0-or-later
"""With the recommended settings, nothing goes that a job needs or that is older than the jobs."""

import pytest

from harness.logs import log_entries
from harness.node import LOG, PAUSE, STATE, as_user
from harness.programs import PROGRAMS, RECOMMENDED, SHARE, SSH, Trial
from harness.slurm_files import WITHOUT_CONTAIN

pytestmark = pytest.mark.thorough

FILES_OF_USERS = "find /tmp /dev/shm -mindepth 1 -maxdepth 1 \\( -user alice -o -user bob \\)"


@pytest.fixture(autouse=True)
def tidy(node):
    node.afterwards(f"ipcrm -a; {FILES_OF_USERS} -exec rm -rf {{}} +")


def test_a_logins_folder_keeps_what_a_job_has_edited_and_packed(node):
    node.configure(plugin=True, settings=RECOMMENDED)
    node.run(as_user("alice", "sh -c 'mkdir /tmp/proj; cd /tmp/proj; echo a | tee params state.json table'"))
    job = node.complete("""
        cd /tmp/proj; sed -i s/a/b/ params; echo c >draft; mv draft state.json; gzip table
        touch /tmp/own /dev/shm/own
    """)
    assert node.run(FILES_OF_USERS) == "/tmp/proj"
    assert node.run("cd /tmp/proj; zcat -f params state.json table.gz").split() == ["b", "c", "a"]
    node.outcome(job)
    assert "that folder had files in it before" in node.run(f"cgreap why {job}")


def test_a_running_job_keeps_what_another_users_job_has_shared(node):
    node.configure(plugin=True, settings=RECOMMENDED)
    first = node.start("mkdir -m 777 /tmp/open; echo data >/tmp/open/file; ipcmk -S 1 -p 666; touch /tmp/own")
    uses = "grep data /tmp/open/file && touch /tmp/open/mine && ipcs -s | grep -w 666"
    second = node.start(f"{PAUSE}; {uses}; exit", user="bob")
    node.finish(first)
    assert node.run(FILES_OF_USERS) == "/tmp/open"
    assert node.finish(second) == "COMPLETED"
    node.wait_for_none(f"{FILES_OF_USERS}; tail -n +2 /proc/sysvipc/sem")


@pytest.mark.also_on
def test_a_job_that_waits_for_this_node_finds_its_input(node):
    node.configure(plugin=True, settings=RECOMMENDED)
    # The partition has no other node.
    array = node.submit("echo 1 >>/tmp/sum; [ $(wc -l </tmp/sum) = $SLURM_ARRAY_TASK_ID ]", "--array=1-2%1")
    assert [node.wait_for_end(f"{array}_{task}") for task in (1, 2)] == ["COMPLETED"] * 2
    node.wait_for_none(FILES_OF_USERS)


def test_a_chain_and_a_requeued_job_that_ask_for_this_node_find_their_files(node):
    node.configure(plugin=True, settings=RECOMMENDED, nodes=2)
    first = node.start("echo data >/tmp/input", "-w node1")
    second = node.submit(
        f"""
        grep data /tmp/input || exit
        [ -z "$SLURM_RESTART_COUNT" ] || exec grep data /tmp/checkpoint
        echo data >/tmp/checkpoint; {PAUSE}
        """,
        f"-w node1 --requeue --dependency=afterok:{first}",
    )
    node.finish(first)
    node.wait_for_pause(second)
    node.run(f"scontrol requeuehold {second}")
    node.wait_for(f"cgreap why {second} | grep 'job {second} of its user waits for this node'")
    node.wait_for(f"squeue -h -j {second} -o %T | grep -x PENDING")
    assert node.run("cat /tmp/input /tmp/checkpoint").split() == ["data"] * 2
    node.run(f"scancel {second}; cgreap sweep -o NodeName=node1")
    assert node.run(FILES_OF_USERS) == ""


@pytest.mark.only("24.11")
def test_a_worker_in_a_session_outlives_its_job_until_its_users_last(node):
    trial = Trial(node, PROGRAMS["ssh-plain"], plugin=True)
    node.configure(plugin=True, settings=RECOMMENDED)
    logind_conf = "/etc/systemd/logind.conf.d/z-remove-ipc.conf"
    node.afterwards(f"rm {logind_conf}; systemctl restart systemd-logind")
    node.write(logind_conf, "[Login]\nRemoveIPC=yes\nUserStopDelaySec=0\n")
    node.run("systemctl restart systemd-logind")
    assert node.run("loginctl show-session -pRemoveIPC") == "RemoveIPC=yes"
    first = node.start(f"{SSH} env SLURM_JOB_ID=$SLURM_JOB_ID {SHARE}/ssh-worker 1")
    worker = node.run("cat /tmp/worker.1/pid")
    second = node.start(f"echo data >/dev/shm/used; {PAUSE}; exec grep data /dev/shm/used")
    node.finish(first)
    assert node.is_alive(worker)
    assert node.finish(second) == "COMPLETED"
    assert not node.is_alive(worker) and not trial.lasting_changes()


def test_the_accounts_of_services_lose_no_process(node):
    node.configure(plugin=True, settings={"KillStrays": "user"})
    node.afterwards("systemctl stop of-bob")
    node.run("systemd-run -q -u of-bob --uid=bob sleep 1000")
    services = [*node.pids("-x slurmctld"), *node.processes("bob")]
    login = node.outside_jobs("sleep 1000", "bob")
    for user in ("slurm", "bob"):
        node.complete("true", user=user)
    assert all(node.is_alive(pid) for pid in services) and not node.is_alive(login)


def test_the_files_of_a_job_under_a_wrong_setting_go_after_its_correction(node):
    node.configure(plugin=True, settings=RECOMMENDED | {"Reclam": "no"})
    node.outcome(node.complete("touch /tmp/own"), "failed")
    assert node.run(FILES_OF_USERS) == "/tmp/own"
    node.configure(plugin=True, settings=RECOMMENDED)
    node.run("cgreap-health")
    node.wait_for_none(FILES_OF_USERS)


def test_what_sbcast_sends_before_the_first_step_is_named(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN, settings=RECOMMENDED)
    job = node.allocate()
    node.run(as_user("alice", f"sbcast --jobid={job} /bin/true /tmp/sent"))
    assert node.step(job, "sh -c '/tmp/sent && touch /tmp/own'").returncode == 0
    node.cancel(job)
    assert node.run(FILES_OF_USERS) == "/tmp/sent"
    node.wait_for(f"cgreap why {job} | grep -F '/tmp/sent ('")


def test_the_kernel_says_which_of_two_jobs_has_made_a_file(node):
    node.configure(plugin=True, settings=RECOMMENDED)
    script = f"{PAUSE}; head -c 8M /dev/zero >/dev/shm/of.$SLURM_JOB_ID; touch /tmp/of.$SLURM_JOB_ID"
    jobs = [node.start(script) for _ in range(2)]
    for job in jobs:
        node.let_go(job)
        node.wait_for_pause(job)
    for job in jobs:
        node.finish(job)
        node.wait_for(f"[ -e {STATE}/{job}.leftovers ] || grep 'job={job} .*result=' {LOG}")
    node.wait_for_none(FILES_OF_USERS)
    for job in jobs:
        assert [line["removed"] for line in log_entries(node.log(), job, having="removed")] == [f"/dev/shm/of.{job}"]
        assert f"cgreap: user=alice removed=/tmp/of.{job} " in node.log()
