# SPDX-License-Identifier: GPL-2.0-or-later
"""Layouts and kernels that the guests' own Slurm does not have, on trees that the tests make."""

import pytest

from harness.guest import Configuration, Guest

SITE = """
mkdir -p /tmp/site/spool; cd /tmp/site
printf '#!/bin/sh\\necho "JOBID|NODELIST|"\\necho "8|other|"\\n' >squeue; chmod +x squeue
printf 'SlurmdSpoolDir=/tmp/site/spool\\nSlurmdLogFile=/tmp/site/log\\n' >slurm.conf
printf 'NodeName=other\\nSlurmBinDir=/tmp/site\\nStateDir=/tmp/site/state\\n' >cgreap.conf
cgreap() { SLURM_CONF=/tmp/site/slurm.conf command cgreap --config /tmp/site/cgreap.conf "$@"; }
"""

# Read-only tmpfs, no unified hierarchy, and two names for each of the co-mounted controllers.
RHEL7_MOUNTS = """
umount -R /sys/fs/cgroup; mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup
for options in cpuacct,cpu memory freezer devices; do mkdir $options; mount -t cgroup -o $options cgroup $options; done
for name in cpu cpuacct cpu,cpuacct; do ln -s cpuacct,cpu $name; done
mount -o remount,ro /sys/fs/cgroup
"""


@pytest.mark.only("v1")
@pytest.mark.parametrize("mounts", ["", RHEL7_MOUNTS], ids=["debian", "rhel7"])
@pytest.mark.only("debian")
def test_plain_root_names_and_co_mounted_controllers(node, mounts):
    roots = "/sys/fs/cgroup/{cpuacct,memory,freezer,devices}/slurm"
    node.afterwards(f"find {roots} -depth -type d -delete; rm -r /tmp/site")
    script = f"""
        {mounts}
        {SITE}
        mkdir -p {roots}/{{system,uid_1001/job_7/step_0,uid_1002/job_8/step_0}}
        sleep 1000 &>/dev/null &
        echo $! | tee {roots}/uid_1001/job_7/step_0/cgroup.procs >/dev/null
        cgreap sweep
        wait $! || echo "signal $(($? - 128))"
        find {roots} -mindepth 1 -type d -printf '%P\\n' | sort | uniq -c | xargs
    """
    summary, death, left = node.run("unshare -m bash -e 2>/dev/null", stdin=script.encode()).splitlines()
    assert summary.startswith("Reaped 1 dead job: 8 cgroups, 1 process")
    assert death == "signal 9"
    assert left == "4 system 4 uid_1002 4 uid_1002/job_8 4 uid_1002/job_8/step_0"


@pytest.mark.thorough
@pytest.mark.only("20.11")
def test_cgroup_v2_without_cgroup_kill_and_memory_reclaim(machine):
    machine.discard()
    guest = Guest(Configuration("20.11", "v2", "bullseye"))
    try:
        guest.install_cgreap()
        root = "/sys/fs/cgroup/system.slice/slurmstepd.scope"
        guest.run(f"""
            {SITE}
            systemd-run -q --scope -u slurmstepd -p Delegate=yes sleep 1000 &>/dev/null &
            until grep -qs . {root}/cgroup.procs; do sleep 0.1; done
            cd {root}; mkdir -p system job_7/bomb job_7/frozen; echo $! >system/cgroup.procs
            [ ! -e cgroup.kill -a ! -e memory.reclaim ]
            echo +memory +pids | tee cgroup.subtree_control job_7/cgroup.subtree_control
            dd if=/dev/zero of=/root/data bs=1M count=100 oflag=direct
            (echo 0 >job_7/frozen/cgroup.procs; cat /root/data; touch /root/read; exec sleep 1000) &>/dev/null &
            until [ -e /root/read ]; do sleep 0.1; done
            echo 1 >job_7/frozen/cgroup.freeze; echo 20 >job_7/bomb/pids.max
            setsid workload forkbomb job_7/bomb &>/dev/null &
            until grep -qx 20 job_7/bomb/pids.current; do sleep 0.1; done
        """)
        assert guest.run("workload cached /root/data") == str(100 << 20)
        notes = guest.attempt(f"{SITE}\ncgreap doctor").stdout
        assert "no cgroup.kill, so tasks are signalled" in notes and "no memory.reclaim, so memory.high" in notes
        guest.run(f"{SITE}\ncgreap sweep")
        assert not guest.succeeds(f"[ -e {root}/job_7 ] || pgrep -r R,S workload")
        assert int(guest.run("workload cached /root/data")) <= 1 << 20
    finally:
        guest.stop()


@pytest.mark.only("v1")
@pytest.mark.only("debian")
@pytest.mark.parametrize("mounts", ["", RHEL7_MOUNTS], ids=["debian", "rhel7"])
def test_libcgroup_and_mountinfo_give_the_same_hierarchies(node, mounts):
    lines = node.run("unshare -m bash -e", stdin=f"{mounts}\nworkload v1-mounts /sys/fs/cgroup".encode()).splitlines()
    of_library, of_mountinfo = (
        [line.split()[1:] for line in lines if line.startswith(source)] for source in ("libcgroup", "mountinfo")
    )
    assert of_library == of_mountinfo
    assert ["memory", "/sys/fs/cgroup/memory"] in of_library
    assert "cpu,cpuacct" in dict(of_library)
