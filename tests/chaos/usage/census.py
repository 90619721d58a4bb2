"""The jobs and counters that census.c prints."""

import json
import pwd
import re
import subprocess
from dataclasses import dataclass
from typing import NamedTuple

from lab.limits import RUN_MINUTES, association, license, qos
from lab.offline import BUILD

from ..records import node_names

PENDING, RUNNING, SUSPENDED = range(3)
STATES = ("PENDING", "RUNNING", "SUSPENDED", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED",
          "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY")
NO_VALUE = 0xfffffffe
USER_NAMES = {user.pw_uid: user.pw_name for user in pwd.getpwall()}
MEBIBYTES = {"M": 1, "G": 1024, "T": 1024 ** 2, "": 1}


def user_name(uid):
    return USER_NAMES.get(uid, str(uid))  # the record of a refused job has no real user


class Job(NamedTuple):
    id: int
    name: str
    state: int
    completing: bool
    uid: int
    association: int
    account: str
    qos: str  # these two are lists while it waits
    partition: str
    tres: str
    nodes: str
    licenses_asked: str
    licenses_given: str
    tasks: str  # of an array, that wait in this record
    array: int
    task: int
    hetjob: int
    accrue_time: int
    start_time: int
    resize_time: int
    time_limit: int
    restarts: int
    has_priority: int
    batch: bool

    @property
    def pending(self):
        return self.state == PENDING

    @property
    def active(self):
        return self.state in (RUNNING, SUSPENDED)

    @property
    def live(self):
        return self.pending or self.active

    @property
    def size(self):
        if not self.tasks:
            return 1
        spans = re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", self.tasks.partition("%")[0])
        return sum(len(range(int(first), int(last or first) + 1, int(step or 1))) for first, last, step in spans)

    @property
    def node_names(self):
        return node_names(self.nodes or "")

    @property
    def amounts(self):
        return {name: round(float(amount) * MEBIBYTES[unit])
                for name, amount, unit in re.findall(r"([^,=]+)=([\d.]+)([MGT]?)", self.tres or "") if name != "energy"}

    @property
    def licenses(self):
        """Those that came by an expansion, or by an update during the Epilog, are only among the asked."""
        holds_asked = "|" not in (self.licenses_asked or "") and (self.active or (self.pending and self.completing))
        held = self.licenses_given or (self.licenses_asked if holds_asked else "")
        return [(name, int(count or 1)) for name, count in re.findall(r"([^,;:]+)(?::(\d+))?", held or "")]

    def __str__(self):
        shown = {"tasks": self.tasks, "array": self.array, "hetjob": self.hetjob, "restarts": self.restarts,
                 "accrues": self.pending and bool(self.accrue_time), "held": self.pending and not self.has_priority,
                 "limit": self.time_limit, "nodes": self.nodes, "tres": self.tres, "licenses": self.licenses_given}
        return (f"job {self.id} {self.name} {STATES[self.state]}{'+COMPLETING' * self.completing} {user_name(self.uid)} "
                f"{self.account}({self.association}) qos={self.qos} partition={self.partition} "
                + " ".join(f"{name}={value}" for name, value in shown.items() if value))


@dataclass
class Census:
    jobs: dict
    steady: bool  # no job changed while the counters were read
    partition_qos: dict
    associations: dict  # id: (subject, id of its parent)
    qos: dict  # name: (priority, usage factor)
    counters: dict  # subject: {resource: amount}, without zeros, and with run minutes in seconds


def amounts_of(submitted, running, accruing, tres, run_seconds):
    counts = {"submitted": submitted, "jobs": running, "accruing": accruing}
    return ({name: count for name, count in counts.items() if count} | tres
            | {RUN_MINUTES + name: seconds % 2 ** 64 for name, seconds in run_seconds.items()})


def parse(answer):
    census = Census({row[0]: Job(*row) for row in answer["jobs"]}, answer["jobs"] == answer["jobs_before"],
                    answer["partitions"], {}, {},
                    {license(name): {"license": count} if count else {} for name, count in answer["licenses"].items()})
    for number, parent, account, user, partition, used in answer["associations"]:
        subject = association(account, user, partition)
        census.associations[number] = subject, parent
        census.counters[subject] = amounts_of(*used)
    for name, priority, factor, used, accounts, users in answer["qos"]:
        census.qos[name] = priority, factor
        census.counters[qos(name)] = amounts_of(*used)
        census.counters |= {qos(name, account=account): amounts_of(*used) for account, _, used in accounts}
        census.counters |= {qos(name, user=user_name(uid)): amounts_of(*used) for _, uid, used in users}
    return census


class CensusTaker:
    def __init__(self, cluster):
        self.process = cluster.processes["census"] = subprocess.Popen(
            [BUILD / "tests/census"], env=cluster.env, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL)

    def take(self):
        """None if slurmctld does not answer."""
        print(file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"census ended with status {self.process.wait()}"
        return (answer := json.loads(line)) and parse(answer)
