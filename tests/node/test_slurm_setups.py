# SPDX-License-Identifier: GPL-2.0-or-later
"""Ways in which sites set Slurm up."""

import pytest

from harness.faults import StalledFuse, lose_epilog
from harness.node import MIB, STATE, WORK, as_user
from harness.slurm_files import EPILOG, WITHOUT_CONTAIN

pytestmark = pytest.mark.thorough


def assert_job_is_reaped(node):
    data = node.cold_file("data", 20)
    job = node.complete(f"srun dd if={data} of=/dev/null bs=1M status=none")
    assert node.output(job) == ""
    node.outcome(job)
    node.wait_until_clean()
    assert node.cached(data) == 0
    assert node.node_state() == "idle"


def test_without_contain(node):
    node.configure(plugin=True, slurm=WITHOUT_CONTAIN)
    assert_job_is_reaped(node)


@pytest.mark.only("24.11", "26.05")
@pytest.mark.also_on("26.05")
def test_run_in_job(node):
    node.configure(plugin=True, slurm={"PrologFlags": "RunInJob"})
    node.complete(f"head -c 20M /dev/zero >{WORK}/stock")
    node.wait_until_clean()
    assert node.cached(f"{WORK}/stock") == 20 * MIB, "nothing is held, since nothing would release it"
    assert "run_in_job" in [finding["kind"] for finding in node.cgreap_json("doctor")["findings"]]

    node.configure(plugin=True, slurm={"PrologFlags": "RunInJob", "Epilog": EPILOG}, settings={"Reclaim": "always"})
    assert_job_is_reaped(node)
    node.wait_for_workers()
    assert "not_freed_in_time" not in node.log()
    assert "Slurm cannot wait for a reclaim" in node.cgreap("doctor").stdout


@pytest.mark.only("22.05", "24.11", "26.05")
@pytest.mark.also_on("22.05-v2", "26.05")
def test_private_tmp(node):
    name = "namespace.conf" if node.slurm >= "25.11" else "job_container.conf"
    node.afterwards(f"rm /etc/slurm/{name} /etc/slurm/job_container.conf")
    for file in {name, "job_container.conf"}:
        node.write(f"/etc/slurm/{file}", "AutoBasePath=true\nBasePath=/var/tmp/jobs\n")
    plugin = (
        {"NamespaceType": "namespace/tmpfs"} if node.slurm >= "25.11" else {"JobContainerType": "job_container/tmpfs"}
    )
    node.configure(plugin=True, slurm=plugin)
    assert_job_is_reaped(node)
    node.configure(plugin=True, slurm=plugin, settings={"JobDirs": "/dev/shm/job.%j,/var/tmp/job.%j"})
    job = node.complete(
        "set -e; touch /tmp/private /dev/shm/private; srun touch $TMPDIR/a /var/tmp/job.$SLURM_JOB_ID/b; ls $TMPDIR/a"
    )
    assert node.output(job) == f"/dev/shm/job.{job}/a" and node.run("find /dev/shm /var/tmp -name '*job.*'") == ""
    assert not node.succeeds("ls /tmp/private || ls /dev/shm/private")
    node.wait_until_clean()

    # Before Slurm 23.02 the epilog can start inside the job's namespace, if it is quicker than the teardown.
    job = node.start(StalledFuse(node).TRAP)
    node.kill_stepd(job)
    lose_epilog(node, f"scancel {job}", job)
    node.run(f"unshare --mount {node.epilog_command(job)} -oTimeout=1s")
    node.wait_for("pgrep -f '[s]weep --follow'")
    namespaces = node.run("for pid in 1 $(pgrep '^cgreap'); do readlink /proc/$pid/ns/mnt || true; done")
    assert len(set(namespaces.split())) == 1


@pytest.mark.only("debian")
def test_configless(node):
    node.configure(plugin="Reclaim=yes", slurm={"SlurmctldParameters": "enable_configless"})
    node.forget_configuration()
    hide = "/etc/systemd/system/slurmd.service.d/configless.conf"
    node.afterwards(f"""rm {hide}; echo 'SLURMD_OPTIONS="-N node1"' >/etc/default/slurmd; systemctl daemon-reload""")
    node.write(hide, "[Unit]\nConditionPathExists=\n[Service]\nTemporaryFileSystem=/etc/slurm\n")
    node.run("""
        echo 'SLURMD_OPTIONS="-N node1 --conf-server node1"' >/etc/default/slurmd
        systemctl daemon-reload; systemctl restart slurmd
    """)
    node.wait_for("[ -e /run/slurm/conf/plugstack.conf ]")
    node.wait_for_slurmd()
    assert_job_is_reaped(node)
    shown = node.run("unshare -m sh -c 'mount -t tmpfs none /etc/slurm; cgreap doctor -P'")
    assert "Reclaim|/run/slurm/conf/plugstack.conf:1|yes" in shown


@pytest.mark.also_on("26.05")
def test_linuxproc(node):
    setup = {"ProctrackType": "proctrack/linuxproc"}
    daemon = "(setsid sleep 1000 &>/dev/null &)"
    node.configure(slurm=setup)
    job = node.complete(daemon)
    # From 25.05 on Slurm writes cgroup.kill itself, and so gets the daemon too.
    if node.slurm < "25.05":
        assert node.processes() and node.dirs_of(job)
    node.reset()

    node.configure(plugin=True, slurm=setup)
    node.complete(daemon)
    node.wait_until_clean()
    assert not node.processes()


def test_no_cgroup_plugin_at_all(node):
    setup = {"ProctrackType": "proctrack/linuxproc", "TaskPlugin": "", "JobAcctGatherType": ""}
    node.configure(plugin=True, slurm=setup)
    slurmd = node.run("pgrep -x slurmd")
    done = node.attempt(as_user("alice", "srun sh -c 'echo $SLURM_JOB_ID'"))
    assert (done.returncode, done.stderr) == (0, "")
    job = done.stdout.strip()
    node.outcome(job, "clean")
    node.wait_for_workers()
    assert not node.succeeds(f"ls {STATE}/{job}.*")
    assert node.run("pgrep -x slurmd") == slurmd
    assert node.leftovers() == []
    node.wait_for("sinfo -h -p main -o %T | grep -qx idle")

    # Without a root, as on v1 after a boot, cgreap must not call the node clean.
    node.configure(slurm=setup)
    other = node.submit("true", "--hold")
    node.run(f"unshare -m sh -c 'mount -t tmpfs none /sys/fs/cgroup; {node.epilog_command(other)}'")
    node.outcome(other, "failed")
