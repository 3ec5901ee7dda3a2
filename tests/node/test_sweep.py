# SPDX-License-Identifier: GPL-2.0-or-later
"""status, sweep and release on a node where jobs are running."""

import pytest

from harness.faults import lose_epilog
from harness.node import BRIEFLY_WARM, MIB, PAUSE, STATE, WORK, as_user
from harness.slurm_files import WITHOUT_CONTAIN
from harness.waiting import wait_until


def verdicts(node):
    return {row["job"]: row["verdict"] for row in node.cgreap_json("status")["jobs"]}


def everything(node):
    """All that cgreap could write or change."""
    files = node.run(f"find {STATE} -printf '%p %s %T@\\n' | sort; grep -c cgreap /var/log/slurm/node1.log || true")
    return files, sorted(node.leftovers()), node.processes("alice"), node.processes("bob")


def name_without_record(node, job):
    return node.dir_name(job).removeprefix("job_")


@pytest.mark.thorough("v1")
@pytest.mark.also_on
def test_old_leaks_go_and_live_jobs_stay(node):
    node.configure(slurm=WITHOUT_CONTAIN)
    with_processes = node.leak()
    empty = node.leak("")
    node.run(f"cat $(find {node.job_dir(empty)} -name cgroup.procs) | xargs -r kill -KILL")

    node.configure(plugin=True, slurm=WITHOUT_CONTAIN)
    recorded = node.start("sleep 1000 &")
    node.kill_stepd(recorded)
    lose_epilog(node, f"scancel {recorded}", recorded)
    running = node.start(user="bob")
    suspended = node.start(user="bob")
    node.run(f"scontrol suspend {suspended}")
    array_task = node.start(options="--array=7", user="bob")
    orphaned = node.start("sleep 1000 &", "--partition=hidden", user="bob")
    node.kill_stepd(orphaned)
    between_steps = node.allocate(user="bob")
    assert node.step(between_steps, "true", user="bob").returncode == 0
    node.wait_for_no_process(f"-f '^slurmstepd: .{between_steps}\\.'")

    dead = [name_without_record(node, with_processes), name_without_record(node, empty), str(recorded)]
    live = [running, suspended, array_task, orphaned, between_steps]
    before = everything(node)
    assert verdicts(node) == dict.fromkeys(dead, "dead") | dict.fromkeys(map(str, live), "live")
    planned = node.cgreap_json("sweep --dry-run")
    assert everything(node) == before

    dead_dirs = [path for job in (with_processes, empty, recorded) for path in node.dirs_of(job)]
    # A user's variables must not narrow the controller's answer.
    done = node.attempt("SQUEUE_USERS=alice SQUEUE_PARTITION=main cgreap sweep")
    assert done.returncode == 0, done
    assert done.stdout.startswith(f"Reaped 3 dead jobs: {len(dead_dirs)} cgroups, 4 processes")
    assert (planned["dirs"], planned["killed"]) == (len(dead_dirs), 4)
    assert sorted(job["job"] for job in planned["jobs"]) == sorted(dead)
    assert not node.processes("alice")
    assert node.processes("bob") == before[3]
    assert sorted(node.leftovers()) == [path for path in before[1] if path not in dead_dirs and "uid_1001" not in path]
    assert node.cgreap("sweep").stdout == "No dead job.\n"

    node.run(f"scontrol resume {suspended}")
    assert node.step(between_steps, "true", user="bob").returncode == 0
    assert [node.finish(job) for job in (running, suspended, array_task)] == ["COMPLETED"] * 3


@pytest.mark.thorough
def test_nothing_undecided_is_touched_while_the_controller_is_down(node):
    node.configure()
    job = node.leak()
    node.run("systemctl stop slurmctld")
    before = node.processes(), node.leftovers()
    done = node.cgreap("sweep -o ControllerTimeout=3s")
    assert done.returncode == 1
    assert "1 unknown" in done.stdout and "squeue" in done.stderr
    assert (node.processes(), node.leftovers()) == before

    node.run("systemctl start slurmctld")
    node.wait_for("squeue")
    assert node.cgreap("sweep").returncode == 0
    assert not node.processes() and not node.dirs_of(job)


@pytest.mark.thorough
@pytest.mark.only("debian")
def test_two_slurmd_on_one_host_and_a_het_job(node):
    node.configure(plugin=True, nodes=2)
    other_root = node.root.replace("node1", "node2")
    other = node.start("sleep 1000 &", "-w node2", user="bob")
    node.kill_stepd(other)
    het = node.start("srun --het-group=0,1 true", "-w node1 : -w node2")
    steps = node.cgreap_json(f"why {het}")["jobs"][0]["steps"]
    assert {"batch", "0"} <= {step["step"].split("+")[0] for step in steps}

    before = node.processes("alice"), node.processes("bob"), node.run(f"find {other_root} -type d | sort")
    for name in ("node1", "node2"):
        assert node.cgreap(f"sweep -o NodeName={name}").stdout == "No dead job.\n"
    assert (node.processes("alice"), node.processes("bob"), node.run(f"find {other_root} -type d | sort")) == before
    assert node.finish(het) == "COMPLETED"

    lose_epilog(node, f"scancel {other}", other)
    node.run("cgreap sweep")
    assert node.processes("bob") == before[1], "node1 leaves even a dead job of node2 alone"
    node.run("cgreap sweep -o NodeName=node2")
    assert not node.processes("bob")
    wait_until(lambda: not node.leftovers("node2"))


@pytest.mark.parametrize("plugin", [False, True], ids=["stock", "plugin"])
@pytest.mark.thorough
def test_sweeps_in_a_tight_loop_disturb_no_job(node, plugin):
    node.configure(plugin=plugin, settings=BRIEFLY_WARM)
    loop = f"until [ -e {WORK}/stop ]; do cgreap sweep; echo exit=$?; done"
    node.run(f"setsid bash -c '{loop}' &>{WORK}/sweeps &")
    node.afterwards(f"touch {WORK}/stop; while pgrep -f '^bash -c until'; do sleep 0.1; done")
    array = node.run(as_user("alice", "sbatch --parsable --array=1-10 --wrap='srun true'"))
    node.wait_for_none("squeue -h", timeout=300)
    assert node.run(f"squeue -h -r -t all -j {array} -o %T").split() == ["COMPLETED"] * 10
    assert node.run(f"cat {WORK}/slurm-*.out") == ""
    assert node.node_state() == "idle"
    assert "oom-kill" not in node.log()
    assert int(node.run(f"grep -c exit=0 {WORK}/sweeps")) >= 10
    node.wait_until_clean()


def test_after_release_jobs_end_as_on_stock_slurm(node):
    node.configure(plugin=True)
    forgotten, released = node.start(), node.start()
    node.configure()
    assert node.finish(forgotten) == "COMPLETED"
    node.wait_for_no_process(f"-f '^slurmstepd: .{forgotten}\\.'")
    assert f"{node.job_dir(forgotten)}/step_cgreap_hold" in node.dirs_of(forgotten), "without release the hold stays"

    processes = node.processes()
    assert node.cgreap("release").stdout == "Released 2 holds.\n"
    assert not node.dirs_of(forgotten)
    assert node.processes() == processes
    assert node.finish(released) == "COMPLETED"
    wait_until(lambda: not node.dirs_of(released))


@pytest.mark.thorough
def test_stranded_memory_is_reclaimed_only_on_an_idle_node(node):
    node.configure()
    data = node.cold_file("data", 40)
    node.complete(f"cat {data} >/dev/null")
    assert node.cgreap_json("status")["stranded_bytes"] >= 39 * MIB
    live = node.start()
    refused = node.cgreap("sweep --stranded")
    assert refused.returncode == 1 and "a job is live" in refused.stderr
    assert node.cached(data) == 40 * MIB
    node.finish(live)
    node.wait_for("sync; cgreap sweep --stranded")
    assert node.cached(data) == 0


@pytest.mark.thorough
@pytest.mark.also_on
def test_every_kind_of_step_is_recorded_with_the_paths_that_the_kernel_shows(node):
    node.configure(plugin=True, slurm={"LaunchParameters": "use_interactive_step"}, settings=BRIEFLY_WARM)
    batch = node.start("cat /proc/self/cgroup >batch; srun cat /proc/self/cgroup >0")
    inner = f"cat /proc/self/cgroup >interactive; {PAUSE}"
    node.write(f"{WORK}/shell", f"#!/bin/bash\n{inner}\n", mode="755")
    node.run(as_user("alice", f"SHELL={WORK}/shell salloc </dev/null &>{WORK}/out.salloc &"))
    node.wait_for_pause(batch + 1)

    steps = {s["step"]: s for job in (batch, batch + 1) for s in node.cgreap_json(f"why {job}")["jobs"][0]["steps"]}
    assert set(steps) == {"extern", "batch", "0", "interactive"}
    for name in ("batch", "0", "interactive"):
        shown = [line.split(":")[1:] for line in node.run(f"grep /step_ {WORK}/{name}").splitlines()]
        expected = {controllers: path.split(f"/step_{name}")[0] + f"/step_{name}" for controllers, path in shown}
        assert {cgroup["controllers"]: cgroup["path"] for cgroup in steps[name]["cgroups"]} == expected
    node.run(f"scancel {batch} {batch + 1}")
    node.wait_until_clean()


@pytest.mark.thorough
@pytest.mark.parametrize("way_out", ["dry_run", "uninstall"])
def test_no_cgroup_stays_when_cgreap_is_turned_off_under_running_and_cache_keeping_jobs(node, way_out):
    node.configure(plugin=True)
    data = node.cold_file("data", 20)
    running = node.start()
    keeping = node.complete(f"cat {data} >/dev/null")
    node.wait_for(f"grep -q shared_cache {STATE}/{keeping}.progress")
    if way_out == "dry_run":
        node.configure(plugin=True, settings={"DryRun": "yes"})
    else:
        node.configure()
        node.run("pkill '^cgreap'; cgreap release --uninstall")
    wait_until(lambda: not node.dirs_of(keeping))
    assert node.finish(running) == "COMPLETED"
    wait_until(lambda: not node.dirs_of(running))
    assert node.cached(data) == 20 * MIB
