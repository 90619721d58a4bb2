"""What each licence, association and QOS should count, from the jobs' records, and where the controller differs."""

import time
from collections import defaultdict
from dataclasses import dataclass

from lab.cluster import RELEASE
from lab.limits import RUN_MINUTES, license, qos

from .census import user_name
from .choice import RECOUNTS

LEAK, UNDERCOUNT = "usage_leak", "usage_undercount"
# Run minutes are lowered now and then by rules of their own, and a little is left over even where nothing went wrong.
RUN_SLACK_SECONDS = 60
# A remainder of more CPU minutes than this must be reported once no job runs, in an association or a QOS's total.
RUN_REMAINDER_SECONDS = 20 * 60
CLEARED_AFTER_SECONDS = 15


@dataclass(frozen=True)
class Difference:
    controller: int
    least: int
    most: int
    owed: bool = True  # sledger must report it; otherwise it may

    @property
    def kind(self):
        return LEAK if self.controller > self.most else UNDERCOUNT

    @property
    def size(self):
        return self.controller - (self.most if self.kind == LEAK else self.least)

    def __str__(self):
        return f"{self.controller} against {self.least}" + f"..{self.most}" * (self.most != self.least)


@dataclass(eq=False)
class Drift:
    subject: tuple
    resource: str
    difference: Difference
    operation: str
    began: float
    ended: float = None

    @property
    def key(self):
        return self.subject, self.resource, self.difference.kind

    @property
    def name(self):
        """The same for drifts of one nature."""
        word = self.resource.partition("/")[0]
        return f"{self.difference.kind.removeprefix('usage_')} {'TRES' if word in ('cpu', 'mem', 'gres') else word}"

    def __str__(self):
        return f"{self.difference.kind} {self.subject} {self.resource}: {self.difference}"


class Oracle:
    def __init__(self):
        self.census = None
        self.differences = {}
        self.drifts = []
        self.open = {}
        self.looked_at = time.time()
        self.qos_asked = {}  # (id, name), as kill -9 lets an id be used again: the QOS that it named while it waited
        self.qos_of_name = {}  # the same by job name, from the command, for a job that starts at once
        self.vague = set()  # (subject, resource) of which the records give only bounds
        self.ever_vague = set()
        self.suspects = defaultdict(set)  # resource: the jobs that moved when a counter of it drifted, anywhere
        self.parents = defaultdict(set)  # association: those that have been its parent
        self.orphans = []  # (a QOS's subject, from, until) in which a job without an association may have counted
        self.charged = {}  # job id: every subject that it has counted in
        self.harmful_operations = defaultdict(set)  # subject: the kinds of operation that have moved a drift of it
        self.ran_at = {}  # (job id, restarts): when it was first seen to run
        self.cleared_runs = set()  # those that have since run for a while with all their user's rows right

    def remember(self, census):
        before = dict(self.qos_asked)
        for job in census.jobs.values():
            if job.pending and not job.completing:
                self.qos_asked[job.id, job.name] = job.qos
            else:
                self.qos_asked.setdefault((job.id, job.name), before.get((job.array, job.name), self.qos_of_name.get(job.name)))
            if job.live and job.association not in census.associations:
                self.orphans += [(subject, self.looked_at, time.time()) for subject in self.charged.get(job.id, ()) if subject.scope == "qos"]
        for subject, parent in census.associations.values():
            if parent in census.associations:
                self.parents[subject].add(census.associations[parent][0])

    def clear_runs(self, census, differences):
        """A run's record does not tell whether it asked for several QOS, but rows that agree with the records do."""
        unclear = {subject.name.rpartition("=")[2] for subject, resource in differences
                   if "/user=" in subject.name and resource == "submitted"}
        unclear |= {user_name(job.uid) for job in census.jobs.values() if job.live and self.first_qos(job, census) != job.qos}
        for job in census.jobs.values():
            if job.active and user_name(job.uid) in unclear:
                self.ran_at.pop((job.id, job.restarts), None)
            elif job.active and time.time() - self.ran_at.setdefault((job.id, job.restarts), time.time()) > CLEARED_AFTER_SECONDS:
                self.cleared_runs.add((job.id, job.restarts))

    def jobs_of_unknown_qos(self, subject, resource):
        """How many jobs of a QOS's row or total can be counted in another QOS than their records say."""
        if RELEASE < 2411 or subject.scope != "qos" or resource not in ("submitted", "accruing"):
            return 0
        owner = subject.name.partition("/")[2]
        return sum(job.size for job in self.census.jobs.values()
                   if owner in ("", f"user={user_name(job.uid)}", f"account={job.account}")
                   and ("," in (job.qos or "") if job.pending else
                        job.active and resource == "submitted" and (job.id, job.restarts) not in self.cleared_runs))

    def had_orphan(self, subject, moment, slack):
        return any(each == subject and began - slack <= moment <= ended + slack for each, began, ended in self.orphans)

    def totals_over(self, subject):
        if subject.scope == "qos":
            return {qos(subject.name.partition("/")[0])}
        totals = set()
        while above := {parent for each in totals | {subject} for parent in self.parents[each]} - totals:
            totals |= above
        return totals

    def first_qos(self, job, census):
        """Where a job with several QOS is counted as submitted and accruing, even while it runs under another."""
        asked = job.qos if job.pending and "," in (job.qos or "") else self.qos_asked[job.id, job.name]
        if "," not in (asked or ""):
            return job.qos
        return max(asked.split(","), key=lambda name: census.qos.get(name, (-1,))[0])

    @staticmethod
    def lineage(job, census):
        number = job.association
        while number in census.associations:
            subject, number = census.associations[number]
            yield subject

    @staticmethod
    def qos_subjects(job, census, names):
        for name in set(names) & set(census.qos):
            yield from (qos(name), qos(name, account=job.account), qos(name, user=user_name(job.uid)))

    def charges(self, job, census):
        """(subjects, resource, least, most). The amount of nodes is their names."""
        if job.active or job.completing:
            yield from (([license(name)], "license", count, count) for name, count in job.licenses)
        if not job.live:
            return
        lineage, first = list(self.lineage(job, census)), self.first_qos(job, census)
        of_partitions = [census.partition_qos.get(name) for name in job.partition.split(",")]
        # A job whose association has been deleted stays in its QOS until the next recount, and Slurm passes it over from then on.
        sure = bool(lineage)
        yield [*lineage, *self.qos_subjects(job, census, [first, *of_partitions])], "submitted", sure * job.size, job.size
        if job.pending and job.accrue_time:
            # A requeued job keeps the accrue time of its last wait until its Epilog ends, or is given a new one.
            yield [*lineage, *self.qos_subjects(job, census, [first])], "accruing", 0 if job.completing else job.size, job.size
        if not job.active:
            return
        subjects = [*lineage, *self.qos_subjects(job, census, [job.qos, *of_partitions])]
        yield subjects, "jobs", int(sure), 1
        yield subjects, "node", set(job.node_names if sure else ()), set(job.node_names)
        factor = census.qos.get(job.qos, (0, 1))[1]
        least = max(0, job.time_limit * 60 - (time.time() - job.start_time) - RUN_SLACK_SECONDS) * factor
        most = job.time_limit * 60 * factor
        for name, amount in job.amounts.items():
            if name != "node":
                yield subjects, name, sure * amount, amount
            yield subjects, RUN_MINUTES + name, int(sure * amount * least), int(amount * most)

    def compare(self, census):
        """{(subject, resource): difference}."""
        self.remember(census)
        least, most, sure_nodes, nodes = defaultdict(int), defaultdict(int), defaultdict(set), defaultdict(set)
        for job in census.jobs.values():
            for subjects, resource, low, high in self.charges(job, census):
                self.charged.setdefault(job.id, set()).update(subjects)
                for subject in subjects:
                    if resource == "node":
                        for bound, union, names in (least, sure_nodes, low), (most, nodes, high):
                            union[subject] |= names
                            bound[subject, resource] = len(union[subject])
                    else:
                        least[subject, resource] += low
                        most[subject, resource] += high
        differences = {}
        for subject, resource in {*most, *((subject, name) for subject, used in census.counters.items() for name in used)}:
            if subject.scope == "license" and subject not in census.counters:
                continue
            key, counted, owed = (subject, resource), census.counters.get(subject, {}).get(resource, 0), True
            if resource.startswith(RUN_MINUTES):
                owed = (resource == RUN_MINUTES + "cpu" and "=" not in subject.name and not most[subject, "jobs"]
                        and counted > RUN_REMAINDER_SECONDS)
            if not least[key] <= counted <= most[key]:
                differences[key] = Difference(counted, least[key], most[key], owed)
        self.vague = {key for key in most if least[key] != most[key]}
        self.ever_vague |= self.vague
        return differences

    @staticmethod
    def outline(differences):
        """What stays the same while time passes and jobs are counted rightly."""
        return {key: (each.kind, each.owed, key[1].startswith(RUN_MINUTES) or each.size) for key, each in differences.items()}

    def accept(self, census, differences, operation, suspects):
        """Returns the drifts that are new or have grown."""
        now, harmed = time.time(), []
        present = {(*key, difference.kind): difference for key, difference in differences.items()}
        for key in set(self.open) - set(present):
            self.open.pop(key).ended = now
            if operation not in RECOUNTS:  # one fault can make up for another
                self.suspects[key[1]] |= suspects
        for key, difference in present.items():
            drift = self.open.get(key)
            if not drift:
                drift = self.open[key] = Drift(*key[:2], difference, operation, self.looked_at)
                self.drifts.append(drift)
            timed = drift.resource.startswith(RUN_MINUTES)
            before = self.differences.get(key[:2])
            if not before or before.kind != difference.kind or (
                    difference.owed > before.owed if timed else abs(difference.size) > abs(before.size)):
                harmed.append(drift)
            if not before or timed or difference.size != before.size:
                self.suspects[drift.resource] |= suspects
                self.harmful_operations[drift.subject].add(operation)
            drift.difference = difference
        self.clear_runs(census, differences)
        self.census, self.differences, self.looked_at = census, differences, now
        return harmed

    def describe(self, subject):
        return [str(job) for job in self.census.jobs.values()
                if subject in self.charged.get(job.id, ()) and (job.live or job.completing)]
