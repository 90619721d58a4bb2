"""Real faults of licences, associations and QOS: the daemon and `sledger check` give the same subject and amounts,
and the findings close when a reconfigure has put the counters right."""

from lab import usage_faults as faults
from lab.cluster import Cluster, wait_for
from lab.limits import LimitsCluster
from lab.sidecar import Sidecar, check, matching
from scenario import expect

REPORT_SECONDS = 90


def usage_findings(findings):
    return [finding for finding in findings if finding["kind"].startswith("usage_")]


def identity(fault):
    return {"kind": fault.kind, "scope": fault.subject.scope, "subject": fault.subject.name, "resource": fault.resource,
            "node": None, "controller": fault.controller, "ledger": fault.truth}


def expect_one_incident_up_to_the_root(findings, lowest):
    chain = [lowest]
    while chain[-1]["parent"]:
        chain += matching(findings, scope=lowest["scope"], subject=chain[-1]["parent"], resource=lowest["resource"])[:1] or [None]
        assert chain[-1], f"{chain[-2]['parent']} has no finding"
    expect({finding["incident"] for finding in chain}, {lowest["incident"]})


def provoke(cluster, daemon, recipe):
    print(recipe.__name__, flush=True)
    fault = recipe(cluster, daemon.wait_rounds)
    found = daemon.wait_finding(REPORT_SECONDS, state="open", **identity(fault))
    expect((found["defect"], found["culprit"]), (fault.defect, fault.culprit))
    assert found["cause"] != "unknown", found
    if fault.subject.scope == "association":
        expect_one_incident_up_to_the_root(daemon.findings(state="open"), found)

    status, result = check(cluster)
    if fault.shows_in_one_look:
        [seen] = matching(result["findings"], **identity(fault)) or [result]
        assert seen.get("culprit", "no finding") in (None, fault.culprit), seen
        expect(status == 2, any(finding["severity"] == "critical" for finding in result["findings"]))
        assert status in (1, 2), result
    expect(found["severity"], "critical" if (fault.subject.scope, fault.kind) == ("license", "usage_undercount") else "warning")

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
