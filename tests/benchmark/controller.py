"""What sledger costs a large real controller, beside a scontrol script and the floor.

Starting and ending jobs costs the controller far more than watching it does, so a difference of
two runs would be noise. Each kind of read is therefore priced alone, by the controller's own CPU
clock, and the reads that sledgerd really makes are charged at those prices."""

import argparse
import ctypes
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from lab.cluster import BUILD, RELEASE, Cluster, end_process, wait_for
from lab.sidecar import Sidecar

INTERVAL = 5
RATE = 16
LOAD = BUILD / "tests/load"
KEPT_SECONDS = 86400  # the jobs' time limit is two days


class LargeCluster(Cluster):
    """One slurmd answers for every node."""

    def __init__(self, size):
        super().__init__(
            nodes={"n1": ""}, gres_conf="Name=gpu Type=a100 File={dev}/gpu[0-3]", GresTypes="gpu",
            partitions=[f"p{i} Nodes=n[{i * 100 + 1}-{i * 100 + 100}]" for i in range(size // 100)],
            SlurmdTimeout=0, MessageTimeout=60, TreeWidth=65533, MaxJobCount=200000,
            SchedulerType="sched/builtin", SchedulerParameters="sched_min_interval=2000000")
        self.size = size
        self.kept = BUILD / f"benchmark-state/{RELEASE}-{size}"

    def node_lines(self):
        state = "IDLE" if RELEASE >= 2605 else "CLOUD"
        return [f"NodeName=n[1-{self.size}] NodeHostname={self.host} NodeAddr=127.0.0.1 Port={self.port + 1} "
                f"State={state} Sockets=2 CoresPerSocket=16 ThreadsPerCore=1 RealMemory=256000 Gres=gpu:a100:4"]

    def start(self):
        self.prepare()
        self.start_node("n1")
        if not self.kept.exists() or time.time() - self.kept.stat().st_mtime > KEPT_SECONDS:
            self.fill()
        shutil.rmtree(self.dir / "state")
        shutil.copytree(self.kept, self.dir / "state")
        self.start_and_settle()

    def fill(self):
        """This takes minutes, so the controller's state is kept for the next runs."""
        # For cloud nodes slurmctld reads gres.conf itself, and a second start takes them for powered up.
        self.start_controller(300)
        self.end("slurmctld")
        self.start_and_settle()
        self.load("fill", self.size, max(2 * self.size, 3000))
        self.load("pend", self.size, self.size)
        assert end_process(self.processes.pop("slurmctld"), seconds=300) == 0
        shutil.rmtree(self.kept.with_suffix(".new"), ignore_errors=True)
        draft = shutil.copytree(self.dir / "state", self.kept.with_suffix(".new"))
        shutil.rmtree(self.kept, ignore_errors=True)
        draft.rename(self.kept).touch()

    def start_and_settle(self):
        self.start_controller(300)
        self.settle()

    def settle(self):
        time.sleep(5)
        threads = Path(f"/proc/{self.processes['slurmctld'].pid}/task")
        wait_for("the end of the roll call", lambda: len(list(threads.iterdir())) < 150, 300, 1)

    def load(self, *words):
        return int(self.attempt(LOAD, *words, seconds=7200).stdout)


def cpu_ms(pid):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return 1000 * time.clock_gettime(clock.value)


def children_cpu_ms():
    return 1000 * sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def memory_mib(pids, field):
    return sum(int(line.split()[1]) for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines()
               if line.startswith(field)) / 1024


def price(cluster, what, count):
    """The CPU of the controller and of the client, for one of `count` reads."""
    pid = cluster.processes["slurmctld"].pid
    before = cpu_ms(pid), children_cpu_ms()
    if what == "baseline":
        cluster.attempt(Path(__file__).with_name("baseline"), seconds=600).check_returncode()
    else:
        cluster.load("read", what, count)
    return (cpu_ms(pid) - before[0]) / count, (children_cpu_ms() - before[1]) / count


def measure_prices(cluster):
    """Medians. The kinds take turns, since a shared machine's speed drifts."""
    counts = {"nodes": 10, "job": 300, "unchanged": 300, "jobs": 1, "baseline": 1} | ({"states": 20} if RELEASE >= 2405 else {})
    turns = [{what: price(cluster, what, count) for what, count in counts.items()} for _ in range(max(3, 11000 // cluster.size))]
    prices = {what: [statistics.median(turn[what][side] for turn in turns) for side in (0, 1)] for what in counts}
    print("Prices, controller / client ms: " + ", ".join(f"{what} {a:.2f} / {b:.2f}" for what, (a, b) in prices.items()))
    return prices


def controller_cost(prices, before, after, seconds):
    made = {kind: after["reads"][kind] - before["reads"][kind] for kind in after["reads"]}
    listings = made["all_jobs"] - made["all_jobs_unchanged"]
    # A run shorter than the safety net's period is still charged its share of one.
    if made["all_jobs"] == 0:
        listings = seconds / after["cost"]["safety_net_seconds"]
    small_reads = 2 * made["controller"] + made["all_jobs_unchanged"]
    return (made["nodes"] * prices["nodes"][0] + made["single_jobs"] * prices["job"][0] + listings * prices["jobs"][0]
            + small_reads * prices["unchanged"][0] + made["controller"] * prices.get("states", [0])[0])


def watch(daemon, prices, label, seconds, workload=None):
    pids = daemon.process.pid, daemon.probe_pid()
    before, cpu_before, began = daemon.stats(), sum(map(cpu_ms, pids)), time.monotonic()
    memory, answers = [], []
    while time.monotonic() - began < seconds:
        asked = time.monotonic()
        daemon.node("n150")
        answers.append(1000 * (time.monotonic() - asked))
        memory.append(memory_mib(pids, "VmRSS"))
        time.sleep(0.83)
    after, ours, elapsed = daemon.stats(), sum(map(cpu_ms, pids)) - cpu_before, time.monotonic() - began
    periods = elapsed / INTERVAL
    changes = int(workload.communicate()[0]) / periods if workload else 0
    peak, findings = memory_mib(pids, "VmHWM"), len(daemon.findings())
    if workload:
        # Ended jobs stay in the listings for MinJobAge, so prices rise while the churn lasts.
        daemon.stop()
        later = measure_prices(daemon.cluster)
        daemon.start(seconds=300)
        prices = {what: [statistics.mean(pair) for pair in zip(prices[what], later[what])] for what in prices}
    floor = [prices["nodes"][side] + changes * prices["job"][side] for side in (0, 1)]
    cost = controller_cost(prices, before, after, elapsed) / periods
    fifth = max(len(memory) // 5, 1)
    print(f"""
{label}, {elapsed:.0f} s, {changes / INTERVAL:.1f} starts and ends a second; ms of CPU in {INTERVAL} s
              sledger     floor  baseline   sledger/floor  baseline/sledger
  controller {cost:8.1f} {floor[0]:9.1f} {prices['baseline'][0]:9.1f} {cost / floor[0]:15.2f} {prices['baseline'][0] / cost:17.2f}
  client     {ours / periods:8.1f} {floor[1]:9.1f} {prices['baseline'][1]:9.1f} {ours / periods / floor[1]:15.2f} {prices['baseline'][1] * periods / ours:17.2f}
  reads: { {kind: after['reads'][kind] - before['reads'][kind] for kind in after['reads']} }
  memory of daemon and probe, median of each fifth: {[round(statistics.median(memory[i * fifth:(i + 1) * fifth])) for i in range(5)]} MiB; peak {peak:.0f} MiB
  show node: median {statistics.median(answers):.0f} ms, 99th percentile {statistics.quantiles(answers, n=100, method='inclusive')[98]:.0f} ms, slowest {max(answers):.0f} ms
  nodes: {after['nodes']}; findings: {findings}""", flush=True)


def time_alert(cluster, daemon, node, fault, staying_mb):
    """The fault strikes whichever job ends next, so the churn is held for that moment."""
    cluster.job(f"-p p0 -w {node} --mem={staying_mb}")
    leaving = cluster.job(f"-p p0 -w {node} --mem=20000")
    time.sleep(7.3)
    cluster.processes["churn"].send_signal(signal.SIGSTOP)
    time.sleep(1)
    cluster.run("scontrol", "ping")
    cluster.arm(fault)
    cluster.run("scancel", leaving)
    struck = time.monotonic()
    cluster.processes["churn"].send_signal(signal.SIGCONT)
    daemon.wait_alert(600, kind="leak" if fault == "skip-release" else "undercount", node=node, resource="mem")
    return round(time.monotonic() - struck, 1)


def time_lost_cores(cluster, daemon, node):
    """The counter is no lower than any one job, so only the cores show that it is wrong."""
    resumed = cluster.job(f"-p p0 -w {node} -c2 --mem=1000")
    cluster.scontrol(f"suspend {resumed}")
    leaving = cluster.job(f"-p p0 -w {node} -c2 --mem=1000")
    cluster.job(f"-p p0 -w {node} -c4 --mem=1000")
    cluster.scontrol(f"resume {resumed}")
    time.sleep(7.3)
    cluster.run("scancel", leaving)
    struck = time.monotonic()
    daemon.wait_alert(600, kind="undercount", node=node, resource="cpu", controller=4, ledger=6)
    return round(time.monotonic() - struck, 1)


def time_alerts(cluster, daemon, turns):
    trials = {"a double release, with no underflow line": lambda node: time_alert(cluster, daemon, node, "release-twice", 30000),
              "a double release, with one": lambda node: time_alert(cluster, daemon, node, "release-twice", 10000),
              "a missed release": lambda node: time_alert(cluster, daemon, node, "skip-release", 30000),
              "cores left out of the core map": lambda node: time_lost_cores(cluster, daemon, node)}
    nodes = [f"n{2 + i}" for i in range(turns * len(trials))]
    print("\nSeconds from a fault to its alert, under churn")
    for i, (what, trial) in enumerate(trials.items()):
        print(f"  {what}:", [trial(node) for node in nodes[i * turns:(i + 1) * turns]], flush=True)
    false = [finding for finding in daemon.findings() if finding["node"] not in nodes]
    print(f"False alarms: {len(false)}", *(finding["detail"] for finding in false[:5]), sep="\n  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, help="a multiple of 100")
    parser.add_argument("--seconds", type=int, default=120, help="of churn")
    parser.add_argument("--faults", type=int, default=3, choices=range(25), metavar="N", help="of each kind")
    options = parser.parse_args()
    size = options.nodes
    with LargeCluster(size) as cluster:
        states = cluster.run("squeue", "-h", "-o", "%T").split()
        print(f"{cluster.run('sinfo', '-V').strip()}: {size} nodes, {states.count('RUNNING')} running and "
              f"{states.count('PENDING')} pending jobs", flush=True)
        prices = measure_prices(cluster)
        daemon = Sidecar(cluster).start(seconds=300)
        daemon.wait_rounds()
        watch(daemon, prices, "Idle", 40)
        churn = [str(word) for word in (LOAD, "churn", size, RATE)]
        watch(daemon, prices, "Churn", options.seconds,
              subprocess.Popen([*churn, str(options.seconds)], env=cluster.env, stdout=subprocess.PIPE))
        cluster.spawn("churn", *churn, 7200)
        time_alerts(cluster, daemon, options.faults)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
