"""The daemon under failure. tests/endurance runs these at full size."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import struct
import threading
import time
from collections import Counter
from pathlib import Path

from lab import faults
from lab.cluster import Cluster, wait_for
from lab.monitoring import fetch
from lab.offline import BUILD, CASES
from lab.sidecar import Sidecar, check
from scenario import expect, expect_in, needs_root, skip_unless

SEED = int(os.environ.get("SLEDGER_SEED", 7))
KILLS = int(os.environ.get("SLEDGER_KILLS", 15))
FLOOD_MIB = int(os.environ.get("SLEDGER_FLOOD_MIB", 32))


@contextlib.contextmanager
def meanwhile(step):
    """Repeats step() in a thread, and passes on its failure."""
    stop, failures = threading.Event(), []

    def repeat():
        try:
            while not stop.is_set():
                step()
        except BaseException as failure:
            failures.append(failure)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield failures
    finally:
        stop.set()
        thread.join()
    if failures:
        raise failures[0]


def churn(cluster, node, lock=None):
    """Ends jobs only while it has the lock, since an armed fault strikes the next job to end."""
    draw, jobs = random.Random(SEED), []

    def step():
        jobs.append(cluster.job(f"-w {node} --mem={draw.randrange(100, 9000)} --gres={'gpu:1,' * draw.randrange(2)}craynetwork:1"))
        if len(jobs) > 2:
            with lock or contextlib.nullcontext():
                cluster.cancel(jobs.pop(draw.randrange(len(jobs))))
        time.sleep(0.3)

    return meanwhile(step)


def peak_mib(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) >> 10


def drift(findings):
    return [finding for finding in findings if finding["kind"] != "blind"]


def rows_of(cluster, state, query):
    """From a copy, so that the daemon finds its files as the kill left them."""
    copy = shutil.copytree(state, cluster.dir / "copy")
    with contextlib.closing(sqlite3.connect(copy / "journal.db")) as database:
        rows = database.execute(query).fetchall()
    shutil.rmtree(copy)
    return rows


def test_kill_9_at_random_moments():
    print(f"SLEDGER_SEED={SEED}")
    draw, ending, kills, injected = random.Random(SEED), threading.Lock(), [], []
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        cluster.job("-w n1 --mem=30000")

        def kill():
            # Every third comes just after an alert, when the journal has the most to do.
            size, deadline = daemon.alert_file.stat().st_size, time.monotonic() + draw.uniform(0, 3.5)
            hasty = draw.randrange(3) == 0
            while time.monotonic() < deadline and not (hasty and daemon.alert_file.stat().st_size > size):
                time.sleep(0.001)
            expect(daemon.process.poll(), None)
            daemon.kill()
            kills.append(rows_of(cluster, daemon.state, "PRAGMA integrity_check"))
            daemon.spawn()

        with churn(cluster, "n2", ending), meanwhile(kill) as failures:
            while len(kills) < KILLS and not failures:
                amount = 1000 + len(injected)
                leaving = cluster.job(f"-w n1 --mem={amount}")
                with ending:
                    cluster.arm("release-twice")
                    cluster.cancel(leaving)
                opened = daemon.wait_alert(120, event="opened", kind="undercount", controller=30000 - amount)
                injected.append(30000 - amount)
                cluster.rebuild()
                daemon.wait_alert(120, event="closed", id=opened["id"])
        wait_for("sledgerd", lambda: daemon.attempt("ping").returncode == 0)
        daemon.wait_rounds()
        wait_for("delivery", lambda: not daemon.stats()["undelivered_alerts"])

        findings, deliveries = daemon.findings(), Counter(alert["id"] for alert in daemon.alerts(event="opened"))
        expect(kills, [[("ok",)]] * len(kills))
        expect([finding["controller"] for finding in findings], injected)
        expect(set(deliveries), {finding["id"] for finding in findings})
        expect(list(daemon.state.glob("*damaged*")), [])
        print(f"{len(kills)} kills, the journal whole after each; {len(injected)} faults, each under one id and delivered; "
              f"{sum(count > 1 for count in deliveries.values())} of them more than once")


def test_state_disk_read_only_and_full():
    needs_root("to mount a small disk")
    with Cluster() as cluster:
        skip_unless(cluster.attempt("unshare", "-m", "true").returncode == 0, "mount namespaces are not allowed")
        daemon = Sidecar(cluster, Interval=1)
        daemon.state.mkdir()
        daemon.start("unshare", "-m", "sh", "-c", f'mount -t tmpfs -o ro,size=2m,mode=700 none {daemon.state} && exec "$@"', "sh")
        filler = Path(f"/proc/{daemon.process.pid}/root{daemon.state}/filler")

        def spell(node, reason, recover):
            faults.released_twice(cluster, node)
            finding = daemon.wait_alert(kind="undercount", node=node, resource="mem")
            blind = daemon.wait_finding(kind="blind", subject="journal", state="open")
            expect_in(reason, blind["detail"])
            recover()
            daemon.wait_alert(id=blind["id"], event="closed")
            expect(len(daemon.history(id=finding["id"], event="opened")), 1)

        spell("n1", "cannot be written", lambda: cluster.run("nsenter", "-m", "-r", "-t", daemon.process.pid, "mount", "-o", "remount,rw", daemon.state))
        with contextlib.suppress(OSError), open(filler, "wb", buffering=0) as file:
            while file.write(b"x" * 4096):
                pass
        spell("n2", "full", filler.unlink)
        expect(list(filler.parent.glob("*damaged*")), [])


def test_journal_damaged_in_the_middle():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        faults.released_twice(cluster)
        finding = daemon.wait_alert(kind="undercount", resource="mem")
        daemon.stop()
        journal = daemon.state / "journal.db"
        ((page,),) = rows_of(cluster, daemon.state, "SELECT rootpage FROM sqlite_master WHERE name = 'history'")
        with open(journal, "r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(b"damage" * 600)
        daemon.start()
        expect_in("kept as", daemon.wait_alert(kind="blind", subject="journal", event="opened")["detail"])
        daemon.wait_alert(kind="blind", subject="journal", event="closed")
        expect([b"damage" * 600 in path.read_bytes() for path in daemon.state.glob("*.damaged-*[0-9]")], [True])
        daemon.stop()
        expect(daemon.start().findings(kind="undercount", resource="mem")[0]["id"], finding["id"])


def covers(now, stored):
    """Whether `now` has all of `stored`. Later releases may add fields."""
    if isinstance(stored, dict):
        return isinstance(now, dict) and all(key in now and covers(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return isinstance(now, list) and len(now) == len(stored) and all(map(covers, now, stored))
    return now == stored


def open_whole(cluster, name):
    """Starts a daemon on a released journal, with no controller to tell it anything newer."""
    daemon = Sidecar(cluster, RetentionDays=36500)
    daemon.state.mkdir()
    shutil.copyfile(CASES / "journals" / name, daemon.state / "journal.db")
    stored = {table: [json.loads(body) for body, in rows_of(cluster, daemon.state, f"SELECT body FROM {table}")]
              for table in ("history", "findings", "jobs", "alerts", "state")}
    assert all(stored.values()), stored
    cluster.end("slurmctld")
    daemon.start(audited=False)
    shown = {finding["id"]: finding for finding in daemon.findings()}
    expect(len(drift(shown.values())), len(drift(stored["findings"])))
    for finding in stored["findings"]:
        # Blindness is judged anew at the start, and findings about the log close after a quiet time.
        passing = {"blind": {"state", "last_seen", "detail"}, "logged_underflow": {"state"},
                   "log_flood": {"state"}}.get(finding["kind"], set())
        expect({key: shown[finding["id"]].get(key) for key, value in finding.items()
                if key not in passing and not covers(shown[finding["id"]].get(key), value)}, {})
    assert len(daemon.history()) > len(stored["history"])
    expect(len(daemon.ask("-a", "show", "job")["jobs"]), len(stored["jobs"]))
    for queued in stored["alerts"]:
        daemon.wait_alert(id=queued["alert"]["id"], event=queued["alert"]["event"])
    return daemon


def test_journals_of_earlier_releases_open_whole():
    with Cluster() as cluster:
        daemon = open_whole(cluster, "format-1.db")
        (finding,) = daemon.findings(state="open", resource="mem")
        expect((finding["controller"], finding["ledger"], finding["cause"], finding["note"]), (0, 20000, "double_release", "seen"))
        expect([drain["node"] for drain in daemon.ask("show", "repair")["repair"]["drains"]], ["n1"])
        expect_in("<svg", daemon.text("report", finding["id"], "--output=-"))
    with Cluster() as cluster:
        daemon = open_whole(cluster, "format-1-every-kind.db")
        expect({finding["kind"] for finding in daemon.findings()},
               {"undercount", "leak", "wrong_devices", "double_booked", "overcommit", "job_inconsistent",
                "logged_underflow", "log_flood", "hazard", "blind", "false_record"})
        repair = daemon.ask("show", "repair")["repair"]
        expect((repair["paused"], repair["paused_by"]), (True, "root"))
        expect(sorted(drain["node"] for drain in repair["drains"]), ["n2", "n3", "n4", "n6"])


def test_slurmctld_and_munged_stopped_frozen_and_restarted():
    with Cluster(MessageTimeout=3) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        jobs = [cluster.job(f"-w n{1 + i % 2} --mem=9000 --gres=craynetwork:1") for i in range(4)]
        pings = []
        with meanwhile(lambda: (pings.append(daemon.text("ping")), time.sleep(0.5))):
            for name, start in (("slurmctld", cluster.start_controller), ("munged", cluster.start_munged)):
                cluster.processes[name].send_signal(signal.SIGSTOP)
                daemon.wait_finding(60, kind="blind", state="open")
                cluster.processes[name].send_signal(signal.SIGCONT)
                daemon.wait_rounds()
                cluster.cancel(jobs.pop())
                daemon.wait_all_closed()
                cluster.end(name)
                daemon.wait_finding(60, kind="blind", state="open")
                start()
                daemon.wait_rounds()
                cluster.cancel(jobs.pop())
                daemon.wait_all_closed()
        daemon.wait_rounds()
        expect(drift(daemon.findings()), [])
        print(f"4 outages, {len(daemon.findings())} blind findings and no other, {len(pings)} pings answered; peak {peak_mib(daemon)} MiB")


def clock_step(seconds):
    cluster = Cluster()
    offset = cluster.dir / "clock"
    offset.write_bytes(bytes(8))
    cluster.env |= {"LD_PRELOAD": str(BUILD / "tests/libclock_step.so"), "CLOCK_STEP_FILE": str(offset)}

    def some_jobs():
        with churn(cluster, "n2"):
            time.sleep(6)
        # After a step back, a job that meets a completing node waits until the clock has caught up.
        wait_for("an idle node", lambda: cluster.run("scancel", "-w", "n2") or not cluster.run("squeue", "-h", "-w", "n2"))

    with cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        cluster.job("-w n1 --mem=1000 --gres=gpu:1")
        some_jobs()
        with open(offset, "r+b") as file:
            file.write(struct.pack("q", seconds))
        some_jobs()
        cluster.job("-w n1 --mem=2000")
        daemon.wait_rounds(4)
        expect(drift(daemon.findings()), [])
        assert abs(daemon.stats()["last_round"] - time.time() - seconds) < 60
        expect(drift(check(cluster)[1]["findings"]), [])
        faults.released_twice(cluster, "n2")
        daemon.wait_alert(kind="undercount", resource="gres/craynetwork", controller=0, ledger=1)
        expect({finding["node"] for finding in drift(daemon.findings())}, {"n2"})
        if seconds < 0:
            daemon.wait_finding(kind="blind", subject="clock", state="open")
            expect(daemon.node("n1")["reason"], "clock_stepped")
            cluster.end("slurmctld")
            cluster.start_controller()
            daemon.wait_alert(60, subject="clock", event="closed")
        wait_for("full coverage", lambda: daemon.node("n1")["state"] == "verified")
        print(f"a step of {seconds} s: no false finding, and a later fault is found")


def test_clock_steps_forward():
    clock_step(7200)


def test_clock_steps_back():
    clock_step(-7200)


def test_idle_and_slow_clients_on_every_listener():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Cluster() as cluster, contextlib.ExitStack() as stack:
        tcp, metrics = ("127.0.0.1", cluster.spare_port - 1), ("127.0.0.1", cluster.spare_port)
        daemon = Sidecar(cluster, Listen="%s:%d" % tcp, MetricsAddr="%s:%d" % metrics).start()
        daemon.set_alert_program("sleep 600")
        remote = cluster.write("remote.conf", "Socket=/nonexistent/socket Listen=%s:%d" % tcp)
        faults.resumed_onto_busy_cores(cluster)
        clients = []
        for _ in range(2):
            for address in (str(daemon.socket), tcp, metrics):
                for _ in range(500):
                    clients.append(stack.enter_context(socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)))
                    clients[-1].connect(address)
            for _ in range(4):
                for client in clients[::2]:
                    with contextlib.suppress(OSError):
                        client.send(b"G")
                daemon.text("ping")
                daemon.text("-f", remote, "ping")
                expect_in("sledger_findings", fetch(metrics[1], "/metrics"))
                time.sleep(0.5)
        daemon.wait_finding(60, kind="blind", subject="AlertProgram")
        expect([finding["kind"] for finding in drift(daemon.findings())], ["undercount"])
        print(f"{len(clients)} idle or slow clients and a hung AlertProgram: every ping and scrape answered; peak {peak_mib(daemon)} MiB")


def test_log_flood():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        before, pings = peak_mib(daemon), []
        with meanwhile(lambda: (pings.append(daemon.text("ping")), time.sleep(0.2))), open(cluster.log, "a") as log:
            lines = 0
            while log.tell() < FLOOD_MIB << 20:
                log.write("".join(f"[2031-01-01T00:00:00.000] error: node x{line % 50000} memory is under-allocated (0-1) for "
                                  f"JobId={100 + line % 999983}\n" for line in range(lines, lines + 10000)))
                lines += 10000
            log.flush()
            wait_for("the last line", lambda: daemon.stats()["log_events"] >= lines, 600, 1)
        faults.resumed_onto_busy_cores(cluster)
        daemon.wait_alert(120, kind="undercount")
        kinds = Counter(finding["kind"] for finding in daemon.findings())
        expect((set(kinds), kinds["undercount"]), ({"log_flood", "logged_underflow", "undercount"}, 1))
        print(f"{FLOOD_MIB} MiB in {lines} lines: {dict(kinds)}; {len(pings)} pings answered; peak {before} MiB before, {peak_mib(daemon)} after")
