# SPDX-License-Identifier: GPL-2.0-or-later
"""A job gets the memory that it gets on stock Slurm, and no step inherits what it cannot reclaim."""

import statistics

import pytest

from harness.faults import freeze_memory_statistics
from harness.node import MIB, PAUSE, WORK, as_user
from harness.slurm_files import WITHOUT_CONTAIN

KIB = 1 << 10
MEASURE_TMPFS = "df --output=used,iused /dev/shm"
FILL_SHARED_MEMORY = "dd if=/dev/zero of=/dev/shm/left bs=1M count=40 status=none"
# Their inodes are the kernel's memory, and no page of the tmpfs.
MAKE_SYMLINKS = """python3 -c 'import os; [os.symlink("a", f"/dev/shm/{n}") for n in range(20000)]'"""
# These have no inodes of their own. The kernel calls their memory reclaimable, and cannot reclaim it.
MAKE_HARD_LINKS = """python3 -c 'import os; open("/dev/shm/a", "w")
for n in range(30000): os.link("/dev/shm/a", f"/dev/shm/{n:0240}")'"""


def memory_that_a_job_gets(node):
    jobs = [node.submit("choom -n 1000 workload grow got.$SLURM_JOB_ID", "--mem=24") for _ in range(5)]
    for job in jobs:
        node.wait_for_end(job)
    return [int(node.run(f"cat {WORK}/got.{job}")) for job in jobs]


@pytest.mark.thorough
@pytest.mark.also_on
def test_a_job_gets_as_much_memory_as_on_stock_slurm(node):
    node.configure()
    on_stock = statistics.median(memory_that_a_job_gets(node))
    node.configure(plugin=True, settings={"JobOutput": "yes"})
    with_plugin = statistics.median(memory_that_a_job_gets(node))
    print(f"A job gets {on_stock // KIB} KiB on stock Slurm, and {with_plugin // KIB} KiB with the plugin.")
    # The plugin takes about 36 pages, and the kernel charges in batches of 64.
    allowed = 100 * int(node.run("getconf PAGESIZE"))
    assert on_stock > 16 * MIB and on_stock - with_plugin <= allowed


def run_step_and_await_its_end(node, job, command):
    done = node.step(job, command)
    assert (done.returncode, done.stderr) == (0, "")
    node.wait_for_no_process("-f '^slurmstepd: '")


@pytest.mark.parametrize("plugin", [False, pytest.param(True, marks=pytest.mark.also_on)], ids=["stock", "cgreap"])
@pytest.mark.parametrize(
    "leave",
    [
        pytest.param(FILL_SHARED_MEMORY, id="file"),
        pytest.param(MAKE_SYMLINKS, id="symlinks", marks=pytest.mark.thorough("v2")),
        pytest.param(MAKE_HARD_LINKS, id="hard_links", marks=pytest.mark.thorough("v1")),
    ],
)
def test_what_one_step_leaves_on_tmpfs_is_not_charged_to_the_next(node, plugin, leave):
    node.configure(plugin=plugin, slurm=WITHOUT_CONTAIN)
    job = node.allocate("--mem=64")
    before = node.run(MEASURE_TMPFS)
    run_step_and_await_its_end(node, job, leave)
    left = node.run(MEASURE_TMPFS)
    run_step_and_await_its_end(node, job, "workload use 52")
    node.cancel(job)
    # Stock Slurm now and then leaks a directory.
    if plugin:
        node.wait_until_clean()
    assert node.run(MEASURE_TMPFS) == left != before


def test_shared_memory_that_late_statistics_hide_is_not_charged_to_the_next_step(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN)
    job = node.allocate("--mem=64")
    node.run(as_user("alice", f"srun --jobid={job} bash -c '{PAUSE}; {FILL_SHARED_MEMORY}'") + " &>/dev/null &")
    node.wait_for_pause(job)
    freeze_memory_statistics(node)
    node.let_go(job)
    node.wait_for_no_process("-f '^slurmstepd: '")
    assert node.cached("/dev/shm/left") == 40 * MIB
    run_step_and_await_its_end(node, job, "workload use 52")


@pytest.mark.thorough
@pytest.mark.also_on
def test_the_cache_of_each_step_stays_in_reach(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN, settings={"Debug": "yes"})
    files = [node.cold_file(name, 8) for name in ("first", "second")]
    job = node.allocate()
    for file in files:
        run_step_and_await_its_end(node, job, f"dd if={file} of=/dev/null bs=1M status=none")
    assert [node.cached(file) for file in files] == [8 * MIB] * 2
    node.cancel(job)
    node.outcome(job)
    assert [node.cached(file) for file in files] == [0, 0]
    assert not node.dirs_of(job)


@pytest.mark.thorough
@pytest.mark.only("v1")
def test_release_removes_what_the_steps_of_a_running_job_have_set_aside(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN)
    job = node.allocate()
    run_step_and_await_its_end(node, job, "true")
    assert node.dirs_of(job)
    node.run("cgreap release")
    assert not node.dirs_of(job)
    run_step_and_await_its_end(node, job, "true")
