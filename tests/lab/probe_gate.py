"""Holds what sledgerd asks of its probe, so that a test can act in the middle of a repair or a guard."""

from .cluster import wait_for
from .sidecar import install

GATE = """#!/bin/sh
wait_at() {{ while [ -e {dir}/hold-$1 ] && [ -d /proc/$PPID ]; do touch {dir}/held-$1; sleep 0.1; done; [ -d /proc/$PPID ] || exit; }}
while read -r line; do
    case $line in
    *'"act"'*)
        wait_at action
        if [ -e {dir}/hold-answer ]; then echo "$line" | {probe} >/dev/null; wait_at answer; exit; fi
        [ ! -e {dir}/hold-audit ] || touch {dir}/hold-read;;
    *) wait_at read;;
    esac
    echo "$line"
done | {probe}"""


class ProbeGate:
    """Start the daemon with `program=gate.daemon`. What can be held: an "action", its "answer", the "audit" that
    follows an action, or any "read"."""

    def __init__(self, cluster):
        self.dir = cluster.dir
        self.daemon = install(cluster) / "sbin/sledgerd"
        probe, = install(cluster).glob("libexec/sledger/sledger-probe-*")
        cluster.write(str(probe), GATE.format(dir=self.dir, probe=probe.rename(self.dir / "probe")), 0o755)

    def hold(self, what):
        (self.dir / f"hold-{what}").touch()

    def wait_held(self, what):
        wait_for(f"a held {what}", (self.dir / f"held-{'read' if what == 'audit' else what}").exists, 60)

    def open(self):
        for path in [*self.dir.glob("hold-*"), *self.dir.glob("held-*")]:
            path.unlink()
