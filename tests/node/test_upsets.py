# SPDX-License-Identifier: GPL-2.0-or-later
"""cgreap's own trouble, and Slurm's, with jobs running."""

import pytest

from harness.faults import lose_epilog
from harness.logs import log_entries
from harness.node import BRIEFLY_WARM, MIB, STATE, WORK, as_user
from harness.slurm_files import EPILOG, PLUGIN
from harness.waiting import wait_until


def has_hold(node, job):
    return node.succeeds(f"[ -d {node.job_dir(job)}/step_cgreap_hold ]")


@pytest.mark.also_on
def test_the_plugin_exports_only_what_slurm_looks_up(node):
    exported = {line.split()[-1] for line in node.run(f"nm -D --defined-only {PLUGIN}").splitlines()}
    identity = {"plugin_name", "plugin_type", "plugin_version"} | ({"spank_plugin_version"} & exported)
    names = ("init", "task_init", "task_post_fork", "task_exit", "exit", "job_epilog", "slurmd_exit")
    callbacks = {f"slurm_spank_{name}" for name in names}
    assert exported == identity | callbacks
    needed = node.run(f"readelf -d {PLUGIN}")
    assert "libc.so" in needed and "libstdc" not in needed and "libfmt" not in needed


def test_a_wrong_setting_is_logged_and_harms_no_job(node):
    node.configure(plugin=True, settings={"Timeout": "5s", "Reclam": "no"})
    done = node.attempt(as_user("alice", "srun sh -c 'echo $SLURM_JOB_ID'"))
    assert (done.returncode, done.stderr) == (0, "")
    error = node.outcome(done.stdout.strip(), "failed")["error"]
    assert error == "/etc/slurm/cgreap.conf:2: unknown key 'Reclam'; the nearest is Reclaim"
    node.wait_until_clean()
    assert node.node_state() == "idle"


@pytest.mark.thorough
def test_no_hold_is_placed_that_nothing_would_release(node):
    node.configure(restart=True)
    node.run(f"echo optional {PLUGIN} >/etc/slurm/plugstack.conf")
    not_loaded = node.start()
    assert not has_hold(node, not_loaded)

    node.configure(plugin=True)
    node.afterwards(f"ln -sf cgreap {EPILOG}")
    node.run(f"rm {EPILOG}")
    no_companion = node.start()
    assert not has_hold(node, no_companion)
    assert [node.finish(job) for job in (not_loaded, no_companion)] == ["COMPLETED"] * 2
    node.run(f"ln -s cgreap {EPILOG}")

    node.attempt("timeout 30 srun --no-allocate -w node1 true")
    node.wait_until_clean()
    node.wait_for("sinfo -h -p main -o %T | grep -qx idle")


@pytest.mark.thorough
def test_a_killed_workers_job_is_finished_by_the_next(node):
    node.configure(plugin=True, settings=BRIEFLY_WARM)
    data = node.cold_file("data", 48)
    sibling, job = node.start(), node.start(f"cat {data} >/dev/null")
    node.finish(job)
    node.wait_for(f"grep -q shared_cache {STATE}/{job}.progress")
    node.run("pkill -KILL '^cgreap'")
    assert node.dirs_of(job)
    node.finish(sibling)
    node.wait_until_clean()
    assert node.cached(data) == 0


@pytest.mark.thorough
def test_two_epilogs_and_a_sweep_at_once_do_the_work_once(node):
    node.configure(plugin=True)
    job = node.start("sleep 1000 &")
    node.kill_stepd(job)
    lose_epilog(node, f"scancel {job}", job)
    node.run(f"{node.epilog_command(job)} & {node.epilog_command(job)} & cgreap sweep & wait")
    node.wait_until_clean()
    node.wait_for_workers()
    assert not node.processes()
    results = [entry["result"] for entry in log_entries(node.log(), job)]
    assert results.count("removed") == 1 and "failed" not in results


@pytest.mark.thorough
@pytest.mark.parametrize("upset", ["systemctl restart slurmd", "scontrol reconfigure"])
def test_slurmd_may_restart_under_a_job(node, upset):
    node.configure(plugin=True, settings=BRIEFLY_WARM)
    data = node.cold_file("data", 20)
    job = node.start(f"cat {data} >/dev/null")
    node.run(upset)
    later = node.start()
    assert has_hold(node, later)
    assert [node.finish(job), node.finish(later)] == ["COMPLETED"] * 2
    node.wait_until_clean()
    assert node.cached(data) == 0


@pytest.mark.thorough
def test_the_plugin_may_be_added_under_a_job(node):
    node.configure(restart=True)
    job = node.start("sleep 1000 &")
    node.configure(plugin=True)
    processes = node.processes()
    assert node.step(job, "--overlap true").returncode == 0
    assert node.processes() == processes
    node.kill_stepd(job)
    node.cancel(job)
    node.wait_until_clean()
    assert not node.processes()


STATE_UPSETS = {
    "full": f"mount -t tmpfs -o size=4k,mode=700 full {STATE}; head -c 4k /dev/zero >{STATE}/filler",
    "read-only": f"mount --bind -o ro {STATE} {STATE}",
    "deleted": "rm -r /run/cgreap",
    "torn": f"truncate -s 23 {STATE}/*.record",
}


@pytest.mark.thorough
@pytest.mark.parametrize("upset", STATE_UPSETS)
def test_jobs_are_unharmed_and_reaped_whatever_becomes_of_the_state(node, upset):
    node.configure(plugin=True)
    earlier = node.start("sleep 1000 &")
    node.afterwards(f"umount -l {STATE} || true; [ -e {STATE}/slurmd.lock ] || systemctl restart slurmd")
    node.run(STATE_UPSETS[upset])
    later = node.attempt(as_user("bob", "srun true"))
    assert (later.returncode, later.stderr) == (0, "")
    node.cgreap("sweep")
    assert len(node.processes()) == 2
    node.kill_stepd(earlier)
    node.cancel(earlier)
    node.wait_until_clean()
    assert not node.processes()
    assert node.node_state() == "idle"


@pytest.mark.thorough
def test_without_state_no_directory_waits_for_a_wanted_cache_or_for_unwritten_pages(node):
    node.configure(plugin=True)
    data = node.cold_file("data", 20)
    reader = node.start(f"cat {data} >/dev/null")
    neighbour = node.start(f"exec 3<{data}; head -c 20M /dev/zero >{WORK}/written", user="bob")
    node.afterwards(f"umount -l {STATE}")
    node.run(STATE_UPSETS["read-only"])
    node.finish(reader)
    wait_until(lambda: not node.dirs_of(reader), timeout=20)
    assert node.cached(data) == 20 * MIB
    node.finish(neighbour)
    node.wait_until_clean()


@pytest.mark.thorough
def test_a_hold_whose_epilog_never_came_is_picked_up_by_a_later_worker(node):
    node.configure(plugin=True)
    job = node.start()
    lose_epilog(node, f"scancel {job}", job)
    assert has_hold(node, job)
    node.run(f"touch -d '2 hours ago' {STATE}/*")
    node.complete("true")
    node.wait_until_clean()


def test_a_job_whose_epilog_was_skipped_is_named_by_why_and_cleaned_by_the_next_health_check(node):
    node.configure(plugin=True)
    data = node.cold_file("data", 20)
    job = node.start(f"cat {data} >/dev/null")
    lose_epilog(node, f"scancel {job}", job)
    node.wait_for_no_process("-f '^slurmstepd: .[0-9]'")
    assert has_hold(node, job) and node.cached(data) == 20 * MIB
    assert f"Job {job} of alice is over, and has not been reaped." in node.run("cgreap why")
    node.run("cgreap-health")
    node.wait_until_clean()
    assert node.cached(data) == 0
