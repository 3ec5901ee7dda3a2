# SPDX-License-Identifier: GPL-2.0-or-later
"""Random histories of two users' logins, jobs and file operations. The judge follows contents alone."""

import itertools
import random
import re
import subprocess
import time

import pytest

from harness.site import in_own_mounts
from harness.site_user import OTHER_USER, USER, begin_job, end_job, make
from harness.waiting import wait_until

STEPS = 45
# FILE is one of the user's files, NEW a free name in one of the user's folders, and TOKEN is new content.
OPERATIONS = (
    "echo TOKEN >NEW",
    "echo TOKEN >NEW",
    "mkdir NEW; echo TOKEN >NEW/file",
    "mkdir -m 777 NEW; echo TOKEN >NEW/file",
    "mv FILE NEW",
    "cp FILE NEW; mv NEW FILE",
    "gzip -f FILE",
    "tar -cPf NEW --remove-files FILE",
    "zcat -f FILE >NEW; rm FILE",
    "ln FILE NEW",
    "chmod 666 FILE",
    "chmod 600 FILE",
)


def tokens_in(path):
    """Packing only wraps data in tar's headers or gzip's, so a token shows once each layer of gzip is off."""
    data = path.read_bytes()
    found = set(re.findall(rb"token-\d+;", data))
    while (start := data.find(b"\x1f\x8b\x08")) >= 0:
        data = subprocess.run(["zcat"], input=data[start:], capture_output=True).stdout
        found |= set(re.findall(rb"token-\d+;", data))
    return found


class History:
    def __init__(self, site, folder, seed, kernel):
        self.site, self.folder, self.kernel = site, folder, kernel
        self.random = random.Random(seed)
        self.numbers = itertools.count(1)
        self.jobs, self.logins, self.waiting = {}, {}, set()
        # The tokens that a login has made while its user had no job, and those that each job or waiting user needs.
        self.older, self.needed = set(), {}
        self.show_queue()

    def files(self):
        found = subprocess.run(["find", self.folder, "-type", "f"], capture_output=True, text=True).stdout
        return sorted(type(self.folder)(name) for name in found.split() if ".cgreap-removed" not in name)

    def tokens(self, is_wanted=lambda _: True):
        found = set()
        for path in self.files():
            try:
                found |= tokens_in(path) if is_wanted(path.stat()) else set()
            except FileNotFoundError:
                continue
        return found

    def show_queue(self):
        lines = [(user, f"{job}|RUNNING|1|N/A|node1|") for job, user in self.jobs.items()]
        lines += [(user, "999|PENDING|N/A|N/A||0|node1|main|") for user in self.waiting]
        answer = "".join(f"[ $4 != --user={user} ] || echo '{line}'\n" for user, line in lines)
        self.site.command("draft", f"echo 'JOBID|STATE|START_TIME|END_TIME|NODELIST|'\n{answer}")
        (self.site.home / "draft").rename(self.site.home / "squeue")

    def start_job(self, user):
        job = next(self.numbers)
        self.jobs[job] = user
        self.show_queue()
        begin_job(self.site, user, job, self.kernel)
        self.needed[job] = self.needed.pop(user, set())
        self.waiting.discard(user)
        self.show_queue()

    def end_job(self, job):
        user = self.jobs.pop(job)
        needed = self.needed.pop(job)
        if user in self.waiting:
            self.needed[user] = self.needed.get(user, set()) | needed
        self.show_queue()
        # Under strace the follower would outlive its tracer's filter, so each cleanup is the epilog's or a sweep's.
        end_job(self.site, self.kernel, job)
        self.stop_follower()

    def stop_follower(self):
        def is_stopped():
            for pid in self.site.followers():
                subprocess.run(["kill", "-KILL", str(pid)], capture_output=True)
            return not self.site.background_processes()

        wait_until(is_stopped, pause=0.01)

    def sweep(self):
        self.site.cgreap("sweep", under=self.kernel)
        self.stop_follower()

    def log_out(self, user):
        self.logins[user].kill()
        self.logins.pop(user).wait()
        self.sweep()

    def operate(self, user):
        own_files = [path for path in self.files() if path.stat().st_uid == user]
        operation = self.random.choice(OPERATIONS if own_files else OPERATIONS[:4])
        folders = [self.folder, self.folder]
        folders += sorted(p for p in self.folder.glob("*/") if p.is_dir() and p.stat().st_uid == user)
        token = f"token-{next(self.numbers)};"
        for word, value in (
            ("TOKEN", f"'{token}'"),
            ("NEW", f"{self.random.choice(folders)}/n{next(self.numbers)}"),
            ("FILE", str(self.random.choice(own_files or [""]))),
        ):
            operation = operation.replace(word, value)
        make(self.folder, operation, user)
        if token in operation and user not in self.jobs.values():
            self.older.add(token.encode())
        for job, owner in self.jobs.items():
            # A job needs what its user makes meanwhile, and whatever else it may write to.
            if owner == user and token in operation:
                self.needed[job].add(token.encode())
        return operation

    def shared_with(self, user):
        def is_reachable_and_writable(status):
            return status.st_uid != user and status.st_uid in self.jobs.values() and status.st_mode & 0o002

        return self.tokens(is_reachable_and_writable)

    def step(self):
        user = self.random.choice((USER, OTHER_USER))
        own_jobs = [job for job, owner in self.jobs.items() if owner == user]
        choice = self.random.random()
        if choice < 0.14:
            self.start_job(user)
        elif choice < 0.32 and own_jobs:
            shared = {job: self.shared_with(owner) for job, owner in self.jobs.items() if owner != user}
            self.end_job(self.random.choice(own_jobs))
            assert set().union(*shared.values()) <= self.tokens(), "a running job has lost what was shared with it"
        elif choice < 0.36 and own_jobs:
            self.waiting.add(user)
            self.show_queue()
        elif choice < 0.44 and user in self.logins:
            self.log_out(user)
        else:
            if not own_jobs and user not in self.logins:
                self.logins[user] = self.site.start(["sleep", "1000"], user=user)
            # The kernel dates files by a clock that lags by a tick.
            time.sleep(0.012)
            print(user, own_jobs, self.operate(user))
            return
        print(user, "now:", self.jobs, "logins", list(self.logins), "waiting", self.waiting)
        self.judge()

    def judge(self):
        present = self.tokens()
        assert self.older <= present, "data from before a user's jobs is lost"
        assert set().union(*self.needed.values()) <= present, "a job has lost its user's data"

    def let_all_leave(self):
        self.waiting.clear()
        for job in list(self.jobs):
            self.end_job(job)
        self.needed.clear()
        self.show_queue()
        for user in list(self.logins):
            self.log_out(user)
        self.sweep()
        self.judge()


@pytest.mark.parametrize("has_birth_times", [True, False], ids=["born", "unborn"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 6))])
def test_no_history_loses_data_or_leaves_any_unnamed(site, folder, seed, has_birth_times):
    history = History(site, folder, seed, [] if has_birth_times else site.without_call("statx"))
    for _ in range(STEPS):
        history.step()
    history.let_all_leave()

    # why would spend its time on whatever this machine has in /var/tmp. The build may lie there, and must stay in view.
    hide = f"cd {site.build}; mount -t tmpfs none /var/tmp; mkdir -p $PWD; mount --no-canonicalize --bind . $PWD"
    findings = site.cgreap("why", "--json", under=[*in_own_mounts(hide), *history.kernel]).stdout
    named = re.findall(rf"({folder}/[\w./]+) \(", findings)
    for path in history.files():
        if not tokens_in(path) & history.older:
            assert any(path.is_relative_to(name) for name in named), f"{path} is neither gone nor named in {findings}"
