# SPDX-License-Identifier: GPL-2.0-or-later
"""What the test users have on a node, as its kernel shows it. cgreap is not asked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.node import UIDS, Node

FOLDERS = "/tmp /dev/shm /dev/mqueue"

# Everything is read in one call, because each call costs the emulated guest time.
# find complains of files that vanish under it, and of FUSE mounts, which let only their owner in.
_READ_NODE = f"""
cat /etc/subuid
echo --
ls /var/lib/systemd/linger 2>/dev/null || true
echo --
ps -e -ww -o pid=,ruid=,cgroup:500=,args=
echo --
find {FOLDERS} -xdev -mindepth 1 -printf '%U %p\\n' 2>/dev/null || true
echo --
cat /proc/sysvipc/shm
echo --
cat /proc/sysvipc/sem
echo --
cat /proc/sysvipc/msg
echo --
cat /proc/mounts
"""

_USER_MANAGER = re.compile(r"/user@\d+\.service/(init\.scope|(\w+\.slice/)?dbus\.service)$")
_USER_MANAGER_COMMAND = re.compile(r"\S*/systemd --user|\(sd-pam\)|\S*/dbus-daemon --session")
_DOCKER_CGROUP = re.compile(r"/docker[-/]([0-9a-f]{64})")


@dataclass(frozen=True, order=True)
class Thing:
    # One of process, file, ipc, mount and container.
    kind: str
    name: str
    uid: int
    # It is only for a reader, since a process can change its command and its cgroup.
    detail: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.kind} {self.name} uid={self.uid} {self.detail}".strip()


def _ids_of_users(subuid_lines: list[str]) -> list[range]:
    ids = [range(uid, uid + 1) for uid in UIDS.values()]
    for line in subuid_lines:
        user, first, count = line.split(":")
        if user in UIDS:
            ids.append(range(int(first), int(first) + int(count)))
    return ids


def _processes(lines: list[str], lingering: set[int]) -> Iterator[Thing]:
    for line in lines:
        pid, uid, cgroup, command = line.split(maxsplit=3)
        is_manager = _USER_MANAGER.search(cgroup) and _USER_MANAGER_COMMAND.match(command)
        if not (is_manager and int(uid) in lingering):
            yield Thing("process", pid, int(uid), f"{command[:60]} in {cgroup}")


def _containers(process_lines: list[str]) -> Iterator[Thing]:
    for line in process_lines:
        cgroup = line.split()[2]
        if found := _DOCKER_CGROUP.search(cgroup):
            yield Thing("container", found[1], 0)


def _files(lines: list[str]) -> Iterator[Thing]:
    for line in lines:
        uid, path = line.split(maxsplit=1)
        yield Thing("ipc" if path.startswith("/dev/mqueue/") else "file", path, int(uid))


def _sysv_objects(lines: list[str]) -> Iterator[Thing]:
    columns = lines[0].split()
    for line in lines[1:]:
        values = line.split()
        yield Thing("ipc", f"{columns[1]}={values[1]}", int(values[columns.index("uid")]))


def _mounts(lines: list[str], lingering: set[int]) -> Iterator[Thing]:
    runtime_folders = {f"/run/user/{uid}" for uid in lingering}
    for line in lines:
        _, point, filesystem, options, *_ = line.split()
        owner = re.search(r"\b(?:user_id|uid)=(\d+)", options)
        if owner and point not in runtime_folders:
            yield Thing("mount", point, int(owner[1]), filesystem)


def census(node: Node) -> set[Thing]:
    """The things of the test users and of their subordinate ids, and every running Docker container.

    Homes are not counted. Neither are the `systemd --user`, the bus and the runtime folder of a user who lingers.
    """
    sections = [section.splitlines() for section in re.split(r"^--\n", node.run(_READ_NODE), flags=re.MULTILINE)]
    subuid, linger, processes, files, segments, semaphores, queues, mounts = sections
    lingering = {UIDS[user] for user in linger if user in UIDS}
    things = [
        *_processes(processes, lingering),
        *_files(files),
        *_sysv_objects(segments),
        *_sysv_objects(semaphores),
        *_sysv_objects(queues),
        *_mounts(mounts, lingering),
    ]
    ids = _ids_of_users(subuid)
    of_users = {thing for thing in things if any(thing.uid in some for some in ids)}
    return of_users | set(_containers(processes))


def listing(things: set[Thing]) -> str:
    return "\n".join(map(str, sorted(things)))
