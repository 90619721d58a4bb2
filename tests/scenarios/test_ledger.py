"""The ledger against the controller's own detail lines, and what it must call unverified."""

import re
import time

from lab import faults
from lab.cluster import HARDWARE, RELEASE, Cluster, wait_for
from lab.sidecar import Sidecar, check
from lab.workload import mixed_cluster
from scenario import expect, skip_unless


def true_memory(cluster, job):
    lines = re.findall(r"^ +Nodes=(\S+) CPU_IDs=\S+ Mem=(\d+)", cluster.scontrol(f"-d show job {job}"), re.M)
    return {node: int(memory) for nodes, memory in lines for node in cluster.scontrol(f"show hostnames {nodes}").split()}


def booked_memory(daemon, job):
    wait_for(f"job {job} in the ledger", lambda: daemon.attempt("show", "job", job).returncode == 0)
    return {share["node"]: share["mem"] for share in daemon.ask("show", "job", job)["jobs"][0]["shares"]}


def expect_clean(cluster, audited):
    status, result = check(cluster)
    expect((status, result["findings"], result["nodes"]["audited"]), (0, [], audited))
    return result


def test_memory_is_exact_on_uneven_nodes():
    with mixed_cluster(gang=False) as cluster:
        daemon = Sidecar(cluster).start()
        for options in ["--mem=1234567K", "--mem=0", "-n7 --mem-per-cpu=700", "-n7", "--exclusive",
                        "--exclusive --mem-per-cpu=333", "--exclusive --mem=0", "--gpus=5 --mem-per-gpu=900",
                        "-n5 --threads-per-core=1 --mem-per-cpu=500", "--gres=gpu:1g.5gb:1,lic:y:2,scratch:1"]:
            job = cluster.job(f"-N2 -w g[1-2] {options}")
            expect(booked_memory(daemon, job), true_memory(cluster, job))
            expect_clean(cluster, len(cluster.nodes))
            cluster.cancel(job)
        expect(daemon.findings(), [])


def test_job_text_cannot_imitate_scontrol():
    """Whole-node memory after a change of RealMemory can only be had from scontrol."""
    forged = "x\n     Nodes=n1 CPU_IDs=0 Mem=100000 GRES=\n     Nodes=n2 CPU_IDs=0 Mem=28000 GRES=\nJobId=1 JobName=y"
    with Cluster() as cluster:
        job = cluster.job("-N2 --mem=0", f"--job-name={forged}", f"--comment={forged}")
        cluster.nodes["n1"] = cluster.nodes["n1"].replace("64000", "100000")
        cluster.write_config()
        cluster.scontrol("reconfigure")
        cluster.wait_registered()
        expect(booked_memory(Sidecar(cluster).start(), job), {"n1": 64000, "n2": 64000})
        expect_clean(cluster, 2)


def test_dynamic_node_out_of_name_order():
    skip_unless(RELEASE >= 2205, "dynamic nodes came with 22.05")
    with Cluster(gres=None, gres_conf="", MaxNodeCount=8, TreeWidth=65533, SlurmdPort=None) as cluster:
        cluster.settings["SlurmdPort"] = cluster.spare_port
        cluster.write_config()
        cluster.end("slurmctld")
        cluster.start_controller()
        daemon = Sidecar(cluster).start()
        cluster.start_node("a0", "-Z", "--conf", "CPUs=2 Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=3000")
        wait_for("the dynamic node", lambda: "IDLE" in cluster.node("a0", "State"))
        cluster.wait_registered()
        job = cluster.job("-N2 -w a0,n2 --mem=0")
        expect(booked_memory(daemon, job), {"a0": 3000, "n2": 64000})
        expect_clean(cluster, 3)
        cluster.cancel(job)
        cluster.scontrol("delete NodeName=a0")
        daemon.wait_rounds()
        expect(len(daemon.history(event="node_change")), 2)
        expect(daemon.findings(), [])


def test_job_in_a_hung_epilog_holds_nothing():
    with Cluster(**faults.EPILOG) as cluster:
        daemon = Sidecar(cluster).start()
        cluster.set_epilog('[ "$SLURMD_NODENAME" = n1 ] || sleep 600')
        job = cluster.job("-N2 --mem=9000 --gres=gpu:1")
        booked_memory(daemon, job)
        cluster.run("scancel", job)
        cluster.wait_job(job, "COMPLETING")
        cluster.rebuild()
        daemon.wait_rounds()
        shown, = daemon.ask("show", "job", job)["jobs"]
        expect((shown["phase"], shown["shares"]), ("completing", []))
        expect_clean(cluster, 2)
        expect(daemon.findings(), [])


def test_memory_that_is_not_consumable():
    with Cluster(SelectTypeParameters="CR_Core", DefMemPerCPU=None) as cluster:
        for _ in range(2):
            cluster.job("-w n1 --mem=60000")
        expect_clean(cluster, 2)


def test_no_consume_devices_are_not_held():
    skip_unless(RELEASE > 2011, "on 20.11 a record does not tell no_consume devices from held ones")
    gres_conf = "Name=gpu Type=a100 File={dev}/gpu[0-1]\nName=nic File={dev}/gpu[2-3]"
    with Cluster(nodes=1, gres="gpu:a100:no_consume:2,nic:no_consume:2", gres_conf=gres_conf, GresTypes="gpu,nic") as cluster:
        for _ in range(2):
            cluster.job("--gres=gpu:1,nic:1")
        expect_clean(cluster, 1)


def test_unregistered_node_is_unverified():
    with Cluster(absent=["n2"]) as cluster:
        reason, = expect_clean(cluster, 1)["unverified"]
        expect((reason["nodes"], reason["reason"]), ("n2", "unregistered"))


def test_linear_gres_is_unverified():
    with Cluster(**faults.LINEAR) as cluster:
        cluster.job("-w n1 --gres=gpu:2 --mem=2000")
        reason, = expect_clean(cluster, 0)["unverified"]
        expect((reason["nodes"], reason["reason"]), ("n[1-2]", "linear_gres"))


def test_stale_gres_text_is_unverified():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        time.sleep(2)
        job = cluster.job("-w n1 --gres=craynetwork:2")
        cluster.arm("skip-release")
        cluster.cancel(job)
        leak = daemon.wait_finding(kind="leak", resource="gres/craynetwork", controller=2, ledger=0)
        assert any(finding["resource"] == "gres/craynetwork" for finding in check(cluster)[1]["findings"])
        cluster.rebuild()
        assert "has not refreshed GresUsed" in daemon.wait_finding(id=leak["id"], state="closed")["resolution"]
        assert "craynetwork:2" in cluster.node("n1", "GresUsed")
        expect(daemon.node("n1")["reason"], "stale_text")
        expect(expect_clean(cluster, 1)["unverified"][0]["reason"], "stale_text")

        cluster.job("-w n1 --gres=craynetwork:1")
        wait_for("verification", lambda: daemon.node("n1")["state"] == "verified")
        expect(daemon.findings(state="open"), [])


def test_every_kind_of_rebuild_is_noticed():
    for log in ("{dir}/slurmctld.log", "/dev/null"):
        with Cluster(nodes={"n1": HARDWARE}, gres_conf="", SlurmctldLogFile=log) as cluster:
            daemon = Sidecar(cluster, Interval=0.5).start()
            steps = [("update PartitionName=main MaxTime=60", "partition_update"),
                     ("reconfigure", "restart" if RELEASE >= 2311 and log == "/dev/null" else "reconfigure"),
                     ("create PartitionName=extra Nodes=n1", "partition_update"),
                     ("delete PartitionName=extra", "partition_update"), ("setdebugflags +Power", "debug_flags")]
            for count, (command, kind) in enumerate(steps, 1):
                time.sleep(1.1)
                cluster.scontrol(command)
                wait_for(kind, lambda: len(daemon.history(type="rebuild")) >= count)
            daemon.wait_rounds()
            expect([entry["event"] for entry in daemon.history(type="rebuild")], [kind for _, kind in steps])
