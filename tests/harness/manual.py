# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands as the manual gives them."""

import re

from harness.guest import SOURCE


def documented(page: str, first_words: str) -> list[str]:
    """The lines of the code block that starts so, as root would type them."""
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)
    [block] = [block for block in blocks if block.startswith(first_words)]
    return str(block).replace("sudo ", "").splitlines()
