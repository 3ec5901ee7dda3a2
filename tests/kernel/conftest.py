# SPDX-License-Identifier: GPL-2.0-or-later
"""Each test gets a private cgroup on the real cgroup2 filesystem."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.site import Site, cgroup2_mount, locked


def pytest_collection_modifyitems(config, items):
    if config.getoption("thorough"):
        return
    slow = [item for item in items if item.get_closest_marker("thorough")]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if item not in slow]


@pytest.fixture
def site(request):
    mount = cgroup2_mount()
    if os.geteuid() != 0 or mount is None:
        pytest.skip("needs root, and a cgroup2 mount that can be written")
    # Two suites may run at once, and each would take the other's processes for those of its own pretend users.
    with locked(Path(__file__).parent):
        site = Site(Path(request.config.getoption("build")), mount)
        yield site
        site.close()


@pytest.fixture
def folder(site):
    """A folder of CleanDirs."""
    folder = site.home / "scratch"
    folder.mkdir()
    folder.chmod(0o1777)
    site.home.chmod(0o755)
    site.add_settings(CleanDirs=str(folder))
    site.user_has("7|COMPLETING|1|N/A|node1|")
    yield folder
    (site.top / "cgroup.kill").write_text("1")
    subprocess.run(["find", folder, "-delete"], check=True)
