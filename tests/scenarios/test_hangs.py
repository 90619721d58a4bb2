"""A syslog, name server, user directory or file that hangs stops neither audits, alerts, ping nor the daemon's stop."""

import os
import shutil
import signal
import socket
import struct

from lab import faults
from lab.cluster import Cluster, wait_for
from lab.journald import start_journald
from lab.monitoring import Webhook, fetch
from lab.offline import ask
from lab.sidecar import SLEDGERD, Sidecar, as_user, install
from lab.stall import Stall
from scenario import expect, expect_in, needs_root


def expect_alive(daemon):
    expect(daemon.attempt("ping", seconds=15).returncode, 0)
    daemon.wait_rounds()


def ask_for_reload(daemon, **settings):
    daemon.settings |= settings
    daemon.write_config()
    daemon.process.send_signal(signal.SIGHUP)


def test_syslog_under_an_alert():
    with Cluster() as cluster:
        stall = Stall(cluster)
        daemon = Sidecar(cluster, Interval=1).start(*stall.wrapper)
        with stall.of("syslog"):
            faults.resumed_onto_busy_cores(cluster)
            finding = daemon.wait_alert(kind="undercount")
            blind = daemon.wait_alert(60, kind="blind", subject="syslog", event="opened")
            expect_in("Receiver=syslog Delivered=No", daemon.attempt("alert", "test").stdout)
        daemon.wait_alert(60, id=blind["id"], event="closed")
        expect_in(str(finding["id"]), stall.syslog.read_text())
        with stall.of("syslog"):
            cluster.rebuild()
            stall.wait_reached("syslog")
            daemon.stop()


def test_syslog_under_the_daemons_own_messages():
    """Those go to syslog once it has detached."""
    with Cluster() as cluster:
        stall = Stall(cluster)
        daemon = Sidecar(cluster, Interval=1)
        with stall.of("syslog"):
            cluster.run(*stall.wrapper, SLEDGERD, "-f", daemon.config)
            stall.wait_reached("syslog")
            expect_alive(daemon)
            blind = daemon.wait_alert(60, kind="blind", subject="syslog", event="opened")
        daemon.wait_alert(60, id=blind["id"], event="closed")
        expect_in("started, answering on", stall.syslog.read_text())
        expect({finding["subject"] for finding in daemon.findings()}, {"syslog"})
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(daemon.socket))
            pid, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        os.kill(pid, signal.SIGTERM)
        wait_for("its end", lambda: pid not in cluster.strays())
        expect_in(">stopped", stall.syslog.read_text())


def test_record_file():
    with Cluster() as cluster:
        stall, recording = Stall(cluster), cluster.dir / "recording"
        daemon = Sidecar(cluster, Interval=1, RecordFile=recording).start(*stall.wrapper)
        with stall.of("file-recording"):
            faults.resumed_onto_busy_cores(cluster)
            finding = daemon.wait_alert(kind="undercount")
            blind = daemon.wait_alert(60, kind="blind", subject="recording", event="opened")
            expect_in("RecordFile hangs", blind["detail"])
        daemon.wait_alert(id=blind["id"], event="closed")
        wait_for("what was held back", lambda: "RecordFile hangs" in recording.read_text())
        with stall.of("file-recording"):
            stall.wait_reached("file-recording")
            daemon.stop()
        expect_in("the end of the recording may be lost", daemon.output())
        expect({finding["id"], blind["id"]} - {each["id"] for each in ask("replay", "--all", recording)[1]["findings"]}, set())


def test_heartbeat_file():
    """It is read only where there is a backup controller, which need not run."""
    cluster = Cluster()
    cluster.settings["SlurmctldHost"] += "\nSlurmctldHost=spare(127.0.0.2)"
    with cluster:
        stall = Stall(cluster)
        daemon = Sidecar(cluster, Interval=1).start(*stall.wrapper)
        with stall.of("file-heartbeat"):
            stall.wait_reached("file-heartbeat")
            expect_alive(daemon)
            daemon.stop()


def test_user_directory_at_a_reload_and_under_alerts():
    needs_root("to give files to other users")
    with Cluster() as cluster:
        stall, hook = Stall(cluster), Webhook(cluster)
        secret = cluster.write("secret", hook.url, 0o600)
        daemon = Sidecar(cluster, Interval=1, ServiceUser="daemon", WebhookURLFile=secret)
        for path in (secret, daemon.settings["AlertProgram"]):
            shutil.chown(path, "daemon")
        daemon.start(*stall.wrapper)
        with stall.of("users"):
            faults.resumed_onto_busy_cores(cluster)
            daemon.wait_alert(kind="undercount")
            wait_for("the webhook", hook.bodies)

            ask_for_reload(daemon, ServiceUser="bin")
            stall.wait_reached("users")
            expect_alive(daemon)
            wait_for("the refusal", lambda: not daemon.stats()["reloaded"], 60)
            expect_in("the user directory or a name server does not answer", daemon.output())
        assert daemon.reload(ServiceUser="daemon", Interval=2)
        with stall.of("users"):
            ask_for_reload(daemon, ServiceUser="sys")
            stall.wait_reached("users")
            daemon.stop()


def test_name_server_at_a_reload():
    with Cluster() as cluster:
        stall = Stall(cluster)
        daemon = Sidecar(cluster, LogFile="none", Interval=3600).start(*stall.wrapper)
        with stall.of("names"):
            ask_for_reload(daemon, MetricsAddr=f"127.0.0.1:{cluster.spare_port}")
            stall.wait_reached("names")
            ask_for_reload(daemon, Interval=7)
            expect(daemon.attempt("ping", seconds=15).returncode, 0)
        wait_for("the second reload", lambda: daemon.ask("show", "config")["config"]["Interval"] == 7)
        expect_in("sledger_last_reload_successful", fetch(cluster.spare_port, "/metrics"))


def test_user_directory_and_the_systemd_journal():
    """That is filtered by SlurmUser's id."""
    with Cluster() as cluster:
        stall = Stall(cluster)
        folder, _ = start_journald(cluster)
        daemon = Sidecar(cluster, Interval=1).start(*stall.wrapper)
        with stall.of("users"):
            ask_for_reload(daemon, LogFile=f"journal:{folder}")
            stall.wait_reached("users")
            expect_alive(daemon)
            expect_in("user directory", daemon.wait_alert(60, kind="blind", subject="log")["detail"])
        daemon.wait_alert(subject="log", event="closed")
        expect(daemon.stats()["log"]["followed"], True)


def test_user_directory_and_who_gets_in():
    needs_root("to act as other users")
    with Cluster() as cluster:
        stall, prefix = Stall(cluster), install(cluster)
        home = cluster.dir / "home"
        home.mkdir(0o755)
        for folder in (home, stall.dir):
            shutil.chown(folder, "daemon")
        shim = shutil.copy(stall.wrapper[1].split("=")[1], cluster.dir)
        daemon = Sidecar(cluster, ServiceUser="daemon", AllowGroup="bin", StateDir=home / "state", Socket=home / "socket", AlertProgram=None)
        daemon.start("setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups", *stall.wrapper, f"LD_PRELOAD={shim}",
                     program=prefix / "sbin/sledgerd")

        def ping_as(user):
            return as_user(cluster, user, "-f", daemon.config, "ping")

        with stall.of("users"):
            expect(ping_as("daemon").returncode, 0)
            stall.wait_reached("users")
            expect(daemon.attempt("ping").returncode, 0)
            done = ping_as("bin")
            expect_in("the user directory does not answer", done.stdout + done.stderr)
        expect(ping_as("bin").returncode, 0)
