"""How long a rehearsal takes at a large site, beside that controller's own start.

A start lasts until the controller answers. A rehearsal is all of `sledger preflight` on an edit that makes
the copy live through its wait. The read of the real controller is also timed alone, since a preflight makes it in
any case. They take turns, since a shared machine's speed drifts."""

import argparse
import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from controller import LargeCluster
from lab.cluster import end_process, wait_for
from lab.offline import SLEDGER
from lab.sandbox import configure, descendants, status_of

WAIT_SECONDS = 33


def seconds_of(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def stand_in_mib(caller):
    """Shared pages count once."""
    total = 0
    for pid in descendants(caller.pid):
        with contextlib.suppress(OSError, TypeError):
            if status_of(pid).get("Name") == "sledger-node":
                total += int(re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[1])
    return total / 1024


def preflight(cluster, candidate, sizes):
    caller = cluster.spawn("preflight", "sh", "-c", 'exec "$@" > result', "sh", SLEDGER, "--json", "preflight", "--slurm-conf", candidate)
    while caller.poll() is None:
        sizes.append(stand_in_mib(caller))
        with contextlib.suppress(subprocess.TimeoutExpired):
            caller.wait(3)
    result = json.loads((cluster.dir / "result").read_text())
    assert caller.returncode == 0 and result["rehearsal"]["kept_time"], str(result)[:2000]
    print(f"  {result['rehearsal']['stand_ins']} stand-ins for each copy; tried: {', '.join(result['rehearsal']['tried'])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, help="a multiple of 100")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    with LargeCluster(options.nodes) as cluster:
        configure(cluster, RehearsalTimeout=900)
        jobs = len(cluster.run("squeue", "-h", "-o", "%i").split())
        print(f"{cluster.run('sinfo', '-V').strip()}: {options.nodes} nodes, {jobs} jobs", flush=True)
        candidate = cluster.write("candidate.conf", (cluster.dir / "slurm.conf").read_text() + "OverTimeLimit=5")
        ratios, sizes = [], []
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
            rehearsal = seconds_of(lambda: preflight(cluster, candidate, sizes))
            plain = seconds_of(lambda: cluster.attempt(SLEDGER, "preflight", "--rehearse=no", seconds=900).check_returncode())
            ratios.append((rehearsal - WAIT_SECONDS) / own)
            print(f"  start {own:.1f} s, rehearsal {rehearsal:.1f} s: the wait and {ratios[-1]:.2f} starts; "
                  f"preflight without one {plain:.1f} s; load {os.getloadavg()[0]:.0f}", flush=True)
        print(f"Median: the wait and {statistics.median(ratios):.2f} starts; stand-ins at most {max(sizes):.0f} MiB")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
