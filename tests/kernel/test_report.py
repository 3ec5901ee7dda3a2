# SPDX-License-Identifier: GPL-2.0-or-later
"""report, on logs that cgreap wrote and on logs that are made up."""

import gzip
import json
import shutil
import subprocess
import time

import pytest

from harness.site_user import USER


def message(job, user="alice", result="removed"):
    return f"job={job} user={user} result={result} dirs=2 killed=1 reclaimed=100M left=0 peak=1.0G oom=none took=1.2s"


def line(text, days_ago=0):
    return time.strftime("[%FT%T.000] cgreap: ", time.localtime(time.time() - days_ago * 86400)) + text + "\n"


def report_of(site, text, *arguments):
    command = site.cgreap_command("report", "--json", *arguments, "-")
    done = subprocess.run(command, input=text.encode(), env=site.environment, capture_output=True, check=True)
    return json.loads(done.stdout)


@pytest.mark.parametrize("time_format", ["iso8601_ms", "rfc5424", "short"])
def test_the_lines_of_a_real_cleanup_are_read(site, time_format):
    site.add_to_slurm_conf(f"LogTimeFormat={time_format}")
    site.add_settings(Debug="yes")
    site.busy_job(7)
    site.epilog(7)
    assert site.outcome(7)["killed"] == "1"
    report = site.cgreap_json("report", "--since=1h")
    assert report["killed_processes"] == {
        "total": 1,
        "users": [{"name": "alice", "value": 1}],
        "nodes": [{"name": "node1", "value": 1}],
    }
    assert (report["jobs"]["total"], report["unreadable_lines"]) == (1, 0)


def test_rotated_files_are_read_and_other_nodes_logs_are_not(site):
    read = ["node1.log", "node1.log-2026-01-31", "node1.log-20260130.gz", "node1.log.1", "node1.log.2.gz"]
    for job, name in enumerate([*read, "node1.log.bak", "node1.log2", "node10.log"]):
        text = line(message(job)).encode()
        (site.home / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    report = site.cgreap_json("report")
    assert report["files"] == [str(site.home / name) for name in read]
    assert report["jobs"]["total"] == len(read)


def test_a_file_with_another_compression_is_named(site):
    site.write("node1.log", line(message(1)))
    site.write("node1.log.2.xz", "")
    done = site.cgreap("report", "--json")
    assert (done.returncode, json.loads(done.stdout)["jobs"]["total"]) == (1, 1)
    assert "node1.log.2.xz is left out" in done.stderr


def test_what_cannot_be_read_is_an_error(site):
    (site.home / "cut.gz").write_bytes(gzip.compress(line(message(1)).encode())[:-12])
    for arguments, complaint in [
        ([], "node1.log: No such file"),
        ([f"{site.home}/cut.gz"], "cannot unpack"),
        ([str(site.home)], "Is a directory"),
        (["--since=7"], "--since takes"),
    ]:
        done = site.cgreap("report", *arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert complaint in done.stderr


def test_it_needs_no_root_where_the_log_is_readable(site):
    site.home.chmod(0o755)
    program = shutil.copy(site.build / "cgreap", site.home)
    (site.home / "node1.log.1.gz").write_bytes(gzip.compress(line(message(1)).encode()))
    as_user = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", program, "report", "--json"]
    assert json.loads(site.run(as_user).stdout)["jobs"]["total"] == 1
    (site.home / "node1.log.1.gz").chmod(0o600)
    assert "Permission denied" in json.loads(site.run(as_user).stdout)["error"]


def test_since_takes_days(site):
    log = "".join(line(message(days), days) for days in (40, 20, 3))
    periods = ([], ["--since=30d"], ["--since", "7d"], ["--since=1d"])
    assert [report_of(site, log, *period)["jobs"]["total"] for period in periods] == [3, 2, 1, 0]


def test_clush_output_with_crlf_and_no_last_newline(site):
    log = "".join(f"n{job % 2}: {line(message(job) + ' removed_files=2')}" for job in range(3001))
    report = report_of(site, log.replace("\n", "\r\n").rstrip())
    assert report["removed_files"]["nodes"] == [{"name": "n0", "value": 3002}, {"name": "n1", "value": 3000}]
    assert report["unreadable_lines"] == 0


def test_lines_that_are_in_syslog_too_count_once(site):
    site.environment["TZ"] = "XYZ-2"
    messages = [message(7), "user=alice removed_files=3"]
    prefixes = [
        "[2026-01-31T12:00:00.999] cgreap: ",
        "Jan 31 12:00:01 node1 cgreap[5]: ",
        "2026-01-31T10:00:00+0000 node1 cgreap[5]: ",
        "2026-01-31T12:00:01.000300+02:00 node1.example.org cgreap[5]: ",
    ]
    year = str(time.localtime().tm_year - (time.strftime("%m%d") < "0131"))
    report = report_of(
        site, "".join(f"{prefix}{text}\n" for prefix in prefixes for text in messages).replace("2026", year)
    )
    assert [report[figure]["total"] for figure in ("jobs", "reclaimed_bytes", "removed_files")] == [1, 100 << 20, 3]


def test_the_rest_of_a_long_line_does_not_pass_for_a_line(site):
    forged = "".join("x" * length + line(message(9)) for length in (65535, 65536, 65537, 131072))
    report = report_of(site, forged + line(message(8) + " a=" + "b" * 1_000_000) + line(message(7)))
    assert report["jobs"]["total"] == 1
    assert report_of(site, line(message(8) + " a=" + "b" * 1_000_000))["unreadable_lines"] == 1


def test_hostile_names_stay_text(site):
    task = r"job=1 stuck_task=5 command=a state=D cause=fuse mount=/tmp/\x1b[2J\x0a\x22{}\x20b\xff wchan=a stack=a"
    messages = [message(1, "a\x1b[31m%s", "stuck"), task, message(2, "007")]
    site.write("node1.log", "".join(line(text) for text in messages))
    report = site.cgreap_json("report")
    assert [user["name"] for user in report["jobs"]["users"]] == ["007", "a\x1b[31m%s"]
    assert report["stuck_by_cause"][0]["mount"] == '/tmp/\x1b[2J\n"{} b\ufffd'
    text = site.cgreap("report").stdout
    assert r'/tmp/\x1b[2J\x0a"{} b\xff' in text
    assert text.isascii() and text.replace("\n", "").isprintable()


def test_the_table(site):
    site.write(
        "node1.log",
        f"[2026-01-31T08:00:00] cgreap: {message(1, 'bob')}\n"
        f"[2026-01-31T09:00:00] error: cgreap: {message(2, result='stuck')}\n"
        "[2026-01-31T09:00:00] error: cgreap: job=2 stuck_task=5 command=dd state=D cause=nfs mount=/home\n"
        '[2026-01-31T09:00:01] cgreap: node=node1 action=drain reason="cgreap: stuck job"\n'
        '[2026-01-31T10:30:01] cgreap: node=node1 action=resume reason="cgreap: stuck job"\n'
        "[2026-01-31T11:00:00] cgreap: job=3 user=bob resu\n",
    )
    rows = [" ".join(row.split()) for row in site.cgreap("report").stdout.splitlines()]
    assert rows[0] == "From 2026-01-31T08:00:00 to 2026-01-31T10:30:01, on 1 node."
    assert "memory freed 200M alice 100M, bob 100M node1 200M" in rows
    assert "out of service 1h30m alice 1h30m node1 1h30m" in rows
    assert "nfs /home 1 alice 1 node1 1" in rows
    assert "cgreap: stuck job 1 1h30m node1 1" in rows
    assert rows[-1] == "1 line could not be read."


@pytest.mark.parametrize(
    ("prefix", "node"),
    [
        ("Jan 31 12:00:01 cgreap[5]: ", "node1"),
        ("2026-01-31T12:00:01+0000 cgreap[5]: ", "node1"),
        ("<30>1 2026-01-31T12:00:01.003Z n7.example.org cgreap 5 - - ", "n7"),
        ('<30>1 2026-01-31T12:00:01+02:00 n7 cgreap 5 - [origin ip="10.0.0.7"][meta a="b"]  ', "n7"),
    ],
)
def test_lines_without_a_host_and_those_of_rfc_5424_are_read(site, prefix, node):
    assert report_of(site, f"{prefix}{message(7)}\n")["jobs"]["nodes"] == [{"name": node, "value": 1}]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (json.dumps({"MESSAGE": message(7)}).encode(), "is JSON; give slurmd's log or syslog, or run journalctl"),
        (message(7).encode(), "has no line that begins with a time"),
        (gzip.compress(line(message(7)).encode(), mtime=0), "is gzipped; run zcat"),
    ],
    ids=["json", "cat", "gzip"],
)
def test_input_that_is_not_understood_is_no_report_of_zero(site, text, advice):
    done = subprocess.run(site.cgreap_command("report", "-"), input=text, env=site.environment, capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")
    assert f"standard input {advice}" in done.stderr.decode()


def test_a_log_without_a_line_of_cgreaps_is_a_report_of_zero(site):
    for text in ("", "-- No entries --\n", "[2026-01-31T12:00:00.999] slurmd started\n"):
        assert report_of(site, text)["jobs"]["total"] == 0


def test_the_culprit_is_told_from_its_victim(site):
    log = "".join(line(message(job) + " shmem=240M removed_size=1.0G") for job in range(6))
    log += line(message(7, "bob").replace("oom=none", "oom=node"))
    log += line(message(8, "carl").replace("oom=none", "oom=job_limit"))
    log += line(message(9, "carl", "failed")) * 2 + line(message(9, "carl"))
    report = report_of(site, log)
    tops = {
        field: [(user["name"], user["value"]) for user in report[field]["users"]]
        for field in report
        if field.endswith(("kills", "bytes", "cleanups"))
    }
    assert tops["left_shmem_bytes"] == [("alice", 1440 << 20)] and tops["removed_bytes"] == [("alice", 6 << 30)]
    assert tops["node_oom_kills"] == [("bob", 1)] and tops["limit_oom_kills"] == tops["failed_cleanups"] == [
        ("carl", 1)
    ]
    of_bob = report_of(site, log, "--user=bob")
    assert [of_bob[field]["total"] for field in ("jobs", "oom_kills", "left_shmem_bytes")] == [1, 1, 0]
