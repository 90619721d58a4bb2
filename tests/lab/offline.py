"""sledger's commands that need no Slurm."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

BUILD = Path(os.environ.get("SLEDGER_BUILD", Path(__file__).resolve().parents[2] / "build"))
SLEDGER = BUILD / "bin/sledger"
CASES = Path(__file__).resolve().parents[1] / "cases"
ENVIRONMENT = os.environ | {"TZ": "UTC", "SLURM_CONF": "/nonexistent/slurm.conf", "SLEDGER_CONF": ""}


def run(*words, stdin=b"", **environment):
    done = subprocess.run([SLEDGER, *map(str, words)], input=stdin.encode() if isinstance(stdin, str) else stdin,
                          capture_output=True, env=ENVIRONMENT | environment, timeout=120)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode in range(4) and "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done
    return done


def ask(*words, **options):
    """The exit status and the JSON."""
    done = run("--json", *words, **options)
    return done.returncode, json.loads(done.stdout)


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="sledger-") as folder:
        yield Path(folder)


def check_saved(nodes, jobs, function=ask):
    with scratch() as folder:
        for name, text in (("nodes", nodes), ("jobs", jobs)):
            (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return function("check", "--nodes", folder / "nodes", "--jobs", folder / "jobs")


def on_terminal(command, feed):
    """What a command shows on a terminal's standard error, while feed(pipe) writes its input."""
    ours, theirs = os.openpty()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=theirs,
                          env=ENVIRONMENT) as process:
        os.close(theirs)
        feed(process.stdin)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(65536).decode()
