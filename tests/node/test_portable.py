# SPDX-License-Identifier: GPL-2.0-or-later
"""The portable archive and the rpms, built with conda-forge's compiler and installed by the documented commands."""

import fcntl
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.guest import CACHE, SOURCE
from harness.manual import documented
from harness.node import WORK

pytestmark = [pytest.mark.thorough, pytest.mark.only("debian")]

# In the guest Slurm comes from Debian, so this tells rpm of it under one of the names that it has on EL.
STAND_IN = "Name: {0}\nVersion: {1}\nRelease: 1\nSummary: a\nLicense: none\nProvides: /bin/sh\n%description\n%files\n"


def assert_are_in_dist_itself(made):
    """Sites' scripts take the files from there, by a pattern or by a name in which the archive has no architecture."""
    names = {Path(name).name.replace(f"-{os.uname().machine}.tar.gz", ".tar.gz"): data for name, data in made.items()}
    pattern = "*.rpm" if next(iter(names)).endswith(".rpm") else "cgreap-*.tar.gz"
    assert {path.name: path.read_bytes() for path in (SOURCE / "dist").glob(pattern)} == names


def build(node, *arguments):
    """The contents of the files that scripts/package makes for the guest's Slurm. They are put in /root/dist too."""
    headers = CACHE / node.guest.configuration.suite / "root/usr/include"
    command = [SOURCE / "scripts/package", *arguments, "--headers", headers]
    command += ["--arch", node.guest.configuration.architecture]
    # The tests of two configurations may run at once, and would build in the same folder.
    with (CACHE / "package.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        names = subprocess.check_output(command, env=os.environ | {"CGREAP_TOOLCHAINS": str(CACHE)}, text=True).split()
        made = {name: (SOURCE / name).read_bytes() for name in names}
        if node.guest.configuration.architecture == os.uname().machine:
            assert_are_in_dist_itself(made)
    for name, content in made.items():
        node.write(f"/root/{name}", content)
    return list(made.values())


def enable_and_see_a_job_cleaned(node, install):
    workload = SOURCE / "build" / node.guest.configuration.suite / "workload"
    node.write("/usr/local/bin/workload", workload.read_bytes(), mode="755")
    node.run("\n".join(["cd /root", *install, *documented("README.md", "sudo touch")[:-1]]), timeout=300)
    node.wait_for_slurmd()
    job = node.leak("dd if=/dev/zero of=data bs=1M count=10 conv=fsync; sleep 1000 &")
    node.wait_until_clean()
    assert not node.processes() and node.cached(f"{WORK}/data") == 0
    assert node.outcome(job)["user"] == "alice"
    assert "No fault found." in node.run("cgreap doctor")


@pytest.mark.only("20.11", "26.05", "aarch64")
def test_the_archive_needs_only_glibc_2_17_and_cleans_a_job(fresh_node, tmp_path):
    architecture = fresh_node.guest.configuration.architecture
    [archive] = build(fresh_node, "portable")
    assert fresh_node.succeeds(f"ls /root/dist/{architecture}/cgreap-*-slurm{fresh_node.slurm}-{architecture}.tar.gz")
    subprocess.run(["tar", "-C", tmp_path, "-xz"], input=archive, check=True)
    plugin = tmp_path / "lib/cgreap/spank_cgreap.so"
    assert "no dynamic section" in subprocess.getoutput(f"readelf -d {tmp_path}/sbin/cgreap")
    shown = subprocess.getoutput(f"readelf -dV {plugin}")
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", shown))) <= 17
    assert not re.search("RPATH|RUNPATH|libstdc|libgcc", shown)

    # Slurm's own functions are the only ones that the loader of glibc 2.17 does not find.
    libraries = CACHE / f"{architecture}-glibc-2.17/{architecture}-conda-linux-gnu/sysroot/lib64"
    packed = subprocess.check_output(f"tar -ch -C {libraries.parent} --exclude='*.a' --exclude=gconv lib64", shell=True)
    fresh_node.run("mkdir /root/old; tar -C /root/old -x", stdin=packed)
    fresh_node.write("/root/old/plugin.so", plugin.read_bytes())
    loader = "/root/old/lib64/ld-2.17.so --library-path /root/old/lib64"
    loaded = fresh_node.run(f"LD_TRACE_LOADED_OBJECTS=1 LD_BIND_NOW=1 LD_WARN=1 {loader} /root/old/plugin.so 2>&1")
    assert "/root/old/lib64/libc.so.6" in loaded and "not found" not in loaded
    assert {name.split("_")[0] for name in re.findall(r"undefined symbol: (\w+)", loaded)} == {"slurm", "spank"}

    if architecture == "aarch64":
        # A kernel with pages of 64 KiB loads only files whose segments are aligned to that.
        segments = subprocess.getoutput(f"readelf -lW {plugin} {tmp_path}/sbin/cgreap")
        assert set(re.findall(r"LOAD .* (0x\w+)$", segments, re.MULTILINE)) == {"0x10000"}
        assert fresh_node.run("getconf PAGESIZE") == "16384"

    enable_and_see_a_job_cleaned(fresh_node, documented("README.md", "scripts/package portable")[1:])


@pytest.mark.only("22.05-v1", "aarch64")
def test_the_rpms_install_upgrade_and_go_with_jobs_running(fresh_node):
    subprocess.run(["bash", "-c", ". scripts/lib.sh; install_packages rpm"], cwd=SOURCE, check=True)
    node = fresh_node
    build(node, "rpm")
    [install] = documented("README.md", "scripts/package rpm")[1:]
    if node.guest.configuration.suite == "bookworm":
        # Debian 12's rpm asks for this flag.
        node.write("/usr/local/bin/rpm", '#!/bin/sh\nexec /usr/bin/rpm --force-debian "$@"\n', mode="755")
    libraries = node.run("/usr/bin/rpm -qp --requires /root/dist/*/spank*.rpm | grep -E '^(lib|ld-|rtld)'").split()

    def replace_slurm(name, version):
        node.write(
            "/root/slurm.spec", STAND_IN.format(name, version).replace("/bin/sh", " ".join(["/bin/sh", *libraries]))
        )
        node.run("rpmbuild --quiet -bb --define '_rpmdir /root/slurm' /root/slurm.spec")
        return node.attempt(f"rpm -U --oldpackage /root/slurm/*/{name}-{version}-*")

    assert replace_slurm("slurm", "20.02.7").returncode == 0
    assert f"slurm-ohpc >= {node.slurm}" in node.attempt(f"cd /root; {install}").stderr
    assert replace_slurm("slurm", f"{node.slurm}.8").returncode == 0
    node.run("rpm -U --test /root/dist/*/*.rpm; rpm -e slurm")
    assert replace_slurm("slurm-ohpc", f"{node.slurm}.8").returncode == 0
    enable_and_see_a_job_cleaned(node, [install])
    assert "conflicts" in replace_slurm("slurm-ohpc", "25.05.1").stderr

    upgraded, removed = node.start(), node.start(user="bob")
    build(node, "rpm", "--define=dist .next")
    node.run("rpm -U /root/dist/*/*.next.*.rpm; systemctl restart slurmd")
    node.wait_for_slurmd()
    assert f"{node.job_dir(removed, 'bob')}/step_cgreap_hold" in node.leftovers()
    assert node.finish(upgraded) == "COMPLETED"
    node.outcome(upgraded)

    node.run(
        "sed -i /spank_cgreap.so/d /etc/slurm/plugstack.conf; rpm -e spank-cgreap cgreap; systemctl restart slurmd"
    )
    node.wait_for_slurmd()
    assert not node.succeeds("command -v cgreap")
    assert node.run("find /etc/systemd -name 'cgreap*'") == ""
    assert node.finish(removed) == "COMPLETED"
    node.wait_until_clean()
    assert node.node_state() == "idle"
