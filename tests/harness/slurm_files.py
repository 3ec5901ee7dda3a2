# SPDX-License-Identifier: GPL-2.0-or-later
"""Slurm's configuration in the guest."""

from collections.abc import Mapping

from harness.guest import Configuration

PLUGIN = "/usr/local/lib/cgreap/spank_cgreap.so"
PROLOG = "/usr/local/sbin/cgreap-prolog"
EPILOG = "/usr/local/sbin/cgreap-epilog"

HEALTH = "/usr/local/sbin/cgreap-health"
UNKILLABLE = "/usr/local/sbin/cgreap-unkillable"
# Devices that open without a driver, and that nothing else uses.
GPUS = {"/dev/gpu0": "1 7", "/dev/gpu1": "7 0"}
# Most sites set PrologFlags=Contain. Without it a job has no slurmstepd before its first step, or between two steps.
WITHOUT_CONTAIN = {"PrologFlags": ""}
# Slurm lets a job start again only when its credential has expired.
QUICK_REQUEUE = {"AuthInfo": "cred_expire=5"}
# More than the guest has, so that many jobs can run at once.
MEMORY = "RealMemory=8192"

_SLURM_CONF = {
    "ClusterName": "test",
    "SlurmctldHost": "node1",
    "SlurmUser": "slurm",
    "StateSaveLocation": "/var/lib/slurm/slurmctld",
    "SlurmctldLogFile": "/var/log/slurm/slurmctld.log",
    "SlurmctldPidFile": "/run/slurmctld.pid",
    "SlurmdSpoolDir": "/var/spool/slurmd/%n",
    "SlurmdLogFile": "/var/log/slurm/%n.log",
    "SlurmdPidFile": "/run/slurmd-%n.pid",
    "SlurmdPort": "17001",
    "SlurmdParameters": "config_overrides",
    "ProctrackType": "proctrack/cgroup",
    "TaskPlugin": "task/cgroup",
    "PrologFlags": "Contain",
    "JobAcctGatherType": "jobacct_gather/cgroup",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core_Memory",
    "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=2",
    "DefMemPerNode": "256",
    "GresTypes": "gpu",
    "MpiDefault": "none",
    "MailProg": "/bin/true",
    "ReturnToService": "2",
    "KillWait": "2",
    "MessageTimeout": "30",
    "MinJobAge": "3600",
}

_CGROUP_CONF = {
    "ConstrainCores": "yes",
    "ConstrainRAMSpace": "yes",
    "ConstrainSwapSpace": "yes",
    "ConstrainDevices": "yes",
}


def key_value_lines(values: Mapping[str, str]) -> str:
    """An empty value leaves its key out."""
    return "".join(f"{key}={value}\n" for key, value in values.items() if value)


def slurm_files(
    configuration: Configuration, slurm: Mapping[str, str], cgroup: Mapping[str, str], nodes: int, memory: str = MEMORY
) -> dict[str, str]:
    values = dict(_SLURM_CONF)
    if configuration.slurm == "20.11":
        # There jobacct_gather/cgroup writes force_empty itself, which hides one fault and brings another.
        values["JobAcctGatherType"] = "jobacct_gather/linux"
    values |= slurm
    if configuration.slurm >= "26.05":
        values["SchedulerParameters"] += ",requeue_delay=5"
    hardware = f"Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 {memory} Gres=gpu:2"
    node_lines = "".join(
        f"NodeName=node{number} NodeHostname=node1 Port={17000 + number} {hardware}\n" for number in range(1, nodes + 1)
    )
    return {
        "slurm.conf": key_value_lines(values)
        + node_lines
        + "PartitionName=main Nodes=ALL Default=YES OverSubscribe=FORCE:8\n"
        + "PartitionName=hidden Nodes=ALL Hidden=YES OverSubscribe=FORCE:8\n",
        "cgroup.conf": key_value_lines({**_CGROUP_CONF, **cgroup}),
        "gres.conf": "Name=gpu File=/dev/gpu[0-1]\n",
    }
