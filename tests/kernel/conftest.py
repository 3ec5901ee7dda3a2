# SPDX-License-Identifier: GPL-2.0-or-later
"""Each test gets a private cgroup on the real cgroup2 filesystem."""

import os
from pathlib import Path

import pytest

from harness.site import Site, cgroup2_mount


@pytest.fixture
def site(request):
    mount = cgroup2_mount()
    if os.geteuid() != 0 or mount is None:
        pytest.skip("needs root, and a cgroup2 mount that can be written")
    site = Site(Path(request.config.getoption("build")), mount)
    yield site
    site.close()
