"""What it costs to ask every slurmd of a large cluster. Two daemons run side by side, one with AskNodes=no."""

import argparse
import signal
import socket
import sys
import time
from pathlib import Path

from controller import BUILD, LargeCluster, Sidecar, cpu_ms, memory_mib

SILENT_ADDRESS = "127.0.0.2"


def pids(daemon):
    pid = daemon.process.pid
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def compare(daemons, label, seconds):
    before = [(sum(map(cpu_ms, pids(daemon))), daemon.stats()["reads"]) for daemon in daemons]
    time.sleep(seconds)
    print(f"\n{label}, {seconds} s")
    for daemon, (cpu, reads) in zip(daemons, before):
        share, stats = (sum(map(cpu_ms, pids(daemon))) - cpu) / seconds / 10, daemon.stats()
        print(f"  {daemon.name}: {share:.2f}% of a core, {memory_mib(pids(daemon), 'VmRSS'):.0f} MiB, {len(daemon.findings())} findings\n"
              f"    reads of the controller: { {kind: stats['reads'][kind] - reads[kind] for kind in reads} }\n"
              f"    {stats['slurmds']}", flush=True)


def time_alerts(cluster, daemons, node):
    """Seconds from one double release to each daemon's alert."""
    cluster.job(f"-p p0 -w {node} --mem=30000")
    leaving = cluster.job(f"-p p0 -w {node} --mem=20000")
    time.sleep(7.3)
    cluster.arm("release-twice")
    cluster.run("scancel", leaving)
    struck, delays = time.monotonic(), {}
    while len(delays) < len(daemons) and time.monotonic() - struck < 600:
        for daemon in daemons:
            if daemon.alerts(kind="undercount", node=node):
                delays.setdefault(daemon.name, round(time.monotonic() - struck, 1))
        time.sleep(0.1)
    return delays


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, help="a multiple of 100")
    parser.add_argument("--seconds", type=int, default=600, help="of each of the two parts")
    options = parser.parse_args()
    with LargeCluster(options.nodes) as cluster, socket.create_server((SILENT_ADDRESS, cluster.port + 1), backlog=4096):
        daemons = [Sidecar(cluster, "quiet", AskNodes="no").start(seconds=300),
                   Sidecar(cluster, "asking").start("env", f"LD_PRELOAD={BUILD}/tests/libany_name.so", seconds=300)]
        daemons[1].wait_rounds()
        compare(daemons, "Every node answers", options.seconds)
        # That address takes each connection and never answers.
        silent = [f"n{i}" for i in range(10, options.nodes + 1, 10)]
        cluster.scontrol(f"update NodeName={','.join(silent)} NodeAddr={','.join([SILENT_ADDRESS] * len(silent))}")
        time.sleep(options.seconds / 5)
        print("\nSeconds to the alert, while a tenth of the nodes do not answer:",
              *(time_alerts(cluster, daemons, f"n{i}") for i in range(2, 8)), sep="\n  ")
        compare(daemons, "A tenth do not answer", options.seconds)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
