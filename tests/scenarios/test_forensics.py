"""What a real controller and the daemon leave behind: its log, saved output, a recording, a report."""

import json
import socket
import threading
import time

from lab import faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.journald import start_journald
from lab.offline import ask, run
from lab.page import Page
from lab.sidecar import Sidecar, check
from scenario import expect, expect_in, skip_unless


def saved_check(cluster, *options):
    for entity in ("node", "job"):
        (cluster.dir / entity).write_text(cluster.run("scontrol", "-a", "-d", *options, "show", entity))
    return ask("check", "--nodes", cluster.dir / "node", "--jobs", cluster.dir / "job")


def amounts(findings):
    return sorted((each["kind"], each["node"], each["resource"], each["controller"], each["ledger"], each["jobs"])
                  for each in findings)


def test_saved_output_agrees_with_a_live_check():
    with Cluster(nodes=3) as cluster:
        cluster.job("-N2 -n3 -w n2,n3 --mem-per-cpu=700 --gres=gpu:1", "-J", "<script>\x1b[2J Nodes=n1 CPU_IDs=7 Mem=1")
        cluster.scontrol(f"suspend {cluster.job('-w n3 --mem=100 --gres=craynetwork:1')}")
        cluster.submit("--hold --array=1-3")
        time.sleep(2)
        for form in ([], ["-o"]):
            status, result = saved_check(cluster, *form)
            expect((status, result["nodes"]["audited"]), (0, 3))
        faults.released_twice(cluster)
        faults.release_skipped(cluster, "n2")
        time.sleep(2)
        live = amounts(check(cluster)[1]["findings"])
        assert len(live) >= 5, live
        for form in ([], ["-o"]):
            saved = amounts(saved_check(cluster, *form)[1]["findings"])
            expect([each for each in saved if each[2] != "cpu"], [each for each in live if each[2] != "cpu"])


def test_scan_of_a_real_log():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink alone corrupts the job")
    with Cluster() as cluster:
        fault = faults.shrunk_job_then_reconfigure(cluster)
        wait_for("the controller", lambda: cluster.node("n2", "GresUsed").startswith("gpu:a100:2"))
        cluster.cancel(*fault.jobs)
        (incident,) = ask("scan", cluster.log)[1]["incidents"]
        expect((incident["verdict"], incident["nodes"], incident["suspects"]), ("finished_job_release", "n2", [fault.culprit]))
        expect([each["event"] for each in incident["before"]], ["shrink", "reconfigure"])


def test_a_replay_gives_the_same_findings():
    with Cluster() as cluster:
        recording = cluster.dir / "recording"
        daemon = Sidecar(cluster, RecordFile=recording, Interval=1).start()
        fault = faults.released_twice(cluster)
        daemon.wait_alert(kind="undercount", resource="mem")
        daemon.stop()
        with open(recording, "a") as torn:
            torn.write('{"at":[17')
        daemon.start()
        faults.release_skipped(cluster, "n2")
        daemon.wait_alert(kind="leak", resource="mem")
        cluster.cancel(*fault.jobs)
        daemon.wait_alert(kind="undercount", resource="mem", event="closed")
        gaps = recording.read_text().count('"gap":')
        cluster.log.write_text("")  # as logrotate's copytruncate does
        daemon.wait_rounds(3)
        live = daemon.findings()
        daemon.stop()
        assert recording.read_text().count('"gap":') > gaps

        status, replayed = ask("replay", "--all", recording)
        for finding in live + replayed["findings"]:
            finding.pop("last_seen")
            finding.pop("repair", None)
        expect((status, replayed["findings"]), (1, live))
        expect(recording.stat().st_mode & 0o777, 0o600)
        expect_in("not a recording", run("replay", cluster.dir / "slurm.conf").stderr)
        expect_in("later sledger", run("replay", "-", stdin=recording.read_text().replace('"format":3', '"format":4')).stderr)


def test_a_full_recording_is_a_finding():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, RecordFile=cluster.dir / "recording", RecordSizeMB=1).start()
        cluster.append_log(*["sched: Allocate JobId=7 NodeList=n1 " + "x" * 1000] * 1100)
        expect_in("RecordSizeMB", daemon.wait_alert(kind="blind", subject="recording")["detail"])
        expect(run("replay", cluster.dir / "recording").returncode, 0)


def test_report_of_a_finding():
    with Cluster(ClusterName="hornbeam") as cluster:
        daemon = Sidecar(cluster).start()
        fault = faults.suspended_job_lost_on_rebuild(cluster)
        finding = daemon.wait_finding(kind="undercount", resource="mem")
        innocent = cluster.job("-w n1 --mem=50000", "-J", "<script>alert(1)</script>")
        daemon.wait_finding(id=finding["id"], ledger=82000)
        daemon.text("ack", finding["id"], "<script>document.title='run'</script> by alder")
        cluster.cancel(fault.culprit)
        daemon.wait_finding(id=finding["id"], ledger=50000)
        cluster.cancel(innocent)
        daemon.wait_all_closed()
        daemon.wait_rounds()
        live = daemon.text("report", finding["id"], "--output=-")
        daemon.stop()
        stored = daemon.text("report", finding["id"], "--output=-")
        for html in (live, stored):
            page = Page(html)
            for part in ("culprit", "craynetwork:1", "under-allocated (18000-50000)", "select/cons_tres", "hornbeam",
                         cluster.run("sinfo", "-V").split()[1], "<script>document.title"):
                expect_in(part, page.text)
            assert "script" not in page.tags
            expect((page.levels("ledger"), page.levels("controller")), (4, 4))
        masked = Page(daemon.text("report", finding["id"], "--anonymize", "--output=-")).text
        expect_in("node node1 memory is under-allocated", masked)
        assert not {"n1", "hornbeam", "alder", "root"} & set(masked.replace(",", " ").split()), masked


def forward_to_journal(cluster, address, stop):
    """Stands in for syslog(), whose socket belongs to the machine."""
    with open(cluster.log) as log, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        while not stop.wait(0.05):
            for line in log.readlines():
                journal.sendto(f"SYSLOG_IDENTIFIER=slurmctld\nMESSAGE={line.partition('] ')[2]}".encode(), address)


def test_the_systemd_journal_is_followed():
    with Cluster() as cluster:
        folder, address = start_journald(cluster)
        stop = threading.Event()
        forwarder = threading.Thread(target=forward_to_journal, args=(cluster, address, stop))
        forwarder.start()
        cluster.cleanups.callback(forwarder.join)
        cluster.cleanups.callback(stop.set)

        daemon = Sidecar(cluster, LogFile=f"journal:{folder}", Interval=600).start()
        expect(daemon.stats()["log"]["followed"], True)
        forged = "SYSLOG_IDENTIFIER=slurmctld\nMESSAGE=error: node n2 memory is under-allocated (0-5) for JobId=99\n"
        cluster.attempt("/usr/bin/python3", "-c", "import socket; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)"
                        f".sendto({forged.encode()!r}, {address!r})", user=65534, check=True)
        faults.released_twice(cluster)
        daemon.wait_alert(kind="undercount", resource="mem", node="n1")
        held = cluster.submit("--begin=now+1hour")
        cluster.scontrol(f"hold {held}")
        wait_for("the hold's line", lambda: "put on hold by root" in daemon.text("explain", "job", held))
        daemon.stop()
        cluster.append_log("error: node n2 memory is under-allocated (0-5) for JobId=77")
        time.sleep(1)
        daemon.start()
        logged = daemon.wait_finding(kind="logged_underflow", node="n2")
        expect(logged["jobs"], [77])
        expect_in("put on hold by root", daemon.text("explain", "job", held))
        assert "JobId=99" not in json.dumps(daemon.findings())
