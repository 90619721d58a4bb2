"""Preflight warns of exactly the rebuilds that then do harm."""

import json
import signal
import time

from lab import faults
from lab.cluster import GRES, HARDWARE, RELEASE, Cluster, wait_for
from lab.offline import BUILD
from lab.sidecar import Sidecar, check
from scenario import expect, expect_in, needs_root, skip_unless


def hazards(cluster, daemon=None):
    status, result = check(cluster, *(["-f", daemon.config] if daemon else []), "preflight")
    expect(status, 1 if result["findings"] else 0)
    return result["findings"]


def wait_booked(daemon, node, count):
    wait_for("the jobs in the ledger", lambda: len(daemon.node(node)["holders"]) == count)


def test_lost_node_is_exact_with_history_and_possible_without():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        expect(hazards(cluster), [])
        _, shrunk = faults.shrink_gpu_job(cluster, lambda: wait_booked(daemon, "n2", 2))
        expect([hazard["certainty"] for hazard in hazards(cluster)], ["possible"])
        daemon.wait_alert(kind="hazard", event="opened", certainty="exact")
        daemon.stop()
        hazard, = hazards(cluster, daemon.start())
        expect((hazard["certainty"], hazard["node"], hazard["resource"], hazard["jobs"], hazard["releases"]),
               ("exact", "n2", "gres/gpu", [shrunk], "all"))
        assert 3400 < hazard["until"] - time.time() <= 3600 and "partition_update" in hazard["triggers"]
        cluster.cancel(shrunk)
        daemon.wait_alert(kind="hazard", event="closed")
        expect(hazards(cluster, daemon), [])


def test_a_hazard_that_has_just_ended_does_not_return_after_a_kill():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=0.5).start()
        _, shrunk = faults.shrink_gpu_job(cluster, lambda: wait_booked(daemon, "n2", 2))
        daemon.wait_alert(kind="hazard", event="opened")
        # The next save is then five seconds away.
        time.sleep(6)
        cluster.submit("-H")
        time.sleep(0.3)
        cluster.cancel(shrunk)
        daemon.wait_alert(kind="hazard", event="closed")
        expect(hazards(cluster, daemon), [])
        cluster.end("slurmctld", signal.SIGKILL)
        cluster.start_controller()
        assert str(shrunk) not in cluster.run("squeue", "-h", "-t", "R", "-o", "%i").split()


def test_node_lost_by_failure():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        cluster.job("-w n2 --gres=gpu:1")
        job = cluster.job("-k -N2 --gres=gpu:1")
        wait_booked(daemon, "n2", 2)
        cluster.scontrol("update NodeName=n1 State=DOWN Reason=test")
        expect([(hazard["jobs"], hazard["certainty"]) for hazard in hazards(cluster, daemon)], [([job], "exact")])
        cluster.rebuild()
        daemon.wait_finding(kind="undercount", node="n2", culprit=job)


def test_harmless_shrinks_are_no_hazard():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        cluster.job("-w n2 --gres=gpu:1")
        jobs = [cluster.job("-k -N2 --gres=gpu:1"), cluster.job("-k -N2 --gres=craynetwork:1")]
        wait_booked(daemon, "n2", 3)
        for job, kept in zip(jobs, ["n1", "n2"]):
            cluster.scontrol(f"update JobId={job} NodeList={kept}")
        expect(hazards(cluster, daemon), [])
        time.sleep(2.1)
        cluster.rebuild()
        expect((check(cluster)[0], hazards(cluster)), (0, []))
        expect(daemon.findings(), [])


def test_gres_count_below_what_is_held():
    skip_unless(RELEASE > 2011, "20.11 does not have this defect")
    with Cluster() as cluster:
        jobs = faults.lower_gres_count(cluster)
        hazard, = hazards(cluster)
        expect((hazard["node"], hazard["resource"], hazard["jobs"]), ("n1", "gres/craynetwork", jobs))
        cluster.cancel(jobs[0])
        expect(hazards(cluster), [])


def test_released_suspended_job():
    with Cluster() as cluster:
        job = faults.release_suspended_job(cluster)
        expect([(hazard["jobs"], hazard["resource"]) for hazard in hazards(cluster)], [([job], "cpu")])
        cluster.scontrol(f"hold {job}")
        expect(hazards(cluster), [])


def test_untyped_shards():
    skip_unless(RELEASE >= 2205, "shards came with 22.05")
    with Cluster(**faults.sharing("shard", None)) as cluster:
        cluster.job("-w n1 --gres=shard:3")
        expect([hazard["triggers"] for hazard in hazards(cluster)], [["restart"] + ["reconfigure"] * (RELEASE >= 2311)])


def test_edited_files_are_noted():
    with Cluster() as cluster:
        expect(check(cluster, "preflight"), (0, {"findings": [], "notes": []}))
        time.sleep(1.1)
        cluster.write("gres.conf", cluster.gres_conf)
        cluster.rebuild()
        status, result = check(cluster, "preflight")
        expect((status, len(result["notes"])), (0, 1))
        expect_in("gres.conf has been edited", result["notes"][0])
        cluster.scontrol("reconfigure")
        expect(check(cluster, "preflight")[1]["notes"], [])


def test_type_that_was_not_requested():
    skip_unless(RELEASE > 2011, "20.11 does not show which type an untyped request got")
    gres_conf = "Name=lic Type=x Count=2 Flags=CountOnly\nName=lic Type=y Count=2 Flags=CountOnly"
    with Cluster(nodes=1, gres="lic:x:2,lic:y:2", gres_conf=gres_conf, GresTypes="lic") as cluster:
        first, second = cluster.job("--gres=lic:2"), cluster.job("--gres=lic:1")
        expect(hazards(cluster), [])
        cluster.cancel(first)
        warned = [hazard["jobs"] for hazard in hazards(cluster)]
        cluster.rebuild()
        expect(warned, [[second]] if check(cluster)[1]["findings"] else [])


def restart(cluster):
    cluster.end("slurmctld")
    cluster.start_controller()
    cluster.wait_registered()


def test_a_shrunk_job_is_a_hazard_whatever_it_holds():
    with Cluster() as cluster:
        jobs = [cluster.job("-k -N2 --gres=craynetwork:1"), cluster.job("-k -N2")]
        for job in jobs:
            cluster.scontrol(f"update JobId={job} NodeList=n2")
        shown = "gres/craynetwork" if RELEASE >= 2108 else None  # 20.11 does not show a shrunk job's GRES
        expect([(hazard["jobs"], hazard["resource"], hazard["certainty"]) for hazard in hazards(cluster)],
               [([jobs[0]], shown, "possible"), ([jobs[1]], None, "possible")])
        if not shown:  # so no rebuild can be seen to be harmless
            return
        time.sleep(1.1)
        restart(cluster)
        wait_for("the restart to clear both", lambda: not hazards(cluster), pause=1)


def test_repair_does_not_rebuild_under_a_shrunk_job_with_uneven_counts():
    skip_unless(RELEASE >= 2311, "--tres-per-task takes any GRES only after 22.05")
    with Cluster(nodes=3) as cluster:
        cluster.job("-w n1 -c7 --mem=100")
        shrunk = cluster.job("-k -N2 -n4 -w n1,n2 --tres-per-task=gres/craynetwork=1")
        cluster.scontrol(f"update JobId={shrunk} NodeList=n2")
        daemon = Sidecar(cluster, Repair="auto").start()
        faults.resumed_onto_busy_cores(cluster, "n3")
        told = daemon.wait_alert(event="repair", node="n3")["action"]
        expect((told["action"], told["event"]), ("leave", "withheld"))
        expect_in(f"rebuild its counters would do harm: job {shrunk} ", told["detail"])
        expect_in("craynetwork:3", cluster.node("n2", "GresUsed"))
        cluster.rebuild()
        daemon.wait_finding(kind="undercount", node="n2", controller=1, ledger=3, culprit=shrunk, defect="lost_node")


def expect_no_proof_from(cluster, change, **settings):
    """The daemon starts after the shrink, so only a rebuild could clear the hazard."""
    _, shrunk = faults.shrink_gpu_job(cluster)
    daemon = Sidecar(cluster, Interval=1, **settings).start()
    time.sleep(3)
    change()
    daemon.wait_rounds(3)
    expect([finding["state"] for finding in daemon.findings(kind="hazard")], ["open"])
    expect(daemon.history(type="rebuild", proved=True), [])
    for asked in (None, daemon):
        expect([hazard["jobs"] for hazard in hazards(cluster, asked)], [[shrunk]])
    return daemon


def reject_update(cluster):
    assert cluster.attempt("scontrol", "update", "PartitionName=main", "TRESBillingWeights=typo").returncode


def test_a_rejected_update_is_no_rebuild():
    with Cluster() as cluster:
        expect(expect_no_proof_from(cluster, lambda: reject_update(cluster)).history(type="rebuild"), [])


def test_without_a_log_a_moved_timestamp_proves_nothing():
    with Cluster() as cluster:
        daemon = expect_no_proof_from(cluster, lambda: reject_update(cluster), LogFile="none")
        expect([entry["event"] for entry in daemon.history(type="rebuild", proved=False)], ["partition_update"])


def test_a_resumed_future_node_is_no_rebuild():
    hardware = f"{HARDWARE} Gres={GRES}"
    with Cluster(nodes={"n1": hardware, "n2": hardware, "n3": f"{hardware} State=FUTURE"}) as cluster:
        daemon = expect_no_proof_from(cluster, lambda: cluster.scontrol("update NodeName=n3 State=RESUME"))
        expect(daemon.history(type="rebuild"), [])


def partition_time(cluster):
    """When the partitions last changed, as the probe finds it."""
    probe = next((BUILD / "libexec/sledger").glob("sledger-probe-*"))
    lines = cluster.attempt(probe, input='{"read": "controller"}\n').stdout.splitlines()
    return next(json.loads(line)["facts"]["partition_time"] for line in lines if line.startswith('{"facts"'))


def test_a_changed_group_is_no_rebuild():
    needs_root("to show the controller another /etc/group")
    with Cluster(partitions=["main Nodes=ALL Default=YES AllowGroups=root,admitted"], GroupUpdateTime=2, GroupUpdateForce=1) as cluster:
        groups = cluster.write("group", "root:x:0:\nadmitted:x:4242:")
        cluster.end("slurmctld")
        cluster.spawn_controller("slurmctld", "unshare", "--mount", "sh", "-c", f'mount --bind {groups} /etc/group && exec "$@"', "sh")
        cluster.wait_registered()

        def admit():
            groups.write_text("root:x:0:\nadmitted:x:4242:daemon\n")
            wait_for("the timestamp to move", lambda: partition_time(cluster) > began, 60, 0.5)

        began = partition_time(cluster)
        expect_no_proof_from(cluster, admit)


def test_a_reconfigure_is_recorded_as_one():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        time.sleep(1.1)
        cluster.scontrol("reconfigure")
        wait_for("the reconfigure", lambda: daemon.history(type="rebuild"))
        time.sleep(1.1)
        restart(cluster)
        wait_for("the restart", lambda: len(daemon.history(type="rebuild")) > 1)
        expect([(entry["event"], entry["proved"]) for entry in daemon.history(type="rebuild")],
               [("reconfigure", True), ("restart", True)])


def test_a_shrunk_shard_job_is_a_hazard_and_leaks():
    skip_unless(RELEASE >= 2311, "the defect came with 23.11")
    with Cluster(**faults.sharing("shard")) as cluster:
        daemon = Sidecar(cluster).start()
        cluster.job("-w n2 --gres=shard:3")
        shrunk = cluster.job("-k -N2 -w n1,n2 --gres=shard:2")
        wait_booked(daemon, "n2", 2)
        cluster.scontrol(f"update JobId={shrunk} NodeList=n2")
        expect([hazard["jobs"] for hazard in hazards(cluster, daemon)], [[shrunk]])
        daemon.wait_finding(kind="hazard", jobs=[shrunk])
        expect([hazard["jobs"] for hazard in hazards(cluster, daemon)], [[shrunk]])
        cluster.cancel(shrunk)
        daemon.wait_finding(kind="leak", controller=5, ledger=3, cause="missed_release", culprit=shrunk,
                            defect="shrunk_shares_leak")


def test_jobs_on_the_same_cores():
    with Cluster() as cluster:
        resumed = cluster.job("-w n1 -c2")
        cluster.scontrol(f"suspend {resumed}")
        later = cluster.job("-w n1 -c8")
        expect(hazards(cluster), [])
        cluster.scontrol(f"resume {resumed}")
        hazard, = hazards(cluster)
        expect((hazard["defect"], hazard["node"], hazard["resource"], hazard["jobs"]), ("shared_cores", "n1", "cpu", [later]))
        cluster.rebuild()
        expect(cluster.node("n1", "CPUAlloc"), "2")


def test_cores_that_a_partition_shares_are_no_hazard():
    with Cluster(nodes=1, partitions=["main Nodes=ALL Default=YES OverSubscribe=FORCE:2", "other Nodes=ALL"]) as cluster:
        cluster.job("-c8 --mem=100")
        cluster.job("-c6 --mem=100")
        expect(hazards(cluster), [])
        cluster.rebuild()
        expect(check(cluster)[0], 0)


def test_typed_shards_and_a_restart():
    skip_unless(RELEASE >= 2205, "shards came with 22.05")
    with Cluster(nodes=1, **faults.sharing("shard")) as cluster:
        daemon = Sidecar(cluster).start()
        older, typed = cluster.job("--gres=shard:4"), cluster.job("--gres=shard:a100:3")
        expect(hazards(cluster), [])
        cluster.cancel(older)
        warned = [(hazard["jobs"], hazard["triggers"]) for hazard in hazards(cluster)]
        time.sleep(1.1)
        restart(cluster)
        struck = "shard:a100:0" in cluster.node("n1", "Gres")
        expect(warned, [([typed], ["restart"])] * struck)
        if struck:
            daemon.wait_finding(kind="lost_capacity", controller=0, ledger=8, culprit=typed, severity="warning")
            cluster.cancel(typed)
            expect([(found["kind"], found["ledger"]) for found in check(cluster)[1]["findings"]], [("lost_capacity", 8)])
            expect((len(daemon.findings(kind="lost_capacity", state="open")), daemon.findings(kind="overcommit")), (1, []))
            restart(cluster)
            daemon.wait_finding(kind="lost_capacity", state="closed")


def test_untyped_shards_and_a_restart():
    skip_unless(RELEASE >= 2205, "shards came with 22.05")
    with Cluster(nodes=1, **faults.sharing("shard", None)) as cluster:
        daemon = Sidecar(cluster).start()
        job = cluster.job("--gres=shard:3")
        daemon.wait_finding(kind="hazard", defect="untyped_sharing")
        time.sleep(1.1)
        restart(cluster)
        daemon.wait_finding(kind="undercount", culprit=job, cause="lost_on_rebuild", defect="untyped_sharing")
        daemon.text("repair", "--yes")
        expect(daemon.findings(kind="undercount", state="open"), [])
