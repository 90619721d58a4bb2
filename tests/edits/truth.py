"""What a change has done, from scontrol alone."""

import re
import time
from collections import Counter
from dataclasses import dataclass

HOLDING = ("RUNNING", "SUSPENDED")
START_SECONDS = 15
DEFAULT_BACKFILL_SECONDS = 30


def field(text, name, default=""):
    found = re.search(rf"(?:^|\s){name}=(\S*)", text)
    return found[1] if found else default


def expand(names):
    """Enough for n1, n[1-3] and n[1,3]."""
    found = []
    for stem, ranges in re.findall(r"([^,\[\]]+)(?:\[([^]]*)\])?", names):
        if not ranges:
            found.append(stem)
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges):
            found += [f"{stem}{number}" for number in range(int(first), int(last or first) + 1)]
    return found


def gres_counts(text):
    counts = Counter()
    for item in re.sub(r"\((?!CNT:)[^)]*\)", "", text).split(","):
        if found := re.fullmatch(r"(\w+)\S*?(?::|\(CNT:)(\d+)\)?", item):
            counts[f"gres/{found[1]}"] += int(found[2])
    return counts


@dataclass
class Job:
    state: str
    restarts: int
    held: bool
    shares: dict
    leader: int

    @classmethod
    def parse(cls, text):
        shares = {}
        for nodes, cpus, memory, gres in re.findall(r"\sNodes=(\S+) CPU_IDs=(\S*) Mem=(\d+) GRES=(\S*)", text):
            for node in expand(nodes):
                shares[node] = gres_counts(gres) + Counter(mem=int(memory), cpu=len(expand(f"c[{cpus}]")))
        leader = field(text, "HetJobId") or field(text, "ArrayJobId") or field(text, "JobId")
        return cls(field(text, "JobState"), int(field(text, "Restarts")), field(text, "Priority") == "0", shares,
                   int(leader))

    @property
    def active(self):
        return self.state in (*HOLDING, "PENDING")


@dataclass
class Node:
    state: str
    started: int
    cores: tuple
    used: Counter
    capacity: Counter
    reason: str

    @classmethod
    def parse(cls, text):
        def number(name):
            return int(field(text, name, "0"))

        started = field(text, "SlurmdStartTime", "None")
        return cls(field(text, "State"),
                   0 if started == "None" else int(time.mktime(time.strptime(started, "%Y-%m-%dT%H:%M:%S"))),
                   (number("CPUTot"), number("ThreadsPerCore"), field(text, "CoreSpecCount")),
                   gres_counts(field(text, "GresUsed")) + Counter(mem=number("AllocMem"), cpu=number("CPUAlloc")),
                   gres_counts(field(text, "Gres")) + Counter(mem=number("RealMemory") - number("MemSpecLimit")),
                   field(text, "Reason"))

    @property
    def out(self):
        """sledger's own drain is a shield, and no harm."""
        return bool(re.search("INVALID|DOWN|NOT_RESPONDING", self.state)) or "DRAIN" in self.state and self.reason != "sledger:"


class View:
    def __init__(self, cluster):
        lines = cluster.run("scontrol", "-a", "-o", "-d", "show", "node").splitlines()
        self.nodes = {field(line, "NodeName"): Node.parse(line) for line in lines if line.startswith("NodeName=")}
        self.jobs = {}

    @classmethod
    def with_jobs(cls, cluster):
        """Of a moment in which no job moved."""
        def read_jobs():
            lines = cluster.run("scontrol", "-a", "-o", "-d", "show", "job").splitlines()
            return {int(field(line, "JobId")): Job.parse(line) for line in lines if line.startswith("JobId=")}

        jobs = read_jobs()
        while True:
            view = cls(cluster)
            view.jobs = read_jobs()
            if view.jobs == jobs:
                return view
            jobs = view.jobs


def harm_to_jobs(before, after):
    for number, job in before.jobs.items():
        later = after.jobs.get(number)
        if not job.active:
            continue
        if not later or not later.active or later.restarts > job.restarts:
            yield "jobs_ended", number
        elif job.state in HOLDING and set(job.shares) - set(later.shares) or \
                later.state == "PENDING" and later.held and not job.held:
            yield "jobs_hurt", number


def held_on(name, before, after):
    """A start can garble a job's record, so one that went on holds what it held before."""
    held = Counter()
    for number, job in after.jobs.items():
        earlier = before.jobs.get(number)
        if job.state in HOLDING and name in job.shares:
            went_on = earlier and earlier.state in HOLDING and earlier.restarts == job.restarts
            share = (earlier if went_on else job).shares[name]
            held += share - Counter(cpu=share["cpu"] if job.state == "SUSPENDED" else 0)
    return held


def harm_to_nodes(before, after):
    for name, node in after.nodes.items():
        if "FUTURE" in node.state:
            continue
        if node.out and not (name in before.nodes and before.nodes[name].out):
            yield "node_drained", name
        if "INVALID" in node.state:
            continue
        held = held_on(name, before, after)
        for resource in set(held) | set(node.used):
            if resource != "cpu" and held[resource] > node.capacity[resource]:
                yield "overcommit", name
            if held[resource] != node.used[resource] and (resource != "cpu" or node.cores == before.nodes.get(name, node).cores):
                yield "miscount", name


def harms(before, after, failed_slurmds):
    """Pairs of an effect, as preflight names it, and a job or a node."""
    return {*harm_to_jobs(before, after), *harm_to_nodes(before, after),
            *(("node_drained", name) for name in failed_slurmds)}


def hidden_miscounts(cluster, before, after):
    """A running job's cores can cover those that are charged by mistake, until it ends."""
    running = [number for number, job in after.jobs.items() if job.state == "RUNNING"]
    if running:
        cluster.attempt("scancel", *running)
    return {harm for harm in harm_to_nodes(before, View.with_jobs(cluster)) if harm[0] == "miscount"}


def stranded(cluster, before):
    """Each job that was waiting gets the emptied cluster to itself. All of them could start on the first files."""
    now = View.with_jobs(cluster)
    waiting = {job.leader for number, job in now.jobs.items()
               if job.state == "PENDING" and number in before.jobs and before.jobs[number].state == "PENDING"
               and job.leader in now.jobs and now.jobs[job.leader].active}
    # The holds come first, or a waiting job would start in the room that is made.
    for number in waiting:
        cluster.attempt("scontrol", "hold", number)
    # One that started just before its hold has shown that it can.
    waiting = {number for number in waiting if "PENDING" in cluster.job_state(number)}
    for number in {job.leader for job in now.jobs.values() if job.active} - waiting:
        cluster.attempt("scancel", number)
    for name, node in now.nodes.items():
        if node.reason == "sledger:":
            cluster.attempt("scontrol", "update", f"NodeName={name}", "State=UNDRAIN")
    # A reservation ends, so it only delays a job.
    for name in re.findall(r"ReservationName=(\S+)", cluster.scontrol("show reservation")):
        cluster.attempt("scontrol", "delete", f"ReservationName={name}")
    cluster.attempt("scancel", "--state=RUNNING")
    cluster.attempt("scancel", "--state=SUSPENDED")
    patience = START_SECONDS + DEFAULT_BACKFILL_SECONDS * ("bf_interval" not in cluster.scontrol("show config"))
    for number in sorted(waiting):
        cluster.attempt("scontrol", "update", f"JobId={number}", "StartTime=now")
        cluster.attempt("scontrol", "release", number)
        deadline = time.monotonic() + patience
        while not (started := "RUNNING" in cluster.job_state(number)) and time.monotonic() < deadline:
            time.sleep(2)
        if not started:
            yield "jobs_hurt", number
        cluster.attempt("scancel", number)
