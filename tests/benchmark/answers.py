"""How long `status` and `explain job` take on a large real controller with a leak, beside `scontrol show job ID`."""

import argparse
import signal
import statistics
import sys
import time

from controller import LargeCluster
from lab.offline import SLEDGER
from lab.sidecar import Sidecar


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, help="a multiple of 100")
    parser.add_argument("--turns", type=int, default=60)
    options = parser.parse_args()
    with LargeCluster(options.nodes) as cluster:
        cluster.scontrol("create PartitionName=all Nodes=ALL")
        daemon = Sidecar(cluster).start(seconds=300)
        running, leaving = (cluster.job("-p p0 -w n2 --mem=20000") for _ in range(2))
        daemon.wait_rounds()
        cluster.arm("skip-release")
        cluster.cancel(leaving)
        daemon.wait_alert(600, kind="leak", resource="mem")
        # It is fitted to every node.
        waiting = cluster.submit(f"-p all -N{options.nodes} --mem=250000")
        ours = [SLEDGER, "-f", daemon.config]
        commands = {"scontrol show job": ["scontrol", "show", "job", waiting], "status": [*ours, "status"],
                    "explain job, pending": [*ours, "explain", "job", waiting],
                    "explain job, running": [*ours, "explain", "job", running]}
        times = {what: [] for what in commands}
        for _ in range(options.turns):
            for what, command in commands.items():
                began = time.monotonic()
                cluster.run(*command)
                times[what].append(1000 * (time.monotonic() - began))
            time.sleep(0.37)
        print(daemon.text("explain", "job", waiting))
        print(f"{cluster.run('sinfo', '-V').strip()}, {options.nodes} nodes; ms: median, 90th percentile, slowest; median / scontrol's")
        for what, each in times.items():
            median = statistics.median(each)
            print(f"  {what:22} {median:6.1f} {statistics.quantiles(each, n=10)[8]:6.1f} {max(each):6.1f}"
                  f" {median / statistics.median(times['scontrol show job']):6.2f}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
