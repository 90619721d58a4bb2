"""Who may ask, and what is refused."""

import grp
import json
import pwd
import signal
import socket
import threading
import time

from lab.cluster import Cluster
from lab.sidecar import Sidecar, as_user
from lab.wire import Connection, digest, frame, munge
from scenario import expect, expect_in, needs_root

PING = '{"command":"ping"}'


def test_request_and_reply_are_sealed():
    with Cluster() as cluster:
        connection = Connection(Sidecar(cluster).start().socket)
        expect(connection.ask(cluster, PING)["status"], "up")
        payload = cluster.attempt("unmunge", "-S", cluster.dir / "munge.sock", "-m", "/dev/null",
                                  input=connection.seal["credential"]).stdout
        expect(payload, f"sledger reply n0nce 0 {digest(connection.body)}")


def test_bad_credentials_are_refused():
    with Cluster() as cluster:
        address = Sidecar(cluster).start().socket
        expect(Connection(address).refusal(frame(PING)), "unauthenticated")
        expect(Connection(address).refusal(frame(PING, "MUNGE:AAAA:")), "forged")

        altered = Connection(address)
        expect(altered.refusal(frame('{"command":"jobs"}', munge(cluster, altered.claim(PING)))), "forged")

        first = Connection(address)
        used = frame(PING, munge(cluster, first.claim(PING)))
        expect(first.exchange(used)["status"], "up")
        expect(Connection(address).refusal(used), "replayed")
        cluster.end("munged")
        cluster.start_munged()
        expect(Connection(address).refusal(used), "forged")

        late = Connection(address)
        stale = munge(cluster, late.claim(PING), "--ttl=1")
        time.sleep(2.2)
        expect(late.refusal(frame(PING, stale)), "expired")


def test_bad_requests_are_refused():
    with Cluster() as cluster:
        address = Sidecar(cluster).start().socket
        expect(Connection(address).refusal(frame(PING, version=2)), "bad_version")
        expect(Connection(address).refusal("GET / HTTP/1.0\r\n\r\n"), "bad_request")
        expect(Connection(address).refusal("\udcff\0[[[\n"), "bad_request")
        expect(Connection(address).refusal("x" * 3_000_000), "too_large")
        expect(Connection(address).refusal(frame("x" * 70_000)), "too_large")
        for request, code in [({"command": "reboot"}, "unknown_command"), ("[" * 5000, "bad_request"),
                              ({"command": "jobs", "job": "7"}, "bad_request"),
                              ({"command": "nodes", "nodes": "n[1-99999999999]"}, "too_large"),
                              ({"command": "nodes", "nodes": "nowhere"}, "not_found"),
                              ({"command": "history", "limit": 10**9}, "too_large"),
                              ({"command": "ack", "id": 1}, "not_found")]:
            expect(Connection(address).ask(cluster, request)["error"]["code"], code)


def test_stalled_clients_hold_up_nobody():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        stalled = [Connection(daemon.socket) for _ in range(700)]
        for connection in stalled[-300:]:
            connection.socket.sendall(b'{"version":')
        # Answered while the newest of them are still connected, so not after their deadline.
        expect(daemon.ask("ping")["status"], "up")
        stalled[-1].socket.setblocking(False)
        try:
            assert not stalled[-1].socket.recv(1, socket.MSG_PEEK), "ping waited for the stalled clients"
        except BlockingIOError:
            pass
        stalled[-1].socket.settimeout(20)
        expect(stalled[0].lines.readline(), "")
        expect(stalled[-1].refusal(""), "timeout")


def test_only_root_slurm_user_and_the_group_may_ask():
    needs_root("to act as other users")
    with Cluster() as cluster:
        group = grp.getgrgid(pwd.getpwnam("daemon").pw_gid).gr_name
        daemon = Sidecar(cluster, AllowGroup=group).start()
        job = cluster.job("-w n1")
        daemon.wait_rounds()
        for munged in ("up", "down"):
            allowed = as_user(cluster, "daemon", "-f", daemon.config, "show", "job", job)
            expect_in(f"JobId={job}", allowed.stdout + allowed.stderr)
            denied = as_user(cluster, "nobody", "-f", daemon.config, "show", "job", job)
            expect((denied.returncode, denied.stdout), (1, ""))
            expect_in("access denied: nobody", denied.stderr)
            if munged == "up":
                cluster.end("munged")


def test_munged_stopped_and_frozen():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        cluster.end("munged")
        daemon.wait_finding(kind="blind", subject="munge", state="open")
        cluster.start_munged()
        daemon.wait_alert(subject="munge", event="closed")
        assert daemon.stats()["munge"]

        cluster.processes["munged"].send_signal(signal.SIGSTOP)
        expect(daemon.ask("ping")["status"], "up")
        daemon.wait_finding(kind="blind", subject="munge", state="open")
        cluster.processes["munged"].send_signal(signal.SIGCONT)
        daemon.wait_rounds()
        daemon.wait_all_closed()
        expect({finding["kind"] for finding in daemon.findings()}, {"blind"})


def test_munged_returns_between_greeting_and_request():
    """A relay plays that moment: its greetings say that there is no munged while there is."""
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        relayed = Sidecar(cluster, "relay")
        relay = socket.socket(socket.AF_UNIX)
        relay.bind(str(relayed.socket))
        relay.listen()

        def serve():
            for has_munge in (False, True, False, False):
                with relay.accept()[0].makefile("rw") as client, socket.socket(socket.AF_UNIX) as upstream:
                    upstream.connect(str(daemon.socket))
                    server = upstream.makefile("r")
                    print(json.dumps(json.loads(server.readline()) | {"munge": has_munge}), file=client, flush=True)
                    upstream.sendall((client.readline() + client.readline()).encode())
                    client.write(server.readline() + server.readline())

        threading.Thread(target=serve, daemon=True).start()
        expect(relayed.ask("ping")["status"], "up")
        expect_in("has no MUNGE credential", relayed.attempt("ping").stderr)


def test_client_refuses_a_forged_reply():
    with Cluster() as cluster:
        daemon = Sidecar(cluster)
        impostor = socket.socket(socket.AF_UNIX)
        impostor.bind(str(daemon.socket))
        impostor.listen()

        def answer():
            with impostor.accept()[0].makefile("rw") as client:
                client.write(json.dumps({"challenge": "c", "munge": True}) + "\n")
                client.flush()
                nonce = json.loads(client.readline())["nonce"]
                client.readline()
                credential = munge(cluster, f"sledger reply {nonce} 0 {digest('{}')}")
                client.write(frame('{"findings":[]}', credential))

        threading.Thread(target=answer, daemon=True).start()
        done = daemon.attempt("show", "findings")
        expect((done.returncode, done.stdout), (1, ""))
        expect_in("made for another message", done.stderr)
