"""Recordings of chaos episodes that the oracle passed give the same findings, causes and culprits as they did then.

After a change that is meant to show, run this with SLEDGER_GOLDENS=write and read the diff."""

import difflib
import json
import os

from lab.offline import CASES, run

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
