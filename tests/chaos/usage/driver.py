"""Carries out the operations that the parent's driver does not know, and takes the census."""

import re
import signal

from lab.cluster import wait_for

from ..driver import ControllerDied, Driver
from .census import CensusTaker

SLOW_EPILOG = "[ ! -e {dir}/slow.$SLURM_JOB_ID ] || sleep 2"


class UsageDriver(Driver):
    def __init__(self, cluster):
        super().__init__(cluster)
        cluster.set_epilog(SLOW_EPILOG)
        self.taker = CensusTaker(cluster)
        self.failed_nodes = set()
        self.has_reservation = False

    @property
    def has_slurmdbd(self):
        return "slurmdbd" in self.cluster.processes

    def census(self):
        def attempt():
            if (status := self.cluster.processes["slurmctld"].poll()) is not None:
                raise ControllerDied(f"slurmctld ended with status {status}")
            return self.taker.take()
        return wait_for("census", attempt, 90)

    def attempt(self, words):
        if words[0] == "as":
            words = ["setpriv", f"--reuid={words[1]}", f"--regid={words[1]}", "--clear-groups", *words[2:]]
        if words[:2] == ["slow", "epilog"]:
            for number in re.findall(r"^JobId=(\d+)", self.cluster.attempt("scontrol", "-o", "show", "job", words[2]).stdout, re.M):
                self.cluster.arm(f"slow.{number}")
        elif words == ["stop", "slurmdbd"]:
            self.cluster.end("slurmdbd", signal.SIGKILL)
        elif words == ["start", "slurmdbd"]:
            self.cluster.start_slurmdbd()
        elif words[0] == "configure":
            self.cluster.settings.update([words[1].split("=", 1)])
            self.cluster.write_config()
        else:
            return super().attempt(words)
        return None

    def perform(self, command, jobs):
        """In a script, $j1 is the job named j1, $j1_2 a task of it and $j1+1 a component."""
        ids = {job.name: job.array or job.hetjob or job.id for job in jobs.values()}
        if absent := set(re.findall(r"\$(j\d+)", command)) - set(ids):
            return f"no job {absent.pop()}"
        refusal = super().perform(re.sub(r"\$(j\d+)", lambda name: str(ids[name[1]]), command), {})
        if found := re.search(r"NodeName=(\w+) State=(\w+)", command):
            (self.failed_nodes.add if found[2] == "DOWN" else self.failed_nodes.discard)(found[1])
        if "ReservationName" in command:
            self.has_reservation = "ReservationName" in self.cluster.attempt("scontrol", "show", "reservation").stdout
        return refusal
