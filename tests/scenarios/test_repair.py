"""Repairs cure what they can, contain the rest, and undo nobody's work."""

import grp
import json
import os
import pwd
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from lab import faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.probe_gate import ProbeGate
from lab.sidecar import SLEDGER, Sidecar, as_user, check
from lab.stall import Stall
from lab.wire import Connection, frame
from scenario import expect, expect_in, needs_root, skip_unless


def updates_sent(cluster):
    return dict(re.findall(r"(REQUEST_(?:UPDATE|CREATE|DELETE|RECONF|SUSPEND|KILL|CANCEL)\w*) .*?count:(\d+)",
                           cluster.run("sdiag")))


def rebuilds(cluster):
    return int(updates_sent(cluster).get("REQUEST_UPDATE_PARTITION", 0))


def drained(cluster, node="n1"):
    return "DRAIN" in cluster.node(node, "State")


def wait_news(daemon, action, outcome, seconds=30):
    return wait_for(f"{action} {outcome}", lambda: [
        alert for alert in daemon.alerts(event="repair")
        if (alert["action"]["action"], alert["action"]["event"]) == (action, outcome)], seconds)[0]


def wait_said(daemon, words):
    wait_for(repr(words), lambda: any(words in alert["repair"] for alert in daemon.alerts(event="repair")))


def contain(cluster, daemon):
    fault = faults.released_twice(cluster)
    wait_news(daemon, "drain", "done")
    return fault


def test_auto_cures_ticket_2353():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto").start()
        cluster.scontrol("update PartitionName=main MaxTime=90")
        bystander = cluster.batch_job("-w n2 --mem=1000")
        fault = faults.suspended_job_lost_on_rebuild(cluster)
        before = cluster.scontrol("show partition")
        expect(wait_news(daemon, "rebuild", "cured", 15)["action"]["user"], "sledgerd")
        expect(cluster.node("n1", "AllocMem"), "32000")
        large = cluster.submit("-w n1 --mem=50000")
        time.sleep(4)
        expect([cluster.job_state(job) for job in (fault.culprit, bystander, large)], ["SUSPENDED", "RUNNING", "PENDING"])
        expect(cluster.scontrol("show partition"), before)
        expect([entry["event"] for entry in daemon.history(type="repair")], ["intended", "done", "cured"])

        # The next fault comes too soon for another rebuild, so it is contained.
        faults.released_twice(cluster, "n2")
        expect_in("sledger waits 10 min between two repairs of Slurm's counters", wait_news(daemon, "drain", "done")["repair"])
        expect(rebuilds(cluster), 3)


def test_hazard_holds_back_the_cure_until_its_job_ends():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto").start()
        _, shrunk = faults.shrink_gpu_job(cluster)
        faults.release_skipped(cluster)
        expect(check(cluster, "preflight")[0], 1)
        expect_in(f"rebuild its counters would do harm: job {shrunk} has lost a node", wait_news(daemon, "leave", "withheld")["repair"])
        daemon.wait_rounds()
        expect((rebuilds(cluster), drained(cluster), len(daemon.alerts(event="repair"))), (0, False, 4))
        cluster.cancel(shrunk)
        wait_news(daemon, "rebuild", "cured")
        expect((cluster.node("n1", "AllocMem"), check(cluster)[0]), ("20000", 0))


def test_what_a_rebuild_cannot_cure_is_contained_then_lifted():
    skip_unless(RELEASE >= 2205, "the defect came with 22.05")
    with Cluster(nodes=3) as cluster:
        daemon = Sidecar(cluster, Repair="auto").start()
        fault = faults.expansion_loses_memory(cluster)
        finding = wait_news(daemon, "drain", "done")["id"]
        expect_in(f"sledger: finding {finding} undercount of mem", cluster.node("n3", "Reason"))
        daemon.stop()
        daemon.start()
        cluster.run("scancel", *fault.jobs)
        wait_news(daemon, "lift", "done")
        expect((drained(cluster, "n3"), rebuilds(cluster)), (False, 0))


def test_asked_repair_shows_asks_acts_and_verifies():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        expect(daemon.text("repair"), "Nothing to repair\n")
        fault = faults.released_twice(cluster)
        told = daemon.text("explain", daemon.wait_finding(kind="undercount", resource="mem")["id"])
        for part in (f"Job {fault.culprit} had its resources freed twice", "counts 20000 MB on n1 as free",
                     f"job {fault.jobs[0]} ends, Slurm will log an underflow error that names it, though it is not the cause",
                     "Run 'sledger repair'"):
            expect_in(part, told)
        expect_in("Action=rebuild", daemon.text("repair", "--dry-run", "--yes"))
        expect([daemon.attempt("repair", input=answer).returncode for answer in ("n\n", "")], [1, 1])
        expect(Connection(daemon.socket).ask(cluster, {"command": "repair", "digest": "0"})["error"]["code"], "plan_changed")
        expect(rebuilds(cluster), 0)

        done = daemon.attempt("repair", input="y\n")
        expect(done.returncode, 0)
        expect_in("Outcome=cured", done.stdout)
        expect(wait_news(daemon, "rebuild", "done")["action"]["user"], pwd.getpwuid(os.geteuid()).pw_name)
        expect(check(cluster)[0], 0)


def test_off_and_dry_run_change_nothing():
    with Cluster() as cluster:
        off = Sidecar(cluster).start()
        dry = Sidecar(cluster, "sledgerd-dry", Repair="dry-run").start()
        faults.released_twice(cluster)
        before = updates_sent(cluster)
        off.wait_alert(kind="undercount")
        wait_news(dry, "rebuild", "dry_run")
        for words in (["check"], ["preflight"], ["drains"], ["repair", "--dry-run"]):
            off.attempt(*words)
        dry.wait_rounds()
        assert before and updates_sent(cluster) == before
        expect((len(dry.alerts(event="repair")), off.alerts(event="repair")), (1, []))


def test_log_lines_alone_repair_nothing():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto").start()
        job = cluster.job("-w n1")
        time.sleep(1.1)
        cluster.append_log(f"error: node n1 memory is under-allocated (0-1000) for JobId={job}")
        finding = daemon.wait_finding(kind="logged_underflow")
        expect_in(f"job {job}, which is still running: the scheduler was only simulating", daemon.text("explain", finding["id"]))
        daemon.wait_rounds()
        expect(updates_sent(cluster), {})


def test_admin_drain_before_ours_survives():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="contain").start()
        staying, leaving = cluster.job("-w n1 --mem=20000"), cluster.job("-w n1 --mem=30000")
        cluster.scontrol("update NodeName=n1 State=DRAIN Reason=bad-fan")
        cluster.arm("release-twice")
        cluster.cancel(leaving)
        wait_said(daemon, "already drained")
        cluster.cancel(staying)
        daemon.wait_rounds(3)
        expect((drained(cluster), cluster.node("n1", "Reason").split()[0]), (True, "bad-fan"))


def test_admin_drain_on_top_of_ours_survives():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="contain").start()
        fault = contain(cluster, daemon)
        cluster.scontrol("update NodeName=n1 State=DRAIN Reason=bad-fan")
        cluster.cancel(*fault.jobs)
        wait_said(daemon, "someone else has since drained")
        daemon.wait_rounds(3)
        expect((drained(cluster), cluster.node("n1", "Reason").split()[0]), (True, "bad-fan"))


def test_admin_who_lifts_our_drain_is_not_overruled():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="contain", Interval=1).start()
        contain(cluster, daemon)
        cluster.scontrol("update NodeName=n1 State=RESUME")
        wait_said(daemon, "an admin has undone sledger's drain, so the node is not drained again")
        daemon.wait_rounds(3)
        assert not drained(cluster)


def test_failed_epilog_keeps_the_drain():
    with Cluster(**faults.EPILOG) as cluster:
        daemon = Sidecar(cluster, Repair="contain").start()
        fault = contain(cluster, daemon)
        daemon.stop()
        cluster.set_epilog("exit 1")
        cluster.cancel(*fault.jobs)
        daemon.start()
        wait_said(daemon, "a prolog or epilog failed")
        daemon.wait_rounds(3)
        expect(daemon.attempt("undrain", "--yes").returncode, 1)
        assert drained(cluster)


def test_drain_stays_without_an_unbroken_log():
    for log_file, words in [("none", "without slurmctld's log"), (None, "missed part of slurmctld's log")]:
        with Cluster() as cluster:
            daemon = Sidecar(cluster, Repair="contain", LogFile=log_file).start()
            fault = contain(cluster, daemon)
            os.truncate(cluster.log, 0)
            cluster.cancel(*fault.jobs)
            wait_said(daemon, words)
            assert drained(cluster)


def test_drain_of_a_node_that_is_to_reboot_stays():
    with Cluster(RebootProgram="/bin/true") as cluster:
        daemon = Sidecar(cluster, Repair="contain").start()
        contain(cluster, daemon)
        cluster.scontrol("reboot asap n1")
        cluster.rebuild()
        wait_said(daemon, "rebooting")
        expect(daemon.attempt("undrain", "--yes", "n1").returncode, 1)
        assert drained(cluster)


def test_drains_are_listed_and_lifted_without_the_daemon():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="contain").start()
        contain(cluster, daemon)
        daemon.stop()
        cluster.scontrol("update NodeName=n2 State=DRAIN Reason=bad-fan")
        expect([(drain["node"], drain["objection"]) for drain in check(cluster, "drains")[1]["drains"]],
               [("n1", "Slurm's counters do not match its jobs yet")])
        expect_in("n2 is not drained by sledger", daemon.attempt("undrain", "--yes", "n2").stderr)
        cluster.rebuild()
        expect_in("n1 is undrained", daemon.attempt("undrain", input="y\n").stdout)
        expect((drained(cluster), drained(cluster, "n2")), (False, True))


def test_cap_exclusions_and_pause():
    with Cluster(nodes=3) as cluster:
        daemon = Sidecar(cluster, Repair="contain", MaxDrainedNodes=1, RepairExclude="n[1,9]").start()
        daemon.text("repair", "pause")
        daemon.stop()
        daemon.start()
        for node in cluster.nodes:
            faults.released_twice(cluster, node)
            daemon.wait_finding(kind="undercount", node=node)
        daemon.wait_rounds()
        assert not any(drained(cluster, node) for node in cluster.nodes)
        daemon.text("repair", "resume")
        for words in ("RepairExclude", "sledger may drain no more nodes (MaxDrainedNodes)", "drain of n2 done"):
            wait_said(daemon, words)
        expect([drained(cluster, node) for node in cluster.nodes], [False, True, False])


def expect_stop(cluster, daemon, outcome, contained=False):
    wait_news(daemon, "rebuild", outcome)
    stop = daemon.wait_alert(kind="blind", subject="repair", event="opened")
    made = rebuilds(cluster)
    if contained:
        expect_in("has stopped correcting counters by itself", wait_news(daemon, "drain", "done")["repair"])
    daemon.stop()
    daemon.start().wait_rounds(3)
    expect((rebuilds(cluster), drained(cluster), drained(cluster, "n2")), (made, False, contained))
    daemon.text("repair", "resume")
    daemon.wait_alert(id=stop["id"], event="closed")


def test_stops_when_a_rebuild_does_not_help():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto").start()
        daemon.text("repair", "pause")
        faults.suspended_job_lost_on_rebuild(cluster)
        cluster.arm("lose-suspended")
        daemon.text("repair", "resume")
        expect_stop(cluster, daemon, "no_help")
        expect_in("has already been tried", wait_news(daemon, "drain", "done")["repair"])


def test_damage_stops_rebuilds_and_is_contained():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto").start()
        cluster.scontrol(f"suspend {cluster.job('-w n2 --mem=5000')}")
        cluster.arm("lose-suspended")
        faults.release_skipped(cluster)
        expect_stop(cluster, daemon, "new_finding", contained=True)


def test_cure_that_stale_text_cannot_confirm_is_not_repeated():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto", RepairInterval=10, Interval=1).start()
        time.sleep(2)
        job = cluster.job("-w n1 --gres=craynetwork:2")
        cluster.arm("skip-release")
        cluster.cancel(job)
        expect(wait_news(daemon, "rebuild", "unconfirmed")["resource"], "gres/craynetwork")
        time.sleep(13)
        expect((rebuilds(cluster), daemon.findings(state="open")), (1, []))


def test_nothing_is_done_that_the_journal_cannot_record():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        faults.released_twice(cluster)
        daemon.wait_alert(kind="undercount")
        locker = sqlite3.connect(daemon.state / "journal.db", isolation_level=None)
        locker.execute("BEGIN IMMEDIATE")
        done = daemon.attempt("repair", "--yes")
        expect((done.returncode, rebuilds(cluster)), (1, 0))
        expect_in("sledgerd cannot write it to its journal", done.stdout)


@contextmanager
def rebuild_stalled_in_its_commit(cluster, daemon):
    stall = Stall(cluster)
    daemon.start(*stall.wrapper).text("repair", "pause")
    job = cluster.job("-w n1 --mem=5000")
    cluster.arm("skip-release")
    cluster.cancel(job)
    daemon.wait_finding(kind="leak", resource="mem")
    with ThreadPoolExecutor() as background, stall.of("disk"):
        background.submit(daemon.attempt, "repair", "resume")  # it is answered once that is stored
        wait_for("the intent", lambda: "intended" in daemon.stats()["repairs"].get("rebuild", {}))
        yield background


def wait_outcome_of_rebuild(daemon):
    return wait_for("the outcome", lambda: [alert["action"] for alert in daemon.alerts(event="repair")
                                            if alert["action"]["action"] == "rebuild"])[0]


def test_hazard_that_opens_during_a_stalled_commit_holds_the_rebuild():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto", Interval=1)
        with rebuild_stalled_in_its_commit(cluster, daemon):
            _, shrunk = faults.shrink_gpu_job(cluster)
            daemon.wait_finding(kind="hazard")
        wait_outcome_of_rebuild(daemon)
        expect(rebuilds(cluster), 0)
        wait_said(daemon, f"rebuild its counters would do harm: job {shrunk}")
        cluster.cancel(shrunk)
        wait_news(daemon, "rebuild", "cured")


def test_pause_during_a_stalled_commit_holds_the_rebuild():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto", Interval=1)
        with rebuild_stalled_in_its_commit(cluster, daemon) as background:
            background.submit(daemon.attempt, "repair", "pause")
            wait_for("the pause", lambda: daemon.ask("show", "repair")["repair"]["paused"])
        wait_outcome_of_rebuild(daemon)
        daemon.wait_rounds()
        expect(rebuilds(cluster), 0)


@contextmanager
def journal_locked(daemon):
    with closing(sqlite3.connect(daemon.state / "journal.db", isolation_level=None)) as locker:
        locker.execute("PRAGMA locking_mode=EXCLUSIVE")
        locker.execute("BEGIN EXCLUSIVE")
        yield


def test_pause_survives_a_journal_that_is_locked_at_the_start():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto", Interval=1).start()
        daemon.text("repair", "pause")
        faults.released_twice(cluster)
        stored = daemon.wait_alert(kind="undercount", resource="mem")["id"]
        daemon.text("ack", stored)
        daemon.stop()
        with journal_locked(daemon):
            daemon.start()
            blind = daemon.wait_alert(kind="blind", subject="journal", event="opened")
        daemon.wait_alert(id=blind["id"], event="closed")
        for _ in range(2):
            daemon.wait_rounds(3)
            expect((daemon.ask("show", "repair")["repair"]["paused"], rebuilds(cluster)), (True, 0))
            finding, = daemon.findings(kind="undercount", resource="mem", state="open")
            assert finding["acknowledged_by"] and daemon.findings(id=stored)
            daemon.stop()
            daemon.start()
        daemon.text("repair", "resume")
        wait_news(daemon, "rebuild", "cured")


def test_jobs_and_alerts_survive_a_journal_that_is_locked_at_the_start():
    with Cluster() as cluster:
        recording = cluster.dir / "recording"
        daemon = Sidecar(cluster, Interval=1, RecordFile=recording)
        daemon.set_alert_program("exit 1")
        daemon.start()
        _, shrunk = faults.shrink_gpu_job(cluster, daemon.wait_rounds)
        stored = daemon.wait_finding(kind="hazard", confirmed=True)["id"]
        daemon.stop()
        daemon.set_alert_program(f"cat >> {daemon.alert_file}")
        with journal_locked(daemon):
            daemon.start().wait_finding(kind="hazard", confirmed=False)
        # Only the journal knows which node the job has lost.
        expect(daemon.wait_finding(kind="hazard", state="open", confirmed=True)["jobs"], [shrunk])
        daemon.wait_alert(id=stored, event="opened")
        daemon.stop()
        # 20.11 does not show a shrunk job's GRES, so the hazard from before the load has no resource and is another.
        expect(daemon.attempt("replay", recording).stdout.count("Kind=hazard Severity=warning State=open"), 1 if RELEASE >= 2108 else 2)


def test_journal_that_hangs_is_reported_and_holds_nothing_up():
    with Cluster() as cluster:
        stall = Stall(cluster)
        daemon = Sidecar(cluster, Interval=1).start(*stall.wrapper)
        daemon.wait_rounds(3)
        with stall.of("disk"):
            blind = daemon.wait_alert(60, kind="blind", subject="journal", event="opened")
            expect_in("hangs", blind["detail"])
            expect_in("it hangs", daemon.attempt("history").stderr)
            expect_in("Stored=No", daemon.text("repair", "pause"))
            faults.released_twice(cluster)
            finding = daemon.wait_alert(kind="undercount", resource="mem")
        daemon.wait_alert(id=blind["id"], event="closed")
        expect(len(daemon.history(id=finding["id"], event="opened")), 1)


def test_daemon_starts_and_stops_on_a_disk_that_hangs():
    with Cluster() as cluster:
        stall = Stall(cluster)
        daemon = Sidecar(cluster, Repair="auto")
        with stall.of("disk"):
            daemon.start(*stall.wrapper)
            expect_in("has not yet read its journal", daemon.attempt("repair", "--yes").stderr)
        wait_for("the journal", lambda: not daemon.ask("show", "repair")["repair"]["standby"])
        with stall.of("disk"):
            daemon.process.terminate()
            expect(daemon.process.wait(40), 0)
        expect_in("hangs, so the last entries may be lost", daemon.output())


def kill_halfway(cluster, daemon, held):
    gate = ProbeGate(cluster)
    gate.hold(held)
    daemon.start(program=gate.daemon)
    faults.released_twice(cluster)
    gate.wait_held(held)
    daemon.kill()
    daemon.start()


def test_killed_before_a_rebuild_was_sent():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto")
        kill_halfway(cluster, daemon, "action")
        wait_news(daemon, "rebuild", "cured")
        expect(([entry["event"] for entry in daemon.history(type="repair")], rebuilds(cluster)),
               (["intended", "abandoned", "intended", "done", "cured"], 1))


def test_killed_after_a_rebuild_was_sent():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="auto")
        kill_halfway(cluster, daemon, "answer")
        wait_news(daemon, "rebuild", "cured")
        expect(rebuilds(cluster), 1)


def test_killed_after_a_drain_was_sent():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="contain")
        kill_halfway(cluster, daemon, "answer")
        expect_in("sledgerd was interrupted, and then found", wait_news(daemon, "drain", "done")["repair"])
        cluster.rebuild()
        wait_news(daemon, "lift", "done")
        assert not drained(cluster)


def remote_config(cluster):
    """As on a login node: no local socket, and the host taken from SlurmctldHost."""
    return cluster.write("login.conf", f"Socket={{dir}}/absent.sock\nListen={cluster.spare_port}")


def test_only_root_and_slurm_user_may_repair_on_either_socket():
    needs_root("to act as other users")
    with Cluster() as cluster:
        group = grp.getgrgid(pwd.getpwnam("daemon").pw_gid).gr_name
        daemon = Sidecar(cluster, AllowGroup=group, Listen=f"127.0.0.1:{cluster.spare_port}").start()
        faults.released_twice(cluster)
        daemon.wait_alert(kind="undercount")
        for config in (daemon.config, remote_config(cluster)):
            expect_in("undercount", as_user(cluster, "daemon", "-f", config, "show", "findings").stdout)
            expect_in("access denied", as_user(cluster, "nobody", "-f", config, "show", "findings").stderr)
            for words in (["repair", "--yes"], ["repair", "pause"]):
                expect_in("only root and SlurmUser", as_user(cluster, "daemon", "-f", config, *words).stderr)
        expect(rebuilds(cluster), 0)
        assert json.loads(cluster.run(SLEDGER, "-f", remote_config(cluster), "--json", "repair", "--yes"))["succeeded"]

        # Without munged, nobody on TCP is taken at their word.
        address = ("127.0.0.1", cluster.spare_port)
        expect(Connection(address).refusal(frame('{"command":"jobs"}')), "unauthenticated")
        cluster.end("munged")
        expect(Connection(address).refusal(frame('{"command":"jobs"}')), "unavailable")
