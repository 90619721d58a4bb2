"""Ways to make a real slurmctld miscount a licence, an association or a QOS. Each returns what must then be reported.

Those of licences need a Cluster(**LICENSED), the others a LimitsCluster(**SITE). They can follow each other on one
cluster if cure() comes between them. Some call `let_see` where the last step leaves no trace of what came before."""

import contextlib
import getpass
import re
import time
from dataclasses import dataclass

from .cluster import RELEASE, wait_for
from .limits import RUN_MINUTES, Subject, association, license, qos, usage_of, used, wait_used
from .offline import BUILD

LICENSED = {"Licenses": "foo:4", "Epilog": "{dir}/epilog"}
SITE = LICENSED | {
    # slurmdbd refuses to delete an association or QOS with jobs that it knows of, which is a matter of timing.
    "AccountingStorageEnforce": "associations,limits,qos,nojobs",
    "RequeueExitHold": 42,
    "partitions": ["main Nodes=ALL Default=YES", "closed Nodes=ALL QOS=closed State=DOWN", "timed Nodes=ALL QOS=timed"],
    "accounts": ["add qos closed GrpSubmitJobs=2", "add qos timed GrpTRESRunMins=cpu=250", "add qos first Priority=10 GrpJobs=1",
                 "add qos second", "add account science qos=normal,first,second",
                 "add account physics parent=science GrpTRES=cpu=8,node=2 GrpTRESRunMins=cpu=120 GrpSubmitJobs=4",
                 "add account lasers,optics parent=physics", "add account biology parent=science GrpSubmitJobs=1",
                 "add user root account=physics,lasers,optics,biology,science defaultaccount=science"]}
CPU_MINUTES = RUN_MINUTES + "cpu"


@dataclass
class UsageFault:
    subject: Subject  # the lowest association that has the drift, or the licence or QOS
    resource: str
    controller: int
    truth: int
    culprit: int
    defect: str
    shows_in_one_look: bool = True  # otherwise only to somebody who has read the jobs before

    @property
    def kind(self):
        return "usage_leak" if self.controller > self.truth else "usage_undercount"


@contextlib.contextmanager
def held_epilog(cluster):
    """Jobs that end meanwhile stay COMPLETING."""
    held = cluster.write("epilog-held", "")
    cluster.set_epilog(f"while [ -e {held} ]; do sleep 0.2; done")
    yield
    held.unlink()


def reconfigure(cluster):
    def rebuilds():
        return cluster.log.read_text(errors="replace").count("select_p_reconfigure")

    before = rebuilds()
    cluster.scontrol("reconfigure")
    wait_for("the reconfigure", lambda: rebuilds() > before and cluster.attempt("scontrol", "show", "licenses").returncode == 0)


def wait_empty(cluster):
    wait_for("an empty queue", lambda: not cluster.run("squeue", "-h"), 60)


def cure(cluster):
    """Ends every job, and has the controller count afresh."""
    cluster.run("scancel", "--user", getpass.getuser())
    wait_empty(cluster)
    reconfigure(cluster)
    wait_for("nodes in service", lambda: set(cluster.run("sinfo", "-hN", "-o", "%t").split()) == {"idle"}, 60)


def nothing():
    pass


def seen(cluster, *fields):
    fault = UsageFault(*fields)
    wait_used(cluster, fault.subject, fault.resource, fault.controller)
    return fault


def minutes_left(cluster, about, job, defect):
    subject = association("physics", "root")
    left = used(cluster, subject, CPU_MINUTES)
    assert abs(left - about) <= 2, left
    return UsageFault(subject, CPU_MINUTES, left, 0, job, defect)


def license_leaked(cluster, let_see=nothing):
    """Made up, so no defect fits. Two of the four foo stay in use with no job left, and a job that asks for three waits."""
    job = cluster.job("-L foo:2")
    let_see()
    cluster.arm("keep-licenses")
    cluster.cancel(job)
    return seen(cluster, license("foo"), "license", 2, 0, job, None)


def expansion_leaks_licenses(cluster, let_see=nothing):
    """On 26.05, not 24.11."""
    grown = cluster.job("-w n1 -n4 -L foo:1")
    merged = cluster.job(f"-w n2 -n4 -L foo:1 --dependency=expand:{grown}")
    cluster.merge(merged)
    cluster.cancel(grown)
    return seen(cluster, license("foo"), "license", 2, 0, grown, "expansion_leaks_licenses")


def completing_licenses_freed_twice(cluster, let_see=nothing):
    """Before 25.11."""
    cluster.job("-L foo:2")
    leaving = cluster.job("-L foo:2")
    with held_epilog(cluster):
        cluster.run("scancel", leaving)
        cluster.wait_job(leaving, "COMPLETING")
        let_see()
        reconfigure(cluster)
    cluster.wait_job(leaving, "CANCELLED")
    return seen(cluster, license("foo"), "license", 0, 2, leaving, "completing_licenses_lost")


def fail_reconfigure_under(cluster, options, let_see):
    """Returns the job. The failure would end a controller in the foreground, so this leaves one in the background."""
    cluster.end("slurmctld")
    cluster.run("env", f"LD_PRELOAD={BUILD}/tests/libbacktrace.so", "slurmctld")
    cluster.wait_registered()
    job = cluster.job(options)
    let_see()
    good = (cluster.dir / "slurm.conf").read_text()
    cluster.write("slurm.conf.good", good)
    cluster.write("slurm.conf", good + "NoSuchKey=1")
    cluster.attempt("scontrol", "reconfigure", env={"SLURM_CONF": str(cluster.dir / "slurm.conf.good")})
    wait_for("the failure", lambda: "Resuming operation" in cluster.log.read_text(errors="replace"))
    cluster.write_config()
    return job


def failed_reconfigure_doubles_licenses(cluster, let_see=nothing):
    """On 26.05, not 24.11."""
    job = fail_reconfigure_under(cluster, "-L foo:2", let_see)
    return seen(cluster, license("foo"), "license", 4, 2, job, "failed_reconfigure_doubles_licenses")


def failed_reconfigure_zeroes_usage(cluster, let_see=nothing):
    """On 24.11, not 26.05."""
    job = fail_reconfigure_under(cluster, "-A physics -n4 -t 10", let_see)
    return seen(cluster, association("physics", "root"), "cpu", 0, 4, job, "failed_reconfigure_zeroes_usage")


def requeued_then_cancelled(cluster, let_see=nothing):
    """With an empty queue, the account biology can submit nothing more."""
    job = cluster.batch_job("-A biology -t 10")
    with held_epilog(cluster):
        cluster.scontrol(f"requeue {job}")
        let_see()
        cluster.run("scancel", job)
    cluster.wait_job(job, "CANCELLED")
    return seen(cluster, association("biology", "root"), "submitted", 1, 0, job, "cancelled_while_requeued")


def expansion_leaks_a_job(cluster, let_see=nothing):
    """The job that gives up its nodes is counted as submitted and running for good."""
    grown = cluster.job("-A physics -w n1 -t 10")
    merged = cluster.job(f"-A physics -w n2 -t 10 --dependency=expand:{grown}")
    cluster.merge(merged)
    cluster.cancel(grown)
    return seen(cluster, association("physics", "root"), "jobs", 1, 0, merged, "absorbed_job_still_counted")


def suspended_time_limit_lowered(cluster, let_see=nothing):
    """A job of the account physics that asks for more than 30 CPU minutes then waits on an idle cluster."""
    job = cluster.job("-A physics -t 100")
    for words in (f"suspend {job}", f"update JobId={job} TimeLimit=10", f"resume {job}"):
        cluster.scontrol(words)
    cluster.cancel(job)
    return minutes_left(cluster, 90, job, "suspended_time_limit")


def array_task_requeued(cluster, let_see=nothing):
    """Only a task without an accrue time will do. It has none if the pass that finds its dependency met also starts it."""
    subject = association("science", "root")
    for _ in range(20):
        first = cluster.job("-t 10")
        array = cluster.submit(f"-t 10 -a 1-3 -d afterany:{first}")
        cluster.cancel(first)
        wait_for("the tasks", lambda: cluster.run("squeue", "-h", "-j", array, "-o", "%T").split() == ["RUNNING"] * 3)
        found = re.search(r"JobId=(\d+) .* ArrayTaskId=([12]) .* AccrueTime=Unknown", cluster.scontrol(f"-o show job {array}"))
        if found:
            with held_epilog(cluster):
                cluster.scontrol(f"requeue {array}_{found[2]}")
                wait_used(cluster, subject, "accruing", 1)
            cluster.wait_job(f"{array}_{found[2]}", "PENDING")
        cluster.run("scancel", array)
        wait_empty(cluster)
        if found:
            return seen(cluster, subject, "accruing", 1, 0, int(found[1]), "requeued_job_accrues")
    raise AssertionError("every task had an accrue time")


def new_user_inflates_nodes(cluster, let_see=nothing):
    """A job of the account physics for its second node then waits."""
    cluster.job("-A lasers -w n1 -t 10")
    cluster.job("-A optics -w n1 -t 10")
    cluster.sacctmgr("add user daemon account=biology")
    return seen(cluster, association("physics"), "node", 2, 1, None, "shared_nodes_summed")


def two_partitions_then_reconfigure(cluster, let_see=nothing):
    """Once the job runs, its record names only the partition that it runs in."""
    cluster.submit("-H -p closed -t 10")
    job = cluster.submit("-H -p main,closed -t 10")
    let_see()
    cluster.scontrol(f"release {job}")
    cluster.wait_job(job, "RUNNING")
    let_see()
    reconfigure(cluster)
    return seen(cluster, qos("closed"), "submitted", 0, 1, job, "other_partitions_uncounted")


def finished_job_requeued(cluster, let_see=nothing):
    """Before 25.11.3."""
    cluster.submit("-H -A physics -t 10")
    job = cluster.wait_job(cluster.submit("-A physics -t 10", "true"), "COMPLETED")
    cluster.scontrol(f"requeuehold {job}")
    return seen(cluster, association("physics", "root"), "submitted", 1, 2, job, "finished_job_requeued")


def finished_job_requeued_after_reconfigure(cluster, let_see=nothing):
    """On 24.11 and 26.05."""
    job = cluster.wait_job(cluster.submit("-q second -t 10", "true"), "COMPLETED")
    reconfigure(cluster)
    cluster.scontrol(f"requeuehold {job}")
    return seen(cluster, qos("second"), "submitted", 0, 1, job, "requeued_without_qos")


def hetjob_erases_usage(cluster, let_see=nothing):
    """On 26.05, not 24.11."""
    cluster.job("-A physics -n8 -t 10")
    job = cluster.submit("-H -A physics -n1 -t 1 : -A physics -n7 -t 1")
    cluster.run("scancel", job)
    return seen(cluster, association("physics", "root"), "cpu", 1, 8, job, "hetjob_erases_usage")


def hetjob_leaks_run_minutes(cluster, let_see=nothing):
    """On 26.05, not 24.11."""
    job = cluster.submit("-H -p timed -t 100 : -p timed -t 100")
    cluster.run("scancel", job)
    wait_empty(cluster)
    return seen(cluster, qos("timed"), CPU_MINUTES, 200, 0, job, "hetjob_leaks_run_minutes")


def later_component_leaks_run_minutes(cluster, let_see=nothing):
    """The first component answers for the job, although it has nothing to do with that QOS."""
    job = cluster.submit("-H -p main -t 100 : -p timed -t 100")
    cluster.run("scancel", job)
    wait_empty(cluster)
    return seen(cluster, qos("timed"), CPU_MINUTES, 100, 0, job, "hetjob_leaks_run_minutes")


def two_qos_then_reconfigure(cluster, let_see=nothing):
    """On 24.11, not 26.05. The job's record moves too, so only somebody who has read it before can tell."""
    blocker = cluster.job("-q first -t 10")
    job = cluster.batch_job("-q first,second -t 10")
    cluster.cancel(blocker)
    let_see()
    reconfigure(cluster)
    return seen(cluster, qos("first"), "jobs", 1, 0, job, "running_job_changes_qos", False)


def refused_at_once(cluster, let_see=nothing):
    """An allocation that asks to start at once, and cannot."""
    return refuse_job_behind(cluster, cluster.job("-A physics -t 10"))


def refuse_job_behind(cluster, running):
    assert cluster.attempt("salloc", "--no-shell", "-I", "-A", "physics", "-d", f"afterany:{running}", "-t", "10").returncode
    job = max(map(int, cluster.run("squeue", "-h", "-t", "FAILED", "-o", "%A").split()))
    return seen(cluster, association("physics", "root"), "submitted", 0, 1, job, "refused_job_uncounted")


def refused_beside_a_deleted_qos(cluster, let_see=nothing):
    """The QOS had one job of the same association, which had ended."""
    running = cluster.job("-A physics -t 10")
    let_see()
    cluster.cancel(job_in_new_qos(cluster))
    cluster.sacctmgr("delete qos brief")
    return refuse_job_behind(cluster, running)


def requeued_for_its_exit_code(cluster, let_see=nothing):
    cluster.submit("-H -A physics -t 10")
    let_see()
    job = cluster.submit("-A physics -t 10", f"exit {SITE['RequeueExitHold']}")
    cluster.wait_job(job, "SPECIAL_EXIT")
    return seen(cluster, association("physics", "root"), "submitted", 1, 2, job, "automatic_requeue_uncounted")


def waiting_job(cluster, options=""):
    """One that gains age priority, but cannot start."""
    job = cluster.submit(f"-A physics -p closed -t 10 {options}")
    wait_used(cluster, association("physics", "root"), "accruing", 1)
    return job


def accrue_time_reset(cluster, let_see=nothing):
    job = waiting_job(cluster)
    let_see()
    wait_for("the next second", lambda now=int(time.time()): time.time() >= now + 1)
    cluster.scontrol(f"update JobId={job} ResetAccrueTime")
    return seen(cluster, association("physics", "root"), "accruing", 0, 1, job, "accrue_time_reset")


def licenses_changed_while_requeued(cluster, let_see=nothing):
    """The job returns licences that it was never given."""
    cluster.job("-w n1 -L foo:2")
    job = cluster.batch_job("-w n2")
    with held_epilog(cluster):
        cluster.scontrol(f"requeuehold {job}")
        let_see()
        cluster.scontrol(f"update JobId={job} Licenses=foo:2")
        let_see()
    cluster.wait_job(job, "PENDING")
    return seen(cluster, license("foo"), "license", 0, 2, job, "requeued_job_changes_licenses")


def partition_loses_its_qos(cluster, let_see=nothing):
    cluster.job("-p timed -t 10")
    let_see()
    cluster.scontrol("update PartitionName=timed QOS=")
    return seen(cluster, qos("timed"), "jobs", 1, 0, None, "partition_qos_changed")


def job_in_new_qos(cluster):
    cluster.sacctmgr("add qos brief", "modify user root where account=physics set qos+=brief")
    return int(wait_for("the new QOS", lambda: cluster.attempt("sbatch", "--parsable", "-H", "-A", "physics", "-q", "brief", "-t", "10",
                                                               "--wrap", "true").stdout))


def qos_deleted_under_a_job(cluster, let_see=nothing):
    job = job_in_new_qos(cluster)
    let_see()
    cluster.sacctmgr("delete qos brief")
    return seen(cluster, association("physics", "root"), "submitted", 0, 1, job, "qos_deleted_under_job")


def association_deleted_under_a_job(cluster, let_see=nothing):
    cluster.sacctmgr("add account guests parent=science", "add user root account=guests")
    job = int(wait_for("the new account", lambda: cluster.attempt("sbatch", "--parsable", "-H", "-A", "guests", "--wrap", "true").stdout))
    let_see()
    cluster.sacctmgr("delete account guests")
    wait_for("the deletion", lambda: association("guests") not in usage_of(cluster))
    cluster.cancel(job)
    return seen(cluster, qos("normal"), "submitted", 1, 0, job, "association_deleted_under_job")


def account_deleted_beside_a_job_of_the_same_size(cluster, let_see=nothing):
    """On 22.05."""
    cluster.sacctmgr("add account brief parent=science", "add user root account=brief")
    wait_for("the new account", lambda: association("brief", "root") in usage_of(cluster))
    job = cluster.job("-A brief -n4 -t 10")
    let_see()
    cluster.sacctmgr("delete account brief")
    cluster.job("-A physics -n4 -t 10")
    return seen(cluster, association("science"), "cpu", 8, 4, job, "association_deleted_under_job")


def set_usage_factor(cluster, factor):
    """scontrol does not show the factor, so the priority, which it does show, tells when the change has arrived."""
    cluster.sacctmgr(f"modify qos second set UsageFactor={factor} Priority={factor}")
    wait_for("the new factor", lambda: f" Priority={factor} " in cluster.scontrol("-o show assoc_mgr flags=qos qos=second"))


def usage_factor_lowered(cluster, let_see=nothing):
    set_usage_factor(cluster, 2)
    job = cluster.job("-A physics -q second -t 50")
    let_see()
    set_usage_factor(cluster, 1)
    cluster.cancel(job)
    return minutes_left(cluster, 50, job, "usage_factor_not_refunded")


AFFECTED = {
    refused_at_once: True,
    refused_beside_a_deleted_qos: True,
    requeued_for_its_exit_code: True,
    account_deleted_beside_a_job_of_the_same_size: RELEASE == 2205,
    accrue_time_reset: RELEASE >= 2108,
    licenses_changed_while_requeued: True,
    partition_loses_its_qos: True,
    qos_deleted_under_a_job: True,
    association_deleted_under_a_job: True,
    usage_factor_lowered: RELEASE < 2605,
    license_leaked: True,
    expansion_leaks_licenses: RELEASE >= 2605,
    expansion_leaks_a_job: True,
    completing_licenses_freed_twice: RELEASE < 2511,
    failed_reconfigure_doubles_licenses: RELEASE >= 2605,
    requeued_then_cancelled: True,
    suspended_time_limit_lowered: True,
    array_task_requeued: True,
    new_user_inflates_nodes: True,
    two_partitions_then_reconfigure: True,
    finished_job_requeued: RELEASE < 2511,
    finished_job_requeued_after_reconfigure: RELEASE >= 2411,
    hetjob_erases_usage: RELEASE >= 2605,
    hetjob_leaks_run_minutes: RELEASE >= 2605,
    later_component_leaks_run_minutes: RELEASE >= 2605,
    two_qos_then_reconfigure: RELEASE == 2411,
}
OF_LICENSES = [license_leaked, expansion_leaks_licenses, completing_licenses_freed_twice, licenses_changed_while_requeued,
               failed_reconfigure_doubles_licenses]
