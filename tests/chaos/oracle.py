"""Compares the nodes' counters with what jobs were given, and keeps the life of each difference."""

import time
from collections import Counter
from dataclasses import dataclass, field

from . import blame
from .layout import MEMORY
from .memory import Memory
from .records import SHARED, Amount, gres_amounts

# The other kinds are what jobs hold, which is the harm that a drift does.
DRIFT_KINDS = ("undercount", "leak", "wrong_devices", "lost_capacity")


@dataclass(frozen=True)
class Difference:
    controller: int
    truth: int
    missing: frozenset = frozenset()  # devices or types that the counter has too little of
    extra: frozenset = frozenset()
    exact: bool = True

    @property
    def gap(self):
        return self.controller - self.truth, self.missing, self.extra

    def is_worse_than(self, other):
        return abs(self.gap[0]) > abs(other.gap[0]) or (
            abs(self.gap[0]) == abs(other.gap[0]) and len(self.missing | self.extra) > len(other.missing | other.extra))


@dataclass(eq=False)
class Drift:
    node: str
    resource: str
    kind: str
    difference: Difference
    operation: str
    began: float  # no later than it truly did
    ended: float = None
    culprits: set = field(default_factory=set)
    why: str = ""

    @property
    def key(self):
        return self.node, self.resource, self.kind

    def __str__(self):
        places = "".join(f", {word} {sorted(places)}" for word, places in
                         [("without", self.difference.missing), ("with", self.difference.extra)] if places)
        return (f"{self.kind} of {self.resource} on {self.node} after {self.operation}: controller "
                f"{self.difference.controller}{places}, true {self.difference.truth}; culprit among "
                f"{sorted(self.culprits)} ({self.why})")


@dataclass
class Comparison:
    differences: dict = field(default_factory=dict)  # (node, resource, kind): Difference
    unshown: dict = field(default_factory=dict)  # (node, resource): why Slurm does not show whether it is right
    doubled_cores: set = field(default_factory=set)  # nodes where two running jobs have one core

    def outline(self):
        return {key: difference.gap for key, difference in self.differences.items()}, self.unshown


class Oracle:
    def __init__(self, layout):
        self.layout = layout
        self.memory = Memory(layout)
        self.nodes = {}
        self.comparison = Comparison()
        self.compared_at = time.time()
        self.drifts = []
        self.open = {}
        self.unshown_times = []  # (node, resource, reason, from, until)
        self.doubled_times = []  # (node, from, until)
        self.agreed_step = Counter()  # (node, resource): the last step after which it was exactly right
        self.rebuilt_step = 0

    def note_rebuild(self):
        self.rebuilt_step = self.memory.step
        self.memory.note_rebuild()

    def compare(self, nodes):
        comparison = Comparison()
        for name in self.layout.nodes:
            node, holders = nodes[name], self.memory.holders(name)
            resources = ["mem", "cpu", *gres_amounts(self.layout.gres(name))]
            if any(not run.trusted and name in run.record.nodes for run in self.memory.holders()):
                comparison.unshown |= {(name, resource): "job resized unseen" for resource in resources}
                continue
            self.compare_memory(node, holders, comparison)
            self.compare_cpus(node, holders, comparison)
            for resource in resources[2:]:
                if not node.registered:
                    comparison.unshown[name, resource] = "node not registered"
                elif any(resource in run.blank for run in holders):
                    comparison.unshown[name, resource] = "job's record shows none"
                else:
                    self.compare_gres(node, resource, holders, comparison)
        return comparison

    @staticmethod
    def compare_memory(node, holders, comparison):
        truth = sum(run.shares[node.name].memory for run in holders)
        if node.memory != truth:
            kind = "undercount" if node.memory < truth else "leak"
            comparison.differences[node.name, "mem", kind] = Difference(node.memory, truth)
        if truth > MEMORY:
            comparison.differences[node.name, "mem", "overcommit"] = Difference(MEMORY, truth)

    def compare_cpus(self, node, holders, comparison):
        def union(*states):
            cpus = set().union(*(run.shares[node.name].cpus for run in holders if run.cores in states))
            return min(len(cpus), self.layout.usable_cpus(node.name))

        least, most = union("held"), union("held", "either")
        if node.cpus < least:
            comparison.differences[node.name, "cpu", "undercount"] = Difference(node.cpus, least, exact=least == most)
        elif node.cpus > most:
            comparison.differences[node.name, "cpu", "leak"] = Difference(node.cpus, most, exact=least == most)
        elif least != most:
            comparison.unshown[node.name, "cpu"] = "suspended by both gang and admin"
        running = [run for run in holders if run.record.state == "RUNNING"]
        for cpu in set().union(*(run.shares[node.name].cpus for run in running)):
            if not self.layout.allows_on_one_core([run.record.partition for run in running if cpu in run.shares[node.name].cpus]):
                comparison.doubled_cores.add(node.name)

    def held(self, node, resource, holders):
        amounts = [run.shares[node].amount(resource) for run in holders]
        return Amount(sum(amount.count for amount in amounts), sum((amount.devices for amount in amounts), Counter()),
                      sum((amount.types for amount in amounts), Counter()))

    def hides_devices(self, name, resource):
        """Whether a job that lost a node holds devices there that GresUsed shows only as a count."""
        if name not in self.layout.nodes or not (resource or "").startswith("gres/"):
            return False
        shown = gres_amounts(self.nodes[name].gres_used, True).get(resource, Amount())
        return shown.form == "count" and any(run.lost_step and run.shares[name].amount(resource).devices
                                             for run in self.memory.holders(name))

    def text_may_be_stale(self, node, resource):
        """GresUsed without devices is cached, and only charging or releasing that GRES there renews it."""
        return self.rebuilt_step and not any(
            node in run.ever and run.ever[node].amount(resource).count
            and (run.last_step if node in run.shares else run.lost_step.get(node, run.last_step)) >= self.rebuilt_step
            for run in self.memory.runs.values())

    def compare_gres(self, node, resource, holders, comparison):
        def differ(kind, difference):
            comparison.differences[node.name, resource, kind] = difference

        shown = gres_amounts(node.gres_used, True).get(resource, Amount())
        held = self.held(node.name, resource, holders)
        capacity = gres_amounts(node.gres).get(resource, Amount()).count
        configured = gres_amounts(self.layout.gres(node.name))[resource].count
        # Only craynetwork has its count changed by an operation.
        if capacity < configured and resource != "gres/craynetwork":
            differ("lost_capacity", Difference(capacity, configured))
            capacity = configured
        if held.count > capacity:
            differ("overcommit", Difference(capacity, held.count))
        if resource == "gres/gpu":
            shared = {device for name in SHARED for device in self.held(node.name, name, holders).devices}
            if twice := frozenset(device for device, jobs in held.devices.items() if jobs > 1 or device in shared):
                differ("double_booked", Difference(0, 0, twice))

        if shown.form == "indexes":
            # A bitmap, in which shards and MPS count as the devices that they are on.
            truth = len(held.devices) if resource in SHARED else held.count
            wanted, given = Counter(set(held.devices)), shown.devices
        elif shown.form == "units":
            truth, wanted, given = held.count, held.devices, shown.devices
        elif shown.types and sum(held.types.values()) == held.count:
            truth, wanted, given = held.count, held.types, shown.types
        else:
            truth, wanted, given = held.count, Counter(), Counter()
        difference = Difference(shown.count, truth, frozenset(wanted - given), frozenset(given - wanted),
                                exact=shown.form != "indexes" or resource not in SHARED)
        if shown.form == "count" and shown.count > truth and self.text_may_be_stale(node.name, resource):
            comparison.unshown[node.name, resource] = "cached text"
        elif shown.count != truth:
            differ("undercount" if shown.count < truth else "leak", difference)
        elif difference.missing or difference.extra:
            differ("wrong_devices", difference)

    def accept(self, nodes, comparison, operation, rebuilt, midway=False):
        """Takes a comparison made at a settled moment, which is `midway` if more is to come in this step.
        Returns the new drifts, and those that grew."""
        now, new, grown = time.time(), [], []
        for key, drift in list(self.open.items()):
            drift.culprits |= blame.joiners(self.memory, drift)
            if key not in comparison.differences and comparison.unshown.get(key[:2]) != "node not registered":
                drift.ended = now
                del self.open[key]
        # Drifts first, since the harm that they do has their culprits.
        for key, difference in sorted(comparison.differences.items(), key=lambda item: item[0][2] not in DRIFT_KINDS):
            drift = self.open.get(key)
            if not drift:
                drift = self.open[key] = Drift(*key, difference, operation, self.compared_at)
                self.drifts.append(drift)
                new.append(drift)
            elif difference.is_worse_than(drift.difference):
                grown.append(drift)
            moved = drift in new or difference.gap != drift.difference.gap or rebuilt
            drift.difference = difference
            if moved:
                culprits, why = blame.culprits(self, drift, rebuilt)
                drift.culprits |= culprits
                drift.why = drift.why or why
            else:
                drift.culprits |= blame.repeaters(self.memory, drift)
        self.unshown_times += [(*key, why, self.compared_at, now) for key, why in
                               (self.comparison.unshown | comparison.unshown).items()]
        self.doubled_times += [(node, self.compared_at, now) for node in
                               self.comparison.doubled_cores | comparison.doubled_cores]
        wrong = {key[:2] for key in comparison.differences if key[2] in DRIFT_KINDS} | set(comparison.unshown)
        for name in self.layout.nodes:
            for resource in ["mem", "cpu", *gres_amounts(self.layout.gres(name))]:
                if (name, resource) not in wrong and not midway:
                    self.agreed_step[name, resource] = self.memory.step
        self.nodes, self.comparison, self.compared_at = nodes, comparison, now
        return new, grown

    def describe(self, node):
        lines = [str(self.nodes[node])]
        for run in self.memory.runs.values():
            if node in run.ever and (run.holds or run.last_step >= self.memory.step - 3 or
                                     any(run.id in drift.culprits for drift in self.open.values())):
                shown = run.record.shares.get(node)
                lines.append(f"{run}: {run.ever[node]}" + " (node lost)" * (node not in run.shares)
                             + f" (record now: {shown})" * (run.holds and node in run.shares and shown != run.ever[node]))
        return lines + [str(drift) for drift in self.open.values() if drift.node == node]
