# SPDX-License-Identifier: GPL-2.0-or-later
"""What common work reads from storage on a real node, and how soon a cache is free: stock, cgreap and drop_caches."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable

from bench import spread
from harness.faults import NFS, Nfs
from harness.guest import CONFIGURATIONS, Guest
from harness.node import MIB, WORK, Node, as_user
from harness.waiting import wait_until

EPILOG = "/root/epilog"
DROP_CACHES = "sync; echo 3 >/proc/sys/vm/drop_caches"
CONTENDERS = ("stock", "cgreap", "drop_caches")
ROUNDS_OF_FREEING = 11
ROUNDS_OF_SWEEPING = 7
LARGE_FILE_MIB = 1536

# A loop in the shell would take a fifth of a CPU from the contenders.
WATCH_CACHE = f"""
cd {WORK}; workload await-freed {LARGE_FILE_MIB * 99 // 100} <>last_command
until [ -s free ]; do sleep 1; done; cat free
"""


def use(node: Node, contender: str, reclaim: str = "yes") -> None:
    """Slurm runs the site's epilog after the plugin's, and that notes the time at which the node is free."""
    dropping = DROP_CACHES if contender == "drop_caches" else ""
    node.write(EPILOG, f"#!/bin/sh\nPATH=/usr/bin\n{dropping}\ndate +%s.%N >{WORK}/free\n", mode="755")
    settings = {"KeepWarm": "1m", "Reclaim": reclaim}
    node.configure(plugin=contender == "cgreap", slurm={"Epilog": EPILOG}, settings=settings)


def evict(node: Node, path: str) -> None:
    node.run(f"sync; for file in $(find {path} -type f); do dd if=$file iflag=nocache count=0 status=none; done")


def bytes_read(node: Node, path: str) -> int:
    if path.startswith(NFS):
        return int(node.run("awk '$1 == \"bytes:\" {print $6}' /proc/self/mountstats"))
    return int(node.run("cat /sys/block/vda/stat").split()[2]) * 512


def wait_for_empty_queue(node: Node) -> None:
    node.run('while [ -n "$(squeue -h)" ]; do sleep 1; done', timeout=900)


def array(node: Node, path: str) -> None:
    node.submit(f"find {path} -type f -exec cat {{}} + >/dev/null", "--array=1-5%1 --mem=1000")
    wait_for_empty_queue(node)


def five_jobs(node: Node, path: str) -> None:
    for _ in range(5):
        node.complete(f"cat {path} >/dev/null", "--mem=1000")


def neighbour(node: Node, path: str) -> None:
    first = node.start(f"cat {path} >/dev/null")
    second = node.submit(
        f"exec 3<{path}; touch open; until [ -e again ]; do sleep 1; done; cat <&3 >/dev/null", user="bob"
    )
    node.wait_for(f"rm {WORK}/open")
    node.finish(first)
    time.sleep(5)
    node.run(f"touch {WORK}/again")
    node.wait_for_end(second)


def compare_reads(node: Node) -> None:
    Nfs(node)
    node.run("""
        mkdir -p /data/folder /export/folder
        head -c 300M /dev/zero >/data/file; head -c 80M /dev/zero >/data/shared
        head -c 100M /dev/zero | split -b 2M - /data/folder/; head -c 20M /dev/zero | split -b 512K - /export/folder/
    """)
    node.afterwards("rm -r /export/folder")
    works: dict[str, tuple[Callable[[Node, str], None], str]] = {
        "array of 5, a 300 MiB file": (array, "/data/file"),
        "array of 5, a 100 MiB folder": (array, "/data/folder"),
        "array of 5, 20 MiB on NFS": (array, f"{NFS}/folder"),
        "5 jobs in a row, 80 MiB": (five_jobs, "/data/shared"),
        "a neighbour's open 80 MiB": (neighbour, "/data/shared"),
    }
    results = defaultdict(list)
    for contender in CONTENDERS:
        use(node, contender)
        for name, (work, path) in works.items():
            # Each piece of work begins as a user's first, with nothing of it in the cache.
            node.run(f"cgreap sweep -o Reclaim=always || true; rm -f {WORK}/again /run/cgreap/node1/*.user")
            evict(node, path)
            before = bytes_read(node, path)
            work(node, path)
            results[name].append((bytes_read(node, path) - before) / MIB)
    print(f"  {'MiB read':<32}" + "".join(f"{name:>13}" for name in CONTENDERS))
    for name, amounts in results.items():
        print(f"  {name:<32}" + "".join(f"{amount:13.0f}" for amount in amounts), flush=True)


def follow_long_array(node: Node) -> None:
    use(node, "cgreap")
    data = node.cold_file("data", 100)
    task = f"cat {data} >/dev/null; dd if=/dev/zero of=output.$SLURM_ARRAY_TASK_ID bs=1M count=4 conv=fsync"
    node.run(as_user("alice", f"sbatch --array=1-50%2 -o /dev/null --wrap='{task}'"))
    most = 0
    while node.run("sleep 1; squeue -h"):
        most = max(most, int(node.run(f"find {node.root} -maxdepth 2 -name 'job_*' | wc -l")))
    kept = node.cached(data)
    outputs = sum(map(int, node.run(f"for file in {WORK}/output.*; do workload cached $file; done").split()))
    wait_until(lambda: node.cached(data) <= kept / 100, timeout=120, pause=1)
    after = float(node.run("date +%s.%N")) - float(node.run(f"cat {WORK}/free"))
    print(f"  array of 50: at most {most} job directories; at its end {kept // MIB} of 100 MiB of data and ", end="")
    print(f"{outputs // MIB} of 200 MiB of output were cached; 99% was free {after:.0f} s later", flush=True)


def time_freeing(node: Node) -> tuple[float, float]:
    """The seconds from a job's last command until the kernel shows its cache gone, and until the epilogs have ended."""
    node.run(f"cd {WORK}; rm -f free last_command; mkfifo -m 666 last_command")
    node.submit("dd if=/data/large of=/dev/null bs=4M status=none; echo >last_command", "--mem=1800")
    job_ended, cache_gone, epilogs_ended = map(float, node.run(WATCH_CACHE).split())
    return cache_gone - job_ended, epilogs_ended - job_ended


def compare_freeing(node: Node) -> None:
    node.run(f"truncate -s {LARGE_FILE_MIB}M /data/large")
    seconds, neighbours = defaultdict(list), {}
    for _ in range(ROUNDS_OF_FREEING):
        for contender in CONTENDERS[1:]:
            use(node, contender, reclaim="always")
            node.run("head -c 40M /data/shared >/dev/null")
            seconds[contender].append(time_freeing(node))
            if node.cached("/data/large") > 15 * MIB:
                raise RuntimeError(f"{contender} left the cache")
            neighbours[contender] = node.cached("/data/shared") // MIB
    for contender, samples in seconds.items():
        until_free, until_released = zip(*samples, strict=True)
        print(f"  1.5 GiB, {contender:<12} free after {spread(until_free, 's')}, ", end="")
        print(f"node released after {spread(until_released, 's')}; {neighbours[contender]} MiB of other cache stayed")


def compare_sweeping(node: Node) -> None:
    node.configure()
    node.run(f"truncate -s {LARGE_FILE_MIB}M /data/large")
    seconds = defaultdict(list)
    for _ in range(ROUNDS_OF_SWEEPING):
        for contender, command in (("cgreap sweep", "cgreap sweep"), ("drop_caches", DROP_CACHES)):
            node.leak("dd if=/data/large of=/dev/null bs=4M status=none", "--mem=1800")
            timed = node.run(f"sync; echo $EPOCHREALTIME; ({command}) >/dev/null; echo $EPOCHREALTIME")
            began, ended = map(float, timed.split())
            seconds[contender].append(ended - began)
            if node.cached("/data/large") > 15 * MIB:
                raise RuntimeError(f"{contender} left the cache")
            node.reset()
    for contender, samples in seconds.items():
        print(f"  a leaked job's 1.5 GiB, {contender:<14}{spread(samples, 's')}")


def main() -> None:
    parts = {"reads": compare_reads, "array": follow_long_array, "freeing": compare_freeing, "sweep": compare_sweeping}
    wanted = sys.argv[2:]
    for name in [word for word in wanted if word in CONFIGURATIONS] or ["24.11-v2", "22.05-v1"]:
        print(name, flush=True)
        guest = Guest(CONFIGURATIONS[name], has_parallel_cpus=True)
        try:
            guest.install_cgreap()
            node = Node(guest)
            node.run("mkdir /data; head -c 80M /dev/zero >/data/shared")
            use(node, "cgreap")
            use(node, "stock")
            node.complete("true")
            for part in [word for word in wanted if word in parts] or parts:
                parts[part](node)
                node.reset()
        finally:
            guest.stop()


if __name__ == "__main__":
    main()
