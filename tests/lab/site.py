"""A site that is not the lab: hosts that only DNS knows, and users that only a directory knows.

Both are served by a mock in namespaces of this process's own, from which nothing can get out. The
directory is Hesiod, which the C library brings along and which asks DNS."""

import contextlib
import ctypes
import os
import socket
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

from . import Unavailable
from .cluster import PATH

NEW_MOUNTS, NEW_HOST_NAME, NEW_NETWORK = 0x20000, 0x4000000, 0x40000000
ADDRESS, TEXT = 1, 16
FOUND, SERVER_FAILURE, NO_SUCH_NAME = 0, 2, 3
HOST = "ctl1"


class Names:
    """`failing` makes every answer a server failure."""

    def __init__(self):
        self.records = {}
        self.failing = False
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 53))
        threading.Thread(target=self.serve, daemon=True).start()

    def add_host(self, name, address):
        self.records[f"{name}.site.test"] = ADDRESS, socket.inet_aton(address)

    def add_entry(self, entry, *names):
        for name in names:
            self.records[f"{name}.ns.site.test"] = TEXT, bytes([len(entry)]) + entry.encode()

    def add_group(self, name, gid, *members):
        self.add_entry(f"{name}:x:{gid}:{','.join(members)}", f"{name}.group", f"{gid}.gid")

    def add_user(self, name, uid):
        self.add_entry(f"{name}:x:{uid}:{uid}::/tmp:/bin/sh", f"{name}.passwd", f"{uid}.uid")
        self.add_group(name, uid)

    def serve(self):
        while True:
            query, asker = self.socket.recvfrom(4096)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1:at + 1 + query[at]].decode(errors="replace"))
                at += 1 + query[at]
            wanted, = struct.unpack_from("!H", query, at + 1)
            kind, data = self.records.get(".".join(labels), (None, b""))
            result = SERVER_FAILURE if self.failing else FOUND if kind else NO_SUCH_NAME
            answers = int(result == FOUND and kind == wanted)
            self.socket.sendto(query[:2] + struct.pack("!5H", 0x8580 | result, 1, answers, 0, 0) + query[12:at + 5]
                               + answers * (struct.pack("!3HIH", 0xc00c, wanted, 1, 0, len(data)) + data), asker)


def run(command):
    done = subprocess.run(command.split(), env={"PATH": PATH}, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{command}: {done.stderr.strip()}")


@contextlib.contextmanager
def private_site():
    """Moves this process there for good, and gives the Names."""
    if os.geteuid() != 0 or ctypes.CDLL(None).unshare(NEW_MOUNTS | NEW_HOST_NAME | NEW_NETWORK) != 0:
        raise Unavailable("a site of its own needs root and namespaces")
    socket.sethostname(HOST)
    run("mount --make-rprivate /")
    run("ip link set lo up")
    run("ip address add 127.0.0.2/8 dev lo")
    with tempfile.TemporaryDirectory(prefix="sledger-") as folder, contextlib.ExitStack() as mounts:
        run(f"mount -t tmpfs tmpfs {folder}")
        mounts.callback(run, f"umount -l {folder}")
        for name in "upper", "work":
            Path(folder, name).mkdir(0o755)
        run(f"mount -t overlay overlay -o lowerdir=/etc,upperdir={folder}/upper,workdir={folder}/work /etc")
        run("mount -t tmpfs -o mode=755 tmpfs /run")
        for name, text in {"hosts": "127.0.0.1 localhost", "resolv.conf": "nameserver 127.0.0.1\nsearch site.test",
                           "nsswitch.conf": "passwd: files hesiod\ngroup: files hesiod\nhosts: files dns",
                           "hesiod.conf": "lhs=.ns\nrhs=.site.test\nclasses=IN"}.items():
            Path("/etc", name).unlink(missing_ok=True)
            Path("/etc", name).write_text(text + "\n")
        names = Names()
        names.add_host(HOST, "127.0.0.1")
        yield names
