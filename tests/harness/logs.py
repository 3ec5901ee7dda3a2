# SPDX-License-Identifier: GPL-2.0-or-later
"""cgreap's lines in slurmd's log."""

import re
import shlex

_LINE = re.compile(r"^\[[^\]]+\] (?:error: )?cgreap: (job=.*)$", re.MULTILINE)


def log_entries(log: str, job: str | int, having: str = "result") -> list[dict[str, str]]:
    """The fields of each line about a job that has the field `having`."""
    entries = []
    for line in _LINE.findall(log):
        lexer = shlex.shlex(line, posix=True)
        lexer.whitespace_split, lexer.escape, lexer.quotes, lexer.commenters = True, "", '"', ""
        entries.append(dict(word.split("=", 1) for word in lexer))
    return [entry for entry in entries if entry["job"] == str(job) and having in entry]
