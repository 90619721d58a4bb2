"""Whether users who ask at once delay an alert, on a large real controller.

Faults take turns with and without the crowd. Each of its users has a waiting job, asks about it over the control socket
with a MUNGE credential of their own, and asks again when answered, as soon as UserRateLimit allows."""

import argparse
import collections
import ctypes
import json
import multiprocessing
import os
import random
import resource
import selectors
import signal
import statistics
import sys
import time

from controller import LargeCluster, cpu_ms
from lab.sidecar import Sidecar
from lab.wire import Connection, frame

FIRST_UID = 61000
SECONDS_BETWEEN_QUESTIONS = 6  # the default UserRateLimit
MUNGE_OPT_SOCKET = 8


def submit_for(cluster, uid, options):
    done = cluster.attempt("sbatch", "--parsable", "-o/dev/null", "-D/", *options.split(), "--wrap=true",
                           user=uid, group=uid, extra_groups=[])
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


class Crowd:
    """One process plays all users, since 500 clients would take this machine's CPUs from the daemon."""

    def __init__(self, cluster, daemon, jobs):
        self.socket, self.jobs = daemon.socket, jobs
        self.munge = ctypes.CDLL("libmunge.so.2")
        self.munge.munge_ctx_create.restype = ctypes.c_void_p
        self.context = ctypes.c_void_p(self.munge.munge_ctx_create())
        assert self.munge.munge_ctx_set(self.context, MUNGE_OPT_SOCKET, bytes(cluster.dir / "munge.sock")) == 0

    def ask(self, uid):
        body = json.dumps({"command": "explain_job", "job": self.jobs[uid]})
        credential = ctypes.c_char_p()
        os.seteuid(uid)
        connection = Connection(self.socket)
        claim = connection.claim(body).encode()
        assert self.munge.munge_encode(ctypes.byref(credential), self.context, claim, len(claim)) == 0
        os.seteuid(0)
        connection.socket.sendall(frame(body, credential.value.decode()).encode())
        return connection

    def run(self, begun, enough, results):
        due, waits, outcomes = dict.fromkeys(self.jobs, 0), [], collections.Counter()
        waiting = selectors.DefaultSelector()
        while waiting.get_map() or not enough.is_set():
            for uid in [uid for uid, when in due.items() if when <= time.monotonic() and not enough.is_set()]:
                connection = self.ask(uid)
                waiting.register(connection.socket, selectors.EVENT_READ, (uid, connection, time.monotonic()))
                del due[uid]
                begun.set()
            for key, _ in waiting.select(0.05):
                uid, connection, asked = key.data
                waiting.unregister(key.fileobj)
                connection.lines.readline()
                answer = json.loads(connection.lines.readline())
                assert "error" in answer or answer["job"]["job"] == self.jobs[uid]
                outcomes[answer["error"]["code"] if "error" in answer else "answered"] += 1
                waits.append(time.monotonic() - asked)
                due[uid] = asked + SECONDS_BETWEEN_QUESTIONS
        results.put((waits, outcomes))


def prepare_fault(cluster, node):
    """The node, and the job on it that will be released twice."""
    cluster.job(f"-p p0 -w {node} --mem=10000")
    return node, cluster.job(f"-p p0 -w {node} --mem=20000")


def time_alert(cluster, daemon, node, leaving, before_fault):
    """Seconds from a double release to its alert, and then for an admin's `ping`."""
    daemon.wait_rounds()
    time.sleep(random.uniform(0, 5))  # anywhere between two rounds
    cluster.arm("release-twice")
    before_fault()
    struck = time.monotonic()
    cluster.run("scancel", leaving)
    while not daemon.alerts(kind="undercount", node=node, resource="mem"):
        assert time.monotonic() - struck < 600, "no alert"
        time.sleep(0.01)
    alerted = time.monotonic()
    time.sleep(1)  # until users' questions no longer make way for the alert
    asked = time.monotonic()
    daemon.text("ping")
    return alerted - struck, time.monotonic() - asked


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, help="a multiple of 100")
    parser.add_argument("--users", type=int, default=500)
    parser.add_argument("--turns", type=int, default=8, choices=range(1, 50), metavar="N")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    processes = multiprocessing.get_context("fork")
    with LargeCluster(options.nodes) as cluster:
        cluster.scontrol(f"create PartitionName=all Nodes=n[101-{options.nodes}]")  # the first 100 are for the faults
        faults = [prepare_fault(cluster, f"n{2 + i}") for i in range(2 * options.turns)]
        # Each job is fitted to all those nodes.
        jobs = {uid: submit_for(cluster, uid, f"-p all -N{options.nodes // 2} --mem=250000")
                for uid in range(FIRST_UID, FIRST_UID + options.users)}
        daemon = Sidecar(cluster).start(seconds=300)
        crowd = Crowd(cluster, daemon, jobs)
        alone, crowded, waits, outcomes = [], [], [], collections.Counter()
        seconds = controller_ms = daemon_ms = 0
        for _ in range(options.turns):
            alone.append(time_alert(cluster, daemon, *faults.pop(), lambda: None))
            daemon_ms -= cpu_ms(daemon.process.pid)
            begun, enough, results = processes.Event(), processes.Event(), processes.Queue()
            process = processes.Process(target=crowd.run, args=(begun, enough, results), daemon=True)
            crowded.append(time_alert(cluster, daemon, *faults.pop(), lambda: (process.start(), begun.wait())))
            began, used_ms = time.monotonic(), cpu_ms(cluster.processes["slurmctld"].pid)
            enough.set()
            more_waits, more_outcomes = results.get(timeout=120)
            seconds += time.monotonic() - began
            controller_ms += cpu_ms(cluster.processes["slurmctld"].pid) - used_ms
            daemon_ms += cpu_ms(daemon.process.pid)
            process.join()
            waits += more_waits
            outcomes += more_outcomes

        print(f"{cluster.run('sinfo', '-V').strip()}, {options.nodes} nodes, {options.users} users, load average {os.getloadavg()[1]:.1f}")
        for i, what in enumerate(("fault to alert", "an admin's ping")):
            without, among = ([times[i] for times in series] for series in (alone, crowded))
            print(f"  {what}, s: alone {statistics.median(without):.3f} ({min(without):.3f} to {max(without):.3f}),"
                  f" in the crowd {statistics.median(among):.3f} ({min(among):.3f} to {max(among):.3f});"
                  f" ratio of medians {statistics.median(among) / statistics.median(without):.2f}")
        print(f"  users: {dict(outcomes)}; waited {statistics.median(waits):.1f} s at the median, {max(waits):.1f} s at most")
        print(f"  the controller used {controller_ms / seconds / 10:.0f}% of a CPU meanwhile, for all its work")
        print(f"  sledgerd used {daemon_ms / outcomes['answered']:.0f} ms of CPU for each answer, its audit included")
        print(f"  blind findings: {len(daemon.findings(kind='blind'))}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
