# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that the jobs of two users share."""

import pytest

from harness.site_user import OTHER_USER, USER, begin_job, end_job, make, names, with_accounts
from harness.waiting import wait_until


@pytest.fixture(autouse=True)
def controller_lists_no_job(site, folder):
    site.user_has()


def test_what_others_may_write_to_waits_for_the_job_that_ran_beside_it(site, folder):
    begin_job(site)
    begin_job(site, OTHER_USER, 8)
    make(folder, "mkdir -m 777 open; touch open/file; mkdir -m 700 closed; install -m 666 /dev/null closed/file")
    make(folder, "install -m 666 /dev/null anybodys; install -m 664 /dev/null groups; touch own; ln -s own link")
    end_job(site, under=with_accounts(site))
    assert names(folder) == ["anybodys", "open"] and names(folder / "open") == ["file"]
    assert "job 8 of another user may write to it" in site.cgreap("why", "7").stdout

    make(folder, "echo data >>anybodys", OTHER_USER)
    end_job(site, job=8)
    wait_until(lambda: not names(folder))


def test_a_job_that_came_after_the_owner_had_left_keeps_nothing(site, folder):
    begin_job(site)
    begin_job(site, OTHER_USER, 8)
    make(folder, "mkdir -m 777 open")
    end_job(site)
    begin_job(site, OTHER_USER + 1, 9)
    assert names(folder) == ["open"]
    end_job(site, job=8)
    wait_until(lambda: not names(folder))


@pytest.mark.parametrize("order", [(7, 8), (8, 7)])
def test_a_tree_of_two_owners_goes_when_both_have_left(site, folder, order):
    """Ray's layout, and a file of the first user in the second one's folder."""
    begin_job(site)
    begin_job(site, OTHER_USER, 8)
    make(folder, "mkdir -m 777 ray ray/session_1; touch ray/session_1/log; ln -s session_1 ray/latest")
    make(folder, "mkdir -m 777 ray/session_2; touch ray/session_2/log; ln -sfn session_2 ray/latest", OTHER_USER)
    make(folder, "touch ray/session_2/note", USER)
    whole = sorted(folder.rglob("*"))
    end_job(site, job=order[0])
    assert sorted(folder.rglob("*")) == whole
    end_job(site, job=order[1])
    wait_until(lambda: not names(folder))


def test_a_tree_of_two_owners_stays_whole_while_a_job_of_one_waits(site, folder):
    begin_job(site)
    make(folder, "mkdir -m 777 shared; touch shared/done")
    begin_job(site, OTHER_USER, 8)
    make(folder, "touch shared/part", OTHER_USER)
    waiting = f"[ $4 != --user={USER} ] || echo '9|PENDING|N/A|N/A||0|node1|main|'"
    site.command("squeue", f"echo 'JOBID|STATE|START_TIME|END_TIME|NODELIST|'; {waiting}")
    for job in (7, 8):
        end_job(site, job=job)
    assert names(folder / "shared") == ["done", "part"]
    site.user_has()
    wait_until(lambda: not names(folder))
