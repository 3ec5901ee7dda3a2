# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest for all node tests of a run, set back to an idle node after each."""

from dataclasses import replace
from pathlib import Path
from subprocess import TimeoutExpired

import pytest

from harness.guest import CONFIGURATIONS, Guest, GuestError
from harness.node import LOG, STATE, Node

# scripts/test --all runs every test on these two, and on the others only those that depend on a version.
FULLY_TESTED = ("22.05-v1", "24.11-v2")
COMMON_SLURM_SETUPS = ("WITHOUT_CONTAIN", "GIVES_UP_SOON", "QUICK_REQUEUE")

SHOW_NODE = f"""
grep -v _handle_stray {LOG} | tail -n 30; squeue -a; tail -n 5 /scratch/out.*; pgrep -a cgreap
head -n 30 {STATE}/*.progress
"""


def chosen_configuration(config):
    configuration = CONFIGURATIONS[config.getoption("configuration")]
    if own_kernel := config.getoption("kernel"):
        configuration = replace(configuration, own_kernel=Path(own_kernel))
    own_slurm = config.getoption("slurm")
    return configuration.with_own_slurm(Path(own_slurm)) if own_slurm else configuration


def traits_of(configuration):
    """The words by which a marker can name it."""
    origin = "own-slurm" if configuration.own_slurm else "debian"
    return {configuration.name, configuration.cgroup, configuration.slurm, configuration.architecture, origin}


def is_marked(item, marker, configuration):
    return any(not mark.args or traits_of(configuration) & set(mark.args) for mark in item.iter_markers(marker))


def applies_to(item, configuration):
    return all(traits_of(configuration) & set(mark.args) for mark in item.iter_markers("only"))


def depends_on_version(item, configuration):
    runs_elsewhere = any(applies_to(item, CONFIGURATIONS[name]) for name in FULLY_TESTED)
    return is_marked(item, "also_on", configuration) or not runs_elsewhere


def place_in_order(item):
    """Saves boots and restarts. Tests that boot their own guest come first, and those of one slurm.conf together."""
    return "node" in item.fixturenames, [name in item.function.__code__.co_names for name in COMMON_SLURM_SETUPS]


def pytest_collection_modifyitems(config, items):
    """A test that does not apply to this configuration is left out, which is not a skip."""
    chosen = chosen_configuration(config)

    def is_wanted(item):
        if is_marked(item, "thorough", chosen) and not config.getoption("thorough"):
            return False
        if config.getoption("version_dependent") and not depends_on_version(item, chosen):
            return False
        return applies_to(item, chosen)

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = sorted(filter(is_wanted, items), key=place_in_order)


class Machine:
    """Boots when first needed, and again after a test has left the guest beyond repair."""

    def __init__(self, configuration, archive):
        self._archive = archive
        self.configuration = configuration
        self._node = None

    def node(self):
        if self._node is None:
            guest = Guest(self.configuration)
            guest.install_cgreap()
            if self._archive:
                guest.run("tar -C /usr/local -xz", stdin=Path(self._archive).read_bytes())
            self._node = Node(guest)
            self._node.configure(plugin=True)
            self._node.make_root()
        return self._node

    def discard(self):
        if self._node is not None:
            self._node.guest.stop()
        self._node = None


@pytest.fixture(scope="session")
def machine(request):
    machine = Machine(chosen_configuration(request.config), request.config.getoption("archive"))
    yield machine
    machine.discard()


@pytest.fixture
def node(machine):
    node = machine.node()
    yield node
    try:
        node.reset()
    except Exception:
        machine.discard()
        raise


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    node = item.funcargs.get("node")
    if report.when == "call" and report.failed and node:
        try:
            shown = node.attempt(SHOW_NODE).stdout + "\n".join(node.leftovers()[:30])
        except (GuestError, TimeoutExpired) as error:
            shown = f"{error}\n{node.guest.console()}"
        report.sections.append(("the node", shown))


@pytest.fixture
def fresh_node(machine, request):
    machine.discard()
    guest = Guest(chosen_configuration(request.config))
    node = Node(guest)
    node.configure()
    yield node
    guest.stop()
