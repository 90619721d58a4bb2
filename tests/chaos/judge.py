"""Holds sledger's findings against the oracle. It is the only part that talks to sledger."""

import json
import time

from lab.cluster import RELEASE

from .oracle import DRIFT_KINDS
from .script import REBUILDS

INTERVAL = 0.5
# A finding takes two reads a second apart. Both limits must pass, so a slow machine fails nothing.
PATIENCE_SECONDS = 4
PATIENCE_ROUNDS = 6
HUNG_SECONDS = 90
POLL_SECONDS = 0.5
# Findings have their times in whole seconds.
SLACK_SECONDS = 1.5
SHOWN_FIELDS = ("id", "state", "kind", "node", "resource", "subject", "controller", "ledger", "cause", "defect", "culprit",
                "candidates", "faults", "triggers", "certainty", "detail", "resolution")


def key_of(finding):
    return finding["node"], finding["resource"], finding["kind"]


def brief(finding):
    return " ".join(f"{name}={finding[name]}" for name in SHOWN_FIELDS if finding.get(name) not in (None, []))


def diagnoses(finding):
    return [finding, *finding.get("faults", [])]


def is_diagnosed(finding, drift):
    return any(each.get("cause", "unknown") != "unknown" and each.get("culprit") in drift.culprits for each in diagnoses(finding))


def hazard_name(finding):
    return finding.get("defect") or finding.get("subject", "").partition(" ")[0]


class Judge:
    def __init__(self, episode, sidecar):
        self.episode, self.oracle, self.sidecar = episode, episode.oracle, sidecar
        self.findings = []
        self.faulted = set()  # what has been counted against sledger, so that it is counted once
        self.unjudged = []  # new drifts
        self.excused = set()
        self.read_until = 0
        self.resized_unread = set()  # jobs that were resized before sledger can be expected to have read them

    def ask(self, *words):
        """While munged or the machine is slow, a request can time out."""
        for _ in range(3):
            done = self.sidecar.attempt("--json", *words)
            if done.returncode == 0:
                return json.loads(done.stdout)
            assert self.sidecar.process.poll() is None, f"sledgerd ended with status {self.sidecar.process.returncode}"
        raise AssertionError(f"sledger {' '.join(words)}: {done.stdout}{done.stderr}")

    def rounds(self):
        return self.ask("show", "stats")["stats"]["rounds"]

    def wait_round(self):
        """Until a whole round has begun and ended."""
        began, goal, deadline = time.time(), self.rounds() + 2, time.monotonic() + HUNG_SECONDS
        time.sleep(INTERVAL)
        while True:
            time.sleep(POLL_SECONDS)
            if self.rounds() >= goal:
                self.read_until = began
                return
            assert time.monotonic() < deadline, "sledgerd makes no rounds"

    def may_not_have_seen(self, run):
        return run.seen_at > max(self.read_until, time.time() - PATIENCE_SECONDS)

    def admits_doubt(self, drift):
        """It cannot know what a job was given that it never read, but must then not call the node verified."""
        return drift.culprits & self.resized_unread and self.ask("show", "node", drift.node)["nodes"][0]["state"] != "verified"

    def lives(self, finding, drift):
        """Whether the finding and the drift were there at the same time."""
        return (drift.key == key_of(finding) and finding["first_seen"] <= (drift.ended or time.time()) + SLACK_SECONDS
                and finding.get("closed_at", time.time()) + SLACK_SECONDS >= drift.began)

    def finding_for(self, drift):
        found = [finding for finding in self.findings if self.lives(finding, drift)
                 and (finding["state"] == "open" or (drift.ended and finding["closed_at"] >= int(drift.began)))]
        return max(found, key=lambda finding: finding["id"], default=None)

    def has_right_amounts(self, finding, drift):
        difference = drift.difference
        if drift.kind == "lost_capacity":
            return (finding["controller"], finding["ledger"]) == (difference.controller, difference.truth)
        if drift.kind not in DRIFT_KINDS or not difference.exact:
            return True
        return finding["controller"] == difference.controller and finding["ledger_min"] <= difference.truth <= finding["ledger_max"]

    def disagreements(self):
        """Between the open findings and the present: (category, what it is about, sort, text)."""
        comparison = self.oracle.comparison
        for drift in self.oracle.open.values():
            finding = self.finding_for(drift)
            if drift.key[:2] in comparison.unshown:
                continue
            if not finding:
                verb = "not reported" if drift in self.unjudged else "no longer reported"
                yield "missed", drift, f"{drift.kind} {drift.resource} {verb} ({drift.why})", str(drift)
            elif not self.has_right_amounts(finding, drift):
                yield "false", finding, f"{drift.kind} {drift.resource} with wrong amounts", f"{brief(finding)}, but {drift}"
        for finding in self.findings:
            key = key_of(finding)
            if (finding["state"] == "open" and finding["kind"] in (*DRIFT_KINDS, "overcommit", "double_booked")
                    and key not in self.oracle.open and key[:2] not in comparison.unshown
                    and not (self.is_about_doubled_cores(finding) and key[0] in comparison.doubled_cores)
                    and self.was_true(finding)):
                yield "false", finding, f"{key[2]} {key[1]} stays open", brief(finding)

    @staticmethod
    def is_about_doubled_cores(finding):
        return finding["resource"] == "cpu" and finding["kind"] in ("overcommit", "double_booked")

    def was_true(self, finding):
        """True, False, or the reason why Slurm does not show it."""
        def around(began, ended):
            return began - SLACK_SECONDS <= finding["first_seen"] <= ended + SLACK_SECONDS

        kind, driver = finding["kind"], self.episode.driver
        if kind == "hazard":
            return True  # judged by the rebuilds that follow
        if kind == "job_inconsistent":
            return any(run.id in finding["jobs"] and (run.altered or not run.trusted) for run in self.oracle.memory.runs.values())
        if kind == "logged_underflow":
            return finding["node"] in driver.underflow_nodes
        if kind == "blind":
            return (any(around(began, ended + PATIENCE_SECONDS) for began, ended in driver.outages)
                    or (self.episode.repair and "repair" in finding.get("subject", "") and "unattended repair stopped"))
        if self.is_about_doubled_cores(finding) and any(node == finding["node"] and around(*times)
                                                        for node, *times in self.oracle.doubled_times):
            return True
        if any(self.lives(finding, drift) for drift in self.oracle.drifts):
            return True
        # On a slow machine sledger can find and cure an operation's drift before the oracle has looked.
        if kind in DRIFT_KINDS and "rebuilt its counters" in (finding.get("resolution") or "") and any(
                int(began) <= finding["first_seen"] <= ended for began, ended in self.episode.unwatched_repairs):
            return "repaired before the oracle looked"
        return next((why for node, resource, why, *times in self.oracle.unshown_times
                     if (node, resource) == key_of(finding)[:2] and around(*times) and why != "node not registered"), False)

    @staticmethod
    def identity(category, about):
        return category, about["id"] if isinstance(about, dict) else about

    def fault(self, category, about, sort, text):
        if self.identity(category, about) in self.faulted:
            return
        self.faulted.add(self.identity(category, about))
        if isinstance(about, dict):
            drifts = [drift for drift in self.oracle.drifts if self.lives(about, drift)]
            self.episode.note(category, drifts[0].operation if drifts else self.episode.operation_at(about["first_seen"]),
                              sort, text, about["node"])
        elif self.admits_doubt(about):
            self.excused.add(about)
            self.episode.note("aside", about.operation, f"{about.kind} {about.resource}: job resized unread", text, about.node)
        else:
            self.episode.note(category, about.operation, sort, text, about.node)

    def is_content(self):
        return (all(self.identity(category, about) in self.faulted for category, about, *_ in self.disagreements())
                and all(self.finding_for(drift) or drift.ended for drift in self.unjudged))

    def check(self):
        """Gives sledger time to agree with the oracle, and then counts where it does not."""
        began, first_round, seen = time.monotonic(), None, None
        while True:
            self.findings = self.ask("show", "findings", "--all")["findings"]
            if self.is_content():
                break
            # Jobs start and gang slices turn by themselves meanwhile, and sledger may repair.
            self.episode.look()
            state = self.oracle.comparison.differences, self.oracle.comparison.unshown
            if state != seen:
                seen, since, first_round = state, time.monotonic(), self.rounds()
            elif time.monotonic() - since >= PATIENCE_SECONDS and self.rounds() - first_round >= PATIENCE_ROUNDS:
                self.findings = self.ask("show", "findings", "--all")["findings"]
                break
            assert time.monotonic() - began < HUNG_SECONDS, "sledgerd makes no rounds, or the cluster never rests"
            time.sleep(POLL_SECONDS)
        for disagreement in list(self.disagreements()):
            self.fault(*disagreement)
        self.check_findings()
        self.check_diagnoses()

    def check_findings(self):
        if not all(self.was_true(finding) or ("false", finding["id"]) in self.faulted for finding in self.findings):
            self.episode.look()
        for finding in self.findings:
            truth, name = self.was_true(finding), f"{finding['kind']} {finding['resource'] or ''}".strip()
            if not truth:
                self.fault("false", finding, name, brief(finding))
            elif truth is not True:
                self.fault("aside", finding, f"{name}: {truth}", brief(finding))
            # It came and went while Slurm did not show the counter, so the next drift is not its own.
            if finding["state"] == "closed" and ("aside", finding["id"]) in self.faulted:
                continue
            if drifts := [drift for drift in self.oracle.drifts if self.lives(finding, drift)]:
                guilty = set().union(*(drift.culprits for drift in drifts))
                if innocent := {each.get("culprit") for each in diagnoses(finding)} - guilty - {None}:
                    self.fault("wrong_culprit", finding, f"{name} ({drifts[-1].why})",
                               f"job {innocent.pop()} is blamed: {brief(finding)}, but {drifts[-1]}")

    def check_diagnoses(self):
        found = {drift: self.finding_for(drift) for drift in self.unjudged
                 if drift.kind in DRIFT_KINDS and drift not in self.excused}
        self.unjudged = []
        if any(finding and not is_diagnosed(finding, drift) for drift, finding in found.items()):
            self.wait_round()
            later = {finding["id"]: finding for finding in self.ask("show", "findings", "--all")["findings"]}
            found = {drift: finding if not finding or is_diagnosed(finding, drift) else later[finding["id"]]
                     for drift, finding in found.items()}
        for drift, finding in found.items():
            name = f"{drift.kind} {drift.resource}"
            if not finding and ("missed", drift) not in self.faulted:
                self.episode.note("aside", drift.operation, f"{name}: gone before it could be confirmed", str(drift), drift.node)
                continue
            self.episode.count(drift.operation, "drifts")
            if finding and is_diagnosed(finding, drift):
                self.episode.count(drift.operation, "diagnosed")
            elif finding:
                lack = "cause" if finding["cause"] == "unknown" else "culprit"
                self.episode.note("undiagnosed", drift.operation, f"no {lack} for {name} ({drift.why})",
                                  f"{drift}; {brief(finding)}", drift.node)

    def preflight(self, kind):
        """The hazards to this kind of rebuild, or None if preflight could not tell."""
        triggers = {REBUILDS[kind]} | ({"restart"} if kind == "reconfigure" and RELEASE >= 2311 else set())
        done = self.sidecar.attempt("--json", "preflight")
        assert done.returncode in range(4), f"preflight ended with status {done.returncode}: {done.stderr}"
        if done.returncode == 3:
            return None
        return [finding for finding in json.loads(done.stdout)["findings"]
                if finding["kind"] == "hazard" and triggers & set(finding["triggers"])]

    def count_repairs(self):
        for entry in self.ask("history", "--limit=100000")["history"]:
            if entry["type"] == "repair" and entry["event"] == "done":
                self.episode.count(f"repair: {entry['action']}", "done")

    def resume_repair(self):
        if any(finding["kind"] == "blind" and finding["state"] == "open" for finding in self.findings):
            self.sidecar.attempt("repair", "resume")

    def describe(self, node):
        lines = [brief(finding) for finding in self.findings if finding["node"] == node and
                 finding.get("closed_at", time.time()) > time.time() - 2 * PATIENCE_SECONDS]
        done = self.sidecar.attempt("--json", "show", "node", node)
        for shown in json.loads(done.stdout).get("nodes", []) if done.stdout else []:
            lines.append(f"{shown['state']} {shown['reason'] or ''}: " + "; ".join(
                f"{each['resource']} {each['verdict']} {each['controller']} against {each['ledger_min']}..{each['ledger_max']}"
                for each in shown["resources"]))
        return lines
