# SPDX-License-Identifier: GPL-2.0-or-later
"""From a git URL to a cleaned job and back out, by the commands in the README.

Compiling happens in a chroot of the guest's own root, since it would take an hour under emulation.
"""

import pytest

from harness.chroot import in_root
from harness.manual import documented

pytestmark = [pytest.mark.thorough, pytest.mark.only("debian")]

CLONE = "cd /build; rm -rf checkout; git clone -q file:///src checkout; cd checkout"


def install_as_documented(node, build, install):
    built = in_root(node.guest.configuration.suite, f"({CLONE}; {build}) >&2; tar -C /build -c checkout")
    node.run("tar -C /build -x", stdin=built, timeout=300)
    node.run("\n".join(["cd /build/checkout", *install[:-1], "cd /; rm -r /build/checkout"]), timeout=300)
    node.wait_for_slurmd()
    node.leak()
    node.wait_until_clean()
    assert not node.processes()
    assert "No fault found." in node.run(install[-1])


@pytest.mark.only("24.11-v2")
def test_the_packages_install_upgrade_and_go_with_jobs_running(fresh_node):
    node = fresh_node
    build, *install = documented("README.md", "scripts/package\n")
    install += documented("README.md", "sudo touch")
    install[0] += " -y; cp -r dist /root; grep -r cgreap /etc/slurm && exit 1"
    install.insert(1, '[ "$(systemctl is-enabled cgreap-health.timer)" = disabled ]')
    install_as_documented(node, build, install)
    assert ">= 24.11" in node.run("dpkg-query -W -f '${Depends}' spank-cgreap")
    node.run("systemctl start cgreap-health.service")

    upgraded, removed = node.start("head -c 10M /dev/zero >data; sync"), node.start(user="bob")
    node.run("dpkg -i /root/dist/*.deb; systemctl restart slurmd")
    node.wait_for_slurmd()
    assert node.finish(upgraded) == "COMPLETED"
    node.outcome(upgraded)
    assert not node.dirs_of(upgraded)

    assert f"{node.job_dir(removed, 'bob')}/step_cgreap_hold" in node.leftovers()
    node.run("\n".join(documented("docs/upgrading.md", "sudo sed")).replace("remove", "remove -y"), timeout=300)
    node.wait_for_slurmd()
    assert not node.succeeds("command -v cgreap")
    assert node.run("find /etc/systemd -name 'cgreap*'") == ""
    assert node.finish(removed) == "COMPLETED"
    node.wait_until_clean()
    assert node.node_state() == "idle"


@pytest.mark.only("22.05-v1")
def test_a_build_from_source_installs_outside_the_checkout(fresh_node):
    configure, build, *install = documented("docs/rolling-out.md", "cmake")
    install_as_documented(fresh_node, f"{configure}; {build}", install)


@pytest.mark.only("24.11-v2")
def test_a_plain_rpmbuild_of_the_source_archive_needs_no_network(fresh_node):
    node = fresh_node
    pack, build, install = documented("docs/rolling-out.md", "scripts/package source")
    # Debian's rpm knows of no installed package.
    build = f"{pack}; export HOME=$PWD; unshare --net {build} --nodeps"
    install = install.replace("~", ".") + " --nodeps"
    install_as_documented(node, build, [install, *documented("README.md", "sudo touch")])
    assert "slurm >= 24.11" in node.run("rpm -q --requires spank-cgreap")
    assert node.run("rpm -q --qf '%{VERSION}' cgreap") in node.run("cgreap --version").split()
