# SPDX-License-Identifier: GPL-2.0-or-later
"""Where a file went: the log, why and the metrics name what was removed."""

import re
import time

from harness.logs import log_entries
from harness.site_user import USER, begin_job, end_job, make, names
from harness.waiting import wait_until


def removed_lines(site, job=7):
    return {entry["removed"]: entry for entry in log_entries(site.log(), job, having="removed")}


def test_each_removed_tree_is_logged_and_shown_and_counted(site, folder):
    begin_job(site)
    make(folder, "mkdir -p tree/inner; head -c 2M /dev/zero >tree/inner/data; touch $'a b\\nresult=removed \\e[2J'")
    end_job(site)
    assert names(folder) == []

    lines = removed_lines(site)
    assert set(lines) == {f"{folder}/tree", rf"{folder}/a\x20b\x0aresult\x3dremoved\x20\x1b[2J"}
    tree = lines[f"{folder}/tree"]
    assert (tree["owner"], tree["size"], tree["entries"]) == (str(USER), "2.0M", "3")
    assert site.results(7) == ["removed"]

    told = site.cgreap("why", "7").stdout
    assert f"{folder}/tree (2.0M in 3 files, owner {USER})" in told and "\x1b" not in told
    [report] = site.cgreap_json("why", "7")["jobs"]
    assert f"{folder}/a b\nresult=removed \x1b[2J" in [thing["name"] for thing in report["removed"]]

    site.run(site.cgreap_command(f"-oMetricsFile={site.home}/cgreap.prom", name="cgreap-health"))
    assert "cgreap_removed_files_total 4\n" in (site.home / "cgreap.prom").read_text()


def test_of_many_trees_the_largest_are_named_and_the_others_are_counted(site, folder):
    begin_job(site)
    make(folder, "touch early{1..50}; head -c 1M /dev/zero >large; touch late{1..49}")
    assert end_job(site)["removed_files"] == "100"
    lines = removed_lines(site)
    assert len(lines) == 32 and f"{folder}/large" in lines
    assert [entry["more"] for entry in lines.values() if "more" in entry] == ["68"]
    assert "and 68 more" in site.cgreap("why", "7").stdout


def test_a_tree_that_waited_is_shown_with_the_job_that_made_it(site, folder):
    login = site.start(["sleep", "1000"], user=USER)
    for job in (7, 8):
        begin_job(site, job=job)
        make(folder, f"touch of-{job}")
        end_job(site, job=job)
        time.sleep(0.05)
    login.kill()
    login.wait()
    wait_until(lambda: not names(folder) and not site.background_processes())
    for job in (7, 8):
        assert list(removed_lines(site, job)) == [f"{folder}/of-{job}"]
        assert re.findall(r"of-\d", site.cgreap("why", str(job)).stdout) == [f"of-{job}"]


def test_a_tree_of_jobs_that_overlap_is_logged_with_their_user_alone(site, folder):
    site.user_has()
    for job in (7, 8):
        begin_job(site, job=job)
    make(folder, "touch of-either")
    for job in (7, 8):
        end_job(site, job=job)
    assert f"cgreap: user=alice removed={folder}/of-either " in site.log()
    assert "another job of its user may have made that" in site.cgreap("why", "7").stdout


def test_a_dry_run_has_no_field_that_counts_a_removal(site, folder):
    site.add_settings(DryRun="yes")
    begin_job(site)
    make(folder, "touch file")
    assert end_job(site)["would_remove_files"] == "1"
    assert names(folder) == ["file"]
    assert not re.search(r" (removed|removed_files|removed_ipc|killed_strays)=", site.log())
