"""Hangs sledgerd's disk, syslog, name server or user directory, through stall.c."""

from contextlib import contextmanager

from .cluster import wait_for
from .offline import BUILD


class Stall:
    """Start the daemon with `daemon.start(*stall.wrapper)`. What it gives to syslog lands in `stall.syslog`."""

    def __init__(self, cluster):
        self.dir = cluster.dir / "stall"
        self.dir.mkdir()
        self.syslog = self.dir / "syslog"
        self.wrapper = ["env", f"LD_PRELOAD={BUILD}/tests/libstall.so", f"STALL_DIR={self.dir}"]

    @contextmanager
    def of(self, what):
        """`what` is "disk", "syslog", "names", "users", or "file-NAME" for the files of that name."""
        (self.dir / f"stall-{what}.reached").unlink(missing_ok=True)
        (self.dir / f"stall-{what}").touch()
        try:
            yield
        finally:
            (self.dir / f"stall-{what}").unlink()

    def wait_reached(self, what, seconds=30):
        wait_for(f"a call that hangs on {what}", (self.dir / f"stall-{what}.reached").exists, seconds)
