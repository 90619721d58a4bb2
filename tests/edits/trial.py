"""One edit: what preflight foresees, and what then happens."""

import difflib
import json
import random
import subprocess
import time
from dataclasses import dataclass, field

from lab.cluster import RELEASE, wait_for
from lab.offline import SLEDGER

from . import kinds, truth
from .site import Site

ACTIONS = ["restart"] + ["reconfigure"] * (RELEASE >= 2311)
CONTROLLER_DOWN = ("controller_down", None)
OF_JOBS = ("jobs_ended", "jobs_hurt")


@dataclass
class Trial:
    seed: int
    kind: str
    action: str
    edit: str = ""
    status: int = 0
    answer: dict = field(default_factory=dict)
    real: set = field(default_factory=set)
    log: str = ""

    def foreseen(self):
        return {(hazard["effect"], subject) for hazard in self.answer.get("findings", [])
                for subject in (hazard["jobs"] if hazard["effect"] in OF_JOBS else [hazard["node"]])}

    def is_foreseen(self, effect, subject):
        """A controller that does not start leaves nothing else to tell. A waiting job can take what a miscount frees."""
        foreseen = self.foreseen()
        return ((effect, subject) in foreseen or CONTROLLER_DOWN in foreseen
                or (effect == "overcommit" and ("miscount", subject) in foreseen & self.real))

    def is_called_unchecked(self, effect, subject):
        """A gap covers only the harm that its own words warn of."""
        for gap in self.answer.get("unchecked", []):
            named = subject in gap.get("nodes", []) + gap.get("jobs", [])
            if {"keys": True, "slurmd": effect == "node_drained", "jobs": named, "pending": named and effect == "jobs_hurt",
                    "nodes": named and effect in ("node_drained", "miscount"), "counters": named and effect == "miscount"}.get(gap["what"]):
                return True
        return False

    def missed(self):
        return {harm for harm in self.real if not self.is_foreseen(*harm) and not self.is_called_unchecked(*harm)}

    def imagined(self):
        """The counters of a node that is drained as invalid are not judged."""
        return {(effect, subject) for effect, subject in self.foreseen() - self.real
                if CONTROLLER_DOWN not in self.real and ("node_drained", subject) not in self.real}

    def wanted_status(self):
        effects = {effect for effect, _ in self.foreseen()}
        return 2 if effects & {"jobs_ended", "controller_down"} else int(bool(self.answer["findings"]))

    def outcome(self):
        rehearsal = self.answer.get("rehearsal", {})
        if not rehearsal.get("rehearsed") or self.status != self.wanted_status():
            return "unanswered"
        if self.status and not self.real:
            return "stopped"
        if self.missed():
            return "missed"
        if self.imagined():
            return "overstated"
        if not all(self.is_foreseen(*harm) for harm in self.real):
            return "unchecked"
        return "foreseen" if self.real else "passed"

    def __str__(self):
        said = [hazard["detail"] for hazard in self.answer.get("findings", []) + self.answer.get("unchecked", [])]
        trouble = self.answer.get("error") or self.answer.get("rehearsal", {}).get("reason")
        return "\n    ".join([f"seed {self.seed}, {self.kind}, {self.action}: {self.outcome()}", *self.edit.splitlines(),
                              f"real: {sorted(self.real, key=str)}", f"foreseen: {sorted(self.foreseen(), key=str)}",
                              f"status {self.status} {trouble or ''}", *said, *self.log.splitlines()])


def read_files(site):
    return [f"{path.name}: {line}" for path in sorted(site.etc.iterdir()) for line in path.read_text().splitlines()]


def complaints(site):
    lines = [line[-160:] for path in sorted(site.dir.glob("slurm*.out"))
             for line in path.read_text(errors="replace").splitlines() if "fatal" in line or "INVAL" in line]
    return "\n".join(lines[:4])


def ask_preflight(site):
    """Again if a job has started meanwhile, since the real change must meet the same jobs."""
    before = truth.View.with_jobs(site)
    while True:
        done = site.attempt(SLEDGER, "--json", "preflight", env=site.installed, seconds=600)
        after = truth.View.with_jobs(site)
        if after.jobs == before.jobs:
            return after, done.returncode, json.loads(done.stdout)
        before = after


def run(seed, action, name=None, first_jobs=()):
    trial = Trial(seed, name or kinds.ALL[seed % len(kinds.ALL)], action)
    try:
        play(trial, first_jobs)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        trial.answer = {"error": f"the trial broke off: {error}"}
    return trial


def play(trial, first_jobs):
    seed, name, action = trial.seed, trial.kind, trial.action
    with Site(random.Random(seed), tree=name in kinds.NEEDS_TREE) as site:
        started = int(time.time())
        if name in kinds.PASTS:
            kinds.PASTS[name](site)
        else:
            for request in first_jobs:
                site.job(request)
        site.add_random_jobs()
        wait_for("the second after the start", lambda: int(time.time()) > started)
        files, editor = read_files(site), kinds.Editor(site)
        if name in kinds.PASTS or site.random.random() < 0.2:
            site.random.choice(kinds.BYSTANDERS)(editor)
        if name in kinds.KINDS:
            kinds.KINDS[name](editor)
        trial.edit = "\n".join(line for line in difflib.unified_diff(files, read_files(site), n=0) if line[:2] not in ("@@", "--", "++"))
        before, trial.status, trial.answer = ask_preflight(site)
        failed_slurmds = getattr(site, action)()
        if failed_slurmds is None:
            trial.real = {CONTROLLER_DOWN}
        else:
            after = truth.View.with_jobs(site)
            trial.real = truth.harms(before, after, failed_slurmds) | truth.hidden_miscounts(site, before, after)
        trial.log = complaints(site)
