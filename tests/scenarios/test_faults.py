"""Real faults: the daemon and `sledger check` give the same node, resources and amounts."""

import signal
import time

from lab import faults, natural_faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.sidecar import Sidecar, check, matching
from scenario import expect, expect_in, skip_unless

ALERT_SECONDS = 10
NOT_DRIFT = ("logged_underflow", "hazard")


def drift_of(findings):
    return {(finding["kind"], finding["resource"]): (finding["controller"], finding["ledger"])
            for finding in findings if finding["kind"] not in NOT_DRIFT and finding["state"] == "open"}


def expect_reported(findings, fault):
    expect(drift_of(findings), fault.drift)
    for finding in findings:
        if finding["kind"] in NOT_DRIFT:
            continue
        expect((finding["node"], finding["jobs"]), (fault.node, fault.jobs))
        if finding["kind"] in ("undercount", "leak"):
            expect(finding["culprit"], fault.culprit)
            if fault.culprit:
                expect(finding["cause"], fault.cause)


def expect_found(cluster, daemon, fault):
    for kind, resource in fault.drift:
        daemon.wait_alert(ALERT_SECONDS, event="opened", kind=kind, resource=resource, node=fault.node)
    wait_for("the final amounts", lambda: drift_of(daemon.findings()) == fault.drift, 10, 0.3)
    expect_reported(daemon.findings(state="open"), fault)
    status, result = check(cluster)
    expect_reported(result["findings"], fault)
    critical = any(kind == "undercount" and resource != "cpu" for kind, resource in fault.drift)
    expect(status, 2 if critical else 1)


def provoke(recipe, *arguments, **settings):
    with Cluster(**settings) as cluster:
        daemon = Sidecar(cluster).start()
        expect_found(cluster, daemon, recipe(cluster, *arguments))


def test_suspended_job_lost_on_rebuild():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        fault = faults.suspended_job_lost_on_rebuild(cluster)
        expect_found(cluster, daemon, fault)
        assert "under" not in cluster.log.read_text()

        innocent = cluster.job("-w n1 --mem=50000")
        over = daemon.wait_finding(kind="overcommit", resource="mem")
        expect((over["ledger"], over["capacity"], over["jobs"]), (82000, 64000, [fault.culprit, innocent]))
        daemon.wait_finding(kind="undercount", controller=50000, ledger=82000)
        cluster.cancel(fault.culprit)
        daemon.wait_alert(kind="overcommit", event="closed")
        daemon.wait_finding(kind="undercount", controller=18000, ledger=50000, culprit=fault.culprit)
        cluster.cancel(innocent)
        daemon.wait_alert(kind="undercount", resource="mem", event="closed")
        expect(len(daemon.findings(kind="undercount", resource="mem")), 1)
        expect(check(cluster)[0], 0)

        incident, = daemon.findings(kind="undercount", resource="mem")
        wait_for("the log line", lambda: "is not the cause" in daemon.text("explain", incident["id"]))
        blamed, = matching(daemon.findings(id=incident["id"])[0]["timeline"], blame="bystander")
        expect(blamed["job"], innocent)
        expect(daemon.findings(kind="logged_underflow", resource="mem"), [])
        daemon.stop()
        told = daemon.text("explain", incident["id"])
        expect_in(f"Job {fault.culprit} was left out when Slurm rebuilt its counters", told)
        expect_in(f"names job {innocent}, but that job is not the cause", told)


def test_released_again_after_health_check():
    with Cluster(**faults.EPILOG) as cluster:
        daemon = Sidecar(cluster).start()
        expect_found(cluster, daemon, faults.released_again_after_health_check(cluster))
        assert "under" not in cluster.log.read_text()


def test_several_faults_on_one_node():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        cluster.job("-w n1 --mem=30000")
        jobs = [cluster.job(f"-w n1 --mem={memory}") for memory in (3000, 5000)]
        for count, job in enumerate(jobs, 1):
            daemon.wait_rounds()
            cluster.arm("release-twice")
            cluster.cancel(job)
            wait_for("the diagnosis", lambda: [len(found.get("faults", [])) for found in daemon.findings()] == [count])
        finding, = daemon.findings(controller=22000, ledger=30000, culprit=None, candidates=jobs)
        expect([fault["culprit"] for fault in finding["faults"]], jobs)


def test_jobs_that_fit_alike_are_listed_and_none_named():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        jobs = [cluster.job("-w n1 --mem=9000") for _ in range(2)]
        for job in jobs:
            cluster.scontrol(f"suspend {job}")
        cluster.arm("lose-suspended")
        cluster.rebuild()
        finding = daemon.wait_finding(kind="undercount", cause="lost_on_rebuild", culprit=None, candidates=jobs)
        expect_in(f"any of jobs {jobs[0]}, {jobs[1]}; sledger cannot tell which", daemon.text("explain", finding["id"]))


def test_released_twice():
    provoke(faults.released_twice)


def test_release_skipped():
    provoke(faults.release_skipped)


def test_release_skipped_without_a_log():
    provoke(faults.release_skipped, SlurmctldLogFile="/dev/null")


def test_shrunk_job_then_reconfigure():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        fault = faults.shrunk_job_then_reconfigure(cluster)
        expect_found(cluster, daemon, fault)

        newcomer = cluster.job("-w n2 --gres=gpu:2")
        for findings in ([daemon.wait_finding(kind="double_booked")], check(cluster)[1]["findings"]):
            booked, = matching(findings, kind="double_booked")
            expect((booked["node"], booked["jobs"]), ("n2", [fault.culprit, newcomer]))
            expect_in("index 2-3", booked["detail"])
        cluster.cancel(newcomer)
        daemon.wait_alert(kind="double_booked", event="closed")

        # The incident's id is that of its first finding, but its report is titled by the worst, with or without the daemon.
        (worst,) = daemon.findings(kind="double_booked")
        assert worst["incident"] != worst["id"]
        live = daemon.text("report", worst["incident"], "--output=-")
        daemon.stop()
        for page in (live, daemon.text("report", worst["incident"], "--output=-")):
            expect_in(f"<h1>{worst['detail']}</h1>", page)


def test_shrunk_job_charged_other_devices():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        neighbour, shrunk = faults.shrink_gpu_job(cluster)
        cluster.cancel(neighbour)
        time.sleep(1)
        cluster.rebuild()
        for findings in ([daemon.wait_finding(kind="wrong_devices")], check(cluster)[1]["findings"]):
            wrong, = matching(findings, kind="wrong_devices", severity="critical")
            expect((wrong["controller_devices"], wrong["ledger_devices"], wrong["culprit"]), ("0-1", "2-3", shrunk))


def test_gres_count_raised_then_reconfigure():
    skip_unless(RELEASE > 2011, "20.11 does not have this defect")
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        cluster.scontrol("update NodeName=n1 Gres=gpu:a100:4,craynetwork:6")
        jobs = [cluster.job("-w n1 --gres=craynetwork:3") for _ in range(2)]
        hazard = daemon.wait_finding(kind="hazard", defect="gres_count_raised", node="n1", resource="gres/craynetwork")
        expect(sorted(hazard["triggers"]), ["reconfigure", "restart"])
        cluster.scontrol("reconfigure")
        if RELEASE >= 2311:  # the count falls only once slurmd has registered again
            daemon.wait_finding(kind="overcommit", resource="gres/craynetwork")
            cluster.rebuild()
            cluster.job("-w n1")  # until then GresUsed is cached text
        daemon.wait_finding(kind="undercount", resource="gres/craynetwork", controller=3, ledger=6, culprit=jobs[1])


def test_gres_count_lowered_then_rebuild():
    skip_unless(RELEASE > 2011, "20.11 does not have this defect")
    provoke(faults.gres_count_lowered_then_rebuild)


def test_released_suspended_job_then_reconfigure():
    provoke(faults.released_suspended_job_then_reconfigure)


def test_resumed_onto_busy_cores():
    provoke(faults.resumed_onto_busy_cores)


def test_shrink_keeps_cores():
    skip_unless(RELEASE >= 2405, "the defect came with 24.05")
    with Cluster() as cluster:
        fault = faults.shrink_keeps_cores(cluster)
        # Started sooner, the daemon could prevent the fault with a read of the nodes.
        daemon = Sidecar(cluster).start()
        expect_found(cluster, daemon, fault)
        # The daemon never saw what the job held before, so no rebuild is safe until it has ended.
        shrunk, = daemon.wait_finding(kind="hazard", defect="lost_node")["jobs"]
        daemon.attempt("repair", "--yes")
        expect(cluster.node("n2", "CPUAlloc"), "4")
        cluster.run("scancel", shrunk)
        daemon.wait_finding(kind="hazard", state="closed")
        daemon.text("repair", "--yes")
        expect((cluster.node("n2", "CPUAlloc"), daemon.findings(state="open")), ("0", []))


def test_mps_gpu_freed_early():
    skip_unless(RELEASE <= 2205, "later releases do not have this defect")
    provoke(faults.shared_gpu_freed_early, "mps", **faults.sharing("mps"))


def test_shard_gpu_freed_early():
    skip_unless(RELEASE == 2205, "only 22.05 has both shards and this defect")
    provoke(faults.shared_gpu_freed_early, "shard", **faults.sharing("shard"))


def test_expansion_loses_memory():
    skip_unless(RELEASE >= 2205, "the defect came with 22.05")
    provoke(faults.expansion_loses_memory, nodes=3)


def test_untyped_shards_forgotten():
    skip_unless(RELEASE >= 2311, "the defect came after 22.05")
    provoke(faults.untyped_shards_forgotten, **faults.sharing("shard", None))


def test_linear_resume_leaks_memory():
    with Cluster(**faults.LINEAR) as cluster:
        daemon = Sidecar(cluster).start()
        job = cluster.job("-w n1 --mem=1000")
        daemon.wait_rounds()
        expect(daemon.findings(), [])
        for action in ("suspend", "resume"):
            cluster.scontrol(f"{action} {job}")
        cluster.cancel(job)
        leaked = int(cluster.node("n1", "AllocMem"))
        daemon.wait_finding(kind="leak", node="n1", resource="mem", controller=leaked, ledger=0)


def test_a_job_that_was_never_read_is_not_blamed():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        cluster.cancel(cluster.job("-N2 --mem-per-gpu=700 --gres=gpu:1"))
        daemon = Sidecar(cluster).start()
        expect_found(cluster, daemon, faults.shrunk_job_then_reconfigure(cluster))


def test_a_cause_stays_through_all_that_follows():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        neighbour, shrunk = faults.shrink_gpu_job(cluster, daemon.wait_rounds)
        cluster.rebuild()
        daemon.wait_finding(kind="undercount", controller=2, ledger=4)
        newcomer = cluster.job("-w n2 --gres=gpu:2")
        daemon.wait_finding(kind="double_booked")
        cluster.cancel(newcomer, neighbour)
        daemon.wait_finding(kind="undercount", controller=0, ledger=2)
        daemon.wait_rounds()
        expect({(found["cause"], found["culprit"]) for found in daemon.findings() if found["kind"] not in NOT_DRIFT},
               {("lost_on_rebuild", shrunk)})


def expect_diagnosed(recipe, defect, **settings):
    with Cluster(**settings) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        # A job that sledger has not read can be no culprit.
        start = cluster.job
        cluster.job = lambda *options: (start(*options), daemon.wait_rounds())[0]
        fault = recipe(cluster)
        ((kind, resource), (controller, ledger)), = fault.drift.items()
        daemon.wait_finding(kind=kind, node=fault.node, resource=resource, controller=controller, ledger=ledger,
                            culprit=fault.culprit, defect=defect)


def test_resumed_job_lost_on_its_other_node():
    expect_diagnosed(natural_faults.resumed_job_lost_on_its_other_node, "resume_onto_busy_cores")


def test_rebuild_leaves_out_the_later_job():
    expect_diagnosed(natural_faults.rebuild_leaves_out_the_later_job, "shared_cores")


def test_released_job_pushes_out_a_running_one():
    expect_diagnosed(natural_faults.released_job_pushes_out_a_running_one, "shared_cores")


def test_released_job_charged_twice():
    expect_diagnosed(natural_faults.released_job_charged_twice, "entered_twice", **natural_faults.OVERSUBSCRIBED)


def test_preempted_job_charged_twice():
    expect_diagnosed(natural_faults.preempted_job_charged_twice, "entered_twice", **natural_faults.GANG)


def test_expansion_moves_cores():
    skip_unless(RELEASE >= 2205, "the defect came with 22.05")
    expect_diagnosed(natural_faults.expansion_moves_cores, "garbled_expansion")


def test_an_expanded_job_that_a_crash_brings_back():
    skip_unless(RELEASE >= 2205, "the defect came with 22.05")
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        cluster.job("-w n1 -c2")
        grown = cluster.job("-N2 -n2 -w n1,n2")
        merged = cluster.job(f"-w n2 -c3 --dependency=expand:{grown}")
        daemon.wait_rounds()
        cluster.merge(merged)
        daemon.wait_finding(kind="undercount", node="n2", resource="cpu", ledger=4, culprit=grown)
        cluster.end("slurmctld")
        last_save = (cluster.dir / "state/job_state").read_bytes()
        cluster.start_controller()
        cluster.cancel(grown)
        wait_for("the cure", lambda: ("undercount", "cpu") not in drift_of(daemon.findings()))
        # As if the crash had come before the next save.
        cluster.end("slurmctld", signal.SIGKILL)
        (cluster.dir / "state/job_state").write_bytes(last_save)
        cluster.start_controller()
        daemon.wait_finding(state="open", kind="undercount", node="n2", resource="cpu", ledger=4)


def test_failed_node_keeps_cores():
    skip_unless(RELEASE >= 2405, "the defect came with 24.05")
    expect_diagnosed(natural_faults.failed_node_keeps_cores, "shrink_keeps_cores")


def test_suspended_job_loses_node():
    expect_diagnosed(natural_faults.suspended_job_loses_node, "suspended_job_loses_node", **natural_faults.GANG)


def test_rebuild_charges_two_types():
    skip_unless(RELEASE > 2011, "20.11 does not show which type an untyped request got")
    expect_diagnosed(natural_faults.rebuild_charges_two_types, "type_not_requested", **natural_faults.TYPED_COUNTS)


def test_linear_charges_unused_threads():
    skip_unless(RELEASE >= 2311, "this release gives the job the memory of every thread")
    with Cluster(nodes={"n1": "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=64000"}, gres_conf="", GresTypes=None,
                 SelectType="select/linear", SelectTypeParameters="CR_Memory") as cluster:
        daemon = Sidecar(cluster, Interval=0.5).start()
        job = cluster.job("--threads-per-core=1 --mem-per-cpu=1000")
        leak = daemon.wait_finding(kind="leak", controller=16000, ledger=8000, defect="linear_threads_per_core", culprit=job)
        expect([step["action"] for step in daemon.ask("repair", "--dry-run")["plan"]], ["leave"])
        cluster.cancel(job)
        daemon.wait_finding(id=leak["id"], state="closed")
