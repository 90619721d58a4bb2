"""Alerts reach their receivers once, and the journal carries them over a restart."""

import os
import shutil
import socket
import sqlite3
import stat

from lab import faults
from lab.cluster import HARDWARE, Cluster, wait_for
from lab.sidecar import SLEDGER, SLEDGERD, Sidecar
from scenario import expect, expect_in, needs_root, skip_unless


def test_syslog_gets_open_and_close():
    needs_root("to give the daemon a /dev/log of its own")
    with Cluster() as cluster, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        skip_unless(cluster.attempt("unshare", "-m", "true").returncode == 0, "mount namespaces are not allowed")
        syslog.bind(str(cluster.dir / "dev/log"))
        syslog.settimeout(30)
        (cluster.dir / "dev/null").touch()
        private_dev = 'mount --bind /dev/null dev/null && mount --rbind dev /dev && exec "$@"'
        Sidecar(cluster, AlertProgram=None).start("unshare", "-m", "sh", "-c", private_dev, "sh")
        faults.resumed_onto_busy_cores(cluster)
        opened = syslog.recv(4096).decode()
        cluster.rebuild()
        closed = syslog.recv(4096).decode()
        expect((opened[:4], closed[:4]), ("<28>", "<29>"))
        expect_in("opened: warning undercount: slurmctld counts 0 CPUs in use on n1", opened)
        expect_in("closed: warning undercount", closed)


def test_program_is_retried_until_it_delivers():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, AlertTimeout=1).start()
        daemon.set_alert_program("echo no route to the pager >&2; exit 1")
        faults.resumed_onto_busy_cores(cluster)
        expect_in("status 1: no route to the pager", daemon.wait_finding(kind="blind", subject="AlertProgram")["detail"])
        daemon.set_alert_program("sleep 600")
        wait_for("a timeout", lambda: "AlertTimeout" in daemon.findings(kind="blind")[0]["detail"])

        daemon.kill()
        daemon.set_alert_program(f"cat >> {daemon.alert_file}")
        daemon.start()
        daemon.wait_alert(kind="blind", event="closed")
        expect([(alert["kind"], alert["event"]) for alert in daemon.alerts()],
               [("undercount", "opened"), ("blind", "opened"), ("blind", "closed")])


def test_restart_loses_nothing_and_repeats_nothing():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        fault = faults.release_skipped(cluster)
        wait_for("four alerts", lambda: len(daemon.alerts()) == 4)
        daemon.text("ack", daemon.alerts()[0]["id"], "known,", "ticket", "open")
        before, postings = daemon.findings(), daemon.history(type="posting")
        for end in (daemon.stop, daemon.kill):
            end()
            daemon.start().wait_rounds()
            expect([finding | {"last_seen": 0} for finding in daemon.findings()],
                   [finding | {"last_seen": 0} for finding in before])
            expect((daemon.history(type="posting"), len(daemon.alerts())), (postings, 4))

        daemon.stop()
        cluster.cancel(*fault.jobs)
        cluster.rebuild()
        daemon.start().wait_all_closed()
        wait_for("four more alerts", lambda: len(daemon.alerts(event="closed")) == 4)
        expect({alert["id"] for alert in daemon.alerts()}, {finding["id"] for finding in before})
        expect([entry["event"] for entry in daemon.history("job", fault.jobs[0], type="posting")], ["allocate", "release"])
        expect(len(daemon.history(event="partition_update")), 1)
        # A job's history has the findings that name it, and nothing of restarts, rebuilds or other jobs.
        story = daemon.history("job", before[0]["culprit"])
        expect(({entry["type"] for entry in story} - {"repair"}, {entry["id"] for entry in story if "id" in entry}),
               ({"posting", "finding"}, {finding["id"] for finding in before}))
        expect({entry["job"] for entry in story if "job" in entry}, {before[0]["culprit"]})
        expect_in("explain job", daemon.attempt("history", "job", 999).stderr)
        expect_in("matches the filters", daemon.attempt("history", "job", before[0]["culprit"], "--until=2001-01-01").stderr)


def test_ids_are_not_reused_when_the_journal_is_lost():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        faults.resumed_onto_busy_cores(cluster)
        first = daemon.wait_finding(kind="undercount")
        daemon.stop()
        shutil.rmtree(daemon.state)
        assert daemon.start().wait_finding(kind="undercount")["id"] > first["id"]


def test_damaged_journal_is_kept_and_newer_one_refused():
    with Cluster() as cluster:
        daemon = Sidecar(cluster)
        journal = daemon.state / "journal.db"
        daemon.state.mkdir()
        journal.write_text("not a database " * 100)
        daemon.start().wait_alert(kind="blind", subject="journal", event="closed")
        expect([path.read_text() for path in daemon.state.glob("*.damaged-*")], ["not a database " * 100])
        daemon.stop()

        database = sqlite3.connect(journal)
        database.execute("PRAGMA user_version=99")
        database.close()
        newer = journal.read_bytes()
        refused = cluster.attempt(SLEDGERD, "-f", daemon.config)
        expect((refused.returncode, journal.read_bytes()), (1, newer))
        expect_in("format 99", refused.stderr)


def test_alerts_go_out_while_the_journal_cannot_be_written():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        locker = sqlite3.connect(daemon.state / "journal.db", isolation_level=None)
        locker.execute("BEGIN IMMEDIATE")
        faults.resumed_onto_busy_cores(cluster)
        finding = daemon.wait_alert(kind="undercount")
        daemon.wait_alert(kind="blind", subject="journal")
        locker.close()
        daemon.wait_alert(kind="blind", subject="journal", event="closed")
        daemon.stop()
        expect(daemon.start().findings(kind="undercount")[0]["id"], finding["id"])


def test_fault_on_many_nodes_is_one_alert():
    with Cluster(nodes={f"n{i}": HARDWARE for i in range(1, 15)}, gres_conf="") as cluster:
        daemon = Sidecar(cluster).start()
        job = cluster.job("-N14 --mem=32000")
        cluster.scontrol(f"suspend {job}")
        cluster.arm("lose-suspended")
        cluster.rebuild()
        opened = daemon.wait_alert(event="opened")
        expect((opened["folded"]["count"], opened["folded"]["nodes"]), (14, "n[1-14]"))
        expect(opened["folded"]["ids"], [finding["id"] for finding in daemon.findings(kind="undercount")])
        cluster.rebuild()
        expect(daemon.wait_alert(event="closed")["folded"]["count"], 14)
        expect(len(daemon.alerts()), 2)


def test_syslog_has_got_the_test_alert_only_if_a_logger_listens():
    needs_root("for a /dev of its own")
    with Cluster(nodes=1) as cluster, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as logger:
        daemon = Sidecar(cluster, AlertProgram=None)

        def attempt(*words):
            return cluster.attempt("unshare", "--mount", "sh", "-c", 'mount --bind dev /dev && exec "$@"', "sh",
                                   SLEDGER, "-f", daemon.config, *words)

        for name, minor in [("null", 3), ("urandom", 9)]:
            os.mknod(cluster.dir / "dev" / name, stat.S_IFCHR | 0o666, os.makedev(1, minor))
        expect_in("nobody would get an alert", attempt("doctor").stdout)
        done = attempt("alert", "test")
        expect_in("Receiver=syslog Delivered=No Error=no logger listens on /dev/log", done.stdout)
        expect(done.returncode, 1)
        logger.bind(str(cluster.dir / "dev/log"))
        expect_in("they go to syslog only", attempt("doctor").stdout)
        expect(attempt("alert", "test").returncode, 0)
        expect_in(b"test", logger.recv(4096, socket.MSG_DONTWAIT))
