"""One change, made through guard: what its rehearsal foresees, what then happens, and what its own watch sees."""

import difflib
import json
import random
import subprocess
import time
from dataclasses import dataclass, field

from lab.cluster import wait_for
from lab.offline import SLEDGER

from . import kinds, truth
from .site import AccountedSite, Site

ACTIONS = ["reconfigure", "restart", "command"]
CONTROLLER_DOWN = ("controller_down", None)
REFUSED = ("refused", None)
OF_JOBS = ("jobs_ended", "jobs_hurt")
NEVER_STATUS_0 = ("jobs_ended", "node_drained", "controller_down", "refused")
WATCH_SECONDS = 40
UNKNOWN = 3
# Stands for the real command, which the trial then runs itself.
RELAY = "#!/bin/sh\ntouch {dir}/asked\nuntil [ -e {dir}/answer ]; do sleep 0.5; done\nexit $(cat {dir}/answer)"


@dataclass
class Trial:
    seed: int
    kind: str
    action: str
    edit: str = ""
    guard: dict = field(default_factory=dict)
    real: set = field(default_factory=set)
    leaders: dict = field(default_factory=dict)
    log: str = ""
    error: str = ""
    next_start_fails: bool = False

    @property
    def answer(self):
        return self.guard.get("preflight", {})

    def foreseen(self):
        """Whether a job is stranded is seen only of a whole array or heterogeneous job."""
        return {(hazard["effect"], self.leaders.get(subject, subject) if hazard["subject"] == "jobs stranded" else subject)
                for hazard in self.answer.get("findings", [])
                for subject in (hazard["jobs"] if hazard["effect"] in OF_JOBS else [hazard["node"]])}

    def is_foreseen(self, effect, subject):
        """A controller that does not start leaves nothing else to tell. A waiting job can take what a miscount frees,
        and can need a node that has dropped out."""
        foreseen = self.foreseen()
        return ((effect, subject) in foreseen or CONTROLLER_DOWN in foreseen
                or (effect == "overcommit" and ("miscount", subject) in foreseen & self.real)
                or (effect == "jobs_hurt" and any(harm[0] == "node_drained" for harm in foreseen & self.real)))

    def is_named_as_unchecked(self, effect, subject):
        """Only a node's own scripts and hardware excuse harm, and only where the output has named them."""
        gaps = self.answer.get("unchecked", [])
        named = {node for gap in gaps if gap["what"] == "nodes" for node in gap["nodes"]}
        if effect == "jobs_hurt":
            return any(harm[0] == "node_drained" and self.is_named_as_unchecked(*harm) for harm in self.real)
        return effect == "node_drained" and (subject in named or any(gap["what"] == "slurmd" for gap in gaps))

    def unforeseen(self):
        return {harm for harm in self.real if not self.is_foreseen(*harm) and not self.is_named_as_unchecked(*harm)}

    def imagined(self):
        """The counters of a node that is drained as invalid are not judged."""
        return {(effect, subject) for effect, subject in self.foreseen() - self.real
                if not {CONTROLLER_DOWN, REFUSED, ("node_drained", subject)} & self.real}

    def outcome(self):
        if self.error:
            return "broken"
        # Without a forecast, guard's own status is preflight's.
        status = self.answer["status"] if self.answer else self.guard["status"]
        if self.guard["status"] == 0 and not self.next_start_fails and any(
                harm[0] in NEVER_STATUS_0 or not self.is_foreseen(*harm) for harm in self.real):
            return "unaudited"
        if not self.real:
            return "passed" if status == 0 else "unknown" if status == UNKNOWN else "stopped"
        if status == 0:
            return "missed" if self.unforeseen() else "unchecked"
        if status == UNKNOWN:
            return "untried"
        return "inexact" if self.unforeseen() or self.imagined() else "foreseen"

    def __str__(self):
        said = [item["detail"] for item in self.answer.get("findings", []) + self.answer.get("unchecked", [])]
        trouble = self.error or self.answer.get("rehearsal", {}).get("reason") or ""
        return "\n    ".join([f"seed {self.seed}, {self.kind}, {self.action}: {self.outcome()}", *self.edit.splitlines(),
                              f"real: {sorted(self.real, key=str)}", f"foreseen: {sorted(self.foreseen(), key=str)}",
                              f"preflight {self.answer.get('status')} {trouble}", *said,
                              f"guard {self.guard.get('status')}: {self.guard.get('message')}", *self.log.splitlines()])


def read_files(site):
    return [f"{path.name}: {line}" for path in sorted(site.etc.iterdir()) for line in path.read_text().splitlines()]


def complaints(site):
    lines = [line[-160:] for path in sorted(site.dir.glob("slurm*.out"))
             for line in path.read_text(errors="replace").splitlines() if "fatal" in line or "INVAL" in line]
    return "\n".join(lines[:4])


def run(seed, action=None, name=None, fixed_jobs=(), database=None):
    draw = random.Random(f"kind {seed}")
    name = name or draw.choice(kinds.ALL)
    action = "command" if name in kinds.COMMANDS else action or draw.choice(["reconfigure", "reconfigure", "restart"])
    trial = Trial(seed, name, action)
    arguments = random.Random(seed), name in kinds.NEEDS_TREE
    accounted = name in kinds.OF_DATABASE or database and draw.random() < 0.1
    try:
        with AccountedSite(*arguments, database) if accounted else Site(*arguments) as site:
            site.show_logs = lambda: None
            play(trial, site, change(trial, site, fixed_jobs))
    except (AssertionError, subprocess.TimeoutExpired) as error:
        trial.error = f"the trial broke off: {error}"
    return trial


def change(trial, site, fixed_jobs):
    """Gives the site its jobs and makes the edit. Returns the command."""
    if trial.kind in kinds.PASTS:
        kinds.PASTS[trial.kind](site)
    for request in fixed_jobs:
        (site.submit if "-H" in request else site.job)(request)
    if not fixed_jobs:
        site.add_random_jobs()
    files, editor = read_files(site), kinds.Editor(site)
    if trial.kind in kinds.COMMANDS:
        trial.edit = f"scontrol {kinds.COMMANDS[trial.kind](editor)}"
        return trial.edit.split()
    if trial.kind in kinds.PASTS or site.random.random() < 0.2:
        site.random.choice(kinds.BYSTANDERS)(editor)
    if trial.kind in kinds.EDITS:
        kinds.EDITS[trial.kind](editor)
    trial.edit = "\n".join(line for line in difflib.unified_diff(files, read_files(site), n=0) if line[:2] not in ("@@", "--", "++"))
    return ["systemctl", "restart", "slurmctld"] if trial.action == "restart" else ["scontrol", "reconfigure"]


def play(trial, site, command):
    """--force lets the command run whatever the rehearsal says."""
    relay = site.write(command[0], RELAY, 0o755)
    guard = site.spawn("guard", "sh", "-c", 'exec "$@" > guard.json', "sh", SLEDGER, "-f", site.daemon.config, "guard",
                       "--json", "--yes", "--force", "--timeout=60", "--", relay, *command[1:])
    wait_for("guard's command", lambda: (site.dir / "asked").exists() or guard.poll() is not None, 600, 0.5)
    before = truth.View.with_jobs(site)
    trial.leaders = {number: job.leader for number, job in before.jobs.items()}
    status = site.restart() if trial.action == "restart" else site.run_scontrol(command[1:])
    watched_until = time.monotonic() + WATCH_SECONDS
    if site.answers():
        site.tend_nodes()
    site.write("answer", str(status))
    guard.wait(600)
    trial.guard = json.loads((site.dir / "guard.json").read_text())
    if site.processes["slurmctld"].poll() is None:
        time.sleep(max(watched_until - time.monotonic(), 0))
    trial.real = real_harm(site, before) | ({REFUSED} if status and trial.action != "restart" else set())
    # A reconfigure can take files that are fatal to the next start.
    if not trial.real and CONTROLLER_DOWN in trial.foreseen() and site.restart():
        trial.real = {CONTROLLER_DOWN}
        trial.next_start_fails = True
    trial.log = complaints(site)


def real_harm(site, before):
    if not site.answers():
        return {CONTROLLER_DOWN}
    after = truth.View.with_jobs(site)
    return (truth.harms(before, after, [name for name in site.live if site.slurmd_failures(name)])
            | truth.hidden_miscounts(site, before, after) | set(truth.stranded(site, before)))
