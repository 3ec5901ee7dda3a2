# SPDX-License-Identifier: GPL-2.0-or-later
"""A user's jobs on a pretend node, under uids that nobody on this machine has."""

import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from harness.logs import log_entries
from harness.site import Site, in_own_mounts
from harness.waiting import wait_until

USER, OTHER_USER = 61001, 61002
SUBORDINATE = 3_100_000


def make(folder: Path, script: str, user: int = USER) -> None:
    subprocess.run(["bash", "-ec", script], cwd=folder, user=user, group=user, extra_groups=[], check=True)


def names(folder: Path) -> list[str]:
    return sorted(os.listdir(folder))


def begin_job(site: Site, user: int = USER, job: int = 7, under: Sequence[str] = ()) -> None:
    site.job(job)
    time.sleep(0.01)
    site.record_of_user(job, user)
    site.prolog(job, user, under)


def end_job(site: Site, under: Sequence[str] = (), job: int = 7) -> dict[str, str]:
    """Returns the job's line in the log."""
    site.epilog(job, under=under)
    return wait_until(lambda: log_entries(site.log(), job), pause=0.02)[-1]


def with_accounts(site: Site, home: str = "/nonexistent") -> list[str]:
    """Runs a command where USER is anna, whose own group is lab and who is also one of the admins.

    She has a hundred subordinate ids, and the last of them is also the uid of carl.
    """
    accounts = {"anna": (USER, home), "ben": (OTHER_USER, "/nonexistent"), "carl": (SUBORDINATE + 99, "/nonexistent")}
    site.write("passwd", "".join(f"{name}:x:{uid}:{uid}::{own}:/bin/sh\n" for name, (uid, own) in accounts.items()))
    site.write("group", f"lab:x:{USER}:\nadmins:x:62000:anna\nguests:x:62001:ben\n")
    site.write("subuid", f"{USER}:{SUBORDINATE}:100\n")
    return in_own_mounts(f"for file in passwd group subuid; do mount --bind {site.home}/$file /etc/$file; done")
