# SPDX-License-Identifier: GPL-2.0-or-later
"""The harness itself. What it cannot see on a broken node must not read as clean."""

import signal

import pytest

from harness.guest import Guest, GuestError
from harness.node import Node

QUESTIONS = {
    "leftovers": Node.leftovers,
    "dirs_of": lambda node: node.dirs_of(1),
    "wait_until_clean": lambda node: node.wait_until_clean(timeout=1),
    "is_alive": lambda node: node.is_alive("1"),
    "processes": Node.processes,
    "stepd": lambda node: node.stepd(1),
    "wait_for_workers": lambda node: node.wait_for_workers(timeout=1),
    "wait_for_none": lambda node: node.wait_for_none("squeue -h", timeout=1),
    "wait_until_in_service": lambda node: node.wait_until_in_service(timeout=1),
    "succeeds": lambda node: node.succeeds("squeue"),
}


def unanswered(node):
    """The questions that raise an error."""
    failing = set()
    for name, ask in QUESTIONS.items():
        try:
            ask(node)
        except (GuestError, TimeoutError):
            failing.add(name)
    return failing


def test_a_wrong_root_is_not_clean(node, monkeypatch):
    node.configure(plugin=True)
    assert unanswered(node) == set()
    monkeypatch.setattr(node, "root", f"{node.root}.wrong")
    assert unanswered(node) == {"leftovers", "dirs_of", "wait_until_clean"}


def test_a_guest_that_ssh_cannot_reach_answers_nothing(node, monkeypatch):
    ssh = node.guest.ssh
    monkeypatch.setattr(node.guest, "ssh", [ssh[0], "-o", "ControlPath=none", "-o", "ProxyCommand=false", *ssh[1:]])
    assert unanswered(node) == set(QUESTIONS)


def test_a_tool_that_fails_has_not_found_nothing(node):
    node.configure(plugin=True)
    tools = "/usr/local/sbin/{cat,find,pgrep,sinfo,squeue}"
    node.afterwards(f"rm {tools}")
    node.run(f"printf '#!/bin/sh\\nexit 2\\n' | tee {tools}; chmod +x {tools}")
    assert unanswered(node) == set(QUESTIONS) - {"succeeds"}


def test_a_missing_pid_or_user_is_not_a_dead_one(node):
    with pytest.raises(ValueError, match="invalid literal"):
        node.is_alive("")
    with pytest.raises(GuestError, match="invalid user name"):
        node.processes("alcie")


class GuestThatLocksUpOnce(Guest):
    boots = 0

    def _start_qemu(self):
        qemu = super()._start_qemu()
        self.boots += 1
        if self.boots == 1:
            qemu.send_signal(signal.SIGSTOP)
        return qemu

    def _patience_with_boot(self):
        return 1 if self.boots == 1 else super()._patience_with_boot()


@pytest.mark.thorough
@pytest.mark.only("22.05-v1")
def test_a_boot_that_locks_up_is_tried_again(machine):
    machine.discard()
    guest = GuestThatLocksUpOnce(machine.configuration)
    try:
        assert guest.boots >= 2 and guest.run("hostname") == "node1"
    finally:
        guest.stop()
