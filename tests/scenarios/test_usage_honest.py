"""Clusters whose licences, associations and QOS are counted rightly, or cannot be seen: no finding, and no false assurance."""

import json

from lab import usage_faults as faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.limits import LimitsCluster, license, wait_used
from lab.sidecar import Sidecar, as_user, check
from scenario import expect

SITE = faults.SITE | {
    "AccountingStorageTRES": "gres/gpu,gres/gpu:a100,license/foo",
    "accounts": [*faults.SITE["accounts"], "add user nobody account=science", "add resource far count=100 server=flex "
                 f"type=license cluster=lab {'allowed' if RELEASE >= 2302 else 'percentallowed'}=5"]}


def expect_clean(cluster, daemon, scopes=("license", "association", "qos")):
    def verified():
        status, result = check(cluster)
        expect(result["findings"], [])
        # From 24.11 one job runs under another QOS than it is counted in, which its record does not show.
        return status == 0 and all(result["usage"][scope]["audited"] and {each["reason"] for each in result["usage"][scope]["reasons"]}
                                   <= ({"several_qos"} if scope == "qos" and RELEASE >= 2411 else set()) for scope in scopes)

    wait_for("a check that verifies everything", verified, 60)
    daemon.wait_rounds(4)
    expect([finding for finding in daemon.findings() if finding["kind"].startswith("usage_")], [])


def test_every_kind_of_job_and_an_outage():
    with LimitsCluster(**SITE) as cluster:
        hetjob = cluster.submit("-t 10 -n1 : -t 10 -n2")
        wait_for("the hetjob", lambda: cluster.job_state(hetjob).split() == ["RUNNING"] * 2)
        if RELEASE >= 2605:  # there a hetjob takes from its own submitted count, until a recount
            expect({finding["defect"] for finding in check(cluster)[1]["findings"]}, {"hetjob_erases_usage"})
            cluster.scontrol("reconfigure")
        daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
        cluster.submit("-H -t 10 -a 1-999:2")
        cluster.submit("-t 10 -p closed -a 1-2")
        cluster.submit("-H -t 10 -p main,timed")
        cluster.batch_job("-A lasers -t 10 -p timed,main --gres=gpu:1 -L foo:1,far@flex:2")
        suspended = cluster.job("-A optics -t 10 -N2 -n2 -L foo:1")
        cluster.scontrol(f"suspend {suspended}")
        cluster.scontrol("create reservation ReservationName=kept StartTime=now Duration=60 Users=root Flags=LICENSE_ONLY Licenses=foo:1")
        cluster.job("-t 10 --reservation=kept -L foo:1")
        if RELEASE >= 2411:
            cluster.job("-q first -t 10")
            cluster.batch_job("-q first,second -t 10")
        wait_used(cluster, license("foo"), "license", 3)
        expect_clean(cluster, daemon)

        cluster.end("slurmdbd")
        cluster.job("-A biology -t 10")
        with faults.held_epilog(cluster):
            cluster.run("scancel", suspended)
            expect_clean(cluster, daemon)


def test_hidden_usage_no_limits_and_the_key():
    with LimitsCluster(**SITE | {"PrivateData": "usage,users"}) as cluster:
        daemon = Sidecar(cluster, Interval=0.5, AccountingInterval=0).start()
        faults.requeued_then_cancelled(cluster)
        daemon.wait_finding(kind="usage_leak", subject="biology")
        hidden = json.loads(as_user(cluster, "nobody", "--json", "check").stdout)
        expect((hidden["findings"], hidden["usage"]["association"]["audited"], hidden["usage"]["license"]["audited"]), ([], 0, 2))
        assert hidden["usage"]["association"]["reasons"], hidden

        assert daemon.reload(AuditUsage="no")
        daemon.wait_all_closed()
        expect(check(cluster, "-f", daemon.config, "check")[1]["findings"], [])
        daemon.stop()

        cluster.settings["AccountingStorageEnforce"] = "associations"
        cluster.write_config()
        cluster.end("slurmctld")
        cluster.start_controller()
        cluster.wait_registered()
        cluster.job("-A biology -t 10 -L foo:1")
        expect_clean(cluster, Sidecar(cluster, "unenforced", Interval=0.5, AccountingInterval=0).start(), ["license"])
        assert not check(cluster)[1]["usage"].get("association")


def test_limits_without_slurmdbd_are_not_asked_for():
    """That would crash the slurmctld of 23.11."""
    with Cluster(AccountingStorageEnforce="limits", **faults.LICENSED) as cluster:
        expect_clean(cluster, Sidecar(cluster, Interval=0.5).start(), ["license"])
        assert "REQUEST_ASSOC_MGR_INFO" not in cluster.run("sdiag")
