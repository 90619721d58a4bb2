"""A real cluster on which jobs can be made to stick, die unseen or outlive their allocation, and nodes to sleep."""

import contextlib
import fcntl
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from .cluster import RELEASE, Cluster, wait_for

# A parent cannot reap a child that another process traces, so to slurmstepd the task never dies.
TRACER = """import ctypes, signal, sys
PTRACE_SEIZE = 0x4206
print(ctypes.CDLL(None).ptrace(PTRACE_SEIZE, int(sys.argv[1]), 0, 0), flush=True)
signal.pause()"""
SCRIPT = '#!/bin/sh\nexec /usr/bin/flock -s {dir}/%s-"$SLURMD_NODENAME" /bin/true "$SLURM_JOB_ID"'
POWER_SAVING = {"SuspendProgram": "/bin/true", "ResumeProgram": "/bin/true", "SuspendTime": 3600, "SuspendTimeout": 2,
                "ResumeTimeout": 120, "SlurmctldParameters": "power_save_interval=1,power_save_min_interval=1"}


@dataclass(frozen=True)
class Task:
    """A job's batch script in the process table."""
    pid: int
    stepd: int
    job: int
    node: str


def process_state(pid):
    """The kernel's letter for it, or None if it has gone."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class StuckCluster(Cluster):
    def __init__(self, nodes, **settings):
        super().__init__(nodes, **{"Prolog": "{dir}/prolog", "Epilog": "{dir}/slow-epilog", "PrologFlags": "Alloc",
                                   "BatchStartTimeout": 5, "UnkillableStepTimeout": 3000, "JobRequeue": 0} | settings)
        self.locks = {}
        self.known_tasks = {}

    def prepare(self):
        super().prepare()
        self.write("prolog", SCRIPT % "prolog", 0o755)
        self.write("slow-epilog", SCRIPT % "epilog", 0o755)
        self.cleanups.callback(lambda: [self.free(*each) for each in list(self.locks)])

    def hang(self, script, node):
        """From now on that node's "prolog" or "epilog" does not end."""
        if (script, node) not in self.locks:
            self.locks[script, node] = open(self.dir / f"{script}-{node}", "w")
            fcntl.flock(self.locks[script, node], fcntl.LOCK_EX)

    def free(self, script, node):
        if (script, node) in self.locks:
            self.locks.pop((script, node)).close()

    def read_process_table(self):
        """The tasks, and {(node, job): script} for the Prologs and Epilogs that are running."""
        scripts = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, KeyError):
                words = (entry / "cmdline").read_text(errors="replace").split("\0")
                if words[0] == "/usr/bin/flock" and words[2].startswith(f"{self.dir}/"):
                    script, node = Path(words[2]).name.split("-")
                    scripts[node, int(words[4])] = script
                elif words[0] == str(self.dir) and int(entry.name) not in self.known_tasks:
                    env = dict(pair.partition("=")[::2] for pair in (entry / "environ").read_text().split("\0"))
                    self.known_tasks[int(entry.name)] = Task(int(entry.name), int(env["STEPD"]), int(env["SLURM_JOB_ID"]),
                                                             env["SLURMD_NODENAME"])
        # A traced task that was killed has no command line left, so tasks are remembered.
        self.known_tasks = {pid: task for pid, task in self.known_tasks.items() if process_state(pid) and process_state(task.stepd)}
        return list(self.known_tasks.values()), scripts

    def submit_task(self, options, seconds=3000):
        return self.submit(options, f"STEPD=$PPID exec bash -c 'exec -a {self.dir} sleep {seconds}'")

    def wait_task(self, job):
        return wait_for(f"task of job {job}", lambda: [task for task in self.read_process_table()[0] if task.job == job], 60)[0]

    def task(self, options):
        return self.wait_task(self.submit_task(options))

    def kill_step(self, task):
        """As the kernel's OOM killer might. Nobody tells the controller."""
        for pid in (task.stepd, task.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def make_unkillable(self, task):
        """Until let_die(). Returns whether the task could be traced."""
        name = f"tracer-{task.pid}"
        self.spawn(name, sys.executable, "-S", "-c", TRACER, task.pid)
        return wait_for("the tracer", (self.dir / f"{name}.out").read_text).strip() == "0"

    def let_die(self, task):
        if f"tracer-{task.pid}" in self.processes:
            self.end(f"tracer-{task.pid}")

    def force_off(self, node):
        """The usual advice for a stuck job."""
        self.scontrol(f"update NodeName={node} State=DOWN Reason=stuck")
        self.scontrol(f"update NodeName={node} State=RESUME")

    def slurmd_threads(self, node):
        return len(list(Path(f"/proc/{self.processes[f'slurmd-{node}'].pid}/task").iterdir()))

    def reconfigure(self):
        self.scontrol("reconfigure")
        if RELEASE >= 2311:
            wait_for("slurmctld", lambda: " is UP" in self.attempt("scontrol", "ping").stdout)
