"""What the audit of licences, associations and QOS adds to sledger's cost on a large real controller.

Two daemons, one with AuditUsage=no, watch the same churn. Their reads are priced as in controller.py."""

import argparse
import signal
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from controller import INTERVAL, LOAD, RATE, LargeCluster, controller_cost, memory_mib, price
from lab.cluster import RELEASE
from lab.limits import ENFORCED, LimitsCluster
from lab.sidecar import Sidecar

NODES = 10000
DEPARTMENTS = 25
ACCOUNTS = 1000
USERS = "root,daemon,bin,sys"


def account_tree():
    yield "add qos long MaxJobsPerUser=100000"
    yield f"add account {','.join(f'd{i}' for i in range(DEPARTMENTS))} qos=normal,long defaultqos=normal GrpTRES=cpu=1000000"
    for i in range(DEPARTMENTS):
        accounts = ",".join(f"a{k}" for k in range(i, ACCOUNTS, DEPARTMENTS))
        yield f"add account {accounts} parent=d{i} GrpJobs=100000"
        yield f"add user {USERS} account={accounts}"


class LargeLimitsCluster(LargeCluster, LimitsCluster):
    def __init__(self, size):
        super().__init__(size)
        self.accounts = list(account_tree())
        # Storing the jobs would only slow the benchmark down.
        self.settings |= {"AccountingStorageEnforce": ENFORCED["AccountingStorageEnforce"] + ",nojobs",
                          "AccountingStorageTRES": "gres/gpu", "Licenses": "solver:100000"}
        self.env["LOAD_ACCOUNTS"] = str(ACCOUNTS)
        self.kept = self.kept.with_name(f"{self.kept.name}-usage")


def measure_prices(cluster):
    counts = {"nodes": 5, "job": 200, "unchanged": 200, "jobs": 1, "usage": 3} | ({"states": 10} if RELEASE >= 2405 else {})
    turns = [{what: price(cluster, what, count)[0] for what, count in counts.items()} for _ in range(3)]
    return {what: statistics.median(turn[what] for turn in turns) for what in counts}


def watch(daemons, seconds):
    """Each daemon's stats and memory, every few seconds."""
    samples, began = {name: [] for name in daemons}, time.monotonic()
    while time.monotonic() - began < seconds:
        for name, daemon in daemons.items():
            samples[name].append((daemon.stats(), memory_mib((daemon.process.pid, daemon.probe_pid()), "VmRSS")))
        time.sleep(INTERVAL)
    return samples, time.monotonic() - began - INTERVAL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1260, help="of churn")
    seconds = parser.parse_args().seconds
    with LargeLimitsCluster(NODES) as cluster:
        states = cluster.run("squeue", "-h", "-o", "%T").split()
        print(f"{cluster.run('sinfo', '-V').strip()}: {NODES} nodes, {states.count('RUNNING')} running and "
              f"{states.count('PENDING')} pending jobs", flush=True)
        first = measure_prices(cluster)
        daemons = {name: Sidecar(cluster, f"sledgerd-{name}", AuditUsage=name, AccountingInterval=0).start(seconds=600)
                   for name in ("no", "yes")}
        cluster.spawn("churn", LOAD, "churn", NODES, RATE, seconds)
        samples, elapsed = watch(daemons, seconds)
        cluster.processes["churn"].wait()
        peaks = {name: memory_mib((daemon.process.pid, daemon.probe_pid()), "VmHWM") for name, daemon in daemons.items()}
        findings = {name: daemon.findings() for name, daemon in daemons.items()}
        for daemon in daemons.values():
            daemon.stop()
        prices = {what: [statistics.mean([first[what], later])] for what, later in measure_prices(cluster).items()}
        print(f"{elapsed:.0f} s, {int((cluster.dir / 'churn.out').read_text().split()[-1]) / seconds:.1f} starts and ends a second")
    print("Prices in ms of the controller's CPU:", ", ".join(f"{what} {cost:.2f}" for what, [cost] in prices.items()))
    costs = {}
    for name, taken in samples.items():
        before, after = taken[0][0], taken[-1][0]
        reads = {kind: after["reads"][kind] - before["reads"][kind] for kind in after["reads"]}
        costs[name] = (controller_cost(prices, before, after, elapsed) + reads["usage"] * prices["usage"][0]) / elapsed * INTERVAL
        print(f"AuditUsage={name}: {costs[name]:.1f} ms of the controller's CPU in {INTERVAL} s; "
              f"{statistics.median(mib for _, mib in taken):.0f} MiB, {peaks[name]:.0f} at the peak; {len(findings[name])} findings",
              f"reads: {reads}", f"costs: {after['cost']}", *(finding["detail"] for finding in findings[name][:5]), sep="\n  ")
    print(f"It adds {100 * (costs['yes'] / costs['no'] - 1):.1f}% to the cost to the controller.")
    for scope in ("license", "association", "qos"):
        seen = [stats["usage"][scope] for stats, _ in samples["yes"]]
        print(f"{scope}: {seen[-1]['audited']} audited at the end; at most {max(each['unverified'] for each in seen)} unverified; "
              f"the longest that one went unverified: {max(each['oldest_verification_seconds'] or 0 for each in seen)} s")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
