"""Real faults of licences, associations and QOS: the daemon and `sledger check` give the same subject and amounts,
and the findings close when a reconfigure has put the counters right."""

import shutil

from lab import usage_faults as faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.limits import LimitsCluster, association, wait_used
from lab.sidecar import Sidecar, check, matching
from scenario import expect, expect_in, skip_unless

REPORT_SECONDS = 90
SEVERITIES = ["info", "warning", "critical"]


def usage_findings(findings):
    return [finding for finding in findings if finding["kind"].startswith("usage_")]


def identity(fault):
    return {"kind": fault.kind, "scope": fault.subject.scope, "subject": fault.subject.name, "resource": fault.resource,
            "node": None, "controller": fault.controller, "ledger": fault.truth}


def expect_one_incident_up_to_the_root(findings, lowest):
    chain = matching(findings, id=lowest["id"])  # as it is now, since incidents can merge
    while chain[-1]["parent"]:
        chain += matching(findings, scope=lowest["scope"], subject=chain[-1]["parent"], resource=lowest["resource"])[:1] or [None]
        assert chain[-1], f"{chain[-2]['parent']} has no finding"
    assert len({finding["incident"] for finding in chain}) == 1, chain


def provoke(cluster, daemon, recipe):
    print(recipe.__name__, flush=True)
    fault = recipe(cluster, daemon.wait_rounds)
    found = daemon.wait_finding(REPORT_SECONDS, state="open", **identity(fault))
    expect((found["defect"], found["culprit"]), (fault.defect, fault.culprit))
    assert found["cause"] != "unknown", found
    if found["ledger_is_bound"]:
        expect_in("LedgerAtMost=" if fault.kind == "usage_leak" else "LedgerAtLeast=", daemon.text("show", "findings", found["id"]))
    if fault.subject.scope == "association":
        expect_one_incident_up_to_the_root(daemon.findings(state="open"), found)

    status, result = check(cluster)
    if fault.shows_in_one_look:
        [seen] = matching(result["findings"], **identity(fault)) or [result]
        assert seen.get("culprit", "no finding") in (None, fault.culprit), seen
        expect(status, max(SEVERITIES.index(finding["severity"]) for finding in result["findings"]))
    critical = (fault.subject.scope, fault.kind) == ("license", "usage_undercount")
    expect(found["severity"], "critical" if critical else "warning" if found["limit"] else "info")

    faults.cure(cluster)
    wait_for("the end of the findings", lambda: not usage_findings(daemon.findings(state="open")), REPORT_SECONDS, 0.3)
    daemon.wait_rounds()


def provoke_all(cluster, recipes):
    daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
    for recipe in recipes:
        if faults.AFFECTED[recipe]:
            provoke(cluster, daemon, recipe)
    expect(usage_findings(check(cluster)[1]["findings"]), [])


def test_of_licenses_without_slurmdbd():
    with Cluster(**faults.LICENSED) as cluster:
        provoke_all(cluster, faults.OF_LICENSES)


def test_of_associations_and_qos():
    with LimitsCluster(**faults.SITE) as cluster:
        provoke_all(cluster, [recipe for recipe in faults.AFFECTED if recipe not in faults.OF_LICENSES])


def test_a_failed_reconfigure_zeroes_usage():
    skip_unless(2405 <= RELEASE < 2511, "this release does not have the defect")
    with LimitsCluster(**faults.SITE) as cluster:
        daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
        try:
            provoke(cluster, daemon, faults.failed_reconfigure_zeroes_usage)
        except AssertionError:
            # It does so now and then without sledger too.
            skip_unless("decay_apply_new_usage" not in cluster.crash_report(), "the defect crashed slurmctld, in its decay thread")
            raise


def test_a_drift_is_info_until_a_limit_depends_on_it():
    with LimitsCluster(["add account physics", "add account lasers,optics parent=physics", "add user root account=lasers,optics"]) as cluster:
        daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
        for account in ("lasers", "optics"):
            cluster.job(f"-A {account} -w n1 -t 10")
        cluster.sacctmgr("add account unrelated")
        found = daemon.wait_finding(subject="physics", resource="node", severity="info")
        daemon.wait_rounds(4)
        expect((check(cluster)[0], daemon.ask("status")["status"]["verdict"], daemon.alerts()), (0, "ok", []))
        expect_in("nothing needs doing", daemon.text("explain", found["id"]).lower())

        cluster.sacctmgr("modify account physics set GrpTRES=node=2")
        expect(daemon.wait_alert(id=found["id"], event="opened")["severity"], "warning")
        expect((check(cluster)[0], daemon.ask("status")["status"]["verdict"], len(daemon.alerts())), (1, "warning", 1))


def test_a_run_of_a_scrontab_entry_is_uncounted():
    skip_unless(shutil.which("scrontab") and RELEASE >= 2108, "this Slurm has no scrontab that reads a file")
    with LimitsCluster(["modify user root set MaxSubmitJobs=4"], ScronParameters="enable") as cluster:
        daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
        cluster.submit("-H -t 10")
        cluster.run("scrontab", cluster.write("crontab", "#SCRON -o /dev/null -t 1 -J entry\n* * * * * sleep 1"))
        job = int(cluster.run("squeue", "-h", "-n", "entry", "-o", "%A"))
        found = daemon.wait_finding(180, subject="root/root", state="open", resource="submitted")
        expect((found["defect"], found["culprit"]), ("automatic_requeue_uncounted", job))
        expect_in("only until the job is next requeued", daemon.text("explain", found["id"]))


def test_a_job_that_requeues_itself_is_one_incident():
    """Its user has no other job, so the count is right again whenever the job's Epilog runs."""
    with LimitsCluster(["modify user root set MaxSubmitJobs=4"], RequeueExitHold=42, Epilog="{dir}/epilog") as cluster:
        daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
        cluster.set_epilog("sleep 3")
        job = cluster.submit("-H -t 10", "sleep 1; exit 42")

        def run_once():
            cluster.scontrol(f"release {job}")
            cluster.scontrol(f"update JobId={job} StartTime=now")
            cluster.wait_job(job, "RUNNING", 150)
            cluster.wait_job(job, "SPECIAL_EXIT")
            daemon.wait_rounds(4)
            return daemon.wait_finding(subject="root/root", state="open", defect="automatic_requeue_uncounted", culprit=job)

        first = run_once()
        expect((run_once()["id"], len(daemon.alerts())), (first["id"], 1))
        faults.reconfigure(cluster)
        daemon.wait_finding(id=first["id"], state="closed")
        expect(run_once()["incident"], first["incident"])


def test_a_federated_job_that_ends_elsewhere():
    skip_unless(RELEASE >= 2411, "this has been seen from 24.11")
    with LimitsCluster(["add cluster far"], nodes=1) as cluster:
        sibling = {"AuthInfo": f"socket={cluster.dir}/munge.sock", "AccountingStoragePass": cluster.dir / "munge.sock"}
        with Cluster(nodes=1, ClusterName="far", **sibling | {key: cluster.settings[key] for key in (
                "AccountingStorageType", "AccountingStorageHost", "AccountingStoragePort")}):
            cluster.sacctmgr("add federation both clusters=lab,far")
            wait_for("the federation", lambda: "PersistConnSend/Recv:Yes/Yes" in cluster.scontrol("show federation"), 90, 0.5)
            daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()

            def submit(*options):
                return int(cluster.run("sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", "exec sleep 600").partition(";")[0])

            cluster.wait_job(submit("-M", "lab", "-n7"), "RUNNING")
            innocent, job = submit("-M", "lab", "-H"), submit("-n4")
            wait_for("its start elsewhere", lambda: "RV" in cluster.run("squeue", "--local", "-ah", "-t", "all", "-o", "%t"), 90, 0.5)
            daemon.wait_rounds()
            cluster.run("scancel", job, innocent)
            wait_used(cluster, association("root", "root"), "submitted", 0)
            found = daemon.wait_finding(subject="root/root", controller=0, ledger=1)
            expect((found["defect"], found["culprit"]), ("federated_job_ends_elsewhere", job))
