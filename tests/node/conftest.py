# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest for all node tests of a run, set back to an idle node after each."""

from pathlib import Path

import pytest

from harness.guest import CONFIGURATIONS, Guest
from harness.node import LOG, STATE, Node


def chosen_configuration(config):
    configuration = CONFIGURATIONS[config.getoption("configuration")]
    own_slurm = config.getoption("slurm")
    return configuration.with_own_slurm(Path(own_slurm)) if own_slurm else configuration


def pytest_collection_modifyitems(config, items):
    """A test that does not apply to this configuration is left out, which is not a skip."""
    chosen = chosen_configuration(config)
    traits = {
        chosen.name,
        chosen.cgroup,
        chosen.slurm,
        chosen.architecture,
        "own-slurm" if chosen.own_slurm else "debian",
    }

    def is_for_thorough_runs(item):
        return any(not mark.args or traits & set(mark.args) for mark in item.iter_markers("thorough"))

    def applies(item):
        if is_for_thorough_runs(item) and not config.getoption("thorough"):
            return False
        return all(traits & set(mark.args) for mark in item.iter_markers("only"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


class Machine:
    """Boots when first needed, and again after a test has left the guest beyond repair."""

    def __init__(self, configuration, archive):
        self._archive = archive
        self._configuration = configuration
        self._node = None

    def node(self):
        if self._node is None:
            guest = Guest(self._configuration)
            guest.install_cgreap()
            if self._archive:
                guest.run("tar -C /usr/local -xz", stdin=Path(self._archive).read_bytes())
            self._node = Node(guest)
            self._node.configure(plugin=True)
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
        shown = node.attempt(
            f"grep -v _handle_stray {LOG} | tail -n 30; squeue -a; tail -n 5 /scratch/out.*; pgrep -a cgreap"
            f"; head -n 30 {STATE}/*.progress"
        )
        report.sections.append(("the node", shown.stdout + "\n".join(node.leftovers()[:30])))


@pytest.fixture
def fresh_node(machine, request):
    machine.discard()
    guest = Guest(CONFIGURATIONS[request.config.getoption("configuration")])
    node = Node(guest)
    node.configure()
    yield node
    guest.stop()
