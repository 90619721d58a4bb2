"""What a setting hides is unverified: it never passes for right, and `doctor` names the setting."""

import json

from lab import usage_faults
from lab.cluster import RELEASE, Cluster, plugins, wait_for
from lab.limits import LimitsCluster
from lab.sidecar import Sidecar, as_user, check, matching
from scenario import expect, expect_in, needs_root, skip_unless

CLOUD = {"ResumeProgram": "/bin/true", "SuspendProgram": "/bin/true", "SuspendTime": 3600, "SuspendTimeout": 2,
         "SlurmctldParameters": "power_save_interval=1"}


def coverage_checks(doctor):
    return matching(json.loads(doctor.stdout)["checks"], check="coverage")


def reasons(result):
    return [(each["nodes"], each["reason"]) for each in result["unverified"]]


def test_a_leak_stays_while_its_cloud_node_sleeps():
    skip_unless(2108 <= RELEASE < 2302, "later releases hide no cloud node, and 20.11 cannot force one down")
    with Cluster(nodes={"n1": "CPUs=8", "c1": "CPUs=8 RealMemory=64000 State=CLOUD"}, gres_conf="", **CLOUD) as cluster:
        daemon = Sidecar(cluster, Interval=0.5).start()
        job = cluster.wait_job(cluster.submit("-w c1 --mem=30000"), "CONFIGURING")
        wait_for("the node to wake", lambda: "NodeName=c1" in cluster.scontrol("show node"), 90, 0.5)
        daemon.wait_rounds()
        cluster.arm("skip-release")
        cluster.cancel(job)
        leak = daemon.wait_finding(kind="leak", resource="mem", node="c1")
        cluster.scontrol("update NodeName=c1 State=POWER_DOWN_FORCE")
        wait_for("the node to vanish", lambda: "NodeName=c1" not in cluster.scontrol("show node"), 90, 0.5)
        daemon.wait_rounds()
        daemon.stop()
        daemon.start().wait_rounds()
        expect(daemon.findings(id=leak["id"])[0]["state"], "open")
        for result in (check(cluster)[1], daemon.stats()):
            expect((result["nodes"]["audited"], reasons(result)), (1, [("c1", "cloud_hidden")]))
        expect_in("'cloud' to PrivateData", coverage_checks(daemon.attempt("--json", "doctor"))[0]["fix"])


def test_cores_are_read_whatever_data_parser_the_site_chooses():
    skip_unless(RELEASE >= 2411, "before 24.11 libslurm gives the cores")
    oldest = min(path.stem for path in plugins("data_parser_v0*")).removeprefix("data_parser_").replace("_", ".")
    with Cluster(DataParserParameters=oldest) as cluster:
        resumed, _ = cluster.job("-w n1 -c4"), cluster.job("-w n1 -c4")
        cluster.scontrol(f"suspend {resumed}")
        other = cluster.job("-w n1 -c4")
        cluster.scontrol(f"resume {resumed}")
        cluster.cancel(other)
        wait_for("the undercount", lambda: matching(check(cluster)[1]["findings"], kind="undercount", controller=4, ledger=8))


def test_a_user_whom_accounting_does_not_know_under_private_usage():
    needs_root("to ask as another user")
    with LimitsCluster(**usage_faults.SITE | {"PrivateData": "usage"}) as cluster:
        done = as_user(cluster, "nobody", "--json", "check")
        expect(done.returncode, 0)
        result = json.loads(done.stdout)
        expect((result["nodes"]["audited"], result["usage"]["association"]["reasons"][0]["reason"]), (2, "usage_hidden"))
        expect_in("an operator", coverage_checks(as_user(cluster, "nobody", "--json", "doctor"))[0]["fix"])


def test_a_hierarchical_resource_is_verified_while_it_has_one_layer():
    skip_unless(RELEASE >= 2511, "this release has no resources.yaml")
    with Cluster() as cluster:
        one, two = '[{nodes: ["n[1-2]"], count: 50}]', '[{nodes: [n1], count: 5}, {nodes: [n2], count: 5}]'
        cluster.write("resources.yaml", "\n".join(f"- resource: {name}\n  mode: MODE_{mode}\n  layers: {layers}"
                                                  for name, mode, layers in [("pool", 1, one), ("rack", 2, one), ("split", 1, two)]))
        usage_faults.reconfigure(cluster)
        cluster.wait_registered()
        cluster.job("-N2 -L pool:2,rack:3,split:1")
        status, result = check(cluster)
        expect((status, result["usage"]["license"]["audited"], result["usage"]["license"]["reasons"][0]["subjects"]), (0, 2, ["split"]))
