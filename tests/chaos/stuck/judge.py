"""Compares sledger's open findings with the oracle's faults, look by look."""

import time
from collections import Counter
from dataclasses import dataclass

STUCK_SECONDS = 8
KINDS = ("stuck_job", "ghost_job", "orphan_step", "stuck_node")
ONLY_SLURMD_TELLS = ("ghost_job", "orphan_step")
FAILURES = ("missed", "false", "not closed", "wrong cause")
# For a finding to open, to get its cause or to close. It is the promise of 90 s, less StuckSeconds=15.
PATIENCE_SECONDS = 75


@dataclass
class Spell:
    """One fault, from the look before it was first seen."""
    began: float
    last_seen: float
    due_from: float  # its beginning, or when sledger could last not have known of it
    cause: str
    cause_agreed: float  # when sledger last gave that cause, or could not have known it


class Judge:
    def __init__(self):
        self.spells = {}
        self.opened = set()
        self.counts = Counter()
        self.failures = {}
        self.last_look = time.monotonic()

    def fail(self, category, key, text=""):
        if (category, key) not in self.failures:
            self.failures[category, key] = f"{time.strftime('%T')} {category}: {key} {text}"
            self.counts[category] += 1

    def follow_faults(self, faults, now):
        for key, cause in faults.items():
            spell = self.spells.get(key)
            if not spell or spell.last_seen < self.last_look:
                spell = self.spells[key] = Spell(self.last_look, now, now, cause, now)
            if cause != spell.cause:
                spell.cause, spell.cause_agreed = cause, now
            spell.last_seen = now

    def judge_finding(self, key, finding, can_ask, now):
        spell = self.spells.get(key)
        if finding["id"] not in self.opened:
            self.opened.add(finding["id"])
            self.counts[f"found {key[0]}"] += 1
            # A sleeping node is lost at once. All else must have lasted, and a look comes after the finding.
            least = 0 if finding["cause"] == "asleep_as_silent" else STUCK_SECONDS - 2
            if not spell or now - spell.began < least or now - spell.last_seen > 20:
                self.fail("false", key, finding["detail"])
        if not spell:
            return
        if now - max(spell.last_seen, spell.due_from) > PATIENCE_SECONDS:
            self.fail("not closed", key, finding["detail"])
        if not can_ask or spell.cause in (None, finding["cause"]):
            spell.cause_agreed = now
        if spell.last_seen == now and now - spell.cause_agreed > PATIENCE_SECONDS:
            self.fail("wrong cause", key, f"{finding['cause']} for {spell.cause}")

    def take(self, faults, findings, askable):
        """`askable` has the nodes whose slurmd is up, and safe to ask. Returns whether a verdict is still awaited."""
        now = time.monotonic()
        self.follow_faults(faults, now)
        open_findings = {(each["kind"], each["node"], None if each["kind"] == "stuck_node" else each["culprit"]): each
                         for each in findings if each["kind"] in KINDS}
        for key, finding in open_findings.items():
            self.judge_finding(key, finding, key[1] in askable, now)
        is_awaited = False
        for key, spell in self.spells.items():
            finding = open_findings.get(key)
            if key[0] in ONLY_SLURMD_TELLS and key[1] not in askable:
                spell.due_from = now
                continue
            if key in faults and finding:
                spell.due_from = now
            if key in faults and not finding and now - spell.due_from > STUCK_SECONDS + PATIENCE_SECONDS:
                self.fail("missed", key, spell.cause)
            has_other_cause = finding and key[1] in askable and spell.cause not in (None, finding["cause"])
            if (key in faults) != bool(finding) or has_other_cause:
                is_awaited |= not any((category, key) in self.failures for category in FAILURES)
        self.last_look = now
        return is_awaited
