"""Whatever keeps sledger from seeing is reported, and it recovers by itself."""

import os
import signal

from lab import faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.offline import SLEDGER
from lab.sidecar import Sidecar, as_user, check, install
from scenario import expect, expect_in, needs_root


def expect_blind_spell(daemon, subject, recover):
    blind = daemon.wait_alert(60, kind="blind", subject=subject, event="opened")
    expect(blind["severity"], "critical")
    recover()
    daemon.wait_alert(60, id=blind["id"], event="closed")
    daemon.wait_all_closed()
    expect({finding["kind"] for finding in daemon.findings()}, {"blind"})


def test_controller_down():
    with Cluster(MessageTimeout=3) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        cluster.job("-w n1 --gres=gpu:1")
        cluster.end("slurmctld")

        def recover():
            expect(daemon.node("n1")["reason"], "not_read")
            status, result = check(cluster)
            expect(status, 3)
            expect_in("cannot be read", result["error"]["message"])
            expect_in("'sledger doctor'", result["error"]["message"])
            cluster.start_controller()

        expect_blind_spell(daemon, "controller", recover)
        expect(len(daemon.history(event="restart")), 1)


def test_controller_hung():
    with Cluster(MessageTimeout=3) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        controller = cluster.processes["slurmctld"]
        controller.send_signal(signal.SIGSTOP)
        expect_blind_spell(daemon, "controller", lambda: controller.send_signal(signal.SIGCONT))


def test_probe_killed():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        os.kill(daemon.probe_pid(), signal.SIGKILL)
        expect_blind_spell(daemon, "probe", lambda: None)
        faults.released_twice(cluster)
        daemon.wait_alert(kind="undercount")


def test_probe_frozen():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        os.kill(daemon.probe_pid(), signal.SIGSTOP)
        expect_blind_spell(daemon, "controller", lambda: None)


def test_started_while_slurm_conf_is_broken():
    with Cluster() as cluster:
        cluster.write("slurm.conf", (cluster.dir / "slurm.conf").read_text() + "NoSuchKey=1")
        daemon = Sidecar(cluster).start(audited=False)
        expect_in("configuration file", daemon.wait_finding(subject="probe")["detail"])
        expect(check(cluster)[0], 3)
        expect_blind_spell(daemon, "probe", cluster.write_config)


def test_slurm_upgraded_under_the_daemon():
    """The probe of an earlier release is played by scripts that fail as it would."""
    unloadable = "echo 'error while loading shared libraries: libslurm.so.34' >&2; exit 127"
    refused = """while read -r _; do echo '{"end":{"error":"Zero Bytes were transmitted or received"}}'; done"""
    with Cluster() as cluster:
        prefix = install(cluster)
        daemon = Sidecar(cluster).start(program=prefix / "sbin/sledgerd")
        faults.resumed_onto_busy_cores(cluster)
        finding = daemon.wait_alert(kind="undercount")
        probe, = prefix.glob("libexec/sledger/sledger-probe-*")
        expect(probe.name.replace(".", ""), f"sledger-probe-{RELEASE}")
        for script, subject in [(unloadable, "probe"), (refused, "controller")]:
            spare = probe.rename(cluster.dir / "probe")
            cluster.write(str(probe.with_name("sledger-probe-19.05")), f"#!/bin/sh\n{script}", 0o755)
            os.kill(daemon.probe_pid(), signal.SIGKILL)
            wait_for("the name of the build", lambda: any(
                f"needs {probe}" in blind["detail"] for blind in daemon.findings(subject=subject, state="open")))
            spare.rename(probe)
            wait_for("sight", lambda: not daemon.findings(kind="blind", state="open"))
        expect([found["id"] for found in daemon.findings(state="open")], [finding["id"]])


def test_jobs_hidden_by_private_data():
    needs_root("to act as another user")
    with Cluster(PrivateData="jobs") as cluster:
        cluster.job("-w n1 --mem=5000")
        done = as_user(cluster, "nobody", "check")
        expect(done.returncode, 3)
        expect_in("Unverified: n[1-2]: PrivateData", done.stdout)
        assert "leak" not in done.stdout
        expect(check(cluster)[0], 0)


def test_check_says_when_it_verified_few_nodes():
    with Cluster(nodes=3, absent=["n2", "n3"], SlurmdTimeout=0) as cluster:
        expect_in("fewer than half", cluster.run(SLEDGER, "check").splitlines()[0])
        expect(check(cluster)[1]["low_coverage"], True)
        cluster.scontrol("update NodeName=n3 State=DOWN Reason=maintenance")
        expect(check(cluster)[1]["low_coverage"], False)
