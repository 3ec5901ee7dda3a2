# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands in the root of a guest, at native speed."""

import subprocess

from harness.guest import SOURCE


def in_root(suite: str, script: str, stdin: bytes = b"") -> bytes:
    command = ["bash", "-ec", '. scripts/lib.sh; in_root "$@"', "bash", suite, "bash", "-ec", script]
    return subprocess.run(command, cwd=SOURCE, check=True, input=stdin, stdout=subprocess.PIPE).stdout
