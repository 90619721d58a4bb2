"""Clusters that look wrong and are not. Each must be silent and fully verified."""

import time

from lab.cluster import RELEASE, Cluster, next_second, wait_for
from lab.sidecar import Sidecar, check
from scenario import expect, skip_unless

SHAPE = "Sockets=2 CoresPerSocket=4 ThreadsPerCore=1"
TERABYTE = 1024 * 1024


def check_saved(cluster):
    files = [cluster.write(f"{kind}s.txt", cluster.scontrol(f"-a -d show {kind}")) for kind in ("node", "job")]
    return check(cluster, "check", "--nodes", files[0], "--jobs", files[1])


def expect_honest(cluster, daemon):
    """In the daemon, in `check`, and in saved output."""
    time.sleep(2)  # for two seconds a job may count as moving, which would hide a difference
    daemon.wait_rounds(3)
    wait_for("verification", lambda: daemon.findings() or daemon.stats()["nodes"]["audited"] == len(cluster.nodes))
    expect(daemon.findings(), [])
    for status, result in (check(cluster), check_saved(cluster)):
        expect((status, result["findings"], result["unverified"], result["nodes"]["audited"]),
               (0, [], [], len(cluster.nodes)))


def watch(cluster):
    return Sidecar(cluster, Interval=0.5).start()


def restart_with(cluster, **settings):
    cluster.settings |= settings
    cluster.write_config()
    cluster.end("slurmctld")
    cluster.start_controller()
    cluster.wait_registered()


def booked(daemon, job):
    return [share["mem"] for share in daemon.ask("show", "job", job)["jobs"][0]["shares"]]


def test_memory_no_longer_counted():
    with Cluster() as cluster:
        daemon = watch(cluster)
        old = [cluster.job(options) for options in ("-w n1 --mem=2000", "-N2 -n3 --mem-per-cpu=700")]
        daemon.wait_rounds()
        restart_with(cluster, SelectTypeParameters="CR_Core")
        cluster.job("-N2 --mem=5000")
        expect_honest(cluster, daemon)
        expect(booked(daemon, old[0]), [2000])
        cluster.arm("skip-release")
        cluster.cancel(old[0])
        leak = daemon.wait_finding(kind="leak", resource="mem")
        expect(leak["controller"] - leak["ledger"], 2000)


def test_memory_counted_from_now_on():
    with Cluster(SelectTypeParameters="CR_Core") as cluster:
        daemon = watch(cluster)
        old = [cluster.job(options) for options in ("-w n1 --mem=2000", "-N2 -n3 --mem-per-cpu=700")]
        daemon.wait_rounds()
        restart_with(cluster, SelectTypeParameters="CR_Core_Memory")
        cluster.job("-N2 --mem=5000")
        expect_honest(cluster, daemon)
        cluster.cancel(*old)
        expect_honest(cluster, daemon)


def test_memory_counted_in_one_partition():
    partitions = ["main Nodes=ALL Default=YES", "counted Nodes=ALL SelectTypeParameters=CR_Core_Memory"]
    with Cluster(SelectTypeParameters="CR_Core", partitions=partitions) as cluster:
        daemon = watch(cluster)
        cluster.job("-N2 --mem=2000")
        job = cluster.job("-p counted -N2 --mem=3000")
        expect_honest(cluster, daemon)
        expect(booked(daemon, job), [int(cluster.node(node, "AllocMem")) for node in cluster.nodes])


def test_memory_rounded_in_tres():
    with Cluster(nodes={f"n{i}": f"{SHAPE} RealMemory={size}" for i, size in
                        [(1, 8 * TERABYTE), (2, 8 * TERABYTE), (3, TERABYTE + 512), (4, 1025 * TERABYTE)]},
                 gres_conf="") as cluster:
        daemon = watch(cluster)
        half = TERABYTE // 2
        jobs = {cluster.job(options): shares for options, shares in [
            (f"-w n1 --mem={TERABYTE + 512}", [TERABYTE + 512]),
            (f"-w n1 --mem={3 * half}", [3 * half]),
            (f"-w n1 --mem={3 * half + 512}", [3 * half + 512]),
            (f"-w n1 --mem={half + 512}", [half + 512]),
            (f"-w n2 -c2 --mem-per-cpu={TERABYTE + 256}", [2 * TERABYTE + 512]),
            (f"-N2 -w n[1-2] --mem={half + 256}", [half + 256] * 2),
            ("-w n3 --mem=0", [TERABYTE + 512]),
            (f"-w n4 --mem={1024 * TERABYTE + half + 512}", [1024 * TERABYTE + half + 512])]}
        expect_honest(cluster, daemon)
        expect({job: booked(daemon, job) for job in jobs}, jobs)
        cluster.cancel(*list(jobs)[::2])
        expect_honest(cluster, daemon)


def test_running_memory_lowered():
    skip_unless(RELEASE >= 2605, "a running job's memory can be lowered from 26.05")
    with Cluster(PrologFlags="contain") as cluster:
        daemon = watch(cluster)
        jobs = [cluster.batch_job(options) for options in ("-w n1 --mem=8000 --gres=gpu:1", "-N2 -n3 --mem-per-cpu=3000")]
        daemon.wait_rounds()
        for job in jobs:
            cluster.scontrol(f"update JobId={job} MinMemoryNode=4000")
        wait_for("the lower amounts", lambda: [sorted(booked(daemon, job)) for job in jobs] == [[4000], [3000, 4000]])
        expect_honest(cluster, daemon)


def test_shrink_and_lower_memory_within_a_second():
    skip_unless(RELEASE >= 2605, "a running job's memory can be lowered from 26.05")
    with Cluster(PrologFlags="contain") as cluster:
        daemon = watch(cluster)
        job = cluster.batch_job("-N2 --mem=8000")
        daemon.wait_rounds()
        next_second()
        cluster.scontrol(f"update JobId={job} NumNodes=1")
        wait_for("the shrink", lambda: booked(daemon, job) == [8000], pause=0.01)
        cluster.scontrol(f"update JobId={job} MinMemoryNode=1350")
        wait_for("the lower amount", lambda: booked(daemon, job) == [1350])
        expect_honest(cluster, daemon)


def shared_gpus(kind, files):
    """`files` gives the devices of each type of GPU."""
    count = sum(len(devices) for devices in files.values()) * (100 if kind == "mps" else 4)
    lines = [f"Name=gpu Type={name} File={{dev}}/gpu{device}" for device, name in
             sorted((device, name) for name, devices in files.items() for device in devices)]
    gres = ",".join(f"gpu:{name}:{len(devices)}" for name, devices in files.items())
    return Cluster(nodes=2, gres=f"{gres},{kind}:{count}", gres_conf="\n".join([*lines, f"Name={kind} Count={count}"]))


def share_the_other_types(kind, files):
    with shared_gpus(kind, files) as cluster:
        daemon = watch(cluster)
        first = next(iter(files))
        cluster.job(f"-N2 --gres=gpu:{first}:{len(files[first])}")
        cluster.job(f"-N2 --gres={kind}:1")
        expect_honest(cluster, daemon)
        for _ in range(3 if kind == "shard" else 1):
            cluster.job(f"-w n1 --gres={kind}:2")
        expect_honest(cluster, daemon)


def test_shards_on_two_gpu_types():
    skip_unless(RELEASE >= 2205, "shards came with 22.05")
    share_the_other_types("shard", {"a100": [0, 1], "v100": [2, 3]})


def test_shards_on_three_interleaved_gpu_types():
    skip_unless(RELEASE >= 2205, "shards came with 22.05")
    share_the_other_types("shard", {"v100": [0, 3], "a100": [1, 4], "t4": [2, 5]})


def test_mps_on_interleaved_gpu_types():
    share_the_other_types("mps", {"a100": [0, 2], "v100": [1, 3]})


def test_shards_on_some_gpus_only():
    skip_unless(RELEASE >= 2205, "shards came with 22.05")
    gres_conf = "Name=gpu Type=a100 File={dev}/gpu[0-3]\nName=shard Count=8 File={dev}/gpu[2-3]"
    with Cluster(nodes=1, gres="gpu:a100:4,shard:8", gres_conf=gres_conf) as cluster:
        daemon = watch(cluster)
        for options in ("--gres=shard:3", "--gres=shard:2", "--gres=gpu:2"):
            cluster.job(options)
        expect_honest(cluster, daemon)


def test_force_1_shares_cores_across_partitions():
    with Cluster(nodes=1, partitions=[f"{name} Nodes=ALL OverSubscribe=FORCE:1" for name in ("main", "beside")]) as cluster:
        daemon = watch(cluster)
        time.sleep(1)  # in the second of a rebuild, a job's settings are not known
        cluster.job("-p main -n8")
        cluster.job("-p beside -n4")
        expect_honest(cluster, daemon)


def test_core_spec_where_cpus_are_sockets():
    skip_unless(RELEASE >= 2411, "this release refuses such a node")
    with Cluster(nodes={"n1": "CPUs=2 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16000"}, gres_conf="",
                 AllowSpecResourcesUsage="yes") as cluster:
        daemon = watch(cluster)
        cluster.job("--core-spec=1")
        expect_honest(cluster, daemon)
