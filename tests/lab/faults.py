"""Ways to make a real slurmctld miscount. Each returns what must then be reported."""

import time
from dataclasses import dataclass, field
from unittest.mock import ANY

from .cluster import next_second, wait_for

LINEAR = {"SelectType": "select/linear", "SelectTypeParameters": "CR_Memory", "DefMemPerCPU": None,
          "GresTypes": "gpu,craynetwork"}
EPILOG = {"Epilog": "{dir}/epilog"}


def sharing(kind, gpu_type="a100"):
    """Cluster settings for two GPUs that are shared through `kind`, mps or shard."""
    count = 200 if kind == "mps" else 8
    typed = f"Type={gpu_type} " if gpu_type else ""
    return {"gres": f"gpu{':' + gpu_type if gpu_type else ''}:2,{kind}:{count}",
            "gres_conf": f"Name=gpu {typed}File={{dev}}/gpu[0-1]\nName={kind} Count={count}"}


@dataclass
class Fault:
    node: str
    drift: dict  # (kind, resource): (controller, ledger)
    jobs: list = field(default_factory=list)
    cause: str = "unknown"
    culprit: int = None


def suspended_job_lost_on_rebuild(cluster):
    """Slurm 15.08.6: a rebuild forgets a suspended job."""
    job = cluster.job("-w n1 --mem=32000 --gres=craynetwork:1")
    cluster.scontrol(f"suspend {job}")
    cluster.arm("lose-suspended")
    cluster.rebuild()
    return Fault("n1", {("undercount", "mem"): (0, 32000), ("undercount", "gres/craynetwork"): (0, 1)},
                 [job], "lost_on_rebuild", job)


def released_again_after_health_check(cluster):
    """Cray systems before 16.05.1: a rebuild during a job's health check, then a second release."""
    cluster.set_epilog("sleep 3")
    staying = cluster.job("-w n1 --mem=30000 --gres=craynetwork:2")
    leaving = cluster.job("-w n1 --mem=20000 --gres=craynetwork:1")
    cluster.run("scancel", leaving)
    cluster.wait_job(leaving, "COMPLETING")
    next_second()
    cluster.rebuild()
    cluster.wait_job(leaving, "CANCELLED")
    cluster.arm("release-late")
    wait_for("second release", lambda: cluster.node("n1", "AllocMem") == "10000")
    return Fault("n1", {("undercount", "mem"): (10000, 30000), ("undercount", "gres/craynetwork"): (1, 2)},
                 [staying], "double_release", leaving)


def end_one_of_two(cluster, fault, node):
    staying = cluster.job(f"-w {node} -c2 --mem=20000 --gres=gpu:1,craynetwork:1")
    leaving = cluster.job(f"-w {node} -c2 --mem=30000 --gres=gpu:2,craynetwork:2")
    cluster.arm(fault)
    cluster.cancel(leaving)
    return staying, leaving


def released_twice(cluster, node="n1"):
    staying, leaving = end_one_of_two(cluster, "release-twice", node)
    return Fault(node, {("undercount", "mem"): (0, 20000), ("undercount", "gres/craynetwork"): (0, 1)},
                 [staying], "double_release", leaving)


def release_skipped(cluster, node="n1"):
    staying, leaving = end_one_of_two(cluster, "skip-release", node)
    return Fault(node, {("leak", "mem"): (50000, 20000), ("leak", "cpu"): (4, 2), ("leak", "gres/gpu"): (3, 1),
                        ("leak", "gres/craynetwork"): (3, 1)}, [staying], "missed_release", leaving)


def shrink_gpu_job(cluster, before_shrink=lambda: None):
    """Leaves a job with GPUs 2-3 of n2, which a rebuild takes for the 0-1 that it had on n1."""
    neighbour = cluster.job("-w n2 --gres=gpu:2")
    shrunk = cluster.job("-k -N2 -w n1,n2 -t 60 --gres=gpu:2")
    before_shrink()
    cluster.scontrol(f"update JobId={shrunk} NodeList=n2")
    return neighbour, shrunk


def shrunk_job_then_reconfigure(cluster):
    neighbour, shrunk = shrink_gpu_job(cluster)
    cluster.scontrol("reconfigure")
    return Fault("n2", {("undercount", "gres/gpu"): (2, 4)}, [neighbour, shrunk], "lost_on_rebuild", shrunk)


def lower_gres_count(cluster):
    jobs = [cluster.job("-w n1 --gres=craynetwork:2") for _ in range(2)]
    cluster.scontrol("update NodeName=n1 Gres=gpu:a100:4,craynetwork:3")
    return jobs


def gres_count_lowered_then_rebuild(cluster):
    jobs = lower_gres_count(cluster)
    cluster.rebuild()
    return Fault("n1", {("undercount", "gres/craynetwork"): (2, 4), ("overcommit", "gres/craynetwork"): (2, 4)},
                 jobs, "lost_on_rebuild", jobs[1])


def release_suspended_job(cluster):
    job = cluster.job("-w n1 -c8 --mem=1000")
    cluster.scontrol(f"suspend {job}")
    cluster.scontrol(f"release {job}")
    return job


def released_suspended_job_then_reconfigure(cluster):
    job = release_suspended_job(cluster)
    cluster.scontrol("reconfigure")
    return Fault("n1", {("leak", "cpu"): (8, 0)}, [job], "charged_on_rebuild", job)


def resumed_onto_busy_cores(cluster, node="n1"):
    resumed = cluster.job(f"-w {node} -c8 --mem=1000")
    cluster.scontrol(f"suspend {resumed}")
    other = cluster.job(f"-w {node} -c8 --mem=1000")
    cluster.scontrol(f"resume {resumed}")
    cluster.cancel(other)
    return Fault(node, {("undercount", "cpu"): (0, 8)}, [resumed], "lost_on_resume", resumed)


def shrink_keeps_cores(cluster):
    """Slurm puts off freeing the cores until the nodes are next read, and forgets it if a job ends first."""
    shrunk = cluster.job("-N2 -n2 -c4 -w n[1-2] --mem=1000")
    other = cluster.job("-w n1 --mem=1000")
    cluster.scontrol(f"update JobId={shrunk} NodeList=n1")
    cluster.run("scancel", other)
    return Fault("n2", {("leak", "cpu"): (4, 0)}, [])


def shared_gpu_freed_early(cluster, kind):
    leaving = cluster.job(f"-w n1 --gres={kind}:2")
    # Shards go to the least busy GPU, so fill that one for a moment.
    filler = cluster.job(f"-w n1 --gres={kind}:4") if kind == "shard" else None
    staying = cluster.job(f"-w n1 --gres={kind}:1")
    cluster.cancel(*filter(None, [filler, leaving]))
    return Fault("n1", {("undercount", f"gres/{kind}"): (0, 1)}, [staying], "early_release", leaving)


def expansion_loses_memory(cluster):
    """The cores come out right on n1 and n2. How many are missing on n3 is known only if both jobs were seen."""
    grown = cluster.job("-N2 -n3 -w n1,n3 --mem=20000")
    merged = cluster.job(f"-N2 -n3 -w n2,n3 --mem=30000 --dependency=expand:{grown}")
    cluster.merge(merged)
    return Fault("n3", {("undercount", "mem"): (0, 50000), ("undercount", "cpu"): (0, ANY),
                        ("job_inconsistent", None): (None, None)}, [grown], "lost_on_resize", grown)


def untyped_shards_forgotten(cluster):
    job = cluster.job("-w n1 --gres=shard:3")
    time.sleep(1)
    cluster.scontrol("reconfigure")
    return Fault("n1", {("undercount", "gres/shard"): (0, 3)}, [job], "lost_on_rebuild", job)
