# SPDX-License-Identifier: GPL-2.0-or-later
"""The CPU time that a job costs a node, at native speed: stock, with a plugin that does nothing, and with cgreap.

Slurm runs in an overlay of a guest's root, in namespaces of its own and inside a private cgroup. It has no cgroup
plugin there, so neither a hold nor a reclaim is part of the figure.
"""

import statistics
import subprocess
from collections import defaultdict

from bench import private_site, spread
from harness.guest import CACHE, CONFIGURATIONS, SOURCE
from harness.site import Site, in_cgroup
from harness.slurm_files import PLUGIN, slurm_files

CONFIGURATION = CONFIGURATIONS["24.11-v2"]
JOBS = 200
ROUNDS = 15

# For any plugin that has an epilog, slurmd starts one more slurmstepd after each job.
EMPTY_PLUGIN = """#include <slurm/spank.h>
SPANK_PLUGIN(empty, 1)
int slurm_spank_job_epilog(spank_t spank, int count, char** arguments) { return 0; }
"""
PLUGSTACKS = {"stock": "", "empty plugin": "optional /usr/local/lib/empty.so", "cgreap": f"optional {PLUGIN}"}
WITHOUT_CGROUPS = {"ProctrackType": "proctrack/linuxproc", "TaskPlugin": "", "JobAcctGatherType": ""}

ENTER = """
mkdir overlay; mount -t tmpfs none overlay; mkdir overlay/{changes,work,root}; root=overlay/root
mount -t overlay none -o "lowerdir=$1,upperdir=overlay/changes,workdir=overlay/work" $root
tar -C $root --no-overwrite-dir -xf "$2"; cp files/* $root/etc/slurm
mount -t tmpfs none $root/run; mount -t proc none $root/proc
mount -t sysfs -o ro none $root/sys; mount --bind "$3" $root/sys/fs/cgroup
exec env -i PATH=/usr/local/sbin:/usr/sbin:/usr/bin chroot $root bash -e /etc/slurm/script
"""

# Slurm resolves no name unless the loopback device has a second address.
START = """
ip link set lo up; ip address add 127.0.0.2/8 dev lo; echo node1 >/proc/sys/kernel/hostname
gcc -shared -fPIC -o /usr/local/lib/empty.so /etc/slurm/empty.c
mkdir -p /var/spool/slurmd/node1 /sys/fs/cgroup/no_jobs; install -d -o munge /run/munge
setpriv --reuid=munge --regid=munge --clear-groups munged --force
slurmctld
cpu_time() { awk '$1 == "usage_usec" {print $2}' /sys/fs/cgroup/cpu.stat; }
run_jobs() {
    : >/var/log/slurm/slurmctld.log
    setpriv --reuid=alice --regid=alice --init-groups sbatch -Q -D /tmp -o /dev/null --array=1-$1 --wrap=true
    until [ $(grep -c '_job_complete.* done' /var/log/slurm/slurmctld.log) -ge $1 ]; do sleep 0.5; done
    while [ -n "$(squeue -h)" ]; do sleep 0.2; done
}
measure() {
    echo "$2" >/etc/slurm/plugstack.conf; : >/var/log/slurm/node1.log
    slurmd -D -N node1 &>/dev/null &
    run_jobs 2
    before=$(cpu_time); run_jobs $3; echo "$1:$(($(cpu_time) - before))"
    [ "$1" != cgreap ] || [ $(grep -c result=clean /var/log/slurm/node1.log) -ge $3 ]
    kill $!; wait $! || true
}
"""


def write_files(site: Site) -> None:
    settings = WITHOUT_CGROUPS | {"GresTypes": "", "MinJobAge": "2"}
    files = slurm_files(CONFIGURATION, settings, {}, nodes=1)
    site.write("files/slurm.conf", files["slurm.conf"].replace(" Gres=gpu:2", ""))
    site.write("files/cgroup.conf", "CgroupPlugin=disabled\n")
    site.write("files/cgreap.conf", "CgroupRoot=/sys/fs/cgroup/no_jobs\n")
    site.write("files/empty.c", EMPTY_PLUGIN)
    turns = [name for number in range(ROUNDS) for name in (reversed(PLUGSTACKS) if number % 2 else PLUGSTACKS)]
    site.write("files/script", START + "".join(f"measure '{name}' '{PLUGSTACKS[name]}' {JOBS}\n" for name in turns))


def main() -> None:
    with private_site() as site:
        write_files(site)
        private = site.top / "node"
        private.mkdir()
        namespaces = ["unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"]
        places = [CACHE / CONFIGURATION.suite / "root", SOURCE / f"build/{CONFIGURATION.suite}/cgreap.tar", private]
        command = [*in_cgroup(private), *namespaces, "bash", "-ec", ENTER, "bash", *map(str, places)]
        lines = subprocess.check_output(command, cwd=site.home, text=True, timeout=1800).splitlines()
    costs = defaultdict(list)
    for name, microseconds in (line.split(":") for line in lines):
        costs[name].append(int(microseconds) / 1000 / JOBS)
    for name, samples in costs.items():
        ratios = [sample / empty for sample, empty in zip(samples, costs["empty plugin"], strict=True)]
        print(f"  {name:<14}{spread(samples, 'ms a job')}  {statistics.median(ratios):.1%} of the empty plugin")


if __name__ == "__main__":
    main()
