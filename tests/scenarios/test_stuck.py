"""Jobs that stick, die unseen or outlive their allocation, and nodes that Slurm loses, on real Slurm."""

import os
import signal
from unittest import mock

from chaos.stuck import judge
from lab.cluster import RELEASE, wait_for
from lab.monitoring import fetch
from lab.offline import ask
from lab.sidecar import SLEDGER, Sidecar, check
from lab.stuck import POWER_SAVING, StuckCluster
from scenario import expect, expect_in, needs_root, skip_unless

KINDS = judge.KINDS


def stuck(findings):
    return sorted((each["kind"], each["node"], each["culprit"], each["cause"]) for each in findings if each["kind"] in KINDS)


def wait_stuck(daemon, wanted):
    try:
        wait_for("those findings", lambda: stuck(daemon.findings(state="open")) == sorted(wanted), 120, 0.5)
    finally:
        print("open:", stuck(daemon.findings(state="open")), "\nwanted:", wanted)


def outlive_allocation(cluster, daemon, node):
    """An admin takes a job off its node, although its task does not die. Returns the task and the next job."""
    task = cluster.task(f"-w {node} --gres=gpu:4")
    skip_unless(cluster.make_unkillable(task), "ptrace is not allowed here")
    daemon.wait_rounds()
    cluster.run("scancel", task.job)
    daemon.wait_finding(120, kind="stuck_job", node=node, cause="unkillable_task")
    cluster.force_off(node)
    return task, cluster.task(f"-w {node} --gres=gpu:4").job


def test_each_is_named_with_its_cause_and_closes():
    needs_root("to trace a task")
    with StuckCluster(4, Licenses="foo:1") as cluster:
        recording = cluster.dir / "recording"
        daemon = Sidecar(cluster, StuckSeconds=10, Interval=1, RecordFile=recording,
                         MetricsAddr=f"127.0.0.1:{cluster.spare_port}").start()
        ending, ghost = cluster.task("-w n1"), cluster.task("-w n3 --gres=gpu:2 -L foo")
        cluster.hang("epilog", "n1")
        cluster.run("scancel", ending.job)
        cluster.hang("prolog", "n2")
        starting = cluster.submit_task("-w n2")
        cluster.kill_step(ghost)
        orphan, heir = outlive_allocation(cluster, daemon, "n4")
        wanted = [("stuck_job", "n1", ending.job, "epilog_hangs"), ("stuck_job", "n2", starting, "prolog_hangs"),
                  ("ghost_job", "n3", ghost.job, "script_missing"), ("orphan_step", "n4", orphan.job, "unkillable_task")]
        wait_stuck(daemon, wanted)
        expect(daemon.findings(kind="orphan_step")[0]["jobs"], [heir])
        expect_in('sledger_stuck_capacity{cluster="lab",resource="gres/gpu"} 6', fetch(cluster.spare_port, "/metrics"))
        expect_in("Stuck: it takes no new job", daemon.text("explain", "node", "n1"))
        told = daemon.ask("explain", "job", ending.job)["explanation"]
        expect_in("It is stuck", told["verdict"])
        expect_in("not finished cleaning up after it on n1", told["for_user"])
        unlicensed = cluster.submit("-w n3 -L foo")
        wait_for("the licence's keeper", lambda: daemon.ask("explain", "job", unlicensed)["explanation"]["findings"]
                 == [daemon.findings(kind="ghost_job")[0]["id"]], 60, 0.5)
        cluster.cancel(unlicensed)

        # check has the daemon's word for the nodes. Without one it has the records alone.
        expect(stuck(check(cluster, "-f", daemon.config, "check")[1]["findings"]), sorted(wanted))
        ids = sorted(each["id"] for each in daemon.findings(state="open"))
        daemon.stop()
        expect([each[:3] for each in stuck(check(cluster, "-f", daemon.config, "check")[1]["findings"])], [each[:3] for each in wanted[:2]])
        expect_in("not asked", daemon.attempt("check").stdout)

        daemon.settings["Repair"] = "contain"
        daemon.write_config()
        daemon.start()
        wait_for("the drain", lambda: "DRAIN" in cluster.node("n4", "State"), 120)
        expect(sorted(each["id"] for each in daemon.findings(state="open")), ids)
        expect(cluster.job_state(ghost.job), "RUNNING")

        cluster.free("epilog", "n1")
        cluster.free("prolog", "n2")
        cluster.let_die(orphan)
        cluster.run("scancel", ghost.job)
        wait_stuck(daemon, [])
        wait_for("the end of the drain", lambda: "DRAIN" not in cluster.node("n4", "State"), 120)
        expect(cluster.job_state(heir), "RUNNING")
        summary = daemon.ask("summary")["summary"]
        assert {cause for *_, cause in wanted} <= {row["cause"] for row in summary["causes"]}, summary["causes"]
        (gpus,) = [row["lost"] * 3600 for row in summary["hours"] if row["resource"] == "gres/gpu"]
        # The ghost's two were lost for at least StuckSeconds, as were the four of n1.
        assert gpus >= 6 * 10, gpus
        expect_in("closed. While it was open, it said: ", daemon.text("explain", daemon.findings(kind="ghost_job")[0]["id"]))
        page = daemon.text("report", daemon.findings(kind="ghost_job")[0]["id"], "--output=-")
        for part in ("not really running", "Kept from other jobs", "2 GPUs"):
            expect_in(part, page)
        daemon.stop()
        assert set(wanted) <= set(stuck(ask("replay", "--all", recording)[1]["findings"]))


def test_a_stuck_slurmstepd_costs_its_slurmd_no_more_threads():
    with StuckCluster(1, MessageTimeout=5) as cluster:
        daemon = Sidecar(cluster, StuckSeconds=5, Interval=1).start()
        task = cluster.task("-w n1")
        os.kill(task.stepd, signal.SIGSTOP)
        cluster.run("scancel", task.job)
        wait_stuck(daemon, [("stuck_job", "n1", task.job, "stuck_stepd")])
        for end in (daemon.stop, daemon.kill):
            end()
            daemon.start()
            daemon.wait_rounds(6)
            slurmds = daemon.stats()["slurmds"]
            expect((slurmds["questions"], slurmds["left_alone"]), (0, 1))
        os.kill(task.stepd, signal.SIGCONT)
        wait_stuck(daemon, [])
        wait_for("a new answer", lambda: daemon.stats()["slurmds"]["answered"], 60, 0.5)


def test_status_does_not_vouch_for_a_silent_node():
    with StuckCluster(2) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        wait_for("both answers", lambda: "and nothing is stuck" in daemon.text("status"), 90, 0.5)
        cluster.end("slurmd-n2")
        # An undrain marks the node as not responding at once.
        cluster.scontrol("update NodeName=n2 State=DRAIN Reason=test")
        cluster.scontrol("update NodeName=n2 State=UNDRAIN")
        wait_for("the silent node", lambda: daemon.stats()["slurmds"]["not_up"], 90, 0.5)
        expect_in("Slurm shows nothing stuck", daemon.text("status"))


def test_a_lost_sleeping_node_is_foreseen_found_and_cured():
    skip_unless(2205 <= RELEASE < 2505, "this has been seen on 22.05 and 24.11")
    with StuckCluster({"n1": "CPUs=2", "c1": "CPUs=2 State=CLOUD"}, PrivateData="cloud" if RELEASE < 2302 else None, **POWER_SAVING) as cluster:
        daemon = Sidecar(cluster, StuckSeconds=10, Interval=1).start()
        cluster.scontrol("update NodeName=c1 State=DRAIN Reason=repair")
        cluster.scontrol("update NodeName=c1 State=UNDRAIN")
        daemon.wait_finding(kind="hazard", node="c1")
        daemon.wait_rounds(3)
        expect(stuck(daemon.findings()), [])
        cluster.reconfigure()
        wait_stuck(daemon, [("stuck_node", "c1", None, "asleep_as_silent")])
        daemon.text("repair", "--yes")
        wait_stuck(daemon, [])
        cluster.wait_job(cluster.submit("-w c1 --mem=1"), "CONFIGURING", 120)


def test_guard_outwaits_a_prolog_that_a_restart_would_strand():
    skip_unless(RELEASE >= 2205, "PrologFlags=DeferBatch came with 22.05")
    with StuckCluster(1, PrologFlags="Alloc,DeferBatch") as cluster:
        daemon = Sidecar(cluster, Interval=1, Rehearse="no").start()
        cluster.hang("prolog", "n1")
        job = cluster.wait_job(cluster.submit_task("-w n1"), "RUNNING")
        guard = cluster.spawn("guard", SLEDGER, "-f", daemon.config, "guard", "--yes", "--watch=0", "--",
                              "sh", "-c", "touch ran")
        wait_for("the wait", lambda: f"job {job} is in its Prolog" in (cluster.dir / "guard.out").read_text(), 120)
        daemon.wait_rounds(3)
        assert not (cluster.dir / "ran").exists()
        cluster.free("prolog", "n1")
        expect((guard.wait(120), (cluster.dir / "ran").exists()), (0, True))


def test_the_judge_of_the_chaos_test_can_fail_sledger():
    def verdicts(*looks):
        """A look is (seconds, the true cause or None, the cause that sledger gives or None)."""
        with mock.patch.object(judge.time, "monotonic", side_effect=[0, *(look[0] for look in looks)]):
            referee = judge.Judge()
            for _, truth, said in looks:
                finding = {"id": 1, "kind": "stuck_job", "node": "n1", "culprit": 7, "cause": said, "detail": ""}
                referee.take({("stuck_job", "n1", 7): truth} if truth else {}, [finding] if said else [], {"n1"})
        return [category for category, _ in referee.failures]

    hangs = "epilog_hangs"
    expect(verdicts((1, hangs, None), (12, hangs, hangs), (13, None, hangs), (14, None, None)), [])
    expect(verdicts((1, hangs, None), (100, hangs, None)), ["missed"])
    expect(verdicts((1, None, hangs)), ["false"])
    expect(verdicts((1, hangs, None), (2, hangs, hangs)), ["false"])
    expect(verdicts((1, hangs, None), (12, hangs, hangs), (100, None, hangs)), ["not closed"])
    expect(verdicts((1, hangs, None), (12, hangs, "silent_node"), (100, hangs, "silent_node")), ["wrong cause"])
