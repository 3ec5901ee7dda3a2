# SPDX-License-Identifier: GPL-2.0-or-later
"""What a job's user and the help desk are told: why a job died, where a file went, and what became of a job."""

import re

import pytest

from harness.logs import log_entries
from harness.node import WORK, as_user
from harness.slurm_files import QUICK_REQUEUE
from harness.waiting import wait_until

TMPFS = "/dev/shm"
FILL = f"head -c 300M /dev/zero >{TMPFS}/fill"


def told(output):
    return re.findall(r"cgreap: (.*)", output)


def output_at_end(node, job):
    node.wait_for_end(job)
    return node.output(job)


def hangs_when_full(node):
    job = node.submit(FILL, "--mem=64")
    try:
        node.wait_for_end(job, timeout=45)
    except TimeoutError:
        node.run(f"pkill -KILL slurmstepd || [ $? = 1 ]; rm {TMPFS}/fill")
        node.cancel(job)
        return True
    assert "oom" in node.output(job).lower()
    node.run(f"rm {TMPFS}/fill")
    return False


@pytest.mark.thorough("v1")
@pytest.mark.also_on
def test_a_job_that_filled_a_tmpfs_is_told_so_and_why_still_names_the_removed_file(node):
    node.configure(plugin=True, settings={"JobOutput": "yes", "CleanDirs": TMPFS})
    # The writer is killed first. Otherwise the job's slurmstepd now and then dies too, as it does on stock Slurm.
    job = node.submit(f"choom -n 1000 -- {FILL}", "--mem=64")
    who, what, advice = told(output_at_end(node, job))
    assert re.fullmatch(r".*\d+ \((head|slurm_script)\).* because the job reached its memory limit of 64M\.", who)
    assert re.fullmatch(r"[56]\dM of the 64M was in shared memory, such as files in /dev/shm .*", what)
    assert "ask for more memory" in advice

    assert node.outcome(job)["oom"] == "job_limit"
    assert not node.succeeds(f"ls {TMPFS}/fill")
    assert re.search(rf"removed +{TMPFS}/fill \([56]\dM in 1 file, owner 1001\)", node.run(f"cgreap why {job}"))


@pytest.mark.thorough
@pytest.mark.only("20.11", "22.05", "23.11", "24.11")
@pytest.mark.also_on("20.11")
def test_a_job_ends_although_a_file_still_fills_its_memory_when_its_processes_are_dead(node):
    """Without the plugin's reserve, one such job in six loses its slurmstepd and stays RUNNING.

    On EL8's kernel a slurmstepd can also wait for memory for good. There one job in three hangs on stock Slurm.
    From Slurm 25.11 on, the OOM killer can take slurmstepd before any plugin is called.
    """
    node.configure(plugin=True)
    hung = sum(hangs_when_full(node) for _ in range(10))
    assert not re.search(r"batch\] fatal", node.log())

    node.configure()
    hung_on_stock = 0
    for _ in range(10):
        if hung_on_stock < hung:
            hung_on_stock += hangs_when_full(node)
    assert hung <= hung_on_stock


@pytest.mark.thorough
def test_a_job_is_told_what_was_so_at_the_kill_and_not_at_its_end(node):
    node.configure(plugin=True, settings={"JobOutput": "yes"})
    write = f"head -c 40M /dev/zero >{TMPFS}/file"
    removed = node.submit(f"trap 'rm {TMPFS}/file' EXIT; {write}; workload use 100", "--mem=64")
    _, what, _ = told(output_at_end(node, removed))
    assert re.match(r"(39|40)M of the 64M was in shared memory, .*, and 2\dM in that process itself", what)

    written_afterwards = node.submit(f"workload use 100; {write}", "--mem=64")
    _, what, _ = told(output_at_end(node, written_afterwards))
    assert re.fullmatch(r"[56]\dM of the 64M was in that process itself\.", what)


@pytest.mark.thorough
def test_only_a_job_with_an_oom_kill_is_told_anything_and_only_on_request(node):
    node.configure(plugin=True)
    output = output_at_end(node, node.submit("workload use 150", "--mem=64"))
    assert "oom" in output.lower() and told(output) == []

    node.configure(plugin=True, settings={"JobOutput": "yes"})
    data = node.cold_file("data", 100)
    assert output_at_end(node, node.submit(f"srun dd if={data} of=/dev/null status=none; exit 137", "--mem=64")) == ""


@pytest.mark.thorough
def test_srun_is_told_of_its_process_whose_name_stays_text(node):
    node.configure(plugin=True, settings={"JobOutput": "yes"})
    node.run(rf"cp /usr/local/bin/workload {WORK}/$'a%s,pid=1\e[2J'")
    done = node.attempt(as_user("alice", f"srun --mem=64 {WORK}/a%s* use 150"))
    who, what, _ = told(done.stderr)
    assert done.stdout == "" and done.returncode != 0
    assert re.fullmatch(r"Process \d+ \(a%s,pid=1\\x1b\[2J\) was killed because the job reached .* 64M\.", who)
    assert re.fullmatch(r"[56]\dM of the 64M was in that process itself\.", what)


@pytest.mark.thorough
def test_a_step_is_told_of_its_own_limit_and_the_job_goes_on(node):
    node.configure(plugin=True, settings={"JobOutput": "yes"})
    job = node.submit("srun --mem=32 workload use 100; echo went on", "--mem=128")
    output = output_at_end(node, job)
    assert len(told(output)) == 3 and told(output)[0].endswith("step 0 reached its memory limit of 32M.")
    assert output.endswith("went on")


@pytest.mark.thorough
def test_a_job_that_the_node_wide_killer_hit_is_told_nothing_of_other_users(node):
    node.configure(plugin=True, settings={"JobOutput": "yes"})
    node.start(f"head -c 50M /dev/zero >{TMPFS}/secret", user="bob")
    job = node.start("read -r _ < <(choom -n 1000 workload use 100 stay)")
    node.run("echo f >/proc/sysrq-trigger")
    node.wait_for_no_process("-r S,R workload")
    node.finish(job)
    output = node.output(job)
    assert "(workload) was killed because the node ran out of memory" in told(output)[0]
    assert "secret" not in output and "bob" not in output


@pytest.mark.thorough
def test_why_names_a_killed_stray(node):
    node.configure(plugin=True, settings={"KillStrays": "user"})
    job = node.start()
    stray = node.outside_jobs("sleep 1000")
    node.finish(job)
    node.outcome(job)
    assert not node.is_alive(stray)
    assert f"{stray} (sleep), a stray" in node.run(f"cgreap why {job}")


@pytest.mark.thorough
def test_a_job_that_keeps_its_cache_is_logged_at_once_and_has_one_result(node):
    node.configure(plugin=True, settings={"KeepWarm": "10m"})
    job = node.complete(f"cat {node.cold_file('data', 20)} >/dev/null", "--array=1")
    [end] = wait_until(lambda: log_entries(node.log(), job, having="ended"))
    assert (end["user"], end["ended"], end["for"]) == ("alice", "keeping_cache", "stream")
    assert node.dirs_of(job) and not log_entries(node.log(), job)

    answer = node.run(f"cgreap why {job}")
    assert "kept for the user's next job" in answer and "step_batch" not in answer
    assert "step_batch" in node.run(f"cgreap why --verbose {job}")
    node.run("cgreap sweep -o Reclaim=always")
    node.outcome(job)
    assert len(log_entries(node.log(), job)) == len(log_entries(node.log(), job, having="ended")) == 1


@pytest.mark.thorough
def test_why_shows_the_earlier_run_of_a_requeued_job(node):
    node.configure(plugin=True, slurm=QUICK_REQUEUE)
    job = node.start('[ -n "$SLURM_RESTART_COUNT" ] || workload use 200', "--mem=100 --requeue")
    node.run(f"scontrol requeuehold {job}")
    node.run_again(job)
    node.wait_for_pause(job)
    node.finish(job)
    wait_until(lambda: len(log_entries(node.log(), job)) == 2)
    latest, earlier = node.run(f"cgreap why {job}").split("An earlier run ended here")
    assert "memory limit" in earlier and "memory limit" not in latest
