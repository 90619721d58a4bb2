"""One cluster's life under seeded operations that stick jobs, kill steps and slurmds, and put nodes to sleep."""

import contextlib
import os
import random
import shutil
import signal
import time

from lab.cluster import wait_for
from lab.sidecar import Sidecar
from lab.stuck import POWER_SAVING, StuckCluster, process_state

from . import oracle
from .judge import STUCK_SECONDS, Judge

NODES = 8
OPERATIONS_BETWEEN_VERDICTS = 100
SECONDS_BETWEEN_LOOKS = 1
WEIGHTS = {"submit": 26, "submit_short": 12, "cancel": 14, "requeue": 3, "suspend": 3, "resume": 4, "hang": 4, "free": 6,
           "kill_step": 4, "make_unkillable": 3, "stop_stepd": 1, "release_task": 4, "kill_slurmd": 2, "start_slurmd": 5,
           "force_off": 3, "sleep": 2, "drain_and_undrain": 3, "reconfigure": 1, "restart_controller": 0.5, "restart_sledgerd": 0.5}


class Episode:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.judge = Judge()
        self.diary = []
        self.last_in_prolog = set()  # jobs
        self.held_tasks = []  # unkillable, or with a stopped slurmstepd
        self.left_alone = set()  # nodes whose present slurmd has had a stopped slurmstepd

    def any_node(self, *flags):
        """If there is one, a node with one of these words in its State."""
        return self.random.choice([node for node in self.cluster.nodes if self.scene.flags[node] & set(flags)] or list(self.cluster.nodes))

    def on_job(self, states, *command):
        jobs = [job for job, state in self.scene.jobs.items() if state in states]
        return jobs and self.attempt(*command, self.random.choice(jobs))

    def attempt(self, *command):
        return self.cluster.attempt(*command).returncode == 0 and " ".join(map(str, command))

    def update(self, node, *words):
        return self.attempt("scontrol", "update", f"NodeName={node}", *words)

    def free_task(self):
        tasks = [task for task in self.scene.tasks if task not in self.held_tasks and self.scene.jobs.get(task.job) == "RUNNING"]
        return tasks and self.random.choice(tasks)

    def submit(self, seconds=3000):
        where = self.random.choice(["-N2", "", f"-w {self.any_node()}"])
        options = f"{where} --mem=1000 --gres=gpu:{self.random.randrange(3)} --requeue"
        with contextlib.suppress(AssertionError):  # Slurm refuses some
            return list(self.scene.jobs.values()).count("PENDING") < 10 and f"{self.cluster.submit_task(options, seconds)} {options}"

    def submit_short(self):
        return self.submit(self.random.choice([0, 1, 3, 12]))

    def cancel(self):
        return self.on_job(["RUNNING", "SUSPENDED", "PENDING", "CONFIGURING"], "scancel")

    def requeue(self):
        return self.on_job(["RUNNING"], "scontrol", "requeue")

    def suspend(self):
        return self.on_job(["RUNNING"], "scontrol", "suspend")

    def resume(self):
        return self.on_job(["SUSPENDED"], "scontrol", "resume")

    def hang(self):
        where = self.random.choice(["prolog", "epilog"]), self.any_node()
        self.cluster.hang(*where)
        return where

    def free(self):
        if self.cluster.locks:
            self.cluster.free(*(where := self.random.choice(list(self.cluster.locks))))
            return where

    def kill_step(self):
        if task := self.free_task():
            self.cluster.kill_step(task)
            return task

    def make_unkillable(self):
        if (task := self.free_task()) and self.cluster.make_unkillable(task):
            self.held_tasks.append(task)
            return self.attempt("scancel", task.job) and task

    def stop_stepd(self):
        if (task := self.free_task()) and process_state(task.stepd):
            os.kill(task.stepd, signal.SIGSTOP)
            self.held_tasks.append(task)
            self.left_alone.add(task.node)
            return self.attempt("scancel", task.job) and task

    def release_task(self):
        if self.held_tasks:
            task = self.held_tasks.pop(self.random.randrange(len(self.held_tasks)))
            self.cluster.let_die(task)
            if process_state(task.stepd) == "T":
                os.kill(task.stepd, signal.SIGCONT)
            return task

    def kill_slurmd(self, node=None):
        if f"slurmd-{(node := node or self.any_node())}" in self.cluster.processes:
            self.cluster.end(f"slurmd-{node}", signal.SIGKILL)
            return node

    def start_slurmd(self, node=None, *options):
        dead = [each for each in self.cluster.nodes if f"slurmd-{each}" not in self.cluster.processes
                and (each == node or not node and not self.scene.flags[each] & {"POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"})]
        if dead:
            self.cluster.start_node(node := self.random.choice(dead), *options)
            if not any(task.node == node and process_state(task.stepd) == "T" for task in self.held_tasks):
                self.left_alone.discard(node)
            return node

    def force_off(self):
        node = self.any_node("COMPLETING")
        return self.update(node, "State=DOWN", "Reason=stuck") and self.update(node, "State=RESUME")

    def sleep(self):
        return self.update(self.any_node("IDLE"), self.random.choice(["State=POWER_DOWN", "State=POWER_DOWN_FORCE"]), "Reason=test")

    def drain_and_undrain(self):
        node = self.any_node("POWERED_DOWN", "DRAIN")
        return self.update(node, "State=DRAIN", "Reason=test") and self.update(node, "State=UNDRAIN")

    def reconfigure(self):
        return self.attempt("scontrol", "reconfigure")

    def restart_controller(self):
        self.cluster.end("slurmctld")
        self.cluster.start_controller(90)
        return "slurmctld"

    def restart_sledgerd(self):
        self.random.choice([self.daemon.stop, self.daemon.kill])()
        self.daemon.start(seconds=90)
        return "sledgerd"

    def switch_power(self):
        """Does what SuspendProgram and ResumeProgram would."""
        for node, flags in self.scene.flags.items():
            if "POWERING_UP" in flags:
                self.start_slurmd(node, "-b")
            elif flags & {"POWERING_DOWN", "POWERED_DOWN"} and self.kill_slurmd(node):
                for task in (task for task in self.scene.tasks if task.node == node):
                    self.cluster.kill_step(task)

    def look(self):
        """Returns whether a verdict is still awaited."""
        time.sleep(SECONDS_BETWEEN_LOOKS)
        findings = self.daemon.ask("show", "findings")["findings"]
        self.scene = wait_for("an answer of the controller", lambda: oracle.look(self.cluster, self.last_in_prolog), 90)
        self.switch_power()
        askable = {node for node, flags in self.scene.flags.items()
                   if not flags & oracle.UNREACHABLE and f"slurmd-{node}" in self.cluster.processes} - self.left_alone
        return self.judge.take(self.scene.faults, findings, askable)

    def await_verdicts(self):
        """Changes nothing until each fault is found and each other finding closed, or their time is up."""
        while self.look():
            pass

    def operate(self):
        while True:
            name = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
            if done := getattr(self, name)():
                self.diary.append(f"{time.strftime('%T')} {name} {done}")
                self.judge.counts["operations"] += 1
                return

    def run(self, operations, keep=None):
        flags = self.random.choice(["Alloc", "Alloc,DeferBatch"])
        with StuckCluster(NODES, PrologFlags=flags, SlurmdTimeout=60, **POWER_SAVING) as self.cluster:
            self.daemon = Sidecar(self.cluster, StuckSeconds=STUCK_SECONDS).start(seconds=90)
            for done in range(operations):
                if done % OPERATIONS_BETWEEN_VERDICTS == 0:
                    self.await_verdicts()
                self.operate()
                self.look()
            self.await_verdicts()
            while self.free() or self.release_task() or self.start_slurmd():
                pass
            self.await_verdicts()
            if keep and self.judge.failures:
                shutil.copytree(self.cluster.dir, keep, ignore=lambda _, names: [each for each in names if not each.endswith((".log", ".out"))])
                (keep / "operations").write_text("\n".join(self.diary))
        return self.judge
