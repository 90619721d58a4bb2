"""What `scontrol -d -o show` says of jobs and nodes."""

import functools
import re
from collections import Counter
from dataclasses import dataclass, field

from .layout import FIRST_DEVICE

SHARED = ("gres/mps", "gres/shard")
FIELD = re.compile(r" (JobName|Priority|JobState|Restarts|BatchFlag|StartTime|ResizeTime|SuspendTime|Partition|NodeList"
                   r"|TRES|AllocTRES|Dependency)=(\S*)")
DETAIL = re.compile(r" Nodes=(\S+) CPU_IDs=(\S*) Mem=(\d+) GRES=(\S*)")
GRES_ITEM = re.compile(r"([a-z]+)(?::(\(null\)|[a-z]\w*))?(?::(\d+))?(?:\(([^)]*)\))?")


def numbers(text):
    spans = re.findall(r"(\d+)(?:-(\d+))?", text)
    return [number for first, last in spans for number in range(int(first), int(last or first) + 1)]


def node_names(text):
    """Jobs run only on nodes named n1, n2 and so on."""
    return tuple(f"n{number}" for number in numbers(text))


@dataclass
class Amount:
    count: int = 0
    devices: Counter = field(default_factory=Counter)  # index: units, or 1 where the text has no units
    types: Counter = field(default_factory=Counter)
    form: str = "count"  # or "indexes", or "units" for each device


@functools.lru_cache(maxsize=4096)
def gres_amounts(text, numbered_by_type=False):
    amounts = {}
    for name, kind, count, detail in GRES_ITEM.findall("" if text in ("(null)", "N/A") else text):
        amount = amounts.setdefault(f"gres/{name}", Amount())
        count = int(detail[4:] if detail.startswith("CNT:") else count or 0)
        amount.count += count
        if kind and kind != "(null)":
            amount.types[kind] += count
        if detail.startswith("IDX:"):
            amount.form = "indexes"
            amount.devices.update(numbers(detail))
        elif "/" in detail:
            amount.form = "units"
            first = FIRST_DEVICE.get(kind, 0) if numbered_by_type else 0
            used = [part.partition("/")[0] for part in detail.split(",")]
            amount.devices += Counter({first + i: int(units) for i, units in enumerate(used) if units != "-"})
    return amounts


@dataclass(frozen=True)
class Share:
    """What a job has on one node."""
    cpus: frozenset
    memory: int
    gres: str

    def amount(self, resource):
        if resource.startswith("gres/"):
            return gres_amounts(self.gres).get(resource, Amount())
        return Amount(self.memory) if resource == "mem" else Amount(len(self.cpus), Counter(self.cpus))

    def __str__(self):
        return f"CPU_IDs={','.join(map(str, sorted(self.cpus)))} Mem={self.memory} GRES={self.gres}"


@dataclass(frozen=True)
class Job:
    id: int
    name: str
    state: str
    held: bool  # priority 0
    batch: bool
    partition: str
    run: tuple  # tells this run from others under the same id
    resized: str
    suspended: str
    nodes: tuple
    tres: str
    shares: dict

    @property
    def holds(self):
        return self.state in ("RUNNING", "SUSPENDED", "CONFIGURING", "RESIZING")


@functools.lru_cache(maxsize=4096)
def parse_job(line):
    fields = dict(FIELD.findall(line))
    shares = {node: Share(frozenset(numbers(cpus)), int(memory), gres)
              for nodes, cpus, memory, gres in DETAIL.findall(line) for node in node_names(nodes)}
    number = int(line[len("JobId="):line.index(" ")])
    return Job(number, fields["JobName"], fields["JobState"], fields["Priority"] == "0", fields["BatchFlag"] != "0",
               fields["Partition"], (number, fields["JobName"], fields["Restarts"]), fields.get("ResizeTime", ""),
               fields["SuspendTime"], node_names(fields.get("NodeList", "")),
               fields.get("AllocTRES") or fields.get("TRES", ""), shares)


def parse_jobs(text):
    return {job.id: job for job in (parse_job(line) for line in text.splitlines() if line.startswith("JobId="))}


@dataclass(frozen=True)
class Node:
    name: str
    state: str
    reason: str
    slurmd_started: str
    cpus: int
    memory: int
    gres: str
    gres_used: str

    @property
    def registered(self):
        return self.slurmd_started != "None"

    @property
    def in_service(self):
        return not re.search("DOWN|DRAIN|FAIL|INVAL", self.state)

    @property
    def takes_jobs(self):
        return self.in_service and not re.search("COMPLETING|NOT_RESPONDING", self.state)

    def __str__(self):
        return (f"{self.name} {self.state} CPUAlloc={self.cpus} AllocMem={self.memory} Gres={self.gres} "
                f"GresUsed={self.gres_used}" + f" Reason={self.reason}" * bool(self.reason))


def parse_nodes(text):
    nodes = {}
    for line in text.splitlines():
        fields = dict(re.findall(r"\b(NodeName|State|Reason|SlurmdStartTime|CPUAlloc|AllocMem|Gres|GresUsed)=(\S*)", line))
        if "NodeName" in fields:
            nodes[fields["NodeName"]] = Node(
                fields["NodeName"], fields["State"], fields.get("Reason", ""), fields["SlurmdStartTime"],
                int(fields["CPUAlloc"]), int(fields["AllocMem"]), fields["Gres"], fields.get("GresUsed", ""))
    return nodes
