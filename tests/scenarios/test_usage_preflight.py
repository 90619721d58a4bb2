"""Preflight on what a reconfigure would do to licences, associations and QOS."""

from lab import usage_faults as faults
from lab.cluster import RELEASE
from lab.limits import LimitsCluster
from lab.sidecar import Sidecar, check, matching
from scenario import expect, expect_in, skip_unless

DEFECT = "other_partitions_uncounted"


def preflight(cluster, *words):
    status, result = check(cluster, *words)
    return status, matching(result.get("findings", []), kind="hazard"), " ".join(result.get("notes", [])), result


def test_it_fails_only_for_a_limit_or_a_license():
    with LimitsCluster(**faults.SITE) as cluster:
        # A rehearsal needs the associations, which slurmctld saves when it ends and otherwise only every few minutes.
        cluster.end("slurmctld")
        cluster.start_controller()
        cluster.wait_registered()
        daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
        leaving = cluster.job("-t 10 -L foo:2")
        with faults.held_epilog(cluster):
            cluster.run("scancel", leaving)
            cluster.wait_job(leaving, "COMPLETING")
            status, hazards, *_ = preflight(cluster, "preflight")
            expect((status, [(hazard["defect"], hazard["jobs"]) for hazard in hazards]),
                   (1, [("completing_licenses_lost", [leaving])]) if RELEASE < 2511 else (0, []))
        cluster.wait_job(leaving, "CANCELLED")

        cluster.submit("-H -p closed -t 10")
        job = cluster.submit("-H -p main,closed -t 10")
        daemon.wait_rounds()
        cluster.scontrol(f"release {job}")
        cluster.wait_job(job, "RUNNING")
        hazard = daemon.wait_finding(kind="hazard", defect=DEFECT, jobs=[job], resource="submitted")
        assert "(null)" not in daemon.text("explain", hazard["id"])
        status, hazards, *_ = preflight(cluster, "-f", daemon.config, "preflight")
        expect((status, [hazard["defect"] for hazard in hazards]), (1, [DEFECT]))

        # Without the daemon's memory only a rehearsal tells.
        status, hazards, notes, _ = preflight(cluster, "preflight")
        expect((status, hazards), (0, []))
        expect_in("--rehearse=yes", notes)
        status, hazards, _, result = preflight(cluster, "preflight", "--rehearse=yes")
        skip_unless(status != 3, f"no rehearsal here: {result.get('error')}")
        expect((status, [(hazard["subject"], hazard["resource"], hazard["jobs"]) for hazard in hazards]),
               (1, [("qos closed", "submitted", [job])]))

        cluster.sacctmgr("modify qos closed set GrpSubmitJobs=-1")
        daemon.wait_all_closed()
        status, hazards, notes, _ = preflight(cluster, "preflight", "--rehearse=yes")
        expect((status, hazards), (0, []))
        expect_in("no limit depends on that count", notes)
