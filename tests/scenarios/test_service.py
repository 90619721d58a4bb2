"""sledgerd as a service: its checks at the start, reloads, systemd, the doctor, and what is installed."""

import base64
import os
import pwd
import re
import shutil
import socket
from pathlib import Path

from lab import faults
from lab.cluster import Cluster, wait_for
from lab.monitoring import Webhook, fetch
from lab.offline import SLEDGER
from lab.sidecar import SLEDGERD, Sidecar, as_user, check, install
from lab.wire import Connection
from scenario import expect, expect_in, needs_root, skip_unless

ROOT = Path(__file__).resolve().parents[2]


def test_a_natural_fault_is_found_and_repaired():
    """It needs only what is installed, so tests/install runs it too."""
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        expect((check(cluster)[0], daemon.attempt("doctor").returncode), (0, 0))
        faults.resumed_onto_busy_cores(cluster)
        finding = daemon.wait_alert(kind="undercount", node="n1")
        daemon.text("repair", "--yes")
        daemon.wait_alert(id=finding["id"], event="closed")


def test_reload_applies_a_good_config_and_keeps_the_old_for_a_bad_one():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, LogFile="none", Interval=3600).start()
        hook, port = Webhook(cluster), cluster.spare_port
        faults.resumed_onto_busy_cores(cluster)
        with socket.create_server(("127.0.0.1", port)):
            assert not daemon.reload(Interval=1, MetricsAddr=f"127.0.0.1:{port}")
        assert not daemon.reload(Interval="soon")
        expect_in("sledgerd.conf:6: Interval: 'soon'", daemon.output())
        assert not daemon.reload(Interval=1, AlertProgram="/nonexistent/program")
        expect((daemon.ask("show", "config")["config"]["Interval"], daemon.stats()["reloaded"]), (3600, False))

        assert daemon.reload(AlertProgram=None, WebhookURL=hook.url, Repair="auto", StateDir=cluster.dir / "other",
                             Listen=f"127.0.0.1:{port - 1}")
        wait_for("the cure", lambda: any(body["alert"]["event"] == "closed" for body in hook.bodies()))
        expect_in("sledger_last_reload_successful", fetch(port, "/metrics"))
        expect(Connection(("127.0.0.1", port - 1)).ask(cluster, {"command": "ping"})["status"], "up")
        expect_in("StateDir changes only at the next start", daemon.output())
        expect(daemon.alerts(), [])
        assert daemon.reload(MetricsAddr=None, Listen=None)
        expect(fetch(port, "/metrics"), None)
        socket.create_server(("127.0.0.1", port - 1)).close()


def test_unsafe_files_are_refused():
    with Cluster() as cluster:
        secret = cluster.write("secret", "http://127.0.0.1:1/x", 0o600)
        included = cluster.write("included.conf", "# nothing yet")
        (cluster.dir / "bin").mkdir(0o755)
        linked = cluster.write("bin/pager", "#!/bin/sh", 0o755)
        (cluster.dir / "pager").symlink_to(linked)
        daemon = Sidecar(cluster, WebhookURLFile=secret, AlertProgram=cluster.dir / "pager")
        daemon.config.write_text(daemon.config.read_text() + f"Include {included}\n")
        daemon.state.mkdir(0o755)
        for path, mode in [(daemon.config, 0o666), (daemon.config, 0o664), (included, 0o646), (daemon.state, 0o777),
                           (daemon.state, 0o1777), (linked, 0o757), (linked.parent, 0o777), (secret, 0o604)]:
            before = path.stat().st_mode
            path.chmod(mode)
            for flag in ("-t", "-D"):
                done = cluster.attempt(SLEDGERD, flag, "-f", daemon.config)
                expect(done.returncode, 1)
                expect_in(f"{path} is unsafe", done.stderr)
            path.chmod(before)
        if os.geteuid() == 0:
            os.chown(linked, 65534, 0)
            expect_in("belongs to uid 65534", cluster.attempt(SLEDGERD, "-t", "-f", daemon.config).stderr)
            os.chown(linked, 0, 0)
        cluster.run(SLEDGERD, "-t", "-f", daemon.config)
        expect(list(daemon.state.iterdir()), [])
        daemon.start()
        wait_for("the kept files", lambda: daemon.ask("status")["status"]["files"]["loaded_files"])
        expect({(path.is_dir(), path.stat().st_mode & 0o777) for path in daemon.state.rglob("*")}, {(False, 0o600), (True, 0o700)})
        cluster.run(SLEDGERD, "-t", "-f", daemon.config)
        linked.chmod(0o777)
        expect_in("is unsafe", daemon.attempt("alert", "test").stdout)


def test_every_link_on_the_way_to_a_file_is_checked():
    with Cluster() as cluster:
        pager, shared = cluster.write("pager", "#!/bin/sh", 0o755), cluster.dir / "shared"
        (shared / "deep").mkdir(parents=True)
        shutil.copy(pager, shared)
        for name, target in [("shared/hop", pager), ("first", "shared/hop"), ("shared/up", ".."), ("folder", "shared/up"),
                             ("deep", "shared/deep"), ("loop", "loop")]:
            (cluster.dir / name).symlink_to(target)
        for path in ("first", "folder/pager", "deep/../pager"):
            daemon = Sidecar(cluster, AlertProgram=f"{cluster.dir}/{path}")
            shared.chmod(0o755)
            cluster.run(SLEDGERD, "-t", "-f", daemon.config)
            shared.chmod(0o777)
            expect_in(f"{shared} is unsafe", cluster.attempt(SLEDGERD, "-t", "-f", daemon.config).stderr)
        daemon = Sidecar(cluster, AlertProgram=cluster.dir / "loop")
        expect_in("Too many levels of symbolic links", cluster.attempt(SLEDGERD, "-t", "-f", daemon.config).stderr)


def test_a_secret_is_sent_as_it_was_written():
    secret = "a\u2013b\u2019c\xa0d\u200be\x1b[1mf:\u201cg\u201d"
    with Cluster() as cluster:
        manager, path = Webhook(cluster), cluster.write("secret", "", 0o600)
        daemon = Sidecar(cluster, AlertmanagerURL=manager.url, AlertmanagerAuthFile=path)
        for form, encoding in [("{}", "utf-8"), ("{}\n", "utf-8"), ("\n \t{} \r\n\r\n", "utf-8"), ("{}\r\n", "utf-8-sig"),
                               ("{}\r\n", "utf-16"), ("\u200b{}\xa0 \n\xa0\n", "utf-8")]:
            path.write_bytes(form.format(secret).encode(encoding))
            cluster.run(SLEDGERD, "--test-alerts", "-f", daemon.config)
            expect(base64.b64decode(manager.posts.pop()["headers"]["Authorization"].split()[1]).decode(), secret)


def test_systemd_hears_of_readiness_and_life():
    with Cluster() as cluster, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(cluster.dir / "notify"))
        manager.settimeout(30)
        daemon = Sidecar(cluster)
        daemon.spawn("env", f"NOTIFY_SOCKET={cluster.dir}/notify", "WATCHDOG_USEC=1000000")
        expect(manager.recv(100), b"READY=1")
        daemon.text("ping")
        expect([manager.recv(100) for _ in range(3)], [b"WATCHDOG=1"] * 3)
        daemon.process.terminate()
        wait_for("the farewell", lambda: manager.recv(100) == b"STOPPING=1")
        expect(cluster.processes.pop(daemon.name).wait(30), 0)


def test_doctor_tells_how_to_mend_each():
    with Cluster(MessageTimeout=2) as cluster:
        daemon = Sidecar(cluster).start()

        def ills():
            status, result = check(cluster, "-f", daemon.config, "doctor")
            assert all(each["fix"] for each in result["checks"] if each["status"] != "ok")
            return status, {each["check"] for each in result["checks"] if each["status"] != "ok"}

        expect(ills(), (0, set()))
        if os.geteuid() == 0:
            told = as_user(cluster, "nobody", "-f", daemon.config, "doctor").stdout
            expect(re.findall(r"(?m)^(?:warning|critical) +(\w+)", told), ["log", "state", "daemon"])
        daemon.stop()
        expect(ills(), (1, {"daemon"}))
        with open(daemon.config, "a") as config:
            config.write("\nAllowGroup=no-such-group\nMailTo=root\n")
        mail = set() if shutil.which("sendmail", path=cluster.env["PATH"]) else {"alerts"}
        expect(ills(), (1, {"daemon", "config"} | mail))
        (daemon.state / "journal.db").write_text("damaged " * 100)
        daemon.config.chmod(0o666)
        cluster.end("munged")
        expect(ills(), (2, {"daemon", "state", "config", "munge", "controller", "log"} | mail))


def test_an_unprivileged_daemon_audits_but_cannot_repair():
    needs_root("to act as other users")
    with Cluster() as cluster:
        account = pwd.getpwnam("daemon")
        home = cluster.dir / "home"
        home.mkdir(0o755)
        os.chown(home, account.pw_uid, account.pw_gid)
        daemon = Sidecar(cluster, ServiceUser="daemon", StateDir=home / "state", Socket=home / "socket", AlertProgram=None, Interval=1)
        daemon.start("setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups", program=install(cluster) / "sbin/sledgerd")
        faults.released_twice(cluster)
        finding = daemon.wait_finding(kind="undercount", resource="mem")
        expect(daemon.attempt("repair", "--yes").returncode, 1)
        expect(daemon.findings(id=finding["id"])[0]["state"], "open")


def test_strangers_can_neither_read_nor_repair_on_either_socket():
    needs_root("to act as other users")
    commands = re.findall(r'\{"(\w+)", ACCESS_(\w+)', (ROOT / "auditor/daemon/wiring/requests.c").read_text())
    assert len(commands) > 15
    with Cluster() as cluster:
        tcp = ("127.0.0.1", cluster.spare_port)
        daemon = Sidecar(cluster, AllowGroup="daemon", Listen=f"{tcp[0]}:{tcp[1]}").start()
        faults.released_twice(cluster)
        daemon.wait_finding(kind="undercount")
        refused = 0
        for address in (daemon.socket, tcp):
            for command, access in commands:
                for user in ["nobody"] + ["daemon"] * (access == "ADMIN"):
                    answer = Connection(address).ask(cluster, {"command": command, "job": 1}, user)
                    expect((command, user, list(answer), answer["error"]["code"]), (command, user, ["error"], "denied"))
                    refused += 1
        cluster.end("munged")
        expect(Connection(tcp).refusal('{"version":1}\n{"command":"jobs"}\n'), "unavailable")
        expect(daemon.history(type="repair"), [])
        print(f"{refused} requests refused")


def test_manual_samples_and_completion_keep_up():
    with Cluster() as cluster:
        prefix = install(cluster)
        keys = set(Sidecar(cluster).start().ask("show", "config")["config"]) - {"ConfigFile", "SlurmConf", "MungeSocket"}
        sample = (prefix / "share/sledger/sledger.conf.example").read_text()
        expect(set(re.findall(r"(?m)^#(\w+)=", sample)), keys)
        for key in keys:
            expect_in(f"*{key}*", (ROOT / "docs/man/sledger.conf.5.scd").read_text())
            expect_in(f"`{key}`", (ROOT / "docs/reference/configuration.md").read_text())
        everything = cluster.write("sample.conf", re.sub(r"(?m)^#(?!WebhookURLFile)(\w+=)", r"\1", sample))
        assert ".conf:" not in cluster.attempt(SLEDGER, "-f", everything, "scan", cluster.log).stderr

        def complete(*words):
            script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _sledger "$1"; echo "${COMPREPLY[@]}"')
            return cluster.run("bash", "-c", script, prefix / "share/bash-completion/completions/sledger", SLEDGER, *words).split()

        usage = cluster.run(SLEDGER, "--help")
        commands = re.findall(r"(?m)^  (\w+)", usage.split("Options:")[0])
        expect(set(complete("")), set(commands))
        expect((complete("show", "f"), complete("scan", "--sl")), (["findings"], ["--slurm-version"]))
        offered = {option for command in commands for option in complete(command, "--")}
        pages = {command: cluster.run(SLEDGER, "help", command) for command in commands if command != "help"}
        for command, page in pages.items():
            expect_in(f" sledger {command}", page.split("Examples:")[1])
            expect(cluster.run(SLEDGER, command, "--help"), page)
            assert max(map(len, page.splitlines())) <= 90, page
        for word in commands + re.findall(r"--[a-z][a-z-]*", usage + "".join(page.split("Examples:")[0] for page in pages.values())):
            expect_in(f"*{word}", (ROOT / "docs/man/sledger.1.scd").read_text())
            assert word in commands or word in offered, word
        kinds = re.findall(r'\.name = "(\w+)"', (ROOT / "state/findings/kinds.c").read_text())
        assert "leak" in kinds
        for kind in kinds + ["test", "silent"]:
            expect_in(f"\n## {kind}\n", (prefix / "share/doc/sledger/runbook.md").read_text())

        unit = prefix / "lib/systemd/system/sledgerd.service"
        expect_in(f"ExecStart={prefix}/sbin/sledgerd -D", unit.read_text())
        skip_unless(shutil.which("systemd-analyze"), "all passed but the check of the unit: systemd-analyze is not installed")
        done = cluster.attempt("systemd-analyze", "verify", "--man=no", unit)
        expect((done.returncode, [line for line in done.stderr.splitlines() if "sledgerd" in line]), (0, []))
