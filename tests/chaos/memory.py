"""What each job was given. A job's record is believed when it is first seen, and not afterwards."""

import re
import time
from dataclasses import dataclass, field, replace

from .records import Job, Share, gres_amounts

REQUEST_MARKS = {"type_not_requested": r"--gres=lic:\d", "typed_sharing": r"--gres=(shard|mps):[a-z]"}


@dataclass(eq=False)
class Run:
    """One run of a job, from its start until it ends or is requeued."""
    record: Job
    shares: dict  # node: Share, as given, for the nodes that it still has
    ever: dict = field(default_factory=dict)  # the same, with the nodes that it has lost
    sizes: dict = field(default_factory=dict)  # its shares at each size, as kill -9 can bring one back
    marks: set = field(default_factory=set)  # what has been done to it that is out of the ordinary
    holds: bool = True
    trusted: bool = True  # false if it had been resized before it was first seen
    blank: frozenset = frozenset()  # GRES that it asked for, of which its record has never shown any
    cores: str = "held"  # while suspended also "freed", or "either" where the records cannot tell
    altered: bool = False  # its record has at some time differed from what it was given
    rivals: set = field(default_factory=set)  # ids of the jobs that have wanted the same cores at once
    seen_at: float = field(default_factory=time.time)
    lost_step: dict = field(default_factory=dict)  # node: the step in which it lost that node
    first_step: int = 0
    last_step: int = 0  # in which it held anything
    changed_step: int = 0

    @property
    def id(self):
        return self.record.id

    def __str__(self):
        state = self.record.state + " held" * self.record.held if self.holds else "ended"
        return f"job {self.id} ({self.record.name}) {state} {' '.join(sorted(self.marks))}".strip()


def merged(first, second):
    return Share(first.cpus | second.cpus, first.memory + second.memory, first.gres) if first else second


def total_memory(tres):
    found = re.search(r"mem=([\d.]+)([MG])", tres)
    return float(found[1]) * (1024 if found[2] == "G" else 1) if found else 0


def same_share(given, shown):
    def held(share):
        return {name: (amount.count, amount.devices) for name, amount in gres_amounts(share.gres).items() if amount.count}
    return shown and (given.cpus, given.memory, held(given)) == (shown.cpus, shown.memory, held(shown))


class Memory:
    def __init__(self, layout):
        self.layout = layout
        self.jobs = {}
        self.runs = {}
        self.step = 0
        self.requests = {}  # name of a job: the command that submitted it
        self.lowered = set()  # (name of a job, memory that it was to be lowered to)
        self.expands = {}  # name of a job: name of the job that it is to be merged into

    def holders(self, node=None):
        return [run for run in self.runs.values() if run.holds and (node is None or node in run.shares)]

    def claimed_cpus(self, run, node):
        """Also those that only its record names, which after an expansion can be others."""
        return run.ever[node].cpus | run.record.shares.get(node, run.ever[node]).cpus

    def rivals(self, run):
        """The jobs that slurmctld may be charging with any of this one's cores."""
        return {other.id for node in run.shares for other in self.holders(node)
                if other is not run and (other.cores != "freed" or "released_while_suspended" in other.marks)
                and self.claimed_cpus(run, node) & self.claimed_cpus(other, node)}

    def note_rebuild(self):
        """Of jobs that want the same cores, a rebuild may leave out any, on all of its nodes."""
        for run in self.holders():
            if run.cores == "freed" and run.record.held:
                run.marks.discard("released_while_suspended")
        for run in self.holders():
            run.rivals = self.rivals(run) if run.cores != "freed" or not run.record.held else set()
            if run.rivals:
                run.marks.add("shared_cores_at_rebuild")
            else:
                run.marks -= {"shared_cores_at_rebuild", "resumed_onto_busy_cores"}

    def note_command(self, command):
        if lowering := re.search(r"\$(\w+) MinMemoryNode=(\d+)", command):
            self.lowered.add((lowering[1], int(lowering[2])))
        if name := re.search(r"-J (\w+)", command):
            self.requests[name[1]] = command
            if target := re.search(r"expand:\$(\w+)", command):
                self.expands[name[1]] = target[1]

    def take(self, jobs, kind="", target=None):
        """`kind` is the operation that has just been done, and `target` the name of its job."""
        before, self.jobs = self.jobs, jobs
        donor = next((run for run in self.holders() if kind == "expand" and run.record.name == target), None)
        for run in self.holders():
            job = jobs.get(run.id)
            if not job or not job.holds or job.run != run.record.run:
                run.holds = False
                run.changed_step = self.step
        # New runs first, since one that has just started can be the rival of one that is resumed.
        for job in sorted(jobs.values(), key=lambda job: job.run in self.runs):
            if not job.holds:
                continue
            run = self.runs.get(job.run)
            if not run or (not run.holds and not job.resized and job.shares != run.shares):
                run = self.begin(job)
            elif job != run.record or not run.holds:
                self.follow(run, job, kind, job.name == target, donor)
            run.last_step = self.step
        return before != jobs

    def begin(self, job):
        request = self.requests.get(job.name, "")
        run = Run(job, dict(job.shares), dict(job.shares), {(job.nodes, job.tres): dict(job.shares)},
                  marks={mark for mark, pattern in REQUEST_MARKS.items() if re.search(pattern, request)},
                  trusted=not job.resized and set(job.nodes) == set(job.shares),
                  first_step=self.step, changed_step=self.step)
        asked = {f"gres/{name}" for name in re.findall(r"(?:--gres=|--|,)(gpu|shard|mps|lic|craynetwork)", request)}
        run.blank = frozenset(name for name in asked if not all(share.amount(name).count for share in job.shares.values()))
        run.altered = bool(run.blank)
        if job.state == "SUSPENDED" and "gang" not in self.layout.options:  # kill -9 has brought it back so
            run.cores = "freed"
        self.runs[job.run] = run
        return run

    def follow(self, run, job, kind, is_target, donor):
        old = run.record
        if donor and not donor.holds and self.expands.get(donor.record.name) == job.name and donor.shares:
            run.shares = run.shares | {node: merged(run.shares.get(node), share) for node, share in donor.shares.items()}
            donor.shares = {}
            run.marks.add("expanded")
            donor.marks.add("expanded")
        elif kind == "kill_9":
            run.shares = run.sizes.get((job.nodes, job.tres), run.shares)
        for node, share in run.shares.items():
            # It takes effect once the nodes have answered.
            if (shown := job.shares.get(node)) and shown.memory < share.memory and (job.name, shown.memory) in self.lowered:
                run.shares = run.shares | {node: replace(share, memory=shown.memory)}
                run.marks.add("memory_lowered")
        for node in set(run.shares) - set(job.nodes):
            run.lost_step[node] = self.step
            run.marks.add("shrunk")
        run.shares = {node: share for node, share in run.shares.items() if node in job.nodes}
        run.trusted &= set(run.shares) == set(job.nodes)
        run.ever |= run.shares
        run.sizes[job.nodes, job.tres] = run.shares
        run.altered |= (not all(same_share(share, job.shares.get(node)) for node, share in run.shares.items())
                        or set(job.shares) != set(run.shares)
                        or abs(total_memory(job.tres) - sum(share.memory for share in run.shares.values())) > 11)
        if not run.holds or replace(old, shares=None) != replace(job, shares=None):
            run.changed_step = self.step
        run.holds = True
        run.record = job
        self.follow_cores(run, old, kind if is_target or kind == "kill_9" else "")

    def follow_cores(self, run, old, kind):
        """A job that the scheduler suspends keeps its cores, and one that an admin suspends does not.
        With gang scheduling, one that both have had a hand in may have them or not."""
        job, gang = run.record, "gang" in self.layout.options
        if job.state != "SUSPENDED":
            if run.cores != "held" or kind == "resume":
                run.rivals = self.rivals(run)
                run.marks -= {"resumed_onto_busy_cores", "shared_cores_at_rebuild"}
                run.marks.add("resumed_onto_busy_cores" if run.rivals else "resumed")
            if kind == "resume" and run.cores != "freed":
                run.marks.add("resumed_while_charged")
            run.cores = "held"
        elif not gang:
            run.cores = "freed"
            if not job.held:
                run.marks.add("released_while_suspended")
        elif kind == "suspend" and old.state == "RUNNING" and not self.rivals(run):
            run.cores = "freed"
        elif kind == "suspend" or job.held != old.held or (job.held and run.cores == "held") or (kind and run.cores != "held"):
            run.cores = "either"
            run.marks.add("suspended_by_both")
