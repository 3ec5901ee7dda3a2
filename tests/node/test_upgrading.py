# SPDX-License-Identifier: GPL-2.0-or-later
"""From each earlier release to this one, with jobs on the node."""

import subprocess

import pytest

from harness.chroot import in_root
from harness.faults import StalledFuse
from harness.guest import SOURCE
from harness.node import BRIEFLY_WARM, MIB, STATE, as_user

FIRST_RELEASE = "b7e503a"
# Slurm 26.05 names directories by SLUID, so what is stored differs there.
RELEASES = [FIRST_RELEASE, "ab35cae", pytest.param("dd74934", marks=pytest.mark.also_on("26.05"))]


def files_of_release(release, suite):
    """Its installed files, as an archive."""
    source = subprocess.check_output(["git", "archive", release], cwd=SOURCE)
    build = "tar -x; cmake -B build -G Ninja -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=None; "
    build += "DESTDIR=../stage ninja -C build install"
    # Two configurations of one suite share the folder.
    script = f"mkdir -p /build/{release}; cd /build/{release}; exec 9>lock; flock 9; "
    script += f"({build}) >&2; tar -C stage -c usr"
    return in_root(suite, script, stdin=source)


def shown(node, job):
    [report] = node.cgreap_json(f"why {job}")["jobs"]
    return report


@pytest.mark.thorough
@pytest.mark.only("debian")
@pytest.mark.only("x86_64")
@pytest.mark.parametrize("release", RELEASES)
def test_an_upgrade_loses_no_finished_running_stuck_or_cache_keeping_job(node, release):
    node.run("tar -C / --no-overwrite-dir -x", stdin=files_of_release(release, node.guest.configuration.suite))
    hold = "cgreap.hold" if release == FIRST_RELEASE else "step_cgreap_hold"
    try:
        node.configure(plugin="Timeout=2s", restart=True)
        finished = node.submit("workload use 200", "--mem=100")
        node.outcome(finished)
        before = shown(node, finished)
        fuse = StalledFuse(node)
        stuck = node.leak(fuse.TRAP)
        node.outcome(stuck, "stuck")
        data = node.cold_file("data", 20)
        # The first release keeps no cache of 32 MiB or less, and has seen only 30 MiB of a file of 40.
        kept_data = node.cold_file("kept", 64)
        keeping = node.start(f"cat {kept_data} >/dev/null", user="bob")
        running = node.start(f"cat {data} >/dev/null; read -r _ < <(workload map {kept_data})", user="bob")
        node.finish(keeping)
        node.wait_for(f"grep -q shared_cache {STATE}/{keeping}.progress")
        assert f"{node.job_dir(running, 'bob')}/{hold}" in node.dirs_of(running)
    finally:
        node.guest.install_cgreap()
        node.configure(plugin="Timeout=2s", settings=BRIEFLY_WARM, restart=True)

    after = shown(node, finished)
    assert before["oom"] == "job_limit" and {key: after[key] for key in before} == before
    assert shown(node, stuck)["stuck_tasks"][0]["cause"] == "fuse"
    assert node.cgreap("check").stdout.startswith("CGREAP CRITICAL - 1 stuck job |")
    assert [step["step"] for step in shown(node, running)["steps"]] == ["extern", "batch"]
    assert node.dirs_of(keeping) and node.cached(kept_data) == 64 * MIB

    assert node.finish(running) == "COMPLETED"
    fuse.release()
    node.wait_until_clean()
    assert node.cached(data) == node.cached(kept_data) == 0
    assert node.outcome(stuck)["killed"] == "2"
    assert node.outcome(keeping)["user"] == "bob"


@pytest.mark.thorough
@pytest.mark.only("debian")
@pytest.mark.only("x86_64")
def test_files_that_wait_at_an_upgrade_stay_and_are_named(node):
    node.run("tar -C / --no-overwrite-dir -x", stdin=files_of_release("dd74934", node.guest.configuration.suite))
    settings = {"CleanDirs": "/dev/shm"}
    try:
        node.configure(plugin=True, settings=settings, restart=True)
        node.run(as_user("alice", "sh -c 'echo data >/dev/shm/table'"))
        login = node.outside_jobs("sleep 1000")
        job = node.complete("gzip /dev/shm/table")
        node.wait_for(f"grep job={job} {STATE}/1001.periods")
    finally:
        node.guest.install_cgreap()
        node.configure(plugin=True, settings=settings, restart=True)

    node.complete("touch /dev/shm/later")
    node.run(f"kill {login}; cgreap sweep")
    node.wait_for("[ ! -e /dev/shm/later ]")
    assert node.run("zcat /dev/shm/table.gz") == "data" and "/dev/shm/table.gz (" in node.run(f"cgreap why {job}")
