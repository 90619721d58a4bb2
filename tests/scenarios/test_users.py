"""Ordinary users ask about their own jobs."""

import contextlib
import json
import os
import pwd
import re
import signal

from lab.cluster import Cluster, wait_for
from lab.limits import LimitsCluster
from lab.sidecar import Sidecar, as_user
from lab.wire import Connection, frame, munge
from scenario import expect, expect_in, needs_root

ASKER, OTHER = "daemon", "games"


def submit_as(cluster, user, options, script="exec sleep 600"):
    return cluster.submit(f"--uid={user} --gid={pwd.getpwnam(user).pw_gid} -D / {options}", script)


def tells(text, secret):
    """Not as a part of a time or another number."""
    return re.search(rf"(?<![\dT]){secret}(?!\d)", text)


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
        array = submit_as(cluster, ASKER, "-a 1-2", "exit $((SLURM_ARRAY_TASK_ID == 1 ? 5 : 0))")
        wait_for("the failed task", lambda: f"Your job {array}_1 failed with exit code 5" in ask(ASKER, "explain", "job", array)[1], 60, 0.5)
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


def test_answers_show_nothing_that_private_data_hides():
    needs_root("to act as other users")
    accounts = ["add account open GrpTRES=mem=100000", "add account shared GrpTRES=mem=40000", "add qos slate MaxTRESPerJob=cpu=1",
                *(f"add user {user} Account=open,shared DefaultAccount=open" for user in (ASKER, OTHER))]
    partitions = ["main Nodes=quartz1 Default=YES", "brief Nodes=quartz6 MaxTime=00:47:00", "capped Nodes=quartz6 QOS=slate",
                  "mending Nodes=quartz2", "kept Nodes=quartz3", "leaky Nodes=quartz4", "frail Nodes=quartz5", "spare Nodes=quartz6"]
    nodes = {f"quartz{i}": "CPUs=8 RealMemory=61357" for i in range(1, 7)}
    with LimitsCluster(accounts, nodes=nodes, partitions=partitions, gres_conf="", GresTypes=None, Licenses="matlab:5",
                       FirstJobId=7770001, MinJobAge=3600) as cluster:
        daemon = Sidecar(cluster, "sledger", UserRateLimit=10000, Interval=1).start()
        holder = cluster.wait_job(submit_as(cluster, OTHER, "-A shared --mem=31337 -L matlab:4 -t 600"), "RUNNING")
        culprit = cluster.wait_job(submit_as(cluster, OTHER, "-p leaky --mem=50000"), "RUNNING")
        fallen = cluster.wait_job(submit_as(cluster, ASKER, "-p frail --no-requeue"), "RUNNING")
        daemon.wait_rounds()
        cluster.scontrol("update NodeName=quartz5 State=DOWN Reason=smoke")
        cluster.wait_job(fallen, "NODE_FAIL")
        cluster.scontrol("update NodeName=quartz2 State=DRAIN Reason=dimm_swap")
        cluster.scontrol(f"create ReservationName=acme Nodes=quartz3 Users={OTHER} StartTime=now Duration=600")
        others = {str(holder): "jobs", OTHER: "jobs"}
        # A job's options; Slurm's reason; what its answer tells, and the words of PrivateData that hide each.
        cases = [("--mem=40000", "", others | {"31337": "jobs nodes", "quartz1": "nodes partitions", "61357": "nodes"}),
                 ("-p spare -A shared --mem=20000", "AssocGrpMem", others | {"31337": "usage users accounts"}),
                 ("-p spare --mem=0", "AssocGrpMem", {"61357": "nodes", "50000": "usage users accounts"}),
                 ("-p spare -A shared --mem=0", "", {"61357": "nodes"}),
                 (f"-d afterok:{holder}", "Dependency", {"is running": "jobs"}),
                 ("-p brief -t 100", "PartitionTimeLimit", {"00:47:00": "partitions"}),
                 ("-p capped -c2", "QOSMaxCpu", {"slate": "partitions"}),
                 ("-p mending", "", {"dimm_swap": "nodes", "quartz2": "nodes partitions"}),
                 ("-p kept", "", {"acme": "reservations", "quartz3": "nodes partitions reservations"}),
                 ("-p spare -L matlab:3", "Licenses", others)]
        secrets = {fallen: {"smoke": "events nodes"}}
        for options, reason, told in cases:
            job = submit_as(cluster, ASKER, options)
            wait_for(f"the reason of {options}", lambda: re.match(rf"(?!None){reason}", cluster.run("squeue", "-h", "-o%r", "-j", job)))
            secrets[job] = told

        def shown(job):
            answers = [as_user(cluster, ASKER, *form, "explain", "job", job) for form in (["-d"], ["--json"])]
            expect([(done.returncode, done.stderr) for done in answers], [(0, "")] * 2)
            return "".join(done.stdout for done in answers)

        for job, told in secrets.items():
            wait_for(f"answer with all of {list(told)}", lambda: (answer := shown(job)) and all(tells(answer, secret) for secret in told), 60, 0.5)

        words = ["jobs", "nodes", "partitions", "usage", "users", "accounts", "reservations", "events"]
        leaks = []
        for private in [["jobs", "reservations", "events"], ["nodes", "usage"], ["partitions", "accounts"], words]:
            cluster.settings["PrivateData"] = ",".join(private)
            cluster.write_config()
            cluster.scontrol("reconfigure")
            bits = sum(1 << words.index(word) for word in private)
            wait_for("the new PrivateData", lambda: Connection(daemon.socket).ask(cluster, {"command": "facts"})["facts"].get("private_data") == bits, 60, 0.3)
            daemon.wait_rounds()
            for job, told in secrets.items():
                answer, by_slurm = shown(job), cluster.run("setpriv", f"--reuid={ASKER}", "scontrol", "show", "job", job)
                leaks += [(private, secret, answer.split("\n")[1]) for secret, hiders in told.items()
                          if tells(answer, secret) and not tells(by_slurm, secret) and set(hiders.split()) & set(private)]
        expect(leaks, [])

        # A finding names other jobs, so its owner is told only its id.
        cluster.arm("skip-release")
        cluster.cancel(culprit)
        leak = daemon.wait_finding(90, kind="leak", resource="mem")
        blocked = submit_as(cluster, ASKER, "-p leaky --mem=20000")
        answer = wait_for("the leak in the answer", lambda: str(leak["id"]) in (text := shown(blocked)) and text, 60, 0.5)
        assert not any(tells(answer, secret) for secret in (culprit, OTHER, "quartz4", 50000)), answer

        # Neither the controller nor slurmdbd, which has no PrivateData here, gives away that a job exists.
        refusals = {str(vars(as_user(cluster, ASKER, "explain", "job", job))).replace(str(job), "N") for job in (holder, culprit, 7779999)}
        expect((len(refusals), "no job N of yours" in str(refusals)), (1, True))
