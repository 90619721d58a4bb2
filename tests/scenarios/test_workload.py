"""A healthy cluster gives no finding. SLEDGER_SEED and SLEDGER_SECONDS choose another run."""

import os
import re
import time
from collections import defaultdict

from lab.sidecar import Sidecar, check
from lab.workload import NODES, Workload, mixed_cluster
from scenario import expect

SEED = int(os.environ.get("SLEDGER_SEED", "1"))
SECONDS = int(os.environ.get("SLEDGER_SECONDS", "75"))
WINDOW = 60


def share_of_windows_verified(verified, began, ended):
    windows = [(node, start) for node in NODES for start in range(began, ended - WINDOW + 1)]
    return sum(any(start <= at <= start + WINDOW for at in verified[node]) for node, start in windows) / len(windows)


def run_workload(gang):
    print(f"SLEDGER_SEED={SEED}")
    with mixed_cluster(gang) as cluster:
        daemon = Sidecar(cluster).start()
        workload = Workload(cluster, SEED)
        verified = defaultdict(set)
        checks = []

        def look():
            for node in daemon.ask("show", "node")["nodes"]:
                verified[node["node"]].add(node["verified_at"] or 0)
            if time.time() > began + 15 * (len(checks) + 1):
                checks.append(check(cluster)[1]["findings"])

        began = int(time.time())
        workload.run(SECONDS, each_second=look)
        ended = int(time.time())
        stats = daemon.stats()
        starts = cluster.log.read_text(errors="replace").count
        started = starts(" Started JobId") + starts(" NodeList=") - starts("NodeList=(null)")
        share = share_of_windows_verified(verified, began, ended)
        print(f"{started} job starts in {ended - began} s, {stats['allocations']} allocations booked, "
              f"{stats['comparisons']} node comparisons in {stats['rounds']} rounds, {len(checks)} runs of check, "
              f"{share:.2%} of node windows verified\n{dict(workload.done)}")

        def is_slurms_own(finding):
            """A rebuild packs the jobs of a shared partition anew, and may find no row for one. Slurm then says so."""
            if not gang:
                return False
            if finding["kind"] == "hazard":
                return finding["defect"] == "shared_cores"
            left_out = {int(job) for job in re.findall(r"job overflow: .* JobId=(?:\S+\()?(\d+)", cluster.log.read_text(errors="replace"))}
            return (finding["kind"], finding["resource"]) == ("undercount", "cpu") and bool(left_out & set(finding["jobs"]))

        def excused(finding):
            if is_slurms_own(finding):
                return True
            # A job that is shrunk before it was read is a possible hazard, for want of evidence.
            if finding["kind"] == "hazard":
                return (finding["defect"], finding["certainty"]) == ("lost_node", "possible") and finding["jobs"][0] in workload.shrunk
            return finding["kind"] == "blind" and any(
                down <= finding["first_seen"] <= up + 15 for down, up in workload.outages)

        expect([finding for finding in daemon.findings() if not excused(finding)], [])
        expect([finding for findings in checks for finding in findings if not is_slurms_own(finding)], [])
        assert share >= 0.99
        assert all(workload.done.values())
        assert started >= ended - began


def test_with_preemption_by_requeue():
    run_workload(gang=False)


def test_with_gang_scheduling():
    run_workload(gang=True)
