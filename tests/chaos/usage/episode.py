"""One cluster's life: operations, and a look at the counters after each.

The counters are read without the lock on jobs, and the backfill scheduler charges a hetjob for a moment to try it:

    oracle:    jobs ........ counters ........ jobs        the job looks leaked
    slurmctld:       charges a job ....... takes it back

So a comparison that differs from the last is believed only when it repeats."""

import re
import shutil
import time
import traceback

from lab.sidecar import Sidecar

from .. import script
from ..driver import ControllerDied, eventually
from ..episode import Entry
from ..judge import INTERVAL
from ..score import Event, Score
from .choice import BYSTANDERS, RECOUNTS, SACCTMGR, Chooser
from .driver import UsageDriver
from .judge import Judge
from .oracle import Oracle

STORY_LINES = 10
# These are carried out some time after the command has returned.
DELAYED_SECONDS = {"submit": 0.1, "submit_array": 0.1, "preempt": 0.3} | dict.fromkeys(SACCTMGR + BYSTANDERS, 0.2)


def sort_of(drifts, operation):
    return (f"{', '.join(sorted({drift.name for drift in drifts}))} in "
            f"{'+'.join(sorted({drift.subject.scope for drift in drifts}))} after {operation}")


class Episode:
    def __init__(self, site, settings, database=None):
        self.site, self.settings, self.database = site, settings, database
        self.oracle = Oracle()
        self.score = Score()
        self.operations = []
        self.story = []
        self.judge = None

    def count(self, operation, column):
        self.score.counts[operation, column] += 1

    def note(self, category, operation, sort, text, subject=None):
        details = [f"cluster: {self.site}", *map(str, self.story[-STORY_LINES:])]
        if subject:
            details += [f"oracle: {line}" for line in self.oracle.describe(subject)]
            if self.judge and category != "drift":
                details += [f"sledger: {line}" for line in self.judge.describe(subject)]
        self.count(operation, category)
        self.score.events.append(Event(category, sort, text, len(self.operations), details))

    def settled(self):
        outline = self.oracle.outline(self.oracle.differences)
        for attempt in range(200):
            census = self.driver.census()
            if census.steady:
                differences = self.oracle.compare(census)
                if self.oracle.outline(differences) == outline:
                    return census, differences
                outline = self.oracle.outline(differences)
            time.sleep(0.02 * (attempt + 1))
        raise AssertionError("the cluster never rests")

    def look(self, operation="none", named=()):
        """Returns the drifts that are new or have grown, and that sledger owes a finding."""
        before = self.oracle.census.jobs if self.oracle.census else {}
        census, differences = self.settled()
        changes = [job for job in census.jobs.values() if job != before.get(job.id)]
        families = {job.name for job in changes} | set(named)
        everybody = operation in RECOUNTS or operation in SACCTMGR or operation == "partition_qos"
        suspects = {job.id for job in [*before.values(), *census.jobs.values()] if everybody or job.name in families}
        harmed = [drift for drift in self.oracle.accept(census, differences, operation, suspects) if drift.difference.owed]
        if harmed:
            lines = [*map(str, sorted(harmed, key=lambda drift: -len(drift.subject.name))[:6]),
                     *(f"{word} {job}" for each in changes[:4] for word, job in [("was", before.get(each.id)), ("is ", each)] if job)]
            self.note("drift", operation, sort_of(harmed, operation), "\n    ".join(lines), harmed[0].subject)
            if self.judge:
                self.judge.unjudged.append((operation, sort_of(harmed, operation), harmed))
        return harmed

    def step(self, operation, bystander):
        """bystander() may give an operation to follow a fault at once."""
        had_drifts = bool(self.oracle.differences)
        self.perform(operation)
        if self.judge and self.judge.unjudged and (unrelated := bystander()):
            self.perform(unrelated)
        if self.judge and (self.judge.unjudged or (had_drifts and operation.kind in RECOUNTS)):
            self.judge.check()

    def perform(self, operation):
        kind, command, before = operation.kind, operation.command, self.oracle.census
        if kind in RECOUNTS:
            self.look()
            if self.judge:
                self.judge.check()
        self.operations.append(operation)
        if found := re.search(r"-J (\w+)(?: -J (\w+))? [^:]*?-q (\S+)", command):
            self.oracle.qos_of_name[found[2] or found[1]] = found[3]
        began = time.time()
        self.driver.rebuilds_logged()
        refusal = self.driver.perform(command, before.jobs)
        if kind in RECOUNTS and not refusal:
            refusal = None if eventually(self.driver.rebuilds_logged, 20) else "no rebuild was logged"
            self.driver.census()
            self.driver.outages.append((began, time.time()))
        self.story.append(Entry(began, operation, None, f" (refused: {refusal})" if refusal else ""))
        time.sleep(0 if refusal else DELAYED_SECONDS.get(kind, 0))
        self.look(kind, re.findall(r"\$(j\d+)", command))
        self.count(kind, "idle" if refusal else "done")

    def live(self, play):
        with self.site.cluster(self.database) as cluster:
            try:
                self.driver = UsageDriver(cluster)
                if self.settings.sledger:
                    sidecar = Sidecar(cluster, Interval=INTERVAL, AlertProgram=None, AccountingInterval=0,
                                      RecordFile=cluster.dir / "recording" if self.settings.keep else None)
                    self.judge = Judge(self, sidecar.start(seconds=120))
                self.look()
                play()
                if self.judge:
                    self.look()
                    self.judge.check()
                    sidecar.stop()
            except ControllerDied as death:
                self.note("crash", self.operations[-1].kind, str(death), cluster.crash_report())
            except Exception as error:
                self.note("broken", "none", str(error).partition("\n")[0][:100], traceback.format_exc())
            finally:
                cluster.cleanups.pop_all()
                self.save(cluster)
        return self

    def save(self, cluster):
        if self.settings.keep:
            self.settings.keep.mkdir(parents=True, exist_ok=True)
            (self.settings.keep / "story").write_text("".join(f"{entry}\n" for entry in self.story))
            (self.settings.keep / "script").write_text(script.write(self.site, self.operations))
            for name in ("slurm.conf", "slurmctld.log", "sledgerd.out", "recording"):
                if (cluster.dir / name).exists():
                    shutil.copy(cluster.dir / name, self.settings.keep)

    def run(self, seed, count):
        """Until Slurm has accepted `count` operations."""
        def play():
            chooser = Chooser(seed, self.site, self.oracle, self.driver)
            while self.score.total("done") < count:
                assert len(self.operations) < 5 * count + 50, "most operations are refused"
                self.step(chooser.next(), chooser.bystander)
        return self.live(play)

    def replay(self, operations):
        waiting = list(operations)

        def play():
            while waiting:
                self.step(waiting.pop(0), lambda: waiting.pop(0) if waiting and waiting[0].kind in BYSTANDERS else None)
        return self.live(play)
