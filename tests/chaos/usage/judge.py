"""Holds sledger's findings about usage against the oracle. Those about nodes are the parent's business."""

import time

from lab.limits import RUN_MINUTES, Subject

from .. import judge
from ..judge import POLL_SECONDS, SLACK_SECONDS, brief, diagnoses
from .oracle import LEAK, UNDERCOUNT

# Both limits must pass, so a slow machine fails nothing.
PATIENCE_SECONDS = 15
PATIENCE_ROUNDS = 15
HUNG_SECONDS = 180
# Defects that take a change by an admin. A bystander's change is of the same sort, but touches no live job.
CHANGES_BEHIND = {"partition_qos_changed": {"partition_qos"}, "qos_deleted_under_job": {"delete_qos"},
                  "association_deleted_under_job": {"delete_user", "delete_account"}}


def key_of(finding):
    return Subject(finding["scope"], finding["subject"]), finding["resource"], finding["kind"]


def has_right_amounts(finding, drift):
    unit, difference = 60 if drift.resource.startswith(RUN_MINUTES) else 1, drift.difference
    return (abs(finding["controller"] * unit - difference.controller) < unit
            and finding["ledger_min"] * unit < difference.most + unit and finding["ledger_max"] * unit > difference.least - unit)


def lives(finding, drift, key=None):
    """Whether the finding and the drift were there at the same time."""
    return ((key or drift.key) == key_of(finding) and finding["first_seen"] <= (drift.ended or time.time()) + SLACK_SECONDS
            and finding.get("closed_at", time.time()) + SLACK_SECONDS >= drift.began)


class Judge:
    ask, rounds = judge.Judge.ask, judge.Judge.rounds

    def __init__(self, episode, sidecar):
        self.episode, self.oracle, self.sidecar = episode, episode.oracle, sidecar
        self.findings = []
        self.open = {}
        self.judged = set()  # closed findings that need no second look
        self.faulted = set()  # what has been counted against sledger, so that it is counted once
        self.unjudged = []  # (operation, sort, the drifts that it brought)

    def read_findings(self):
        self.findings = [finding for finding in self.ask("show", "findings", "--all")["findings"]
                         if finding["kind"] in (LEAK, UNDERCOUNT) and finding["id"] not in self.judged]
        self.open = {key_of(finding): finding for finding in self.findings if finding["state"] == "open"}

    def is_never_refunded(self, drift):
        """priority/basic refunds none to a partition's QOS. sledger tells only if a limit is held against them; here none is."""
        return self.episode.site.priority == "basic" and drift.subject.scope == "qos" and drift.resource.startswith(RUN_MINUTES)

    def cannot_be_told(self, drift):
        """Whether several QOS can account for the drift by the oracle's own count, and sledger does not call it verified."""
        if abs(drift.difference.size) > self.oracle.jobs_of_unknown_qos(drift.subject, drift.resource):
            return False
        return any(shown["subject"] == drift.subject.name and shown["reason"] == "several_qos" for shown in self.ask("show", "qos")["qos"])

    def disagreements(self):
        """Between the open findings and the present: (category, drift or finding's id, subject, sort, text, and any drift)."""
        for key, drift in self.oracle.open.items():
            finding = self.open.get(key)
            if not finding and drift.difference.owed and self.is_never_refunded(drift):
                self.fault("aside", drift, drift.subject, "not reported: run minutes of a QOS under priority/basic", str(drift))
            elif not finding and drift.difference.owed:
                yield "missed", drift, drift.subject, f"{drift.name} after {drift.operation}", str(drift), drift
            elif finding and drift.difference.owed and not has_right_amounts(finding, drift):
                yield "false", finding["id"], drift.subject, f"{drift.name} with wrong amounts", f"{brief(finding)}, but {drift}", drift
        for key, finding in self.open.items():
            if key not in self.oracle.open and key[:2] not in self.oracle.vague:
                yield "false", finding["id"], key[0], f"{key[2]} {key[1]} in {key[0].scope} is not closed", brief(finding)

    def fault(self, category, about, subject, sort, text, behind=None):
        if (category, about) not in self.faulted:
            self.faulted.add((category, about))
            if behind and self.cannot_be_told(behind):
                lack = "not reported" if category == "missed" else "amounts not renewed"
                category, sort = "aside", f"{lack}: unverified, and jobs with several QOS can account for it"
            self.episode.note(category, getattr(about, "operation", "none"), sort, text, subject)

    def check(self):
        """Gives sledger time to agree with the oracle, and then counts where it does not."""
        began, since = time.monotonic(), {}
        while True:
            self.read_findings()
            waiting = [each for each in self.disagreements() if each[:2] not in self.faulted]
            if not waiting:
                break
            now = time.monotonic(), self.rounds()
            since = {each[:2]: since.get(each[:2], now) for each in waiting}
            for each in waiting:
                if now[0] - since[each[:2]][0] >= PATIENCE_SECONDS and now[1] - since[each[:2]][1] >= PATIENCE_ROUNDS:
                    self.fault(*each)
            assert now[0] - began < HUNG_SECONDS, "sledgerd makes no rounds, or the cluster never rests"
            time.sleep(POLL_SECONDS)
            self.episode.look()  # jobs start and end by themselves meanwhile
        self.check_diagnoses()
        self.check_findings()

    def drifts_behind(self, finding):
        """A total is the sum of what is below it. Where its own bounds hide a drift, those of a part can show it."""
        own = [drift for drift in self.oracle.drifts if lives(finding, drift)]
        if key_of(finding)[:2] not in self.oracle.ever_vague:
            return own
        return [drift for drift in self.oracle.drifts for total in self.oracle.totals_over(drift.subject)
                if lives(finding, drift, (total, *drift.key[1:]))] + own

    def can_have_struck(self, defect, drifts):
        """Whether the change that the defect takes has moved a drift there. Its harm can also show at a later end or recount."""
        changes = CHANGES_BEHIND.get(defect)
        return not changes or any(changes & self.oracle.harmful_operations[drift.subject] for drift in drifts) or (
            defect != "partition_qos_changed" and any(operation.kind in changes for operation in self.episode.operations))

    def check_findings(self):
        for finding in self.findings:
            subject, resource, kind = key_of(finding)
            drifts = self.drifts_behind(finding)
            if not any(drift.began - SLACK_SECONDS <= finding["first_seen"] for drift in drifts):
                if self.oracle.had_orphan(subject, finding["first_seen"], SLACK_SECONDS):
                    self.fault("aside", finding["id"], subject, "a finding on a QOS with a job that has no association", brief(finding))
                else:
                    self.fault("false", finding["id"], subject, f"{kind} {resource} in {subject.scope}", brief(finding))
            elif innocent := {each.get("culprit") for each in diagnoses(finding)} - {None} - self.oracle.suspects[resource]:
                self.fault("wrong_culprit", finding["id"], subject, drifts[-1].name,
                           f"job {innocent.pop()} is blamed: {brief(finding)}, but {drifts[-1]}")
            elif blamed := [each["defect"] for each in diagnoses(finding) if not self.can_have_struck(each.get("defect"), drifts)]:
                self.fault("wrong_culprit", finding["id"], subject, f"{drifts[-1].name}: {blamed[0]}",
                           f"no such change has harmed it: {brief(finding)}, but {drifts[-1]}")
            if finding["state"] != "open":
                self.judged.add(finding["id"])

    def check_diagnoses(self):
        unjudged, self.unjudged = self.unjudged, []
        for operation, sort, drifts in unjudged:
            found = [finding for finding in self.findings if any(lives(finding, drift) for drift in drifts)]
            if not found and all(map(self.is_never_refunded, drifts)):
                continue
            if not found and not any(("missed", drift) in self.faulted for drift in drifts):
                self.episode.note("aside", operation, f"gone before it could be confirmed: {sort}", str(drifts[0]))
                continue
            self.episode.count(operation, "drifts")
            if any(each.get("defect") for finding in found for each in diagnoses(finding)):
                self.episode.count(operation, "diagnosed")
            elif found:
                self.episode.note("undiagnosed", operation, sort, f"{drifts[0]}; {brief(found[0])}", drifts[0].subject)

    def describe(self, subject):
        return [brief(finding) for finding in self.findings if key_of(finding)[0] == subject][-6:]
