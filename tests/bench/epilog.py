# SPDX-License-Identifier: GPL-2.0-or-later
"""How long Slurm waits for cgreap-epilog, and what loading the plugin costs."""

import subprocess
import time
from collections import defaultdict

from bench import private_site, spread
from harness.site import Site, epilog_variables, in_cgroup
from harness.waiting import wait_until

ROUNDS = 200
JOBS_IN_ROUND = 20
USER = 61001
RECOMMENDED = ("-oCleanDirs=/dev/shm,/tmp", "-oCleanIPC=yes", "-oKillStrays=job", "-oDrain=yes", "-oResume=yes")


def time_with_recommended_settings(site: Site, job: int) -> float:
    """Milliseconds for a recorded job whose user leaves nothing."""
    (site.root / f"job_{job}/step_cgreap_hold").mkdir(parents=True)
    site.write(
        f"state/node1/{job}.record", f"1 run uid={USER} started={int(time.time() * 1000)} stepds_have_claims=1 .\n"
    )
    variables = epilog_variables(job) | {"SLURM_JOB_UID": str(USER), "SLURM_JOB_GID": str(USER)}
    site.run(site.cgreap_command(*RECOMMENDED, name="cgreap-prolog"), **variables).check_returncode()
    began = time.perf_counter()
    site.run(site.cgreap_command(*RECOMMENDED, name="cgreap-epilog"), **variables).check_returncode()
    return (time.perf_counter() - began) * 1000


def cpu_time_of_epilogs(site: Site, first_job: int) -> float:
    """Milliseconds for each job, with the worker's. A shell puts each epilog into the private cgroup."""

    def used() -> int:
        return int((site.top / "cpu.stat").read_text().split()[1])

    before = used()
    for job in range(first_job, first_job + JOBS_IN_ROUND):
        (site.root / f"job_{job}/step_cgreap_hold").mkdir(parents=True)
        site.write(f"state/node1/{job}.record", f"1 run uid={USER} started=1 stepds_have_claims=1 .\n")
        site.epilog(job, under=in_cgroup(site.root / "system"))
        wait_until(lambda: "populated 0" in (site.top / "cgroup.events").read_text(), pause=0.005)
    return (used() - before) / 1000 / JOBS_IN_ROUND


def compare_sizes_of_slurm_conf() -> None:
    samples = defaultdict(list)
    for _ in range(7):
        for lines in (1, 10_000):
            with private_site() as site:
                site.environment["SLURMD_NODENAME"] = "node1"
                site.write("plugstack.conf", "optional spank_cgreap.so\n")
                site.add_to_slurm_conf("\n".join(f"NodeName=n{number} CPUs=64" for number in range(1, lines)))
                time.sleep(0.1)
                cpu_time_of_epilogs(site, 1)
                samples[lines].append(cpu_time_of_epilogs(site, 1000))
    for lines, times in samples.items():
        print(f"  CPU time with {lines:>6} node lines{spread(times, 'ms')}")


def main() -> None:
    compare_sizes_of_slurm_conf()
    with private_site() as site:
        site.environment["SLURMD_NODENAME"] = "node1"
        samples = defaultdict(list)
        epilog = site.cgreap_command(name="cgreap-epilog")
        for job in range(1, ROUNDS + 1):
            for name, command in (("/bin/true", ["/bin/true"]), ("no cgroup left", epilog), ("held cgroup", epilog)):
                if name == "held cgroup":
                    (site.root / f"job_{job}/step_cgreap_hold").mkdir(parents=True)
                began = time.perf_counter()
                # Like slurmd, this waits for the pipes to close too.
                subprocess.run(command, env=site.environment | epilog_variables(job), capture_output=True, check=True)
                samples[name].append((time.perf_counter() - began) * 1000)
                time.sleep(0.02)
            site.write("plugstack.conf", "optional spank_cgreap.so\n")
            samples["recommended settings"].append(time_with_recommended_settings(site, ROUNDS + job))
            time.sleep(0.05)
            (site.home / "plugstack.conf").unlink()

            load = [f"{site.build}/workload", "dlopen", f"{site.build}/spank_cgreap.so"]
            samples["loading the plugin"].append(int(subprocess.check_output(load)) / 1000)
        if any(site.root.glob("job_*")):
            raise RuntimeError("the epilog left directories")
        for name, times in samples.items():
            print(f"  {name:<22}{spread(times, 'ms')}")


if __name__ == "__main__":
    main()
