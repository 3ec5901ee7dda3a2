# SPDX-License-Identifier: GPL-2.0-or-later
"""cgreap gres on what scontrol shows of a large cluster, beside a plain pass of awk over the same text."""

import time

from bench import private_site, spread

NODES = 10000
# As long as what scontrol prints beside the lines that matter.
NODE_FILLER = "   CPUAlloc=64 CPUEfctv=64 CPUTot=64 CPULoad=63.10 RealMemory=515000\n" * 16
JOB_FILLER = "   SubmitTime=2026-01-01T00:00:00 EligibleTime=2026-01-01T00:00:00\n" * 26


def main() -> None:
    with private_site() as site:
        node = "NodeName=n{0}\n   GresUsed=gpu:a100:4(IDX:0-3)\n   State=MIXED\n   AllocTRES=cpu=64,gres/gpu=4\n"
        job = "JobId={0} JobName=a\n   JobState=RUNNING\n     Nodes=n{0} CPU_IDs=0-63 Mem=1 GRES=gpu:a100:4(IDX:0-3)\n"
        site.write("node", "".join(node.format(number) + NODE_FILLER for number in range(NODES)))
        site.write("job", "".join(job.format(number) + JOB_FILLER for number in range(NODES)))
        site.command("scontrol", f'cat "{site.home}/$5"')
        awk = ["awk", "/GresUsed=|GRES=/ {n++} END {print n}", f"{site.home}/node", f"{site.home}/job"]
        for name, command in (("cgreap gres", site.cgreap_command("gres")), ("awk", awk)):
            times = []
            for _ in range(5):
                began = time.perf_counter()
                site.run(command).check_returncode()
                times.append(time.perf_counter() - began)
            print(f"  {name:<14}{spread(times, 's')} for {NODES} nodes and as many jobs")


if __name__ == "__main__":
    main()
