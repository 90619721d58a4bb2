"""Recordings of earlier releases, and of chaos episodes that the oracle passed, give the findings that they gave then.

After a change that is meant to show, run this with SLEDGER_GOLDENS=write and read the diff."""

import difflib
import json
import os

from lab.offline import CASES, run
from scenario import expect

FIELDS = "id incident kind severity state node subject resource controller ledger cause defect culprit candidates".split()


def summary_of(finding):
    faults = [f"{fault['cause']}/{fault['defect']}/{fault['culprit']}" for fault in finding.get("faults", [])]
    return " ".join([*(str(finding.get(field)) for field in FIELDS), *faults]).replace("None", "-") + "\n"


def test_recordings_name_the_same_culprits():
    recordings = sorted(CASES.glob("recordings/chaos-*.xz"))
    assert recordings
    for recording in recordings:
        lines = [summary_of(finding) for finding in json.loads(run("--json", "replay", "--all", recording).stdout)["findings"]]
        golden = CASES / "goldens" / f"{recording.stem}.txt"
        if os.environ.get("SLEDGER_GOLDENS") == "write":
            golden.write_text("".join(lines))
        difference = "".join(difflib.unified_diff(golden.read_text().splitlines(True), lines, golden.name, "now"))
        assert not difference, difference


def test_a_released_recording_gives_the_findings_that_its_daemon_had():
    """A job loses n1, another is released twice there, the daemon is restarted, and a rebuild cures n1 and harms n2."""
    done = run("--json", "replay", "--all", CASES / "recordings/format-1")
    fields = "id kind node resource state controller ledger cause culprit lines jobs".split()
    expect((done.returncode, done.stderr), (2, ""))
    expect([[finding.get(field) for field in fields] for finding in json.loads(done.stdout)["findings"]], [
        [310534222, "hazard", "n2", "gres/gpu", "open", None, None, "unknown", None, None, [2]],
        [310534223, "undercount", "n1", "mem", "closed", 0, 20000, "double_release", 4, 1, [3]],
        [310534224, "undercount", "n1", "gres/craynetwork", "closed", 0, 1, "double_release", 4, 1, [3]],
        [310534225, "logged_underflow", "n1", "gres/gpu", "closed", None, None, "unknown", None, 4, [4]],
        [310534344, "undercount", "n2", "gres/gpu", "open", 2, 4, "lost_on_rebuild", 2, None, [1, 2]]])


def test_a_released_recording_with_licences_gives_them_too():
    """A job's licences are not returned, and the release of another job is skipped on n2."""
    done = run("--json", "replay", "--all", CASES / "recordings/format-2")
    fields = "id kind subject resource controller ledger cause culprit jobs".split()
    expect((done.returncode, done.stderr), (1, ""))
    expect([[finding.get(field) for field in fields] for finding in json.loads(done.stdout)["findings"]], [
        [315123630, "usage_leak", "foo", "license", 2, 0, "missed_release", 1, []],
        [315123631, "leak", None, "mem", 50000, 20000, "missed_release", 3, [2]],
        [315123632, "leak", None, "cpu", 4, 2, "missed_release", 3, [2]],
        [315123633, "leak", None, "gres/gpu", 3, 1, "missed_release", 3, [2]],
        [315123634, "leak", None, "gres/craynetwork", 3, 1, "missed_release", 3, [2]]])
