# SPDX-License-Identifier: GPL-2.0-or-later
"""status and sweep on real cgroupfs."""

import os
import pty
import random
import subprocess

import pytest

from harness.site import WITHOUT_LEAK_CHECK, in_own_mounts

SLUIDS = ["s8CM2BS1FZ3W00", "s8CM2BS1FZ3W01"]


def test_any_tree_is_removed_with_few_descriptors(site):
    job = site.job(7)
    for number in range(3000):
        (job / f"step_0/{number}").mkdir()
    odd = os.fsencode(job) + b"/-\x01\xff \\*"
    os.mkdir(odd)
    for name in ("frozen", "domain", "domain/thread", "deep"):
        (job / name).mkdir()
    (job / "domain/thread/cgroup.type").write_text("threaded")
    tasks = [site.task(job / name) for name in ("frozen", "domain/thread", os.fsdecode(odd))]
    (job / "frozen/cgroup.freeze").write_text("1")
    tasks.append(site.start([site.build / "workload", "nest", job / "deep", "60"], stdout=subprocess.PIPE))
    assert tasks[-1].stdout.readline() == b"ready\n"

    planned = site.cgreap_json("sweep", "--dry-run")
    done = site.cgreap("sweep", under=["prlimit", "--nofile=24"])
    assert done.stdout == "Reaped 1 dead job: 3070 cgroups, 4 processes, 0 of memory.\n"
    assert (planned["dirs"], planned["killed"]) == (3070, 4)
    assert not job.exists() and [task.wait(5) for task in tasks] == [-9] * 4


def test_trees_of_differing_shapes_are_removed_and_counted(site):
    shapes = random.Random(1)
    made = 0
    for number in range(1, 60):
        paths = [site.root / f"job_{number}"]
        paths += [shapes.choice(paths) / shapes.choice("ab") / shapes.choice("ab") for _ in range(shapes.randrange(5))]
        for path in paths:
            path.mkdir(parents=True, exist_ok=True)
        made += sum(1 for _ in os.walk(paths[0]))
    assert site.cgreap_json("sweep")["dirs"] == made
    assert not list(site.root.glob("job_*"))


def test_status_and_dry_run_write_nothing(site):
    job, task = site.busy_job(7)
    site.job(8)
    site.controller_has("8|node[1-4]|")
    assert site.cgreap("status", "-Pn").stdout == "7|root|dead|1||\n8||live|0||\n"
    assert site.cgreap("status").stdout.splitlines()[:2] == [
        "JOB  USER  VERDICT  PROCS  MEMORY  NOTE",
        "7    root  dead         1       -  -",
    ]
    assert site.cgreap("sweep", "--dry-run").stdout.endswith(
        "Would reap 1 dead job: 5 cgroups, 1 process, 0 of memory.\n"
    )
    assert job.exists() and task.poll() is None
    assert not site.state.parent.exists() and site.log() == ""


def test_a_healthy_node_sends_no_request(site):
    site.job(7)
    with site.stepd_socket(7):
        assert site.cgreap("sweep").stdout == "No dead job.\n"
        assert site.cgreap("check").returncode == 0
    site.epilog(7)
    site.outcome(7)
    assert site.requests() == []


def test_only_the_chosen_jobs_are_swept(site):
    chosen, other = site.job(7), site.job(8)
    assert site.cgreap("sweep", "-j", "").returncode == 2
    report = site.cgreap_json("sweep", "-j", "7,9")
    assert (report["schema_version"], report["changed"], report["reaped"]) == (1, True, 1)
    assert not chosen.exists() and other.exists()


def test_sluid_directories_are_judged_by_their_sluid(site):
    live, dead = map(site.job, SLUIDS)
    site.command("squeue", f"echo 'JOBID|NODELIST|SLUID|'; echo '7|node1|{SLUIDS[0]}|'")
    assert site.cgreap("sweep").returncode == 0
    assert live.exists() and not dead.exists()


def test_colour_and_progress_are_for_terminals(site):
    site.job(7)
    assert "\x1b" not in site.cgreap("status").stdout
    for command, expected in (("status", b"\x1b[31mdead"), ("sweep", b"reaping: 0 of 1 jobs")):
        ours, theirs = pty.openpty()
        subprocess.run(site.cgreap_command(command), env=site.environment, stdout=theirs, stderr=theirs, check=True)
        assert expected in os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("fault", ["not root", "no root", "read-only", "no spool"])
def test_a_sweep_that_cannot_run_says_why_and_changes_nothing(site, fault):
    job, task = site.busy_job(7)
    read_only = in_own_mounts(f"mount --bind {site.top} {site.top}; mount -o remount,bind,ro {site.top}")
    # The capability only lets it reach the binary.
    nobody = ["setpriv", "--reuid=65534", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    under, arguments, message = {
        "not root": (nobody, [], "must be run as root"),
        "no root": ([], ["-oNodeName=node9"], "no Slurm root found"),
        "read-only": (read_only, [], "is mounted read-only"),
        "no spool": ([], ["-oSpoolDir=/nowhere"], "without Slurm's spool directory"),
    }[fault]
    done = site.cgreap("sweep", *arguments, under=[*WITHOUT_LEAK_CHECK, *under])
    assert done.returncode == 2 and message in done.stderr
    assert job.exists() and task.poll() is None


@pytest.mark.parametrize(
    ("root", "setting"),
    [("system.slice/slurmstepd.scope", ""), ("hpc.slice/slurmstepd.scope", "CgroupSlice=hpc.slice")],
)
def test_other_roots_are_found(site, root, setting):
    (site.root / "system").rmdir()
    site.root.rmdir()
    site.root = site.top / root
    site.root.mkdir(parents=True)
    site.write("cgroup.conf", f"cgroupmountpoint = {site.top}/\r\n{setting}\r\n")
    job = site.job(7)
    assert site.cgreap("sweep").returncode == 0 and not job.exists()


def test_in_a_container_the_root_is_beside_init(site):
    hosts_job = site.job(7)
    site.root = site.top / "container/system.slice/node1_slurmstepd.scope"
    site.root.mkdir(parents=True)
    (site.top / "container/init.scope").mkdir()
    job = site.job(7)
    (site.home / "mount").mkdir()
    site.write("cgroup.conf", f"CgroupMountpoint={site.home}/mount\n")
    enter = f"echo 0 >{site.top}/container/init.scope/cgroup.procs; mount --bind {site.top} {site.home}/mount"
    assert site.cgreap("sweep", under=[*in_own_mounts(enter), "unshare", "-pf", "--mount-proc"]).returncode == 0
    assert hosts_job.exists() and not job.exists()
