"""CPUAlloc against the union of the jobs' cores."""

import os
import re
import signal
import time
from pathlib import Path

from lab.cluster import RELEASE, Cluster, wait_for
from lab.sidecar import Sidecar, check
from scenario import expect, skip_unless

THREADED = "Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=64000"
GANG = {"PreemptMode": "GANG", "SchedulerTimeSlice": 5}


def cpu_counter(daemon, node):
    return next((counter for counter in daemon.node(node)["resources"] if counter["resource"] == "cpu"), {})


def expect_exact(cluster, daemon, **cpus):
    """The ledger has no bounds left, and agrees."""
    for node, count in cpus.items():
        wanted = {"controller": count, "ledger_min": count, "ledger_max": count}
        wait_for(f"{wanted} on {node}", lambda: wanted.items() <= cpu_counter(daemon, node).items())
    daemon.wait_rounds(3)
    expect(drift(daemon.findings()), [])
    expect(drift(check(cluster)[1]["findings"]), [])


def drift(findings):
    return [finding for finding in findings if finding["kind"] != "hazard"]


def watch(cluster):
    return Sidecar(cluster, Interval=0.5).start()


def test_threads_and_specialised_cores():
    nodes = {"n1": THREADED, "n2": THREADED, "n3": f"{THREADED} CoreSpecCount=1", "n4": f"CPUs=4 {THREADED}"}
    with Cluster(nodes=nodes, gres_conf="", AllowSpecResourcesUsage="YES") as cluster:
        daemon = watch(cluster)
        cluster.job("-N2 -w n1,n4 -c1")
        cluster.job("-w n1 -c2 --threads-per-core=1")
        cluster.job("-w n2 --core-spec=1")
        cluster.job("-w n3 --exclusive")
        expect_exact(cluster, daemon, **{node: int(cluster.node(node, "CPUAlloc")) for node in nodes})
        expect([posting["event"] for posting in daemon.history(type="posting")], ["allocate"] * 5)


def test_single_threads_as_the_unit():
    with Cluster(nodes={"n1": THREADED}, gres_conf="", SelectTypeParameters="CR_CPU_Memory") as cluster:
        daemon = watch(cluster)
        for cpus in (1, 3):
            cluster.job(f"-c{cpus}")
        expect_exact(cluster, daemon, n1=6)


def test_oversubscribed_cores_count_once():
    with Cluster(nodes=1, partitions=["main Nodes=ALL Default=YES OverSubscribe=FORCE:3"]) as cluster:
        daemon = watch(cluster)
        jobs = [cluster.job(f"-c{cpus}") for cpus in (8, 3, 2)]
        expect_exact(cluster, daemon, n1=8)
        cluster.cancel(jobs[0])
        expect_exact(cluster, daemon, n1=int(cluster.node("n1", "CPUAlloc")))


def test_sharing_from_before_a_change_of_the_partition():
    with Cluster(nodes=1, partitions=["main Nodes=ALL Default=YES OverSubscribe=FORCE:2"]) as cluster:
        daemon = watch(cluster)
        for _ in range(2):
            cluster.job("-c8")
            time.sleep(1.1)
        cluster.scontrol("update PartitionName=main OverSubscribe=NO")
        expect_exact(cluster, daemon, n1=8)


def test_partition_that_has_become_exclusive():
    with Cluster(nodes=1) as cluster:
        daemon = watch(cluster)
        cluster.job("-c2")
        cluster.scontrol("update PartitionName=main OverSubscribe=EXCLUSIVE")
        expect_exact(cluster, daemon, n1=2)


def test_gang_keeps_the_cores_of_suspended_jobs():
    with Cluster(nodes=1, partitions=["main Nodes=ALL Default=YES OverSubscribe=FORCE:2"], **GANG) as cluster:
        daemon = watch(cluster)
        jobs = [cluster.submit(f"-c{cpus}") for cpus in (6, 4)]
        wait_for("a time slice", lambda: sorted(map(cluster.job_state, jobs)) == ["RUNNING", "SUSPENDED"])
        expect_exact(cluster, daemon, n1=int(cluster.node("n1", "CPUAlloc")))


def test_rebuild_finds_no_row_for_a_job_that_had_one():
    """It packs the jobs by id, and not in the order in which they started."""
    with Cluster(nodes=2, partitions=["main Nodes=ALL Default=YES OverSubscribe=FORCE:2"], **GANG) as cluster:
        daemon = watch(cluster)
        jobs = [cluster.submit(f"--hold {shape}") for shape in ("-w n1 -c3", "-w n1 -c3", "-w n1 -c5", "-N2 -c5")]
        for job in (jobs[0], jobs[3], jobs[2], jobs[1]):
            cluster.scontrol(f"release {job}")
            wait_for("its start", lambda: cluster.job_state(job) in ("RUNNING", "SUSPENDED"))
        daemon.wait_finding(kind="hazard", defect="shared_cores", jobs=[jobs[3]])
        cluster.rebuild()
        daemon.wait_finding(kind="undercount", node="n2", controller=0, ledger=5, defect="shared_cores", culprit=jobs[3])
        assert f"job overflow: could not find idle resources for JobId={jobs[3]}" in cluster.log.read_text()


def preempting_cluster():
    partitions = ["main Nodes=ALL Default=YES OverSubscribe=FORCE:1 PriorityTier=1",
                  "urgent Nodes=ALL OverSubscribe=FORCE:1 PriorityTier=2"]
    return Cluster(nodes=1, partitions=partitions, PreemptType="preempt/partition_prio", PreemptMode="SUSPEND,GANG")


def test_suspend_and_release_unseen_under_gang():
    """The record is then that of a job which the scheduler has suspended. Only the log tells."""
    with preempting_cluster() as cluster:
        daemon = watch(cluster)
        job = cluster.job("-c4")
        expect_exact(cluster, daemon, n1=4)
        daemon.process.send_signal(signal.SIGSTOP)
        for verb in ("suspend", "release"):
            cluster.scontrol(f"{verb} {job}")
        daemon.process.send_signal(signal.SIGCONT)
        time.sleep(2)
        expect_exact(cluster, daemon, n1=0)


def test_preempted_job_left_out_by_a_rebuild():
    with preempting_cluster() as cluster:
        daemon = watch(cluster)
        older = cluster.job("-c2")
        daemon.wait_rounds()
        cluster.scontrol(f"suspend {older}")
        preempted = cluster.job("-c8")
        cluster.job("-p urgent -c1")
        cluster.wait_job(preempted, "SUSPENDED")
        cluster.scontrol(f"release {older}")
        cluster.rebuild()
        assert int(cluster.node("n1", "CPUAlloc")) < 8
        daemon.wait_finding(kind="undercount", resource="cpu", ledger=8)


def test_preempted_job_keeps_its_cores():
    with preempting_cluster() as cluster:
        daemon = watch(cluster)
        preempted = cluster.batch_job("-c8")
        cluster.batch_job("-p urgent -c2")
        cluster.wait_job(preempted, "SUSPENDED")
        expect_exact(cluster, daemon, n1=8)
        cluster.scontrol(f"suspend {preempted}")
        expect_exact(cluster, daemon, n1=8)
        cluster.rebuild()
        expect_exact(cluster, daemon, n1=2)


def test_job_resumed_while_preempted_leaks_when_it_is_suspended():
    """The resume enters it in a second row of the core map, and the suspend takes it out of one."""
    partitions = ["main Nodes=ALL Default=YES OverSubscribe=FORCE:2 PriorityTier=1",
                  "urgent Nodes=ALL OverSubscribe=FORCE:1 PriorityTier=2"]
    with Cluster(nodes=1, partitions=partitions, PreemptType="preempt/partition_prio", PreemptMode="SUSPEND,GANG") as cluster:
        daemon = watch(cluster)
        job = cluster.job("-c4")
        urgent = cluster.job("-p urgent -c8")
        cluster.wait_job(job, "SUSPENDED")
        daemon.wait_rounds()
        cluster.scontrol(f"resume {job}")
        cluster.cancel(urgent)
        cluster.wait_job(urgent, "CANCELLED")
        expect_exact(cluster, daemon, n1=4)
        cluster.scontrol(f"suspend {job}")
        daemon.wait_finding(kind="leak", resource="cpu", controller=4, ledger=0, culprit=job, defect="entered_twice")


def resume_onto(cluster, resumed_cpus, other_cpus):
    resumed = cluster.job(f"-c{resumed_cpus}")
    cluster.scontrol(f"suspend {resumed}")
    other = cluster.job(f"-c{other_cpus}")
    cluster.scontrol(f"resume {resumed}")
    return resumed, other


def test_resume_onto_fewer_busy_cores_is_an_undercount():
    with Cluster(nodes=1) as cluster:
        daemon = watch(cluster)
        resume_onto(cluster, 6, 2)
        daemon.wait_finding(kind="undercount", resource="cpu", controller=2, ledger=6, severity="warning")
        expect(daemon.findings(kind="double_booked"), [])


def test_cores_lost_on_a_rebuild_and_given_out_twice():
    with Cluster(nodes=1) as cluster:
        daemon = watch(cluster)
        _, victim = resume_onto(cluster, 2, 8)
        expect_exact(cluster, daemon, n1=8)
        cluster.rebuild()
        daemon.wait_finding(kind="undercount", resource="cpu", controller=2, ledger=8)
        intruder = cluster.job("-c6")
        twice = daemon.wait_finding(kind="double_booked", resource="cpu", severity="warning", jobs=[victim, intruder])
        status, result = check(cluster)
        expect((status, [finding["kind"] for finding in drift(result["findings"])]), (1, ["double_booked"]))
        cluster.rebuild()
        daemon.wait_rounds(4)
        expect(daemon.findings(id=twice["id"])[0]["state"], "open")
        cluster.cancel(intruder)
        daemon.wait_finding(id=twice["id"], state="closed")


def test_bounds_remain_without_a_json_plugin():
    skip_unless(RELEASE >= 2411, "before 24.11 a job's record has its cores")
    with Cluster(nodes={"n1": THREADED}, gres_conf="") as cluster:
        plugins = cluster.dir / "plugins"
        plugins.mkdir()
        for plugin in Path(re.search(r"PluginDir += (\S+)", cluster.scontrol("show config"))[1]).glob("*.so"):
            if not plugin.name.startswith("data_parser"):
                (plugins / plugin.name).symlink_to(plugin)
        cluster.settings["PluginDir"] = plugins
        cluster.write_config()
        jobs = [cluster.job("-c2") for _ in range(2)]
        assert "job_resources" not in cluster.attempt("scontrol", "--json", "show", "job").stdout
        daemon = watch(cluster)
        wait_for("bounds", lambda: (cpu_counter(daemon, "n1").get("ledger_min"), daemon.node("n1")["state"]) == (2, "verified"))
        expect(cpu_counter(daemon, "n1")["ledger_max"], 8)
        cluster.arm("skip-release")
        cluster.cancel(*jobs)
        daemon.wait_finding(kind="leak", resource="cpu", controller=2, ledger=0)


def test_cores_of_many_jobs_come_from_one_listing():
    skip_unless(RELEASE >= 2411, "before 24.11 a job's record has its cores")
    with Cluster(nodes={"n1": "Sockets=2 CoresPerSocket=40 ThreadsPerCore=2 RealMemory=640000"}, gres_conf="") as cluster:
        for _ in range(70):
            cluster.job("-c1", os.fsdecode(b'--job-name=\xff"}]'))
        daemon = watch(cluster)
        expect_exact(cluster, daemon, n1=140)
        assert daemon.stats()["reads"]["single_jobs"] < 2 * 70


def expand(cluster, daemon, first, second):
    grown = cluster.job(first)
    absorbed = cluster.job(f"{second} --dependency=expand:{grown}")
    daemon.wait_rounds()
    cluster.merge(absorbed)
    return grown


def test_expansion_puts_cores_on_the_wrong_nodes():
    with Cluster() as cluster:
        daemon = watch(cluster)
        grown = expand(cluster, daemon, "-w n1 -c2", "-w n2 -c4")
        if RELEASE < 2205:  # merges them rightly
            return expect_exact(cluster, daemon, n1=2, n2=4)
        leak = daemon.wait_finding(kind="leak", resource="cpu", node="n1", controller=4, ledger=2, ledger_min=2)
        daemon.wait_finding(kind="undercount", resource="cpu", node="n2", controller=0, ledger=4, ledger_max=4)
        daemon.wait_finding(kind="job_inconsistent", jobs=[grown])
        expect(sorted((finding["kind"], finding["node"]) for finding in check(cluster)[1]["findings"]
                      if finding["resource"] == "cpu" and finding["kind"] != "hazard"), [("leak", "n1"), ("undercount", "n2")])
        daemon.stop()
        daemon.start().wait_rounds(4)
        expect(daemon.findings(id=leak["id"])[0]["state"], "open")
        expect(drift(daemon.findings(state="closed")), [])


def test_total_that_includes_a_lost_node_is_no_undercount():
    skip_unless(RELEASE >= 2411, "before 24.11 a job's record has the memory of each node")
    with Cluster(nodes=dict.fromkeys(["n1", "n2", "n3"], THREADED), gres_conf="") as cluster:
        daemon = watch(cluster)
        grown = expand(cluster, daemon, "-k -N2 -n2 -w n2,n3 -c2 --mem=2000", "-k -N2 -n2 -w n1,n3 -c4 --mem=1000")
        daemon.wait_rounds(3)
        cluster.scontrol(f"update JobId={grown} NodeList=n2")
        daemon.wait_rounds(8)
        expect(cluster.node("n2", "AllocMem"), "2000")
        expect(daemon.findings(node="n2", resource="mem"), [])
        expect([finding for finding in check(cluster)[1]["findings"] if (finding["node"], finding["resource"]) == ("n2", "mem")], [])


def test_expansion_within_the_first_jobs_nodes():
    """Every node has cores in the record, so only the past tells that they are wrong."""
    with Cluster() as cluster:
        daemon = watch(cluster)
        expand(cluster, daemon, "-N2 -n2 -c2", "-w n2 -c3")
        if RELEASE < 2205:
            return expect_exact(cluster, daemon, n1=2, n2=5)
        daemon.wait_finding(kind="leak", resource="cpu", node="n1", controller=5, ledger=2)
        daemon.wait_finding(kind="undercount", resource="cpu", node="n2", controller=2, ledger=5)


def test_expansion_on_the_same_nodes_is_harmless():
    with Cluster() as cluster:
        daemon = watch(cluster)
        expand(cluster, daemon, "-N2 -n2 -c2", "-N2 -n2 -c1")
        time.sleep(2)
        expect_exact(cluster, daemon, n1=3, n2=3)
