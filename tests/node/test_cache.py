# SPDX-License-Identifier: GPL-2.0-or-later
"""A cache is freed, but not from under somebody who wants it."""

import pytest

from harness.dying import dying_after_array
from harness.faults import NFS, Nfs
from harness.node import BRIEFLY_WARM, MIB, PAUSE, STATE, WORK, as_user
from harness.waiting import wait_until


def kept_for(node, job):
    node.wait_for(f"grep -q kept_for {STATE}/{job}.progress")
    return node.cgreap_json(f"why {job}")["jobs"][0]["kept_for"]


def end_first_array_task(node, data):
    """The first task reads the data set, and ends while the second still runs."""
    array = node.submit(f"echo $SLURM_JOB_ID >task.$SLURM_ARRAY_TASK_ID; {PAUSE}\ncat {data} >/dev/null", "--array=0-1")
    node.wait_for(f"[ -s {WORK}/task.0 -a -s {WORK}/task.1 ]")
    first, second = map(int, node.run(f"cat {WORK}/task.[01]; rm {WORK}/task.[01]").split())
    for job in (first, second):
        node.wait_for_pause(job)
    node.let_go(first)
    node.wait_for(f"jobs=$(squeue -h -o %A) && [[ $jobs == {second} ]]")
    return array, first, second


@pytest.mark.thorough("v2")
@pytest.mark.also_on("26.05")
def test_array_tasks_do_not_evict_the_data_set_they_share(node):
    data = node.cold_file("data", 64)
    node.configure(plugin="ShareGrace=0")
    _, first, second = end_first_array_task(node, data)
    node.outcome(first)
    assert node.cached(data) == 0, "without the grace period the data set is evicted"
    node.cancel(second)

    node.configure(plugin=True, settings=BRIEFLY_WARM)
    array, first, second = end_first_array_task(node, data)
    node.wait_for(f"grep -q shared_cache /run/cgreap/node1/{first}.progress")
    assert node.cached(data) == 64 * MIB
    node.let_go(second)
    node.wait_until_clean()
    assert node.cached(data) == 0
    assert node.outcome(first)["array"] == f"{array}_0"
    assert node.cgreap_json(f"why {array}_0")["jobs"][0]["job"] == str(first)


@pytest.mark.thorough
def test_a_file_that_a_neighbour_maps_is_not_evicted(node):
    node.configure(plugin=True)
    data = node.cold_file("data", 64)
    reader = node.start(f"cat {data} >/dev/null")
    mapper = node.start(f"read -r _ < <(workload map {data})", user="bob")
    assert node.finish(reader) == "COMPLETED"
    node.wait_for(f"grep -q shared_cache /run/cgreap/node1/{reader}.progress")
    assert node.cached(data) == 64 * MIB
    node.finish(mapper)
    node.wait_until_clean()
    assert node.cached(data) == 0


@pytest.mark.thorough
def test_a_stream_keeps_its_cache_over_a_gap_until_another_user_takes_the_node(node):
    node.configure(plugin=True, settings={"KeepWarm": "10m"})
    data = node.cold_file("data", 20)
    node.outcome(node.complete(f"cat {data} >/dev/null"))
    assert node.cached(data) == 0, "a lone job's cache goes at once"

    second = node.complete(f"cat {data} >/dev/null")
    assert kept_for(node, second) == "stream"
    assert "keeping its cache for the user's next job" in node.run("cgreap status; cgreap sweep; cgreap check")
    node.complete("true", user="bob")
    assert node.cached(data) == 20 * MIB

    node.start(options="-n2", user="bob")
    wait_until(lambda: not node.dirs_of(second), timeout=15)
    assert node.cached(data) == 0


@pytest.mark.thorough
def test_a_streams_cache_goes_after_keep_warm(node):
    node.configure(plugin=True, settings={"KeepWarm": "10s"})
    data = node.cold_file("data", 20)
    job = node.complete(f"cat {data} >/dev/null", "--array=1")
    assert kept_for(node, job) == "stream" and node.cached(data) == 20 * MIB
    node.wait_until_clean(timeout=20)
    assert node.cached(data) == 0


@pytest.mark.also_on("20.11", "26.05", "aarch64")
def test_a_file_that_another_users_job_has_open_is_not_evicted(node):
    node.configure(plugin=True)
    data, unread = node.cold_file("data", 40), node.cold_file("unread", 40)
    neighbour = node.start(f"exec 3<{data} 4<{unread}", user="bob")
    reader = node.complete(f"cat {data} >/dev/null")
    assert kept_for(node, reader) == "open_files"
    assert (node.cached(data), node.cached(unread)) == (40 * MIB, 0)
    node.finish(neighbour)
    node.wait_until_clean()
    assert node.cached(data) == 0


@pytest.mark.thorough("v1")
def test_a_file_that_another_job_is_writing_is_never_closed_behind_its_back(node):
    # The second job must not keep its cache as one of a stream, or no open file would be looked at.
    node.configure(plugin=True, settings={"KeepWarm": "0"})
    Nfs(node)
    node.run("head -c 1M /dev/zero | tee /export/{read,written} >/dev/null; chmod 666 /export/*")

    def closes_at_the_end_of_a_job():
        # The 15th of an NFS mount's events is the count of its flushes, and each close makes one.
        count = "awk '$1 == \"events:\" {print $16}' /proc/self/mountstats"
        before = int(node.run(count))
        node.outcome(node.complete(f"cat {node.cold_file('data', 20)} >/dev/null"))
        return int(node.run(count)) - before

    node.start(f"exec 3<>{NFS}/written 4<{NFS}/written; echo data >&3", user="bob")
    assert closes_at_the_end_of_a_job() == 0
    node.start(f"exec 3<{NFS}/read", user="bob")
    assert closes_at_the_end_of_a_job() > 0, "a file that is only read is looked at, and the count shows that"


@pytest.mark.thorough
def test_an_open_file_on_stalled_storage_holds_nothing_up(node):
    node.configure(plugin=True)
    nfs = Nfs(node, delegations=False)
    node.run("head -c 20M /dev/zero >/export/data")
    node.start(f"exec 3<{NFS}/data", user="bob")
    reader = node.start(f"cat {NFS}/data >/dev/null")
    nfs.stall()
    assert node.finish(reader) == "COMPLETED"
    assert kept_for(node, reader)
    assert node.cgreap("sweep").returncode == 0
    assert node.wait_for_end(node.submit("true")) == "COMPLETED"
    nfs.repair()


@pytest.mark.thorough
def test_a_long_array_keeps_its_data_set_and_few_directories(node):
    node.configure(plugin=True, settings={"KeepWarm": "10m"})
    data = node.cold_file("data", 30)
    task = f"cat {data} >/dev/null; dd if=/dev/zero of=output.$SLURM_ARRAY_TASK_ID bs=1M count=1 conv=fsync"
    node.run(as_user("alice", f"sbatch --array=1-45%2 -o /dev/null --wrap='{task}'"))
    count_jobs = f"set -- {node.root}/{'uid_*/' * node.v1}[js][o0-9]*; echo $#"
    sample = f'while jobs=$(squeue -h); [ -n "$jobs" ]; do for _ in {{1..4}}; do {count_jobs}; sleep 0.5; done; done'
    most = max(map(int, node.run(sample, timeout=600).split()))
    assert 8 <= most <= 32 and node.cached(data) == 30 * MIB
    count = f"for file in {WORK}/output.*; do workload cached $file; done | grep -cvx 0"
    wait_until(lambda: int(node.run(count)) <= 16)


@pytest.mark.thorough
def test_idle_reclaims_only_while_the_node_has_no_job(node):
    node.configure(plugin="Reclaim=idle")
    data = node.cold_file("data", 20)
    other = node.start(user="bob")
    job = node.complete(f"cat {data} >/dev/null")
    assert kept_for(node, job) == "running_jobs" and node.cached(data) == 20 * MIB
    node.finish(other)
    node.wait_until_clean()
    assert node.cached(data) == 0


def test_always_has_even_dirty_pages_gone_before_the_next_job(node):
    node.configure(plugin="Reclaim=always", settings={"KeepWarm": "10m"})
    node.afterwards("sysctl -q vm.dirty_expire_centisecs=200")
    node.run("sysctl -q vm.dirty_expire_centisecs=60000")
    own = node.cold_file("own", 20)
    node.start(f"cat {own} >/dev/null")
    first = node.submit("dd if=/dev/zero of=data bs=1M count=150", "--mem=7500")
    second = node.submit("workload cached data", "--mem=7500")
    assert [node.wait_for_end(job) for job in (first, second)] == ["COMPLETED"] * 2
    assert int(node.output(second)) <= MIB
    assert node.cached(own) == 20 * MIB
    assert "not_freed_in_time" not in node.log()


@pytest.mark.thorough
def test_always_says_when_the_cache_was_not_freed_in_time(node):
    node.configure(plugin="Reclaim=always Timeout=2s", slurm={"PrologEpilogTimeout": "10"})
    nfs = Nfs(node)
    job = nfs.start_job_with_unwritten_pages()
    assert node.finish(job) == "COMPLETED"
    assert node.node_state() == "idle"
    node.wait_for(f"grep -q 'job={job} cache=not_freed_in_time' /var/log/slurm/node1.log")
    nfs.repair()
    node.wait_until_clean(timeout=120)


@pytest.mark.thorough
def test_a_dry_run_says_how_much_would_be_reclaimed(node):
    node.configure(plugin="DryRun=yes")
    data = node.cold_file("data", 20)
    job = node.complete(f"srun cat {data} >/dev/null")
    assert 20 <= float(node.outcome(job, "dry_run")["reclaimed"].removesuffix("M")) <= 25
    assert node.cached(data) == 20 * MIB


@pytest.mark.thorough
@pytest.mark.only("22.05", "24.11")
def test_an_array_with_unwritten_output_leaves_few_dying_cgroups(node):
    node.configure()
    assert dying_after_array(node, tasks=15) >= 15
    node.reset()
    node.configure(plugin=True)
    assert dying_after_array(node, tasks=15) <= 5
    assert not node.leftovers()
