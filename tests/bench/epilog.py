# SPDX-License-Identifier: GPL-2.0-or-later
"""How long Slurm waits for cgreap-epilog, and what loading the plugin costs."""

import subprocess
import time
from collections import defaultdict

from bench import private_site, spread
from harness.site import Site, epilog_variables

ROUNDS = 200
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


def main() -> None:
    with private_site() as site:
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
