"""Carries out operations on a cluster, and reads its jobs, nodes and log."""

import re
import shlex
import signal
import subprocess
import time

from lab.cluster import wait_for

from .reader import Reader
from .records import parse_jobs, parse_nodes

COMMAND_SECONDS = 20  # scancel goes on trying to signal a job that has just stopped running
SPARE_NODE = "a0"  # sorts before the others, so their indexes move
SLOW_EPILOG = "[ ! -e {dir}/slow.$SLURM_JOB_ID ] || sleep 3"


class ControllerDied(Exception):
    """slurmctld has ended by itself."""


def timestamp():
    return time.strftime("%Y-%m-%dT%H:%M:%S")


def eventually(look, seconds, pause=0.1):
    """The first true result of look(), or its last."""
    deadline = time.monotonic() + seconds
    while not (seen := look()) and time.monotonic() < deadline:
        time.sleep(pause)
    return seen


class Driver:
    def __init__(self, cluster):
        self.cluster = cluster
        self.reader = Reader(cluster)
        self.has_spare_partition = self.has_spare_node = False
        self.outages = []  # (from, until)
        self.controller_started = timestamp()
        self.log_offset = 0
        self.underflow_nodes = set()
        cluster.set_epilog(SLOW_EPILOG)
        self.rebuilds_logged()

    def show(self, what):
        def attempt():
            if self.cluster.processes["slurmctld"].poll() is not None:
                raise ControllerDied(f"slurmctld ended with status {self.cluster.processes['slurmctld'].returncode}")
            return self.reader.show(what)
        return wait_for(f"answer to 'show {what}'", attempt, 60)

    def jobs(self):
        return parse_jobs(self.show("job"))

    def nodes(self):
        return {name: node for name, node in parse_nodes(self.show("node")).items() if name != SPARE_NODE}

    def jobs_without_partition(self, log_offset):
        """Those that Slurm has logged as such since then."""
        return set(map(int, re.findall(rb"Invalid partition \S+ for JobId=(\d+)", self.cluster.log.read_bytes()[log_offset:])))

    def look_for_spares(self):
        self.has_spare_partition = "PartitionName=spare" in self.show("partition")
        self.has_spare_node = "NodeName=" in self.cluster.attempt("scontrol", "-a", "show", "node", SPARE_NODE).stdout

    def rebuilds_logged(self):
        """How many the log has gained since the last call."""
        with open(self.cluster.log, "rb") as log:
            log.seek(self.log_offset)
            text = log.read().rpartition(b"\n")[0]
        self.log_offset += len(text)
        lines = text.decode(errors="replace")
        self.underflow_nodes.update(re.findall(r"node (n\d) .*under(?:flow|-?allocated)", lines))
        return lines.count("select_p_reconfigure")

    def wait_registered(self):
        eventually(lambda: all(node.registered for node in self.nodes().values()), 15, 0.25)

    def restart_controller(self, how):
        began = time.time()
        self.cluster.end("slurmctld", how)
        self.cluster.spawn_controller("slurmctld")
        self.show("partition")
        self.controller_started = timestamp()
        self.outages.append((began, time.time()))

    def restart_node(self, node, *options):
        before = self.nodes()[node].slurmd_started
        self.cluster.end(f"slurmd-{node}", signal.SIGKILL)
        # Its new start is told from the old one by whole seconds.
        eventually(lambda: timestamp() != before, 2)
        self.cluster.start_node(node, *options)
        return eventually(lambda: self.nodes()[node].slurmd_started != before, 10, 0.3)

    def attempt(self, words):
        try:
            done = self.cluster.attempt(*words, seconds=COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            return f"no answer in {COMMAND_SECONDS} s"
        return done.returncode and ((done.stderr + done.stdout).strip().rpartition("\n")[2] or "failed")

    def perform(self, command, jobs):
        """Returns why it was refused, or nothing."""
        values = {job.name: job.id for job in jobs.values()} | {"spare_port": self.cluster.spare_port}
        if absent := set(re.findall(r"\$(\w+)", command)) - set(values):
            return f"no job {absent.pop()}"
        for part in re.sub(r"\$(\w+)", lambda name: str(values[name[1]]), command).split("; "):
            words = shlex.split(part)
            if words[:2] == ["restart", "slurmctld"]:
                self.restart_controller(signal.SIGKILL if "-9" in words else signal.SIGTERM)
            elif words[:2] == ["restart", "slurmd"]:
                if not self.restart_node(*words[3:]):
                    return "the node did not register"
            elif refusal := self.attempt(words):
                return refusal
        return None
