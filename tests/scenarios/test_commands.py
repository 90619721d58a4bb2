"""The programs as an admin meets them."""

import json
import os
import pty
import signal
import time
from pathlib import Path

from lab import faults
from lab.cluster import Cluster, wait_for
from lab.sidecar import SLEDGER, SLEDGERD, Sidecar, install
from scenario import expect, expect_in


def test_check_needs_no_config_and_works_when_installed():
    with Cluster() as cluster:
        sledger = install(cluster) / "bin/sledger"
        expect_in("OK: 0 findings; 2 of 2 nodes fully verified", cluster.run(sledger, "check"))
        faults.released_twice(cluster)
        done = cluster.attempt(sledger, "CH")
        expect(done.returncode, 2)
        expect_in("NodeName=n1 Resource=mem Controller=0 Ledger=20000", done.stdout)
        for words in (["check", "extra"], ["check", "--nonsense"], ["nonsense"]):
            expect(cluster.attempt(sledger, *words).returncode, 3)


def test_show_reads_like_scontrol():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        job = cluster.job("-w n1 -c2 --mem=3000 --gres=gpu:a100:2")
        daemon.wait_rounds()
        lines = daemon.text("SHO", "No", "n1").splitlines()
        expect(lines[1], "   Resource=mem Controller=3000 Ledger=3000 Capacity=64000 Verdict=agrees")
        expect_in(f"   JobId={job} Phase=running Mem=3000 CPUs=2 GRES=gpu:a100:2(IDX:0-1)", lines)
        expect([line.split()[0] for line in daemon.text("-o", "show", "node=n[1-2]").splitlines()],
               ["NodeName=n1", "NodeName=n2"])
        expect_in("NodeName=n1 Mem=3000", daemon.text("show", "job", job))
        expect(daemon.text("show", "findings"), "No open findings\n")
        expect_in("Interval               = 5\n", daemon.text("show", "config"))
        expect_in("NodesAudited=2 NodesUnverified=0", daemon.text("show", "stats"))
        expect_in(f"Event=allocate JobId={job} NodeName=n1 Mem=3000", daemon.text("history", "node", "n1"))
        assert "allocate" not in daemon.text("history", "node", "n2")
        expect(daemon.text("history", "--since=2099-01-01"), "")
        for words, message in [(["show", "node", "n9"], "node n9 not found"), (["show", "job", "x"], "not a job id"),
                               (["show", "nonsense"], "cannot show"), (["ack", "5"], "no finding 5"),
                               (["history", "--since=soon"], "not a time")]:
            done = daemon.attempt(*words)
            expect((done.returncode, done.stdout), (1, ""))
            expect_in(message, done.stderr)
        daemon.stop()
        done = daemon.attempt("--json", "ping")
        expect(done.returncode, 1)
        expect_in("not running", json.loads(done.stdout)["error"]["message"])


def test_watch_and_ack():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        watcher = cluster.spawn("watch", SLEDGER, "-f", daemon.config, "--json", "watch")

        def seen(event):
            lines = (cluster.dir / "watch.out").read_text().split("\n")[:-1]
            return [entry for entry in map(json.loads, lines) if entry["event"] == event]

        wait_for("the subscription", lambda: cluster.rebuild() or seen("partition_update"), pause=1)
        faults.resumed_onto_busy_cores(cluster)
        finding = wait_for("the finding", lambda: seen("opened"))[0]["finding"]
        daemon.text("ack", finding["id"], "seen \x1b[2J\nKind=forged")
        expect(wait_for("the ack", lambda: seen("acknowledged"))[0]["id"], finding["id"])
        expect_in("Note=seen \\x1b[2J\\x0aKind=forged", daemon.text("show", "findings", finding["id"]))
        watcher.send_signal(signal.SIGINT)
        expect(watcher.wait(10), 0)


def test_a_signal_does_not_cut_off_an_answer():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        daemon.process.send_signal(signal.SIGSTOP)
        # After an audit of its own, the client has a handler for SIGCHLD.
        asker = cluster.spawn("asker", SLEDGER, "-f", daemon.config, "--json", "drains")
        for _ in range(30):
            time.sleep(0.1)
            asker.send_signal(signal.SIGCHLD)
        daemon.process.send_signal(signal.SIGCONT)
        expect(asker.wait(30), 0)
        assert json.loads((cluster.dir / "asker.out").read_text())["daemon_consulted"]


def test_prompt():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        piped = daemon.attempt(input="ping\n\nshow node n1 -o\nbogus\ncheck\ncheck\nquit\nping\n")
        expect((piped.stdout.count("is UP"), piped.stdout.count("OK: 0 findings")), (1, 2))
        expect_in("unknown command 'bogus'", piped.stderr)

        child, terminal = pty.fork()
        if not child:
            os.execve(SLEDGER, [SLEDGER, "-f", daemon.config], cluster.env | {"TERM": "dumb"})
        screen = ""
        for cue, keys in [("sledger: ", b"pi\n"), ("is UP", b""), ("sledger: ", b"exit\n")]:
            while cue not in screen:
                screen += os.read(terminal, 4096).decode()
            screen = screen.split(cue, 1)[1]
            os.write(terminal, keys)
        expect(os.waitpid(child, 0)[1], 0)


def test_daemon_detaches_and_refuses_a_twin():
    with Cluster() as cluster:
        daemon = Sidecar(cluster)
        daemon.config.rename(cluster.dir / "sledger.conf")
        cluster.run(SLEDGERD)
        pid = json.loads(cluster.run(SLEDGER, "--json", "ping"))["pid"]
        twin = cluster.attempt(SLEDGERD)
        expect(twin.returncode, 1)
        expect_in("another sledgerd", twin.stderr)
        assert f"MISCOUNT_DIR={cluster.dir}" in Path(f"/proc/{pid}/environ").read_text()
        os.kill(pid, signal.SIGTERM)
        wait_for("the socket's removal", lambda: not daemon.socket.exists())


def test_config_mistake_names_file_line_and_key():
    with Cluster(nodes=1) as cluster:
        path = cluster.write("sledger.conf", "# sledger\nInterval=5\nAlertProgram=page-me")
        for command, status in [([SLEDGERD, "-D"], 1), ([SLEDGER, "check"], 3)]:
            done = cluster.attempt(*command)
            expect(done.returncode, status)
            expect_in(f"{path}:3: AlertProgram: 'page-me' is not an absolute path", done.stderr)
