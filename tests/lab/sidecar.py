"""sledgerd and sledger beside a lab cluster."""

import json
import pwd
import signal
from pathlib import Path

from .cluster import wait_for
from .offline import BUILD, SLEDGER
from .sandbox import rehearsal_folder

SLEDGERD = BUILD / "sbin/sledgerd"


def matching(documents, **fields):
    return [document for document in documents if fields.items() <= document.items()]


def check(cluster, *words):
    """The exit status and JSON of `sledger check`, or of another command that needs no daemon."""
    done = cluster.attempt(SLEDGER, "--json", *(words or ["check"]))
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def install(cluster):
    """The build, installed where every user can run it."""
    prefix = cluster.dir / "prefix"
    if not prefix.exists():
        cluster.run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def as_user(cluster, user, *words):
    account = pwd.getpwnam(user)
    return cluster.attempt(install(cluster) / "bin/sledger", *words, user=account.pw_uid, group=account.pw_gid,
                           extra_groups=[])


class Sidecar:
    """Its AlertProgram appends each alert to a file. At the end it must stop cleanly."""

    def __init__(self, cluster, name="sledgerd", **settings):
        self.cluster = cluster
        self.name = name
        self.socket = cluster.dir / f"{name}.sock"
        self.state = cluster.dir / f"{name}-state"
        self.alert_file = cluster.dir / f"{name}-alerts"
        self.alert_file.touch()
        self.settings = {"StateDir": self.state, "Socket": self.socket, "RehearsalDir": rehearsal_folder(cluster),
                         "AlertProgram": self.set_alert_program(f"cat >> {self.alert_file}")} | settings
        self.write_config()
        cluster.cleanups.callback(self.finish)

    def write_config(self):
        lines = [f"{key}={value}" for key, value in self.settings.items() if value is not None]
        self.config = self.cluster.write(f"{self.name}.conf", "\n".join(lines))

    def set_alert_program(self, command):
        return self.cluster.write(f"{self.name}-alert", f"#!/bin/sh\n{command}", 0o755)

    def spawn(self, *wrapper, program=SLEDGERD):
        self.process = self.cluster.spawn(self.name, *wrapper, program, "-D", "-f", self.config)

    def start(self, *wrapper, audited=True, seconds=30, program=SLEDGERD):
        self.spawn(*wrapper, program=program)
        wait_for("sledgerd", lambda: self.attempt("ping").returncode == 0, seconds)
        if audited:
            wait_for("first audit", lambda: self.stats()["rounds"], seconds)
        return self

    def stop(self):
        status = self.cluster.end(self.name)
        assert status == 0, f"sledgerd exited with {status}:\n{self.output()}"

    def reload(self, **settings):
        """Returns whether the daemon took the new configuration."""
        self.settings |= settings
        self.write_config()
        before = self.output().count(" reloaded")
        self.process.send_signal(signal.SIGHUP)
        wait_for("the reload", lambda: self.output().count(" reloaded") > before)
        return "not reloaded" not in [line for line in self.output().splitlines() if " reloaded" in line][-1]

    def kill(self):
        self.cluster.end(self.name, signal.SIGKILL)

    def finish(self):
        if self.name in self.cluster.processes:
            self.stop()

    def output(self):
        return (self.cluster.dir / f"{self.name}.out").read_text(errors="replace")

    def attempt(self, *words, **options):
        return self.cluster.attempt(SLEDGER, "-f", self.config, *words, **options)

    def text(self, *words):
        return self.cluster.run(SLEDGER, "-f", self.config, *words)

    def ask(self, *words):
        return json.loads(self.text("--json", *words))

    def stats(self):
        return self.ask("show", "stats")["stats"]

    def node(self, name):
        return self.ask("show", "node", name)["nodes"][0]

    def findings(self, **fields):
        """Open and closed."""
        return matching(self.ask("show", "findings", "--all")["findings"], **fields)

    def history(self, *words, **fields):
        return matching(self.ask("history", *words)["history"], **fields)

    def alerts(self, **fields):
        lines = self.alert_file.read_text().split("\n")[:-1]
        return matching([json.loads(line) for line in lines], **fields)

    def wait_finding(self, seconds=30, **fields):
        return wait_for(f"finding {fields}", lambda: self.findings(**fields), seconds, 0.3)[0]

    def wait_alert(self, seconds=30, **fields):
        return wait_for(f"alert {fields}", lambda: self.alerts(**fields), seconds)[0]

    def wait_all_closed(self, seconds=60):
        wait_for("end of all findings", lambda: not self.findings(state="open"), seconds, 0.3)

    def probe_pid(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        return next(int(pid) for pid in children if "sledger-probe" in Path(f"/proc/{pid}/comm").read_text())

    def wait_rounds(self, count=2):
        """With two, a whole round has begun and ended since the call."""
        goal = self.stats()["rounds"] + count
        wait_for(f"{count} rounds", lambda: self.stats()["rounds"] >= goal, 30 + 5 * count, 0.3)
