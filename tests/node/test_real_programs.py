# SPDX-License-Identifier: GPL-2.0-or-later
"""With the recommended settings, real programs leave nothing, and work wherever they do on stock Slurm."""

import re

import pytest

from harness.census import census, listing
from harness.node import WORK, as_user
from harness.programs import PROGRAMS, Trial

IN_CI = ("squashfuse", "staging")


def marks_of(program):
    if program.name in IN_CI:
        return [pytest.mark.thorough("v1")]
    return [pytest.mark.thorough] if program.quick else [pytest.mark.thorough, pytest.mark.only("24.11-v2")]


each_program = pytest.mark.parametrize(
    "program", [pytest.param(program, id=name, marks=marks_of(program)) for name, program in PROGRAMS.items()]
)


def assert_nothing_is_left(trial, containers=0):
    """But for that many Docker containers, which are returned."""
    changes = trial.lasting_changes()
    assert [thing.kind for thing in changes] == ["container"] * containers, listing(changes)
    return changes


@each_program
def test_a_program_that_is_killed_leaves_nothing_and_runs_again(node, program):
    trial = Trial(node, program, plugin=True)
    job = trial.start()
    made = listing(trial.changes())
    for pattern in program.makes:
        assert re.search(pattern, made), made

    trial.kill_hard(job)
    for container in assert_nothing_is_left(trial, containers=int(program.name == "docker")):
        node.wait_for(f"cgreap why {job} | grep -F {container.name[:12]}")
        assert container.name[:12] in node.cgreap("why").stdout

    # The other user comes first, because the owner's next run can remove a stale lock that would stop anybody else.
    assert trial.run("bob") == "COMPLETED"
    assert trial.run("alice") == "COMPLETED"


@each_program
def test_a_program_outlives_an_overlapping_job_of_its_user(node, program):
    trial = Trial(node, program, plugin=True)
    first = trial.start()
    second = trial.start(copy="2")
    trial.kill_hard(first)
    trial.wait_for_cgreap(first)
    assert trial.finish(second) == "COMPLETED", node.output(second)
    assert_nothing_is_left(trial, containers=2 * (program.name == "docker"))


@pytest.mark.thorough("v1")
def test_an_array_stages_its_data_once_beside_another_job_of_its_user(node):
    trial = Trial(node, PROGRAMS["staging"], plugin=True)
    other = node.start()
    array = node.submit(trial.script(), "--array=1-2%1")
    for task in (1, 2):
        assert node.wait_for_end(f"{array}_{task}") == "COMPLETED", node.run(f"cat {WORK}/out.*")
    assert node.finish(other) == "COMPLETED"
    assert_nothing_is_left(trial)


@pytest.mark.thorough
def test_the_census_sees_ipc_objects(node):
    """None of the programs makes one, so nothing else would show a census that is blind to them."""
    node.afterwards("ipcrm -a; rm /dev/mqueue/queue")
    before = census(node)
    node.run(as_user("alice", "sh -c 'ipcmk -M 4096 -S 1 -Q; touch /dev/mqueue/queue'"))
    made = census(node) - before
    assert sorted(thing.name.split("=")[0] for thing in made) == ["/dev/mqueue/queue", "msqid", "semid", "shmid"]
