"""The control protocol, written from docs/internals/protocol.md and sharing no code with sledger."""

import hashlib
import json
import pwd
import socket


def digest(body):
    return hashlib.sha256(body.encode()).hexdigest()


def munge(cluster, claim, *options, user=None):
    as_user = ["setpriv", f"--reuid={user}", f"--regid={pwd.getpwnam(user).pw_gid}", "--clear-groups"] if user else []
    return cluster.run(*as_user, "munge", "-S", cluster.dir / "munge.sock", "-s", claim, *options).strip()


def frame(body, credential=None, nonce="n0nce", version=1):
    return json.dumps({"version": version, "nonce": nonce, "credential": credential}) + "\n" + body + "\n"


class Connection:
    def __init__(self, address):
        self.socket = socket.socket(socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX)
        self.socket.connect(address if isinstance(address, tuple) else str(address))
        self.socket.settimeout(20)
        self.lines = self.socket.makefile()
        self.greeting = json.loads(self.lines.readline())

    def claim(self, body):
        return f"sledger request {self.greeting['challenge']} n0nce {digest(body)}"

    def exchange(self, text):
        """Returns the reply's body, and keeps its seal and text."""
        try:
            self.socket.sendall(text.encode(errors="surrogateescape"))
        except (BrokenPipeError, ConnectionResetError):
            pass  # refused before all was sent
        self.seal = json.loads(self.lines.readline())
        self.body = self.lines.readline().rstrip("\n")
        return json.loads(self.body)

    def refusal(self, text):
        return self.exchange(text)["error"]["code"]

    def ask(self, cluster, request, user=None):
        body = request if isinstance(request, str) else json.dumps(request)
        return self.exchange(frame(body, munge(cluster, self.claim(body), user=user)))
