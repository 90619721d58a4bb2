"""Rehearsals on a lab cluster, and a look into one while it runs."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from .cluster import PATH, wait_for
from .offline import SLEDGER


def rehearsal_folder(cluster):
    """A RehearsalDir of the cluster's own, so that no other test's rehearsal is waited for or seen."""
    folder = cluster.dir / "rehearsals"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o1777)
    return folder


def configure(cluster, **settings):
    folder = rehearsal_folder(cluster)
    cluster.write("sledger.conf", "\n".join(f"{key}={value}" for key, value in ({"RehearsalDir": folder} | settings).items()))
    return folder


def rehearse(cluster, *words, wrapper=(), program=SLEDGER, **options):
    """The exit status, and the JSON; without that, what it complained of."""
    done = cluster.attempt(*wrapper, program, "--json", "preflight", "--rehearse=yes", *words, **options)
    return done.returncode, done.stdout + done.stderr if done.returncode == 3 else json.loads(done.stdout)


def hurt(result):
    return sorted({job for finding in result["findings"] for job in finding["jobs"]})


def details(result):
    return " | ".join(finding["detail"] for finding in result["findings"])


def wrap_bwrap(cluster, change):
    """An environment in which bwrap first runs this Python on its `words`."""
    (cluster.dir / "wrapped").mkdir(exist_ok=True)
    cluster.write("wrapped/bwrap", f"#!{sys.executable} -I\nimport os, signal, sys\nwords = sys.argv[1:]\n{change}\n"
                  f"os.execv({shutil.which('bwrap', path=PATH)!r}, ['bwrap', *words])", 0o755)
    return {"PATH": f"{cluster.dir}/wrapped:{cluster.env['PATH']}"}


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def status_of(pid):
    """Empty once the process has ended."""
    with contextlib.suppress(OSError):
        status = dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return {} if status["State"].startswith("Z") else status
    return {}


class Held:
    """A preflight that is stopped just as its sandbox starts, so that the copy stays up.
    `words` are --slurm-conf and its file, or none."""

    def __init__(self, cluster, *words):
        self.cluster = cluster
        self.slurm_conf = str(words[1]) if words else cluster.env["SLURM_CONF"]
        # Only the first sandbox: a copy that asks for more hosts is started again.
        cluster.write("hold", "")
        env = wrap_bwrap(cluster, "if os.path.exists('{dir}/hold'): os.remove('{dir}/hold'); os.kill(os.getppid(), signal.SIGSTOP)")
        (cluster.dir / "held.out").unlink(missing_ok=True)
        self.caller = cluster.spawn("held", SLEDGER, "--json", "preflight", "--rehearse=yes", *words, **env)
        try:
            self.copy = wait_for("the copy", lambda: self.find("sledger-copy"), 60)
        except AssertionError as failure:
            raise AssertionError(self.finish()) from failure
        self.root = Path(f"/proc/{self.copy}/root")
        wait_for("an answer of the copy", lambda: not status_of(self.copy) or " is UP" in self.scontrol("ping"), 60)
        assert status_of(self.copy), self.log()

    def log(self):
        return next(self.cluster.dir.glob("rehearsals/*/log")).read_text()

    def find(self, name):
        return next((pid for pid in descendants(self.caller.pid) if status_of(pid).get("Name") == name), None)

    def scontrol(self, words):
        return subprocess.run(["nsenter", f"--target={self.copy}", "--mount", "--root", "--wd", "--net", "--uts", "--pid",
                               "/rehearsal/bin/scontrol", *words.split()], capture_output=True, text=True,
                              env={"PATH": PATH, "SLURM_CONF": self.slurm_conf}).stdout

    def files(self):
        """Every path inside that is not the system's."""
        for folder, folders, names in os.walk(f"{self.root}/"):
            inside = Path("/", Path(folder).relative_to(self.root))
            folders[:] = [name for name in folders if str(inside / name) not in ("/proc", "/dev", "/lib", "/lib64", "/usr/lib", "/usr/lib64")]
            yield from (inside / name for name in names)

    def at(self, path):
        return self.root / str(path).lstrip("/")

    def finish(self):
        """The exit status and the output."""
        self.caller.send_signal(signal.SIGCONT)
        return self.cluster.processes.pop("held").wait(120), (self.cluster.dir / "held.out").read_text()
