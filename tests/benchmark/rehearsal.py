"""How long a rehearsal takes at a large site, beside that controller's own start.

A start lasts until the controller answers. A rehearsal is all of `sledger preflight`: both reads, the
copy's start and the clearing up. The read of the real controller is also timed alone, since a
preflight makes it in any case. They take turns, since a shared machine's speed drifts."""

import argparse
import os
import signal
import statistics
import sys
import time

from controller import LargeCluster
from lab.cluster import end_process, wait_for
from lab.offline import SLEDGER
from lab.sandbox import configure, rehearse


def seconds_of(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def preflight(cluster):
    status, result = rehearse(cluster, seconds=900)
    assert status == 0 and result["rehearsal"]["rehearsed"], str(result)[:2000]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, help="a multiple of 100")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    with LargeCluster(options.nodes) as cluster:
        configure(cluster, RehearsalTimeout=900)
        jobs = len(cluster.run("squeue", "-h", "-o", "%i").split())
        print(f"{cluster.run('sinfo', '-V').strip()}: {options.nodes} nodes, {jobs} jobs", flush=True)
        ratios = []
        for _ in range(options.turns):
            end_process(cluster.processes.pop("slurmctld"), seconds=300)
            cluster.log.write_text("")

            def start():
                # A ping that is refused waits a second before it tries again.
                cluster.spawn_controller("slurmctld")
                wait_for("the start", lambda: "Running as primary" in cluster.log.read_text(), 600, 0.05)
                wait_for("an answer", lambda: " is UP" in cluster.attempt("scontrol", "ping").stdout, 600)

            own = seconds_of(start)
            cluster.settle()
            rehearsal = seconds_of(lambda: preflight(cluster))
            plain = seconds_of(lambda: cluster.attempt(SLEDGER, "preflight", "--rehearse=no", seconds=900).check_returncode())
            ratios.append(rehearsal / own)
            print(f"  start {own:.1f} s, rehearsal {rehearsal:.1f} s: {ratios[-1]:.2f} times; "
                  f"preflight without one {plain:.1f} s; load {os.getloadavg()[0]:.0f}", flush=True)
        print(f"Median: {statistics.median(ratios):.2f} times")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
