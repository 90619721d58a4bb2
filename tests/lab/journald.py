"""A private systemd-journald beside a lab cluster."""

import os
import shutil

from . import Unavailable
from .cluster import wait_for

JOURNALD = "/lib/systemd/systemd-journald"


def start_journald(cluster):
    """The folder of its journal, and its socket."""
    if os.geteuid() != 0 or not shutil.which(JOURNALD):
        raise Unavailable("needs root and systemd-journald, for a private one")
    private = cluster.dir / "run"
    (private / "systemd/journal").mkdir(parents=True)
    (private / "etc").mkdir()
    (private / "etc/machine-id").write_text("5" * 32 + "\n")
    (private / "etc/systemd").mkdir()
    (private / "etc/systemd/journald.conf").write_text("[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n")
    cluster.spawn("journald", "unshare", "--mount", "--net", "sh", "-ec",
                  f"mount --bind {private} /run; mount --bind /run/etc /etc; exec {JOURNALD}")
    wait_for("journald", lambda: list(private.glob("log/journal/*/system.journal")))
    return private / "log/journal", str(private / "systemd/journal/socket")
