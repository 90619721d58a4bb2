"""A sledgerd that is neither root nor SlurmUser: rate limits, and operators under PrivateData."""

import json
import pwd
import shutil

from lab import faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.limits import LimitsCluster
from lab.sidecar import Sidecar, as_user, check, install, matching
from scenario import expect, expect_in, needs_root, skip_unless

USER = "daemon"  # 26.05 does not let nobody be an operator


def unprivileged_sidecar(cluster, **settings):
    account, home = pwd.getpwnam(USER), cluster.dir / "home"
    home.mkdir()
    daemon = Sidecar(cluster, ServiceUser=USER, StateDir=home / "state", Socket=home / "socket", **settings)
    for path in home, daemon.alert_file:
        shutil.chown(path, USER)
    cluster.log.chmod(0o644)
    return daemon.start("setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups",
                        program=install(cluster) / "sbin/sledgerd", seconds=90)


def ask_as_user(cluster, *words):
    done = as_user(cluster, USER, "--json", *words)
    return done.returncode, json.loads(done.stdout)


def doctor_on(result, name):
    found, = matching(result[1]["checks"], check=name)
    return found["status"], found["detail"]


def test_rate_limit():
    needs_root("to act as another user")
    skip_unless(RELEASE >= 2302, "rl_enable came with 23.02")
    with Cluster(SlurmctldParameters="rl_enable,rl_bucket_size=24,rl_refill_rate=4") as cluster:
        def refusals():
            return cluster.log.read_text().count("RPC rate limit exceeded")

        limit = "24 requests at once, and 4 more every 1 s"
        daemon = unprivileged_sidecar(cluster, Interval=0.2, Rehearse="no")
        # The first round can take more than a bucket. At this Interval, so would any twenty others.
        daemon.wait_rounds()
        before = refusals()
        daemon.wait_rounds(20)
        expect(refusals(), before)
        assert daemon.stats()["cost"]["rounds_held_back"] >= 10
        expect_in(limit, daemon.text("show", "stats"))
        expect(daemon.output().count(limit), 1)

        fault = faults.released_twice(cluster, "n1")
        daemon.wait_finding(90, kind="undercount", resource="mem", jobs=fault.jobs)
        expect(daemon.findings(kind="blind"), [])

        exempt = check(cluster, "-f", daemon.config, "doctor")
        expect((doctor_on(exempt, "rate_limit")[0], doctor_on(exempt, "daemon")[0]), ("ok", "warning"))
        expect_in(limit, doctor_on(exempt, "daemon")[1])
        status, detail = doctor_on(ask_as_user(cluster, "-f", daemon.config, "doctor"), "rate_limit")
        expect(status, "warning")
        expect_in(limit, detail)

        # That Slurm logs what is counted above.
        for _ in range(500):
            cluster.attempt("squeue", user=USER)
            if refusals() > before:
                break
        assert refusals() > before


def test_an_operator_under_private_data():
    accounts = ["add account physics", "add user root account=physics"]
    with LimitsCluster(accounts=accounts, PrivateData="jobs,usage,users,partitions") as cluster:
        def set_level(level):
            cluster.sacctmgr(f"modify user {USER} set AdminLevel={level}")

        def wait_blind(blind):
            wait_for("the change of rights", lambda: bool(daemon.findings(kind="blind", subject="jobs", state="open")) == blind, 60, 0.3)

        job = cluster.job("-A physics -w n2 --mem=5000")
        expect(ask_as_user(cluster, "check")[0], 3)
        cluster.sacctmgr(f"add user {USER} account=physics")
        daemon = unprivileged_sidecar(cluster, Interval=0.2, AccountingInterval=1, Rehearse="no")
        wait_blind(True)
        expect_in("denied", wait_for("a search for runaways", lambda: daemon.stats()["runaways"]["problem"], 60, 0.3))

        for level in "Operator", "None", "Admin", "None", "Operator":
            set_level(level)
            wait_blind(level == "None")
            daemon.wait_rounds(10)
        status, result = ask_as_user(cluster, "check")
        expect((status, result["nodes"]["audited"], result["usage"]["association"]["unverified"]), (0, 2, 0))
        assert result["usage"]["association"]["audited"]
        expect(doctor_on(ask_as_user(cluster, "-f", daemon.config, "doctor"), "controller")[0], "ok")
        wait_for("a search for runaways", lambda: daemon.stats()["runaways"]["checked_at"], 90, 0.5)
        expect({(found["kind"], found["subject"]) for found in daemon.findings()}, {("blind", "jobs")})
        expect([event["job"] for event in daemon.history("job", job, event="release")], [])

        fault = faults.released_twice(cluster, "n1")
        daemon.wait_finding(60, kind="undercount", resource="mem", jobs=fault.jobs)
