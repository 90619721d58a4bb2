"""Faults of Slurm's own that the chaos test found, each cut down to what it needs. As in faults.py, each returns
what must then be reported; the cause is left to the scenario. Nodes have eight cores."""

from .cluster import wait_for
from .faults import Fault

OVERSUBSCRIBED = {"partitions": ["main Nodes=ALL Default=YES OverSubscribe=FORCE:2"]}
GANG = {"partitions": ["main Nodes=ALL Default=YES PriorityTier=1 OverSubscribe=FORCE:2",
                       "urgent Nodes=ALL PriorityTier=2 PreemptMode=off OverSubscribe=FORCE:1"],
        "PreemptType": "preempt/partition_prio", "PreemptMode": "SUSPEND,GANG"}
TYPED_COUNTS = {"gres": "lic:x:4,lic:y:2", "GresTypes": "lic",
                "gres_conf": "Name=lic Type=x Count=4 Flags=CountOnly\nName=lic Type=y Count=2 Flags=CountOnly"}


def resumed_job_lost_on_its_other_node(cluster):
    """One busy core keeps a resumed job out of the core map on all its nodes."""
    resumed = cluster.job("-N2 -w n1,n2 -n2 -c2")
    cluster.scontrol(f"suspend {resumed}")
    cluster.job("-w n1 -c8")
    cluster.scontrol(f"resume {resumed}")
    return Fault("n2", {("undercount", "cpu"): (0, 2)}, [resumed], culprit=resumed)


def rebuild_leaves_out_the_later_job(cluster):
    """Of two jobs that share a core on n1, a rebuild leaves out the later one, also on n2."""
    resumed = cluster.job("-w n1 -c2")
    cluster.scontrol(f"suspend {resumed}")
    later = cluster.job("-N2 -w n1,n2 -n2 -c8")
    cluster.scontrol(f"resume {resumed}")
    cluster.rebuild()
    return Fault("n2", {("undercount", "cpu"): (0, 8)}, [later], culprit=later)


def released_job_pushes_out_a_running_one(cluster):
    """A rebuild charges a suspended job that was released, and then has no room for the job on its cores."""
    released = cluster.job("-w n1 -c2")
    cluster.scontrol(f"suspend {released}")
    cluster.scontrol(f"release {released}")
    running = cluster.job("-w n1 -c8")
    cluster.rebuild()
    return Fault("n1", {("undercount", "cpu"): (2, 8)}, [released, running], culprit=running)


def released_job_charged_twice(cluster):
    """Needs OVERSUBSCRIBED. The rebuild charges the job in one row and the resume in another; its end clears one."""
    job = cluster.job("-w n1 -c2")
    cluster.scontrol(f"suspend {job}")
    cluster.scontrol(f"release {job}")
    cluster.rebuild()
    cluster.scontrol(f"resume {job}")
    cluster.cancel(job)
    return Fault("n1", {("leak", "cpu"): (2, 0)}, [], culprit=job)


def preempted_job_charged_twice(cluster):
    """Needs GANG. An admin's suspend leaves a preempted job its cores, and the resume charges them again."""
    job = cluster.job("-w n1 -c8")
    urgent = cluster.job("-p urgent -w n1 -c8")
    cluster.wait_job(job, "SUSPENDED")
    cluster.scontrol(f"suspend {job}")
    cluster.cancel(urgent)
    cluster.scontrol(f"resume {job}")
    cluster.cancel(job)
    return Fault("n1", {("leak", "cpu"): (8, 0)}, [], culprit=job)


def expansion_moves_cores(cluster):
    """The merged job gets both jobs' cores on its first node, where they leak, and none on its second."""
    grown = cluster.job("-w n1 -c2")
    merged = cluster.job(f"-w n2 -c4 --dependency=expand:{grown}")
    cluster.merge(merged)
    return Fault("n2", {("undercount", "cpu"): (0, 4)}, [grown], culprit=grown)


def failed_node_keeps_cores(cluster):
    """Not on 22.05. The failure shrinks one job and ends another, which makes Slurm forget the first one's cores."""
    shrunk = cluster.job("-k -N2 -w n1,n2 -n2 -c2")
    cluster.job("-w n2")
    cluster.scontrol("update NodeName=n2 State=DOWN Reason=failed")
    return Fault("n2", {("leak", "cpu"): (2, 0)}, [], culprit=shrunk)


def suspended_job_loses_node(cluster):
    """Needs GANG."""
    shrunk = cluster.job("-k -N2 -w n1,n2 -n2 -c2")
    cluster.job("-p urgent -w n2 -c8")
    cluster.wait_job(shrunk, "SUSPENDED")
    cluster.scontrol("update NodeName=n1 State=DOWN Reason=failed")
    return Fault("n1", {("leak", "cpu"): (2, 0)}, [], culprit=shrunk)


def rebuild_charges_two_types(cluster):
    """Needs TYPED_COUNTS. A job that asked for any type is charged with the first that has room, and with its own."""
    filler = cluster.job("-w n1 --gres=lic:x:4")
    job = cluster.job("-w n1 --gres=lic:1")
    cluster.cancel(filler)
    cluster.rebuild()
    return Fault("n1", {("leak", "gres/lic"): (2, 1)}, [job], culprit=job)


def gpu_job_starts_before_registration(cluster):
    """22.05, not 26.05. The job is charged with a GPU that its record lacks, so its end releases none."""
    staying = cluster.job("-w n1 --gres=gpu:1")
    # Registration comes some seconds after a restart. The end of a job brings the node into service sooner.
    for _ in range(5):
        waker = cluster.job("-w n1")
        cluster.end("slurmctld")
        cluster.start_controller()
        cluster.cancel(waker)
        job = cluster.job("-w n1 --gres=gpu:1")
        in_time = cluster.node("n1", "SlurmdStartTime") == "None"
        wait_for("registration", lambda: cluster.node("n1", "SlurmdStartTime") != "None")
        cluster.cancel(job)
        if in_time:
            return Fault("n1", {("leak", "gres/gpu"): (2, 1)}, [staying], culprit=job)
        cluster.rebuild()
    raise AssertionError("n1 always registered before the job started")
