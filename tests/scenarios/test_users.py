"""Ordinary users ask about their own jobs."""

import contextlib
import json
import os
import pwd
import re
import signal

from lab.cluster import Cluster
from lab.sidecar import Sidecar, as_user
from lab.wire import Connection, frame, munge
from scenario import expect, expect_in, needs_root

ASKER, OTHER = "daemon", "games"


def submit_as(cluster, user, options, script="exec sleep 600"):
    return cluster.submit(f"--uid={user} --gid={pwd.getpwnam(user).pw_gid} -D / {options}", script)


@contextlib.contextmanager
def acting_as(user):
    """A Unix socket that is connected meanwhile has that user as its peer."""
    os.seteuid(pwd.getpwnam(user).pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


def test_users_explain_their_own_jobs_and_nothing_else():
    needs_root("to act as other users")
    with Cluster() as cluster:
        tcp = ("127.0.0.1", cluster.spare_port)
        # Named so, it is found beside slurm.conf without -f.
        daemon = Sidecar(cluster, "sledger", Listen=f"{tcp[0]}:{tcp[1]}", AllowGroup="bin", UserRateLimit=1000, Interval=1).start()
        own, others = (submit_as(cluster, user, "--hold") for user in (ASKER, OTHER))
        failed = cluster.wait_job(submit_as(cluster, ASKER, "", "exit 7"), "FAILED")

        def ask(user, *words):
            done = as_user(cluster, user, *words)
            return done.returncode, done.stdout + done.stderr

        def wire(address, user=ASKER, **fields):
            return Connection(address).ask(cluster, {"command": "explain_job"} | fields, user)

        status, text = ask(ASKER, "explain", "job", own)
        expect((status, f"JobId={own}" in text, "JobHeld" in text), (0, True, True))
        expect_in("exit code 7", ask(ASKER, "explain", "job", failed)[1])
        expect(ask(ASKER, "explain", "job", others), (1, f"sledger: no job {others} of yours was found; you may only explain your own jobs\n"))
        expect_in(f"use 'sledger explain job {own}'", ask(ASKER, "explain", own)[1])
        expect_in(f"use 'sledger explain job {own}'", daemon.attempt("explain", own).stderr)
        for words in ["status"], ["show", "job", own], ["history", "job", own], ["explain", "node", "n1"], ["watch"]:
            status, text = ask(ASKER, *words)
            expect((words, status != 0, "access denied" in text), (words, True, True))
        expect(json.loads(ask("bin", "--json", "explain", "job", others)[1])["job"]["user"], OTHER)

        for address in daemon.socket, tcp:
            expect(wire(address, job=own)["job"]["user"], ASKER)
            hidden, absent = (json.dumps(wire(address, job=job)).replace(str(job), "N") for job in (others, 99999))
            expect((hidden, "denied" in hidden), (absent, True))
            expect(wire(address, slurm_id="1;2")["error"]["code"], "bad_request")
            # The record is believed from an admin, and not from a user.
            record = {"id": others, "user_id": pwd.getpwnam(ASKER).pw_uid, "phase": "pending", "shares": []}
            expect(wire(address, "root", job=own, record=record)["job"]["job"], others)
            expect(wire(address, job=own, record=record)["job"]["job"], own)
            expect(wire(address, job=others, record=record)["error"]["code"], "denied")

        # One user's idle connections push out only their own.
        admin = Connection(daemon.socket)
        request = frame('{"command":"ping"}', munge(cluster, admin.claim('{"command":"ping"}')))
        with acting_as(OTHER):
            idle = [Connection(daemon.socket) for _ in range(650)]
        answer = admin.exchange(request)
        assert answer.get("status") == "up" or answer["error"]["code"] == "timeout", answer
        del idle

        assert daemon.reload(UserRateLimit=1)
        expect(ask(OTHER, "explain", "job", others)[0], 0)
        status, text = ask(OTHER, "explain", "job", others)
        assert status == 1 and re.search(r"UserRateLimit.*try again in \d+ s", text), text
        expect(wire(tcp, OTHER, job=others)["error"]["code"], "rate_limited")
        expect(wire(tcp, "nobody", job=others)["error"]["code"], "denied")
        expect([ask("bin", "explain", "job", others)[0] for _ in range(2)], [0, 0])

        assert daemon.reload(UsersMayExplain="no", UserRateLimit=1000)
        status, text = ask(ASKER, "explain", "job", own)
        expect((status, "access denied" in text), (1, True))

        # More users wait for a controller that hangs than there is room for admins, and the daemon stops with them.
        assert daemon.reload(UsersMayExplain="yes")
        cluster.processes["slurmctld"].send_signal(signal.SIGSTOP)
        body = json.dumps({"command": "explain_job", "job": own})
        crowd = []
        for _ in range(270):
            crowd.append(Connection(daemon.socket))
            crowd[-1].socket.sendall(frame(body, munge(cluster, crowd[-1].claim(body), user=ASKER)).encode())
        expect((daemon.attempt("ping").returncode, ask("bin", "ping")[0]), (0, 0))
        daemon.stop()
        expect(crowd[-1].lines.read(), "")  # it was still waiting, and had not been refused
