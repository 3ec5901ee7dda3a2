# SPDX-License-Identifier: GPL-2.0-or-later
"""What scripts/bench measures."""

import contextlib
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.site import Site, cgroup2_mount


@contextlib.contextmanager
def private_site() -> Iterator[Site]:
    mount = cgroup2_mount()
    if mount is None:
        sys.exit("the benchmark needs a cgroup2 mount that can be written")
    with contextlib.closing(Site(Path(sys.argv[1]), mount)) as site:
        yield site


def spread(samples: Sequence[float], unit: str) -> str:
    return f"{statistics.median(samples):8.3f} {unit} ({min(samples):.3f} to {max(samples):.3f})"
