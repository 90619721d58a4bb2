"""One cluster's life: operations, a look at the counters after each, and sledger's part in it.

The oracle reads nodes and jobs in separate calls, while jobs also start and turn by themselves:

    oracle: nodes ............ jobs        the job looks uncounted
    slurmctld:    starts a job

So a comparison that differs from the last is believed only when it repeats between equal job lists."""

import re
import shutil
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

from lab.cluster import RELEASE
from lab.sidecar import Sidecar

from . import script
from .choice import STARTS_CONTROLLER, Chooser
from .driver import ControllerDied, Driver, eventually
from .judge import INTERVAL, Judge, brief, hazard_name
from .oracle import DRIFT_KINDS, Oracle
from .score import Event, Score
from .script import REBUILDS

STORY_LINES = 14
NODE_OPERATIONS = ("fail_node", "return_node", "change_count")
# These overwrite what a job was given. Here jobs live for moments, so sledger is first given a round to read them.
RESIZES = ("shrink", "expand", "fail_node")
# These are carried out some time after the command has returned.
DELAYED_SECONDS = {"end": 3, "submit_batch": 0.3, "lower_memory": 2}


@dataclass(frozen=True)
class Settings:
    repair: bool = False
    sledger: bool = True
    keep: Path = None  # a folder for the logs and sledger's recording


@dataclass(frozen=True)
class Entry:
    time: float
    operation: script.Operation
    nodes: set  # that it touched; None for all
    remark: str

    def __str__(self):
        return f"{time.strftime('%T', time.localtime(self.time))} {self.operation}{self.remark}"


class Episode:
    def __init__(self, layout, settings):
        self.layout, self.settings, self.repair = layout, settings, settings.repair
        self.oracle = Oracle(layout)
        self.memory = self.oracle.memory
        self.score = Score()
        self.operations = []
        self.story = []
        self.unwatched_repairs = []  # (from, until): two looks with an operation and a repair between them
        self.judge = None

    def count(self, operation, column):
        self.score.counts[operation, column] += 1

    def operation_at(self, moment):
        return next((entry.operation.kind for entry in reversed(self.story) if entry.time < moment + 1), "none")

    def note(self, category, operation, sort, text, node=None):
        story = [entry for entry in self.story if entry.nodes is None or node in entry.nodes or node is None]
        details = [f"cluster: {self.layout}", *map(str, story[-STORY_LINES:])]
        if node in self.layout.nodes:
            details += [f"oracle: {line}" for line in self.oracle.describe(node)]
            if self.judge and category != "drift":
                details += [f"sledger: {line}" for line in self.judge.describe(node)]
        self.count(operation, category)
        self.score.events.append(Event(category, sort, text, len(self.operations), details))

    def settled(self):
        outline = self.oracle.comparison.outline()
        for attempt in range(100):
            nodes = self.driver.nodes()
            moved = self.memory.take(self.driver.jobs())
            comparison = self.oracle.compare(nodes)
            if comparison.outline() == outline and (attempt == 0 or not moved):
                return nodes, comparison
            outline = None if moved else comparison.outline()
            time.sleep(0.02 * attempt)
        raise AssertionError("the cluster never rests")

    def look(self, operation="none", rebuilt=False, midway=False):
        """Returns the drifts that are new or have grown."""
        nodes, comparison = self.settled()
        repaired = self.driver.rebuilds_logged() and self.repair and not rebuilt
        if repaired:
            if operation != "none":
                self.unwatched_repairs.append((self.oracle.compared_at, time.time()))
            self.memory.step += 1
            self.oracle.note_rebuild()
            nodes, comparison = self.settled()
        name = operation if not repaired else "repair: rebuild" if operation == "none" else f"{operation}+repair"
        new, grown = self.oracle.accept(nodes, comparison, name, rebuilt or repaired, midway)
        if self.judge:
            self.judge.unjudged += new
        for drift in new:
            if drift.kind in DRIFT_KINDS:
                self.note("drift", name, f"{drift.kind} {drift.resource} after {name} ({drift.why})", str(drift), drift.node)
        harmed = [drift for drift in new + grown if drift.kind in DRIFT_KINDS]
        if repaired and harmed:
            self.note("repair_damage" if operation == "none" else "aside", name,
                      f"{harmed[0].kind} {harmed[0].resource} after {name} ({harmed[0].why})", str(harmed[0]), harmed[0].node)
        if self.repair:
            self.check_drains(nodes, operation)
        return harmed

    def check_drains(self, nodes, operation):
        drained = {name for name, node in nodes.items() if node.reason.startswith("sledger")}
        for name in drained - self.drained:
            if any(drift.node == name and drift.resource != "cpu" and time.time() - (drift.ended or time.time()) < 5
                   for drift in self.oracle.drifts):
                continue
            if "kill_9" in operation and name in self.ever_drained:
                verdict = "aside", "a crash brought back a drain that had been lifted"
            elif any(node == name and resource != "cpu" for node, resource in self.oracle.comparison.unshown):
                verdict = "aside", "drained for a counter that Slurm does not show"
            else:
                verdict = "repair_damage", "a sound node was drained"
            self.note(verdict[0], "repair: drain", verdict[1], str(nodes[name]), name)
        self.drained = drained
        self.ever_drained |= drained

    def perform(self, operation):
        """Reads only jobs afterwards, as reading the nodes is enough to avert some of Slurm's faults."""
        kind, before, began = operation.kind, self.memory.jobs, time.time()
        named = re.search(r"-J (\w+)", operation.command) or re.search(r"\$(j\w+)", operation.command)
        target = named and named[1]
        self.operations.append(operation)
        self.memory.note_command(operation.command)
        refusal = self.driver.perform(operation.command, before)

        def target_in(jobs):
            return next((job for job in jobs.values() if job.name == target), None)

        def has_moved():
            self.memory.take(self.driver.jobs(), kind, target)
            job = target_in(self.memory.jobs)
            return job != target_in(before) and (kind != "submit_batch" or job.holds)

        if kind in REBUILDS:
            logged = not refusal and eventually(self.driver.rebuilds_logged, 10)
            refusal = refusal or (None if logged else "no rebuild was logged")
            self.driver.look_for_spares()
            if kind == "reconfigure" and RELEASE >= 2311:
                self.driver.outages.append((began, time.time()))
        eventually(has_moved, 0 if refusal else DELAYED_SECONDS.get(kind, 0), 0.15)
        if target and not refusal and target_in(self.memory.jobs) == target_in(before):
            refusal = "the job is as it was"
        moved = [run for run in self.memory.runs.values() if run.changed_step == self.memory.step]
        if self.judge and kind in RESIZES and any(map(self.judge.may_not_have_seen, moved)):
            self.judge.resized_unread.update(run.id for run in moved)
        if kind == "preempt" and not any(run.record.name != target for run in moved):
            kind = "submit"
        nodes = {node for run in moved for node in run.ever} | set(re.findall(r"\bn\d\b", operation.command))
        job = target_in(self.memory.jobs)
        self.story.append(Entry(began, operation, None if kind in REBUILDS else () if refusal and not moved else nodes,
                                f" (refused: {refusal})" if refusal else f" (job {job.id})" if job else ""))
        return kind, refusal

    def step(self, first, following):
        """Does `first` and those that follow it at once, and then looks."""
        hazards, is_rebuild = None, first.kind in REBUILDS
        if is_rebuild:
            if self.judge:
                self.judge.wait_round()
            self.look()
            if self.judge:
                self.judge.check()
                hazards = self.judge.preflight(first.kind)
        elif self.judge and first.kind in RESIZES and any(map(self.judge.may_not_have_seen, self.memory.holders())):
            self.judge.wait_round()
            self.look()
        if self.repair:
            self.look()
        nodes_before, operation, done, harmed_at_once = self.oracle.nodes, first, [], []
        latecomers, held, logged = set(), {run.id for run in self.memory.holders()}, self.driver.cluster.log.stat().st_size
        self.memory.step += 1
        while True:
            kind, refusal = self.perform(operation)
            done.append((kind, refusal))
            if kind in REBUILDS and not refusal:
                self.oracle.note_rebuild()
                if kind != "kill_9":
                    latecomers = {run.id for run in self.memory.holders() if run.first_step == self.memory.step}
                if kind in STARTS_CONTROLLER:
                    # Nodes take seconds to register, in which a new job can cover what the start left out.
                    harmed_at_once = self.look(kind, rebuilt=True, midway=True)
            if not (operation := following(operation.kind)):
                break
            self.memory.take(self.driver.jobs())
        rebuilt = is_rebuild and not done[0][1]
        effective = [kind for kind, refusal in done if not refusal]
        harmed = []
        if first.kind in STARTS_CONTROLLER:
            if self.repair and len(done) > 1:
                # sledger can repair what these operations did before the nodes have registered.
                harmed = self.look("+".join(effective) or "none", rebuilt, midway=True)
            self.driver.wait_registered()
            self.memory.take(self.driver.jobs())
            for run in self.memory.runs.values():
                if self.memory.step in (run.first_step, *run.lost_step.values()) or (
                        len(done) > 1 and not run.holds and run.changed_step == self.memory.step):
                    run.marks.add("moved_before_registration")
        harmed += self.look("+".join(effective) or "none", rebuilt)
        for kind, refusal in done:
            idle = refusal or (kind in NODE_OPERATIONS and self.oracle.nodes == nodes_before)
            self.count(kind, "idle" if idle else "done")
        if rebuilt and self.judge:
            alone = bool(harmed_at_once) or len(effective) == 1
            orphans = self.driver.jobs_without_partition(logged)
            if hazards == [] and orphans & held:
                self.note("damage", first.kind, "jobs ended with their partition", f"preflight passed, and jobs {orphans & held} ended")
            elif any(orphans & set(hazard["jobs"]) for hazard in hazards or [] if hazard["effect"] == "jobs_ended"):
                self.count(first.kind, "refused")
            else:
                self.judge_preflight(first.kind, hazards, harmed_at_once + harmed, alone, latecomers)
        if self.judge and self.judge.unjudged:
            self.judge.check()
            if self.repair:
                self.judge.resume_repair()
                self.judge.wait_round()
                self.look()

    def judge_preflight(self, kind, hazards, harmed, alone, latecomers):
        sort = harmed and f"{harmed[0].kind} {harmed[0].resource} after {kind} ({harmed[0].why})"
        if hazards is None:
            self.note("aside", kind, "preflight could not tell", "preflight ended with status 3")
        elif not hazards and harmed and not alone:
            self.note("aside", kind, f"damage with jobs moving before nodes registered: {sort}", str(harmed[0]), harmed[0].node)
        elif not hazards and harmed and any(drift.culprits & latecomers for drift in harmed):
            self.note("aside", kind, f"damage by a job that started after preflight: {sort}", str(harmed[0]), harmed[0].node)
        elif not hazards and harmed:
            self.note("damage", kind, sort, f"preflight passed, and then: {'; '.join(map(str, harmed))}", harmed[0].node)
        elif hazards:
            self.count(kind, "refused")
            wrong = {drift.key[:2] for drift in self.oracle.open.values() if drift.kind in DRIFT_KINDS}
            if harmed:
                return
            if any(hazard["node"] == node and hazard["resource"] in (resource, None) for hazard in hazards for node, resource in wrong):
                self.count(kind, "redone")
            elif any(self.oracle.hides_devices(hazard["node"], hazard["resource"]) for hazard in hazards):
                self.score.counts[kind, "refused"] -= 1
                self.note("aside", kind, "refused for devices that the counter does not show", "; ".join(map(brief, hazards)))
            else:
                self.note("harmless", kind, "+".join(sorted({f"{hazard_name(hazard)} {hazard['resource']}" for hazard in hazards})),
                          f"{kind} did no harm: " + "; ".join(map(brief, hazards)), hazards[0]["node"])

    def live(self, play):
        with self.layout.cluster() as cluster:
            try:
                self.driver, self.drained, self.ever_drained = Driver(cluster), set(), set()
                if self.settings.sledger:
                    sidecar = Sidecar(cluster, Interval=INTERVAL, AlertProgram=None, AccountingInterval=0,
                                      Repair="auto" if self.repair else "off", RepairInterval=10,
                                      RecordFile=cluster.dir / "recording" if self.settings.keep else None)
                    self.judge = Judge(self, sidecar.start())
                self.look()
                play()
                if self.judge:
                    self.judge.wait_round()
                    self.look()
                    self.judge.check()
                    if self.repair:
                        self.judge.count_repairs()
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
            for name in ("slurm.conf", "gres.conf", "slurmctld.log", "sledgerd.out", "recording"):
                if (cluster.dir / name).exists():
                    shutil.copy(cluster.dir / name, self.settings.keep)
            (self.settings.keep / "script").write_text(script.write(self.layout, self.operations))

    def run(self, seed, count):
        """Until `count` operations have done something."""
        def play():
            chooser = Chooser(seed, self.oracle, self.driver)
            while self.score.total("done") < count:
                assert len(self.operations) < 5 * count + 50, "most operations are refused"
                self.step(chooser.first(), chooser.at_once)
        return self.live(play)

    def replay(self, operations):
        waiting = list(operations)

        def play():
            while waiting:
                self.step(waiting.pop(0), lambda _: waiting.pop(0) if waiting and waiting[0].at_once else None)
        return self.live(play)
