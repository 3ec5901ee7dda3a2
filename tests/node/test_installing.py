# SPDX-License-Identifier: GPL-2.0-or-later
"""From a git URL to a cleaned job and back out, by the commands in the README.

Compiling happens in a chroot of the guest's own root, since it would take an hour under emulation.
"""

import re

import pytest

from harness.chroot import in_root
from harness.guest import CONFIGURATIONS, SOURCE, Guest
from harness.node import WORK, Node

pytestmark = [pytest.mark.thorough, pytest.mark.only("debian")]

CLONE = "cd /build; rm -rf checkout; git clone -q file:///src checkout; cd checkout"


def documented(page, first_words):
    """The lines of the code block that starts so, as root would type them."""
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)
    [block] = [block for block in blocks if block.startswith(first_words)]
    return block.replace("sudo ", "").splitlines()


@pytest.fixture
def fresh_node(machine, request):
    machine.discard()
    guest = Guest(CONFIGURATIONS[request.config.getoption("configuration")])
    node = Node(guest)
    node.configure()
    yield node
    guest.stop()


def install_as_documented(node, build, install):
    built = in_root(node.guest.configuration.suite, f"({CLONE}; {build}) >&2; tar -C /build -c checkout")
    node.run("tar -C /build -x", stdin=built, timeout=300)
    node.run("\n".join(["cd /build/checkout", *install[:-1], "cd /; rm -r /build/checkout"]), timeout=300)
    node.wait_for("ss -Hltn sport = 17001 | grep -q .")
    node.leak()
    node.wait_until_clean()
    assert not node.processes()
    assert "No fault found." in node.run(install[-1])


@pytest.mark.only("24.11")
def test_the_packages_install_upgrade_and_go_with_jobs_running(fresh_node):
    node = fresh_node
    build, *install = documented("README.md", "scripts/package")
    install[0] += " -y; cp -r dist /root; ! grep -r cgreap /etc/slurm"
    install_as_documented(node, build, install)
    assert node.attempt("systemctl is-enabled cgreap-health.timer").stdout == "disabled\n"
    assert ">= 24.11" in node.run("dpkg-query -W -f '${Depends}' spank-cgreap")
    node.run("systemctl start cgreap-health.service")

    upgraded, removed = node.start("head -c 10M /dev/zero >data; sync"), node.start()
    node.run("dpkg -i /root/dist/*.deb; systemctl restart slurmd")
    node.wait_for("ss -Hltn sport = 17001 | grep -q .")
    assert node.finish(upgraded) == "COMPLETED"
    node.outcome(upgraded)
    assert not node.dirs_of(upgraded)

    assert f"{node.job_dir(removed)}/step_cgreap_hold" in node.leftovers()
    node.run("\n".join(documented("docs/upgrading.md", "sudo sed")).replace("remove", "remove -y"), timeout=300)
    node.wait_for("ss -Hltn sport = 17001 | grep -q .")
    assert not node.succeeds("command -v cgreap")
    assert node.finish(removed) == "COMPLETED"
    node.wait_until_clean()
    assert node.node_state() == "idle"


@pytest.mark.only("22.05-v1")
def test_a_build_from_source_installs_outside_the_checkout(fresh_node):
    configure, build, *install = documented("docs/rolling-out.md", "cmake")
    install_as_documented(fresh_node, f"{configure}; {build}", install)


@pytest.mark.only("22.05")
def test_a_companion_without_libcgroup_works_alone_on_v2_and_says_so_on_v1(node):
    options = "-DCGREAP_LIBCGROUP=OFF -DCGREAP_PLUGIN=OFF -DBUILD_TESTING=OFF"
    script = f"cd /build; (cmake -S /src -B v2-only -G Ninja {options}; ninja -C v2-only) >&2; cat v2-only/cgreap"
    node.write(f"{WORK}/cgreap", in_root("bookworm", script), mode="755")
    for binary in (f"{WORK}/cgreap", "/usr/local/sbin/cgreap"):
        needed = set(re.findall(r"Shared library: \[(lib\w+)", node.run(f"readelf -d {binary}")))
        assert needed <= {"libc", "libm"}

    node.configure()
    node.leak()
    done = node.attempt(f"unshare -m sh -c 'mount -t tmpfs none /usr/local; {WORK}/cgreap sweep'")
    assert (done.returncode, bool(node.processes())) == ((2, True) if node.v1 else (0, False))
    assert ("built without libcgroup" in done.stderr) == node.v1
