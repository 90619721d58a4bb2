"""`explain job` on real Slurm: the reasons to wait, the ways to end, and whether each "never" is true.

SLEDGER_SEEDS="1 2 3" gives the seeded queues to try."""

import os
import random
import re
import time

from lab.cluster import GRES, HARDWARE, RELEASE, Cluster, wait_for
from lab.limits import LimitsCluster
from lab.sidecar import Sidecar
from scenario import expect, expect_in, skip_unless

LARGE = "Sockets=2 CoresPerSocket=32 ThreadsPerCore=1 RealMemory=256000"
NEVER = "It can never start"
SLEEP = "exec sleep 3000"


def reason_of(cluster, job):
    """As squeue shows it; None unless the job is pending."""
    state, _, reason = cluster.run("squeue", "-h", "-j", job, "-o", "%T %r").partition("\n")[0].partition(" ")
    return reason if state == "PENDING" else None


def wait_told(daemon, job, *patterns):
    """The daemon's figures can be a round behind. A pattern that begins with ! must not match."""
    last = [""]

    def is_told():
        last[0] = daemon.text("explain", "job", job)
        return all(bool(re.search(pattern.lstrip("!"), last[0])) != pattern.startswith("!") for pattern in patterns)

    try:
        wait_for(f"{patterns} for job {job}", is_told, 60, 0.5)
    finally:
        print(last[0])


def limit_gpus(cluster, owner, count):
    """slurmdbd knows GPUs only once slurmctld has started."""
    cluster.sacctmgr(f"modify {owner} set GrpTRES=gres/gpu={count}")
    wait_for("the limit", lambda: f"gres/gpu={count}(" in cluster.scontrol("show assoc_mgr"))


# The account or QOS, its limit, a job that runs first, the job that then waits, Slurm's reason, and what is said.
LIMITS = [
    ("account", "GrpTRES=cpu=4", "-n3", "-n2", "AssocGrpCpuLimit",
     r"Account {name} allows 4 CPUs \(GrpTRES\); running jobs have 3 CPUs, and this job needs 2 CPUs.*job {first} \(root\) with 3 CPUs"),
    ("account", "GrpTRES=mem=5000", "--mem=3000", "--mem=3000", "AssocGrpMemLimit", "allows 5000 MB .*running jobs have 3000 MB"),
    ("account", "GrpTRES=mem=5000", None, "--mem=6000", "AssocGrpMemLimit", NEVER + ".* 6000 MB, and account {name} allows 5000 MB"),
    ("account", "GrpTRES=cpu=4", None, "-p whole --exclusive", "AssocGrpCpuLimit", NEVER + ".* 8 CPUs with its whole nodes.*\n(.*\n)*.*1 whole node with 4 GPUs, 8 CPUs"),
    ("account", "GrpJobs=1", "-t 20", "", "AssocGrpJobsLimit", r"allows 1 running job \(GrpJobs\), and 1 is running.*Job {first} .*reaches its time limit at"),
    ("account", "GrpTRESRunMins=cpu=100", "-t 80", "-t 60", "AssocGrpCPURunMinutesLimit", r"allows 100 CPU minutes \(GrpTRESRunMins\).*needs 60 CPU minutes"),
    ("account", "GrpTRESMins=cpu=100", "-t 80", "-t 60", "AssocGrpCPUMinutesLimit", r"budget of 100 CPU minutes \(GrpTRESMins\).*may spend another \d\d CPU minutes"),
    ("account", "MaxJobs=1", "", "", "AssocMaxJobsLimit", r"User root in account {name} may have 1 running job \(MaxJobs\)"),
    ("account", "MaxWall=10", None, "-t 20", "AssocMaxWallDurationPerJobLimit", NEVER + r".*00:20:00.*00:10:00 \(MaxWall\)"),
    ("account", "MaxTRES=cpu=2", None, "-n3", "AssocMaxCpuPerJobLimit", NEVER + r".*3 CPUs.*2 CPUs \(MaxTRES\)"),
    ("qos", "GrpTRES=cpu=2", "-n2", "", "QOSGrpCpuLimit", r"QOS {name} allows 2 CPUs \(GrpTRES\).*job {first} "),
    ("qos", "GrpJobs=1", "", "", "QOSGrpJobsLimit", r"QOS {name} allows 1 running job"),
    ("qos", "MaxJobsPerUser=1", "", "", "QOSMaxJobsPerUserLimit", r"allows each user 1 running job \(MaxJobsPerUser\).*job {first} "),
    ("qos", "MaxJobsPerAccount=1", "", "", "MaxJobsPerAccount", r"allows each account 1 running job"),
    ("qos", "MaxTRESPerUser=cpu=2", "-n2", "", "QOSMaxCpuPerUserLimit", r"allows each user 2 CPUs \(MaxTRESPerUser\)"),
    ("qos", "MaxTRESPerAccount=mem=2000", "--mem=1500", "--mem=1500", "MaxMemoryPerAccount", r"allows each account 2000 MB"),
    ("qos", "MaxWall=10", None, "-t 20", "QOSMaxWallDurationPerJobLimit", NEVER + r".*QOS {name} allows 00:10:00"),
    ("qos", "MaxTRES=mem=2000", None, "--mem=3000", "QOSMaxMemoryPerJob", NEVER + r".*3000 MB.*2000 MB"),
    ("qos", "MaxTRESPerNode=cpu=2", None, "-N1 -n3", "QOSMaxCpuPerNode", NEVER + r".*3 CPUs on each node.*2 CPUs on each node"),
    ("qos", "MaxTRESPerNode=cpu=2", None, "-n3", "QOSMaxCpuPerNode", "!" + NEVER),
    ("account", "MaxJobs=0", None, "", "AssocMaxJobsLimit", NEVER + ".*may run no job at all"),
    ("qos", "MinTRES=cpu=2", None, "-N1", "QOSMinCpuNotSatisfied", NEVER + r".*demands 2 CPUs \(MinTRES\)"),
]


class Queue:
    """Jobs that are meant to wait, with the reason that Slurm must give and what `explain job` must say."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.cases = []

    def add(self, options, reason, *patterns):
        job = self.cluster.submit(options, SLEEP)
        self.cases.append((job, reason, patterns))
        return job


def queue_limits(queue):
    for i, (kind, _, running, waiting, reason, pattern) in enumerate(LIMITS):
        where = f"-t 30 {'-A' if kind == 'account' else '-q'} l{i}"
        first = None if running is None else queue.cluster.job(f"{where} {running}")
        queue.add(f"{where} {waiting}", reason, pattern.format(name=f"l{i}", first=first))
    first = queue.cluster.job("-t 30 -p capped -A lowly")
    queue.cluster.job("-t 30 -p capped -A lowly")
    queue.add("-t 30 -p capped -A lowly", "QOSMaxJobsPerUserLimit", f"QOS cap, the QOS of partition capped, allows each user 2 .*job {first} ")
    queue.cluster.job("-t 30 -A scaled -q double -n3")
    queue.add("-t 30 -A scaled -q double -n2", "AssocGrpCpuLimit", r"allows 4 CPUs \(GrpTRES, times the LimitFactor", f"!{NEVER}")
    first = queue.cluster.job("-t 30 -A graphic --gres=gpu:1")
    queue.add("-t 30 -A graphic --gres=gpu:1", "AssocGrpGRES", f"allows 1 GPU .*job {first} ")
    queue.add("-t 30 -A graphic -p whole --exclusive", "AssocGrpGRES", NEVER + ".* 4 GPUs with its whole nodes")
    queue.add("-A budgeted", "AssocGrpCPUMinutesLimit", NEVER + ".*no time limit.*60000 CPU minutes", "To do: +Give it a time limit")
    first = queue.cluster.job("-t 30 -L foo:3")
    queue.add("-t 30 -p licensed -L foo:2", "Licenses", f"2 of licence foo. There are 4, of which jobs use 3.*job {first} ")


def queue_events(queue):
    cluster = queue.cluster
    running = queue.cluster.job("-t 30 -J twin")
    failed = cluster.wait_job(cluster.submit("-t 1", "exit 3"), "FAILED")
    queue.add(f"-d afterok:{running}", "Dependency", f"waits for job {running} to end successfully .*is running, until")
    queue.add("-d singleton -J twin", "Dependency", f"singleton.*job {running}\\b")
    queue.add(f"-d afterok:{failed}", "DependencyNeverSatisfied", f"{NEVER}.*job {failed} .*ended as FAILED")
    queue.add("--begin=now+2hours", "BeginTime", r"may not start before \S+ \(in ")
    queue.add("--hold", "JobHeldUser", "on hold", "Its owner can release it")
    cluster.scontrol(f"hold {queue.add('--begin=now+2hours', 'JobHeldAdmin', 'put on hold by root at', 'Only an admin')}")
    array = cluster.submit("-t 30 -a 1-3%1", SLEEP)
    queue.cases.append((f"{array}_3", "JobArrayTaskLimit", (f"only 1 task at once.*job {array}_1 ",)))
    requeued = cluster.batch_job("-t 30")
    cluster.scontrol(f"requeuehold {requeued}")
    queue.cases.append((requeued, "job requeued in held state", ("requeued and held", "requeued once")))
    queue.add("-t 30 -p broken", "launch failed requeued held", "launch failed on n5: the Prolog failed", "!owner holds")


def queue_partitions(queue):
    gate = queue.cluster.job("-t 30")
    for i, (change, reason, pattern) in enumerate([
            ("State=DOWN", "PartitionDown", "Partition p0 is DOWN"),
            ("State=INACTIVE", "PartitionInactive", "Partition p1 is INACTIVE"),
            ("MaxTime=10", "PartitionTimeLimit", NEVER + r".*00:30:00, and partition p2 allows 00:10:00"),
            ("MinNodes=2", "PartitionNodeLimit", NEVER + r".*demands 2 \(MinNodes\)")]):
        queue.add(f"-t 30 -N1 -p p{i} -d afterany:{gate}", reason, pattern, *[f"!{NEVER}"] * (NEVER not in pattern))
        queue.cluster.scontrol(f"update PartitionName=p{i} {change}")
    queue.cluster.cancel(gate)


def queue_lost_rights(queue):
    gate = queue.cluster.job("-t 30")
    queue.add(f"-t 30 -q revoked -d afterany:{gate}", "InvalidQOS", NEVER + ".*may no longer use QOS revoked")
    queue.cluster.sacctmgr("modify user root set qos-=revoked")
    wait_for("the change", lambda: queue.cluster.attempt("sbatch", "--test-only", "-q", "revoked", "--wrap", "true").returncode)
    queue.cluster.cancel(gate)


def queue_nodes(queue):
    cluster = queue.cluster
    holder = queue.cluster.job("-t 50 -p busy --mem=60000")
    head = queue.add("-t 30 -p busy --mem=30000", "Resources", f"needs 30000 MB on one node.*n2 has 64000 MB, and runs job {holder} .* with 60000 MB",
                     "Start: +Slurm expects")
    queue.add("-t 30 -p busy --mem=20000", "Priority", f"higher priority go first.*job {head} ")
    cluster.scontrol("update NodeName=n3 State=DRAIN Reason=fan")
    queue.add("-t 30 -p mended -C fast", "ReqNodeNotAvail|Nodes required", r"n3 is drained \(fan\)", "features fast")
    reserve = "create reservation Users=root Nodes=n4 Duration=600"
    cluster.scontrol(f"{reserve} ReservationName=firmware StartTime=now+60minutes Flags=maint")
    queue.add("-t 120 -p reserved", "ReqNodeNotAvail", "time limit of 02:00:00 it would run into the maintenance reservation firmware", "!not in use on")
    cluster.scontrol(f"{reserve} ReservationName=course StartTime=now+2days")
    queue.add("-t 10 -p reserved --reservation=course", "Reservation", "reservation course begins only at")


def test_each_reason_to_wait_is_explained_with_its_numbers():
    skip_unless(RELEASE >= 2108, "there is no LimitFactor before 21.08")
    accounts = ["add qos cap MaxJobsPerUser=2", "add qos double LimitFactor=2", "add account lowly,graphic", "add account scaled GrpTRES=cpu=2",
                "add account budgeted GrpTRESMins=cpu=60000", "add qos revoked"]
    accounts += [f"add {kind} l{i} {limit}" for i, (kind, limit, *_) in enumerate(LIMITS)]
    names = {kind: ",".join(f"l{i}" for i, case in enumerate(LIMITS) if case[0] == kind) for kind in ("account", "qos")}
    accounts += [f"add user root account=scaled,graphic,budgeted,{names['account']}", "add user root account=lowly MaxJobs=1",
                 f"modify user root set qos+=double,revoked,{names['qos']}"]
    nodes = {"n1": f"{LARGE} Gres={GRES}", "n3": f"{HARDWARE} Gres={GRES} Features=fast"} | {f"n{i}": f"{HARDWARE} Gres={GRES}" for i in (2, 4, 5, 6, 7)}
    partitions = ["main Nodes=n1 Default=YES", "capped Nodes=n1 QOS=cap", "busy Nodes=n2", "mended Nodes=n3", "reserved Nodes=n4",
                  "broken Nodes=n5", "whole Nodes=n6", "licensed Nodes=n7", *(f"p{i} Nodes=n[6-7]" for i in range(4))]
    with LimitsCluster(accounts, nodes=nodes, partitions=partitions, Licenses="foo:4", AccountingStorageTRES="gres/gpu",
                       AccountingStorageEnforce="associations,limits,qos,safe", MinJobAge=3000, Prolog="{dir}/epilog") as cluster:
        cluster.set_epilog('[ "$SLURMD_NODENAME" != n5 ]')
        daemon = Sidecar(cluster, Interval=1).start()
        limit_gpus(cluster, "account graphic", 1)
        queue = Queue(cluster)
        for fill in (queue_limits, queue_events, queue_partitions, queue_lost_rights, queue_nodes):
            fill(queue)
        reasons = set()
        for job, reason, patterns in queue.cases:
            wait_for(f"the reason {reason} for job {job}", lambda: re.match(reason, reason_of(cluster, job) or ""), 60, 0.3)
            wait_told(daemon, job, r"\AJobId.*\nWhy: ", r"To do: .*\n\Z", "!sledger's", *patterns)
            reasons.add(daemon.ask("explain", "job", job)["job"]["reason"])
        print(f"{len(reasons)} reasons: {sorted(reasons)}")
        assert len(reasons) >= 25, reasons

        hopeless = [job for job, _, patterns in queue.cases if any(pattern.startswith(NEVER) for pattern in patterns)]
        wait_for("the count", lambda: daemon.ask("status")["status"]["never_start"] == {"count": len(hopeless), "complete": True, "jobs": hopeless[:5]})
        expect_in(f"{len(hopeless)} waiting jobs can never start", daemon.text("status"))


def test_a_cause_is_found_where_slurms_reason_does_not_name_it():
    nodes = {f"n{i}": f"{HARDWARE} Gres={GRES}" for i in range(1, 8)}
    partitions = ["main Nodes=n1 Default=YES", "short Nodes=n1 MaxTime=30", "long Nodes=n2", "pair Nodes=n[2-3]", "lean Nodes=n4 MaxMemPerCPU=2000",
                  "wide Nodes=n[1,3,5]", "queue Nodes=n5", "booked Nodes=n6", "ahead Nodes=n7"]
    with Cluster(nodes=nodes, partitions=partitions, Licenses="foo:4", RequeueExitHold=7, MinJobAge=3000) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        # These must run, so they come before any job that waits.
        failed = cluster.wait_job(cluster.submit("-t 1", "exit 3"), "FAILED")
        array = cluster.submit("-t 1 -a 1-3", "exit $((SLURM_ARRAY_TASK_ID < 3))")
        wait_told(daemon, array, f"Array: .*2 FAILED \\(such as {array}_[12]\\)",
                  f"about {array}_[12] only", "Ended: +It failed with exit code 1", f"For user: +Your job {array}_[12] failed")
        told = daemon.ask("explain", "job", array)
        expect((told["job"]["job"], told["explanation"]["failed_task"] in (f"{array}_1", f"{array}_2")), (array, True))
        wait_told(daemon, f"{array}_3", "Ended: +It completed", "!failed")
        partly = cluster.submit("-t 60 -a 1-2 --hold")
        awaiting = cluster.submit(f"-d afterok:{partly}")
        cluster.scontrol(f"release {partly}_1")
        wait_told(daemon, f"{partly}_1", "has been running")
        cluster.run("scancel", f"{partly}_1")
        wait_told(daemon, awaiting, f"its task {partly}_1 ended as CANCELLED", "Waiting will not help")
        wait_told(daemon, cluster.job("-p main"), "has been running", "!time limit")
        wait_told(daemon, f"{array}_3", "It completed", "!Array:")
        wait_told(daemon, cluster.submit("-t 1", "exit 7"), "exit code 7.*RequeueExitHold")

        queue = Queue(cluster)
        gpus, cpus = cluster.job("-p long -t 50 --gres=gpu:4"), cluster.job("-p pair -w n3 -t 50 -c8")
        cluster.job("-p lean -t 50 -c4")
        licensed = cluster.job("-p queue -t 50 -L foo:3")
        queue.add("-p short,long -t 60 --gres=gpu:1", "", f"runs job {gpus} .*cannot use partition short: .*MaxTime", "!not in use on")
        queue.add("-p pair -t 60 --gres=gpu:1", "", "needs 1 (CPU and 1 GPU|GPU and 1 CPU)", f"job {gpus} .* with 4 GPUs", f"job {cpus} .* with 8 CPUs", "!fewer")
        queue.add("-p wide -t 60 -N2 -w n3", "", f"by name.*n3 has 8 CPUs, and runs job {cpus} ")
        queue.add("-p lean -t 60 --mem=16000", "", "MaxMemPerCPU", "ask for less memory")

        queue.add("-p queue -t 60 --exclusive", "")
        queue.add("-p queue -t 60 -L foo:2", "", f"Why: +It needs 2 of licence foo.*job {licensed} ", "!not in use on")

        cluster.scontrol("create reservation ReservationName=course Users=root Nodes=n6 StartTime=now Duration=20")
        wait_told(daemon, cluster.job("-p booked --reservation=course -t 60 -c8"), "reservation course ends before that")
        queue.add("-p booked --reservation=course -t 10", "", "reservation course, which ends at", "!Start:")
        cluster.scontrol("create reservation ReservationName=firmware Users=root Nodes=n7 StartTime=now+30minutes Duration=120 Flags=maint")
        queue.add("-p ahead -t 60 --deadline=now+90minutes", "", "Unless it starts by .*expects room for it only at", "!Start:")

        dead = queue.add(f"-d afterok:{failed}", "DependencyNeverSatisfied")
        queue.add(f"-d afterok:{dead}", "Dependency", "waiting will not help", f"To do: .*explain job {dead}")
        time.sleep(1)  # the log must have been followed from before the second of the submission
        queue.add(f"-d afterok:{gpus} -p short -t 60", "Dependency", NEVER + ".*MaxTime", "To do: +Lower its time limit")
        for job, reason, patterns in queue.cases:
            wait_for(f"the reason {reason} for job {job}", lambda: re.match(f"(?!None)({reason})", reason_of(cluster, job) or "None"), 60, 0.3)
            wait_told(daemon, job, *patterns)

        for other, pattern in [("-p short -t 60", "can never start as it is.*MaxTime"), ("-p long -t 10 --gres=gpu:1", f"runs job {gpus} ")]:
            whole = cluster.submit(f"-t 10 -p main : {other}")
            wait_told(daemon, whole, f"part {whole}\\+1 holds it up.*{pattern}")


def test_each_way_to_end_is_explained():
    skip_unless(RELEASE > 2011, "20.11 records an unopened output file and a failed Prolog differently")
    accounts = ["add qos urgent Preempt=normal Priority=100", "add qos tiny GrpTRESMins=cpu=1", "modify user root set qos+=urgent,tiny"]
    with LimitsCluster(accounts, nodes=5, MinJobAge=3000, Prolog="{dir}/epilog",
                       PreemptType="preempt/qos", PreemptMode="CANCEL", PriorityCalcPeriod=1) as cluster:
        cluster.set_epilog('[ "$SLURMD_NODENAME" != n5 ]')
        daemon = Sidecar(cluster, Interval=1).start()
        slow = [(cluster.submit("-w n1 -t 1"), "TIMEOUT", "reached its time limit of 00:01:00", "ask for more time"),
                (cluster.submit("-w n4 -q tiny -n8 -t 30"), "TIMEOUT", r"used up the 1 cpu minute that QOS tiny allows \(GrpTRESMins\)",
                 "not reached its own time limit", "!ask for more time")]
        failed = cluster.submit("-w n1", "exit 3")
        cases = [(cluster.submit("-w n1", "true"), "COMPLETED", "It completed"),
                 (failed, "FAILED", "failed with exit code 3"),
                 (cluster.submit("-w n1", "srun false; true"), "COMPLETED", "It completed.* But its step 0 failed"),
                 (cluster.submit("-w n1", "no-such-command"), "FAILED", "exit code 127.*does not find"),
                 (cluster.submit("-w n1", "kill -SEGV $$"), "FAILED", r"signal 11 \(Segmentation fault\)"),
                 (cluster.submit("-w n1 -o /dev/null/out"), "FAILED", "could not be opened on n1.*/dev/null/out"),
                 (cluster.submit(f"-d afterok:{failed} --kill-on-invalid-dep=yes"), "CANCELLED", f"by Slurm.*job {failed} \\(afterok\\)"),
                 (cluster.submit("-w n5 --no-requeue"), "CANCELLED", "the Prolog failed on n5", "!by root")]
        wait_for("the drain", lambda: "DRAIN" in cluster.node("n5", "State"), 90)
        cases.append((cluster.submit("-w n5 -t 1 --deadline=now+80"), "DEADLINE", "could no longer end by its deadline of"))

        cancelled, unstarted = cluster.batch_job("-w n1"), cluster.submit("--hold")
        cluster.cancel(cancelled, unstarted)
        cases += [(cancelled, "CANCELLED", "cancelled by root at"), (unstarted, "CANCELLED", "cancelled by root.*had not started")]

        lost, again = cluster.batch_job("-w n2 --no-requeue"), cluster.batch_job("-w n2")
        cluster.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=bad DIMM")
        wait_told(daemon, again, r"requeued once, at .*because node n2 failed \(bad DIMM\)")
        cluster.cancel(again)
        cases += [(lost, "NODE_FAIL", "because node n2 failed.*bad DIMM"), (again, "CANCELLED", "Ended: .*cancelled by root", "State=NODE_FAIL Nodes=n2")]

        victim = cluster.batch_job("-w n3 --exclusive --no-requeue")
        cases.append((victim, "PREEMPTED", f"preempted to make room for job {cluster.submit('-w n3 -q urgent --exclusive', 'true')}"))
        for job, state, *patterns in cases + slow:
            cluster.wait_job(job, state, 240)
            wait_told(daemon, job, r"\AJobId.*\nEnded: ", r"For user: .*\n\Z", *patterns)


def test_an_array_is_told_from_slurmdbd_after_the_purge():
    with LimitsCluster([], nodes=1, MinJobAge=2) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        array = cluster.submit("-a 1-4,6,9-10%1")
        mixed = cluster.submit("-a 1-3", "exit $((SLURM_ARRAY_TASK_ID == 2 ? 4 : 0))")
        cluster.wait_job(f"{array}_1", "RUNNING")
        wait_for("its tasks", lambda: cluster.run("sacct", "-nPX", "-j", mixed, "-o", "state").split().count("COMPLETED") == 2, 90)
        wait_for("slurmdbd's record", lambda: "[2-4,6,9-10" in cluster.run("sacct", "-nP", "-j", array, "-o", "jobid"))
        cluster.run("scancel", array)
        wait_for("the purge", lambda: not cluster.attempt("squeue", "-h", "-t", "all").stdout, 180, 1)
        wait_told(daemon, array, f"Array: .*7 CANCELLED .*about {array}_\\[2-4,6,9-10\\] only")
        wait_told(daemon, mixed, f"2 COMPLETED.*about {mixed}_2 only", "Ended: +It failed with exit code 4")
        expect_in("only by its array's id", daemon.attempt("explain", "job", f"{array}_4").stderr)


def test_what_was_logged_before_sledgerd_started_counts():
    accounts = ["add account small MaxTRES=cpu=2 MaxWall=10 MaxJobs=2", "add user root account=small"]
    with LimitsCluster(accounts, nodes=1) as cluster:
        gate = cluster.job("-A root")
        held, enlarged, prolonged, too_large = (cluster.submit(f"-A small -t 5 -d afterany:{gate} -n{cpus}") for cpus in (1, 1, 1, 3))
        cluster.scontrol(f"hold {held}")
        cluster.scontrol(f"update JobId={enlarged} NumCPUs=3")
        cluster.scontrol(f"update JobId={prolonged} TimeLimit=20")
        held_at = re.search(r"\[([^.]*)\.\d+\] sched: _hold_job_rec", cluster.log.read_text())[1]
        wait_for("another second", lambda: time.strftime("%FT%T") > held_at)
        daemon = Sidecar(cluster, Interval=1).start()
        for restart in (False, True):
            if restart:
                daemon.stop()
                daemon.start()
            wait_told(daemon, held, f"put on hold by root at {held_at}")
            wait_told(daemon, too_large, NEVER)
            for job in (enlarged, prolonged):
                wait_told(daemon, job, "Unless an admin did that", f"!{NEVER}")
            expect(daemon.ask("status")["status"]["never_start"]["jobs"], [too_large])
        cluster.cancel(gate)
        for job in (enlarged, prolonged):
            cluster.wait_job(job, "RUNNING", 60)


def test_a_job_that_an_admin_has_changed_is_not_hopeless_without_the_log_either():
    accounts = ["add account small MaxTRES=cpu=2", "add account tiny GrpTRES=cpu=2", "add user root account=small,tiny"]
    with LimitsCluster(accounts, nodes=4) as cluster:
        gate = cluster.job("-A root")
        changes = ("NumCPUs=3", "MinCPUsNode=3", "NumTasks=3", "CPUsPerTask=3", "TasksPerNode=3")
        changed = [cluster.submit(f"-A small -t 5 -d afterany:{gate}") for _ in changes]
        for job, change in zip(changed, changes):
            cluster.scontrol(f"update JobId={job} {change}")
        refused = cluster.submit("-A tiny -t 5 -n3")
        last_second = int(time.time())
        daemon = Sidecar(cluster, Interval=1).start()
        for log_is_lost in (False, True):
            if log_is_lost:
                daemon.stop()
                wait_for("another second", lambda: int(time.time()) > last_second)
                cluster.log.write_text("")
                daemon.start()
                wait_told(daemon, changed[0], "Unless an admin has changed its size")
            wait_told(daemon, refused, NEVER, "AssocGrpCpuLimit")
            for job in changed:
                wait_told(daemon, job, f"!{NEVER}")
            wait_for("the count", lambda: daemon.ask("status")["status"]["never_start"]["jobs"] == [refused])
        cluster.cancel(gate)
        for job in changed:
            cluster.wait_job(job, "RUNNING", 60)


def random_site(chance):
    """sacctmgr commands, and partitions that the jobs are submitted to before they are narrowed."""
    def limits(*choices):
        return " ".join(chance.sample(choices, chance.randint(0, 2)))

    def cpus():
        return chance.choice([3, 6, 8, 12])

    accounts = [f"add qos q{i} " + limits(f"GrpTRES=cpu={cpus()}", f"MaxTRES=cpu={cpus()}", "MaxWall=40", "MinTRES=cpu=2", "LimitFactor=2", "Flags=OverPartQOS",
                                          "MaxTRESPerUser=node=1", "MaxTRESPerNode=mem=20000", "MaxTRESPerNode=cpu=4,mem=9000",
                                          "GrpTRESRunMins=cpu=200", "UsageFactor=0.5") for i in range(4)]
    accounts += ["add account top " + limits(f"GrpTRES=cpu={cpus()}", "GrpTRESRunMins=cpu=300")]
    accounts += [f"add account a{i} parent=top " + limits(f"GrpTRES=mem=30000,cpu={cpus()}", f"MaxTRES=cpu={cpus()}", "MaxWall=20", "MaxTRESMins=cpu=150") for i in range(3)]
    accounts += ["add user root account=a0,a1,a2 qos=normal,q0,q1,q2"]
    changes = [f"update PartitionName=p{i} " + limits("MaxTime=30", "MaxNodes=1", "MinNodes=2", "Nodes=n[2-3]", "DenyAccounts=a1", "AllowQos=normal,q0", "QOS=q3",
                                                      "MaxCPUsPerNode=4", "MaxMemPerNode=20000") + " State=UP" for i in range(3)]
    return accounts, changes


def random_request(chance):
    sizes = ["-n1", "-n4", "-n10", "-c6", "-N2", "-N2 -n12", "-N1-3", "-N3 -c2", "--exclusive", "-N2 --exclusive"]
    extras = ["--mem=25000", "--mem=0", "--mem-per-cpu=3000", "--gres=gpu:1", "--gres=gpu:3", "--gres=gpu:2 --cpus-per-gpu=3", "-C fast", "-w n1", "-x n2", "--time-min=5", "-L foo:2"]
    return (f"-A a{chance.randrange(3)} -q {chance.choice(['normal', 'q0', 'q1', 'q2'])} -p {','.join(chance.sample(['p0', 'p1', 'p2'], chance.choice([1, 1, 2])))} "
            f"{chance.choice(['-t 10', '-t 25', '-t 50', ''])} {chance.choice(sizes)} {chance.choice(extras + [''] * 5)}")


def judge_seeded_queue(seed):
    """Returns how many jobs were called hopeless, started, and stayed pending without being called so."""
    chance = random.Random(seed)
    accounts, changes = random_site(chance)
    nodes = {"n1": f"{HARDWARE} Gres={GRES} Features=fast", "n2": f"{HARDWARE} Gres={GRES}",
             "n3": f"Sockets=1 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=16000 Gres={GRES}"}
    with LimitsCluster(accounts, nodes=nodes, partitions=["main Nodes=ALL Default=YES", *(f"p{i} Nodes=ALL" for i in range(3))],
                       Licenses="foo:4", AccountingStorageTRES="gres/gpu") as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        limit_gpus(cluster, "qos q2", 2)
        blocker = cluster.job("-A root -N3 --exclusive --mem=0")
        jobs = {}
        for options in (random_request(chance) for _ in range(60)):
            done = cluster.attempt("sbatch", "--parsable", "-o", "/dev/null", *options.split(), "--wrap", "true")
            if done.returncode == 0:
                jobs[int(done.stdout)] = options
        for change in changes:
            cluster.scontrol(change)
        daemon.wait_rounds(4)
        verdicts = {job: daemon.ask("explain", "job", job)["explanation"] for job in jobs}
        hopeless = {job for job in jobs if verdicts[job].get("never")}

        def states():
            return {int(job): state for job, state in map(str.split, cluster.run("squeue", "-h", "-t", "all", "-o", "%A %T").splitlines())}

        def cycles():
            return [int(count) for count in re.findall(r"Total cycles: +(\d+)", cluster.run("sdiag"))]

        # The cluster is empty for good once neither scheduler has started anything in several passes.
        cluster.cancel(blocker)
        before, deadline = None, time.monotonic() + 400
        while (now := states()) != before or {"RUNNING", "COMPLETING"} & set(now.values()):
            assert time.monotonic() < deadline, now
            before, goal = now, cycles()[0] + 4
            wait_for("the scheduler's passes", lambda: cycles()[0] >= goal or "PENDING" not in states().values(), 90, 0.5)
        started = {job for job in jobs if now.get(job, "COMPLETED") == "COMPLETED"}
        print(f"seed {seed}: {'; '.join(accounts + changes)}")
        for job in sorted(set(jobs) - started - hopeless):
            print(f"seed {seed}: not foreseen: {jobs[job]}: {reason_of(cluster, job)}; {verdicts[job]['verdict']}")
        expect({jobs[job]: verdicts[job]["verdict"] for job in hopeless & started}, {})
        return len(hopeless), len(started), len(jobs) - len(hopeless) - len(started)


def test_no_job_that_is_called_hopeless_starts_on_an_emptied_cluster():
    skip_unless(RELEASE >= 2108, "there is no LimitFactor before 21.08")
    totals = [sum(counts) for counts in zip(*(judge_seeded_queue(int(seed)) for seed in os.environ.get("SLEDGER_SEEDS", "5 11").split()))]
    print("{} called hopeless, {} started, {} neither".format(*totals))
    assert totals[0] >= 5 and totals[1] >= 5, totals
