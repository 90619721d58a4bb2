"""A sanitizer's report from any of the programs fails its scenario."""

import json
import os
import subprocess
import sys
from pathlib import Path

from lab.cluster import RELEASE, Cluster, wait_for
from lab.offline import BUILD, SLEDGER
from lab.sidecar import Sidecar
from scenario import expect, expect_in, skip_unless


def test_each_program_runs_to_its_exit():
    """Elsewhere a probe is killed, so only here can its leaks be seen. No exit status is looked at."""
    with Cluster() as cluster:
        cluster.job("-N2 --mem=1000 --gres=gpu:1")
        cluster.env["LD_PRELOAD"] = str(BUILD / "tests/libmisbehave.so")
        recording = cluster.dir / "recording"
        daemon = Sidecar(cluster, Interval=1, RecordFile=recording)
        daemon.spawn()
        wait_for("some rounds", lambda: recording.exists() and recording.read_text().count('"judge"') >= 3)
        expect_in('"findings"', daemon.attempt("--json", "show", "findings").stdout)
        cluster.end(daemon.name)

        reads = [line["read"] for line in map(json.loads, recording.read_text().splitlines()) if "read" in line]
        probe = BUILD / f"libexec/sledger/sledger-probe-{RELEASE // 100}.{RELEASE % 100:02}"
        answers = cluster.attempt(probe, input="".join(json.dumps(read) + "\n" for read in reads)).stdout
        expect([line["end"].get("error") for line in map(json.loads, answers.splitlines()) if "end" in line],
               [None] * len(reads))
    print("the scenario itself noticed nothing")


def test_a_report_fails_the_scenario():
    skip_unless(b"__asan_init" in SLEDGER.read_bytes(), "this build has no sanitizers")
    for fault, words in [("leak", "detected memory leaks"), ("overrun", "heap-buffer-overflow"), ("undefined", "__ubsan_handle")]:
        done = subprocess.run([sys.executable, "-B", Path(__file__).with_name("scenario.py"), "sanitizers.each_program_runs_to_its_exit"],
                              env=os.environ | {"MISBEHAVE": fault}, capture_output=True, text=True)
        expect((fault, done.returncode), (fault, 1))
        expect_in("the scenario itself noticed nothing", done.stdout + done.stderr)
        for program in ("sledger.", "sledgerd.", "sledger-probe-"):
            expect_in(words, done.stdout.partition(f"--- report.{program}")[2].partition("--- report.")[0])
