# SPDX-License-Identifier: GPL-2.0-or-later
"""The account of the node's memory, the warning and the drain for a shortage, and the node-wide OOM killer."""

import re

import pytest

from harness.node import MIB, PAUSE, STATE, WORK
from harness.programs import MAKE_IMAGE, START_DOCKER, STOP_DOCKER
from harness.slurm_files import HEALTH
from harness.waiting import wait_until

DRAINED = "drained cgreap: short of memory"

FILL_PIPES = f"""
import fcntl, glob, os, signal
for top in glob.glob("/sys/fs/cgroup/cgroup.procs") + glob.glob("/sys/fs/cgroup/memory/cgroup.procs"):
    os.write(os.open(top, os.O_WRONLY), b"0")
for _ in range(300):
    _, pipe = os.pipe()
    fcntl.fcntl(pipe, 1031, 1 << 20)  # F_SETPIPE_SZ
    os.write(pipe, bytes(1 << 20))
open("{WORK}/filled", "w")
signal.pause()
"""


def about(mebibytes):
    return pytest.approx(mebibytes * MIB, abs=24 * MIB)


def meminfo(node, key):
    return int(node.run(f"grep ^{key}: /proc/meminfo").split()[1]) * 1024


def configure(node, reserved=0, **settings):
    """As a site does it, with the RealMemory that slurmd finds. Returns that."""
    real_memory = int(re.findall(r"RealMemory=(\d+)", node.run("slurmd -C"))[0])
    memory = f"RealMemory={real_memory}" + (f" MemSpecLimit={reserved}" if reserved else "")
    node.configure(plugin=True, slurm={"SlurmdParameters": ""}, settings=settings, memory=memory)
    return real_memory


def wait_for_statistics(node, directory, mebibytes):
    """memory.stat can be two seconds behind what a process has just taken."""
    wait_until(lambda: node.memory_stat("anon", directory) >= (mebibytes - 1) * MIB, timeout=10)


def start_hog(node, mebibytes, mode="use"):
    node.afterwards("systemctl stop hog")
    node.run(f"""
        rm -f /run/hog.out
        systemd-run -q -u hog -p OOMScoreAdjust=-1000 -p StandardOutput=file:/run/hog.out \\
            workload {mode} {mebibytes} stay
    """)
    node.wait_for("grep -q ready /run/hog.out")
    if mode == "use":
        hierarchy = "/sys/fs/cgroup/memory" if node.v1 else "/sys/fs/cgroup"
        wait_for_statistics(node, f"{hierarchy}/system.slice/hog.service", mebibytes)


def take_uncounted_pages(node):
    """300 MiB in pipes of the top cgroup. The kernel counts them nowhere, as with a driver that leaks."""
    node.write(f"{WORK}/pipes.py", FILL_PIPES)
    holder = node.run(f"setsid python3 {WORK}/pipes.py &>/dev/null & echo $!")
    node.afterwards(f"kill {holder}")
    node.wait_for(f"[ -e {WORK}/filled ]")


def account(node):
    memory = node.cgreap_json("status")["memory"]
    total = meminfo(node, "MemTotal")
    assert sum(memory["parts"].values()) == sum(holder["bytes"] for holder in memory["holders"]) == total
    return memory


def named(holders):
    return {(holder["part"], holder["name"]): holder["bytes"] for holder in holders}


def assert_healthy(node):
    checked = node.cgreap("check")
    print(node.run("cgreap status"))
    assert checked.returncode == 0, checked.stdout


@pytest.mark.also_on
def test_the_account_adds_up_and_a_service_that_has_the_memory_is_named(node):
    node.configure(plugin=True)
    start_hog(node, 400)
    memory = account(node)
    assert named(memory["holders"])["services", "hog.service"] == about(400)
    # The guest with Linux 7.2 boots with 55 MiB of unevictable file pages, for which the account has no part.
    assert memory["parts"]["unexplained"] - meminfo(node, "Unevictable") < 60 * MIB
    checked = node.cgreap("check")
    assert checked.returncode == 1 and "the node is short of memory" in checked.stdout


@pytest.mark.thorough
@pytest.mark.also_on("aarch64")
def test_a_node_with_slurmds_own_figure_is_healthy_when_idle_full_of_cache_or_full_of_jobs(node):
    real_memory = configure(node)
    assert account(node)["handed_out_bytes"] == real_memory * MIB
    assert_healthy(node)

    node.run(f"truncate -s 1700M {WORK}/data; cat {WORK}/data >/dev/null")
    assert meminfo(node, "MemFree") < 300 * MIB
    assert_healthy(node)
    node.run(f"rm {WORK}/data")

    script = "head -c 100M /dev/zero >/dev/shm/$SLURM_JOB_ID; read -r _ < <(workload use 700 stay)"
    jobs = [node.start(script, f"--mem={real_memory // 2}", user) for user in ("alice", "bob")]
    assert meminfo(node, "MemAvailable") < 300 * MIB
    assert_healthy(node)
    holders = named(account(node)["holders"])
    assert [holders["running_jobs", f"job {job}"] for job in jobs] == [about(805), about(805)]


@pytest.mark.thorough
@pytest.mark.also_on("26.05", "aarch64")
def test_each_use_of_memory_shows_in_its_own_part(node):
    configure(node, KeepWarm="10m")
    data = node.cold_file("data", 60)
    before = account(node)["parts"]

    node.reserve_huge_pages(96)
    node.afterwards("rm -f /run/big")
    node.run("head -c 120M /dev/zero >/run/big")
    take_uncounted_pages(node)
    start_hog(node, 200)
    left = node.complete("head -c 80M /dev/zero >/dev/shm/left", user="bob")
    node.outcome(left)
    node.outcome(node.complete("true"))
    kept = node.complete(f"cat {data} >/dev/null")
    running = node.start("read -r _ < <(workload use 150 stay)")
    wait_for_statistics(node, node.job_dir(running), 150)
    assert node.cached(data) == 60 * MIB and meminfo(node, "Hugetlb") == 96 * MIB

    memory = account(node)
    print(node.run("cgreap why"))
    grown = {part: size - before[part] for part, size in memory["parts"].items() if part not in ("free", "cache")}
    assert grown == {
        "running_jobs": about(155),
        "kept_caches": about(60),
        "ended_jobs": about(80),
        "tmpfs": about(120),
        "huge_pages": 96 * MIB,
        "services": about(200),
        "kernel": about(0),
        "unexplained": about(300),
    }
    holders = named(memory["holders"])
    assert holders["services", "hog.service"] == about(200)
    assert holders["ended_jobs", f"job {left}"] == about(80)
    assert holders["kept_caches", f"job {kept}"] == about(60)
    assert ("tmpfs", "/run") in holders


def left_out_of_available(node):
    """MemAvailable leaves out each CPU's free pages, the high watermark, and the low one twice."""
    sum_up = '$1 == "count:" || $1 == "high" { sum += $2 } $1 == "low" { sum += 2 * $2 } END { print sum }'
    return int(node.run(f"awk '{sum_up}' /proc/zoneinfo")) * int(node.run("getconf PAGESIZE"))


@pytest.mark.thorough
def test_a_service_that_has_the_jobs_memory_is_named_before_and_after_the_oom_kill(node):
    real_memory = configure(node, MetricsFile=f"{WORK}/cgreap.prom")
    start_hog(node, 1500)
    available = meminfo(node, "MemAvailable")
    assert available < 500 * MIB and node.node_state() == "idle"

    checked = node.cgreap("check")
    print(checked.stdout, node.run("cgreap why"))
    assert checked.returncode == 1 and "1.5G in hog.service" in checked.stdout
    assert node.cgreap("check --ignore memory").returncode == node.cgreap("check -o MemoryWarning=1.8G").returncode == 0
    assert re.search(r"other services: hog.service 1.5G", node.run("cgreap why -v"))

    node.run(HEALTH)
    assert node.node_state() == "idle"
    metrics = dict(line.split() for line in node.run(f"grep -v '^#' {WORK}/cgreap.prom").splitlines())
    assert metrics["cgreap_short_of_memory"] == "1"
    assert int(metrics["cgreap_memory_handed_out_bytes"]) == real_memory * MIB
    for_jobs = int(metrics["cgreap_memory_for_jobs_bytes"])
    assert available - 24 * MIB < for_jobs < available + left_out_of_available(node) + 64 * MIB

    # EL8 would otherwise refuse the job's request, and kill nothing.
    node.afterwards("sysctl -q vm.overcommit_memory=0")
    node.run("sysctl -q vm.overcommit_memory=1; dmesg -C")
    job = node.submit("workload use 900", "--mem=1000")
    assert node.wait_for_end(job, timeout=180) != "COMPLETED"
    assert re.search(r"global_oom.*task=workload.*uid=1001", node.run("dmesg"))
    assert node.outcome(job)["oom"] == "node"
    node.run("systemctl stop hog")
    told = node.run(f"cgreap why {job}")
    print(told)
    assert "the node had 1.5G in hog.service" in told
    [report] = node.cgreap_json(f"why {job}")["jobs"]
    assert named(report["memory_holders"])["services", "hog.service"] == about(1500)


@pytest.mark.thorough
def test_what_memspeclimit_sets_aside_is_no_shortage(node):
    real_memory = configure(node, reserved=600)
    start_hog(node, 500)
    assert account(node)["handed_out_bytes"] == (real_memory - 600) * MIB
    assert_healthy(node)


@pytest.mark.thorough
def test_a_shortage_drains_the_node_until_the_memory_is_back_and_stays(node):
    configure(node, Drain="memory")
    node.run(HEALTH)
    assert node.node_state() == "idle"
    start_hog(node, 500)
    node.run(HEALTH)
    assert node.node_state() == DRAINED
    assert "still short of memory" in node.run("cgreap why")

    # As after a reboot, which empties StateDir.
    node.run(f"rm {STATE}/memory-shortage; rm -f {STATE}/*.stamp; {HEALTH}")
    assert node.node_state() == DRAINED
    node.run("systemctl stop hog")
    wait_until(lambda: node.node_state() == "idle")
    node.wait_for_workers()

    # After a relapse the memory has to stay for a minute, and it goes again before that.
    for _ in range(2):
        start_hog(node, 500)
        node.run(HEALTH)
        node.run(f"systemctl stop hog; {HEALTH}")
        assert node.node_state() == DRAINED
    wait_until(lambda: node.node_state() == "idle", timeout=120)
    assert re.findall(r"action=(\w+)", node.log()) == ["drain", "resume", "drain", "resume"]


@pytest.mark.thorough
def test_a_file_that_a_job_has_locked_is_no_shortage(node):
    configure(node, Drain="memory")
    node.run(f"truncate -s 700M {WORK}/data; cat {WORK}/data >/dev/null")
    job = node.start(f"echo $$ >shell; {PAUSE}; read -r _ < <(workload lock data)")
    node.run(f"prlimit --memlock=unlimited --pid $(cat {WORK}/shell)")
    node.let_go(job)
    node.wait_for_pause(job)
    assert account(node)["parts"]["unexplained"] >= 650 * MIB
    assert_healthy(node)
    node.run(HEALTH)
    assert node.node_state() == "mixed"


@pytest.mark.thorough
def test_memory_that_the_kernels_shrinkers_give_back_drains_nothing(node):
    configure(node, Drain="memory")
    start_hog(node, 600, mode="shrinkable")
    assert "in what nothing explains" in node.cgreap("check").stdout
    node.run(HEALTH)
    assert node.node_state() == "idle"
    assert_healthy(node)


@pytest.mark.thorough
def test_a_shortage_neither_replaces_nor_lifts_an_admins_drain(node):
    configure(node, Drain="memory")
    node.run("scontrol update nodename=node1 state=drain reason='new disk'")
    start_hog(node, 500)
    node.run(HEALTH)
    assert node.node_state() == "drained new disk"
    node.run(f"systemctl stop hog; {HEALTH}")
    node.wait_for_workers()
    assert node.node_state() == "drained new disk"


@pytest.mark.only("24.11-v2")
@pytest.mark.thorough
def test_a_root_daemons_container_is_named(node):
    configure(node)
    node.afterwards(STOP_DOCKER)
    node.run(MAKE_IMAGE + START_DOCKER)
    fill = "busybox dd if=/dev/zero of=/dev/shm/data bs=1M count=1200; busybox sleep 1000"
    container = node.run(f"docker run -d --network=none --shm-size=2g localhost/web busybox sh -c '{fill}'")
    wait_until(lambda: meminfo(node, "Shmem") >= 1200 * MIB)
    checked = node.cgreap("check")
    print(checked.stdout)
    assert checked.returncode == 1 and f"1.2G in container {container[:12]}" in checked.stdout


@pytest.mark.thorough
@pytest.mark.parametrize(
    "hide",
    [
        "mount -t tmpfs none /mnt; cd /mnt; head -c 500M /dev/zero >data; umount -l /mnt",
        "exec 3>/dev/shm/deleted; rm /dev/shm/deleted; head -c 500M /dev/zero >&3",
        "exec unshare -m sh -c 'mount -t tmpfs none /mnt; head -c 500M /dev/zero >/mnt/data; exec sleep 1000'",
    ],
    ids=["detached", "deleted", "namespace"],
)
def test_shared_memory_without_a_name_is_traced_to_its_holder(node, hide):
    configure(node)
    holder = node.run(f"({hide}; exec sleep 1000) &>/dev/null </dev/null & echo $!")
    node.afterwards(f"kill {holder}")
    node.wait_for(f"grep -qx sleep /proc/{holder}/comm")
    assert meminfo(node, "Shmem") > 500 * MIB
    assert account(node)["nameless"] == [{"pid": int(holder), "command": "sleep", "bytes": about(500)}]
    assert f"-> end process {holder}," in node.run("cgreap why")
