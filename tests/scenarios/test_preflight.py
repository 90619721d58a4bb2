"""Preflight warns of exactly the rebuilds that then do harm."""

import time

from lab import faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.sidecar import Sidecar, check
from scenario import expect, expect_in, skip_unless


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
        expect((check(cluster)[0], hazards(cluster, daemon)), (0, []))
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
