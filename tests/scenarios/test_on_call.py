"""The questions of an admin's day: why a job waits, whom a fault hurts, and what the cluster's state is."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

from lab import faults, usage_faults
from lab.accounting import missing_for_database
from lab.cluster import GRES, HARDWARE, RELEASE, Cluster, wait_for
from lab.limits import LimitsCluster
from lab.offline import SLEDGER
from lab.page import Page
from lab.sidecar import Sidecar, as_user, check
from scenario import expect, expect_in, needs_root, skip_unless


def story(daemon, job):
    return daemon.ask("explain", "job", job)


def waiting(cluster, options):
    """A job that the scheduler has looked at, and left pending."""
    job = cluster.submit(options)
    wait_for("a reason", lambda: cluster.run("squeue", "-h", "-j", job, "-o", "%T %r").split()[:2] not in (["PENDING", "None"], []))
    expect(cluster.job_state(job), "PENDING")
    return job


def obstacle(daemon, job):
    explanation = story(daemon, job)["explanation"]
    return explanation["obstacle"], explanation["findings"]


def on_terminal(daemon, *words, columns=80, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    inherited = {key: value for key, value in daemon.cluster.env.items() if key not in ("NO_COLOR", "COLUMNS")}
    with subprocess.Popen([SLEDGER, "-f", daemon.config, *words], stdout=theirs, env=inherited | env) as command:
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    expect(command.returncode, 0)
    return screen.decode()


def test_a_job_that_waits_for_leaked_memory_is_told_from_an_honest_one():
    skip_unless(RELEASE != 2311, "without slurmdbd, 23.11 gives InvalidAccount as the reason of a waiting job")
    nodes = {"n1": f"{HARDWARE} Gres={GRES} Features=fast", "n2": f"{HARDWARE} Gres={GRES}"}
    with Cluster(nodes, partitions=["main Nodes=ALL Default=YES", "far Nodes=n2"]) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        expect_in("OK: Slurm's counters match its jobs", daemon.text("status"))
        cluster.job("-w n2 --mem=60000")
        fault = faults.release_skipped(cluster)
        leak = daemon.wait_finding(kind="leak", resource="mem")
        gpus = daemon.wait_finding(kind="leak", resource="gres/gpu")

        def alone(options):
            job = waiting(cluster, options)
            daemon.wait_rounds()  # until then the last job can seem to wait ahead of it
            found = obstacle(daemon, job)
            cluster.cancel(job)
            return found

        for options in ("--mem=30000", "-w n1 --mem=30000", "-C fast --mem=30000", "-c2 --mem-per-cpu=10000"):
            expect((options, alone(options)), (options, ("certain", [leak["id"]])))
        expect(alone("-w n1 --mem=100 --gres=gpu:2"), ("certain", [gpus["id"]]))
        for options in ("--mem=50000", "-x n1 --mem=30000", "-p far --mem=30000", "-N2 --mem=30000", "-H --mem=30000",
                        "-w n1 --mem=30000 --gres=gpu:4", "--begin=now+1hour --mem=30000", "-w n1 --exclusive --mem=100"):
            expect((options, alone(options)), (options, ("none", [])))

        victim, honest = waiting(cluster, "--mem=30000"), waiting(cluster, "--mem=50000")
        expect_in(f"It waits because of a wrong counter on n1 (finding {leak['id']})", daemon.text("explain", "job", victim))
        expect_in("needs 50000 MB on one node, and other jobs leave less", daemon.text("explain", f"job={honest}"))
        told = daemon.wait_finding(id=leak["id"], waiting=[victim], waiting_users=[leak["job_details"][0]["user"]])
        expect([each["job"] for each in told["job_details"]], [*fault.jobs, fault.culprit, victim])
        expect([job["job"] for job in daemon.ask("explain", "node", "n1")["explanation"]["waiting"]], [victim])
        expect_in("Slurm's counters for this node match its jobs.", daemon.text("explain", "node", "n2"))

        status = daemon.ask("status")["status"]
        (incident,) = status["incidents"]
        expect((status["verdict"], incident["id"], incident["open_findings"], incident["jobs_waiting"]), ("warning", leak["incident"], 4, 1))
        expect({loss["resource"]: loss["amount"] for loss in status["lost_capacity"]},
               {"mem": 30000, "cpu": 2, "gres/gpu": 2, "gres/craynetwork": 2})
        expect(daemon.ask("explain", incident["id"])["incident"]["count"], 4)
        screen = on_terminal(daemon, "status", columns=60)
        expect_in("\x1b[33mWARNING: 1 incident", screen)
        assert max(len(re.sub("\x1b.*?m", "", line)) for line in screen.splitlines() if "leak" in line) <= 60, screen
        assert "\x1b" not in on_terminal(daemon, "status", NO_COLOR="1") + daemon.text("status")

        daemon.text("repair", "--yes")
        cluster.wait_job(victim, "RUNNING")
        daemon.wait_all_closed()
        expect_in("It shares no device or memory that it should not.", wait_for(
            "its shares", lambda: "Holds:" in (text := daemon.text("explain", "job", victim)) and "cannot be told" not in text and text))
        expect(cluster.job_state(honest), "PENDING")


def test_a_shared_gpu_and_our_drain_are_explained():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        fault = faults.shrunk_job_then_reconfigure(cluster)
        undercount = daemon.wait_finding(kind="undercount", resource="gres/gpu")
        expect_in("can give away what it holds", story(daemon, fault.culprit)["explanation"]["verdict"])
        late = cluster.job("-w n2 --gres=gpu:2")
        shared = daemon.wait_finding(kind="double_booked")
        expect((shared["at_risk"], len(shared["at_risk_users"])), ([fault.culprit, late], 1))
        expect_in(f"It shares a device on n2 with job {fault.culprit} (", daemon.text("explain", "job", late))
        expect_in("CRITICAL: 1 incident", daemon.text("status"))

        daemon.attempt("repair", "--yes")
        expect(daemon.ask("status")["status"]["drains"]["nodes"], "n2")
        daemon.wait_rounds()
        expect_in(f"sledger explain {undercount['incident']}", daemon.text("explain", "node", "n2"))
        job = waiting(cluster, "-w n2")
        expect_in("because of sledger's drain of n2", daemon.text("explain", "job", job))
        assert set(obstacle(daemon, job)[1]) <= {undercount["id"], shared["id"]} | {each["id"] for each in daemon.findings(node="n2")}
        expect_in("Drained by sledger", daemon.text("explain", "node", "n2"))
        cluster.scontrol("update NodeName=n1 State=DRAIN Reason=fan")
        daemon.wait_rounds()
        expect(obstacle(daemon, waiting(cluster, "-w n1")), ("none", []))
        expect_in("Drained, not by sledger: fan", daemon.text("explain", "node", "n1"))


def test_ids_as_squeue_shows_them_and_filters():
    needs_root("to run jobs as other users")
    with Cluster(partitions=["larch Nodes=ALL Default=YES"], AccountingStoragePass="hunter2") as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        array = cluster.submit("--uid=daemon -D / -A rowan -w n2 -a 4-6%1")
        pair = cluster.submit("-w n2 : -w n1 --mem=1000")
        task = int(wait_for("a task", lambda: cluster.run("squeue", "-h", "-t", "R", "-j", f"{array}_4", "-o", "%A")))
        wait_for("the components", lambda: daemon.attempt("show", "job", f"{pair}+1").returncode == 0)
        (job,) = daemon.ask("show", "job", f"{array}_4")["jobs"]
        expect([job[key] for key in ("job", "slurm_id", "user", "account", "partition")], [task, f"{array}_4", "daemon", "rowan", "larch"])
        expect(story(daemon, f"{pair}+1")["job"]["job"], pair + 1)
        for name in (f"{array}_6", f"{array}_[5-6%1]"):
            expect(story(daemon, name)["job"]["reason"], "JobArrayTaskLimit")
        expect({entry["job"] for entry in daemon.history("job", f"{array}_4", type="posting")}, {task})
        expect({entry["slurm_id"] for entry in daemon.history("-u", "daemon")}, {f"{array}_4"})
        # The last task of an array has the array's id, and must not pass for the whole array.
        short = cluster.submit("-w n2 -a 1-2", "true")
        wait_for("the last task", lambda: daemon.history("job", f"{short}_2", type="posting"))
        expect_in(f"only its task {short}_2", daemon.attempt("history", "job", short).stderr)
        expect([daemon.attempt("history", "job", name).stderr for name in (f"{short}_2", task, pair)], [""] * 3)
        cluster.run("scancel", pair)

        failed = cluster.wait_job(cluster.submit("-w n1", "exit 7"), "FAILED")
        expect_in(f"Your job {failed} failed with exit code 7", story(daemon, failed)["explanation"]["for_user"])

        fault = faults.released_twice(cluster, "n2")
        finding = daemon.wait_finding(kind="undercount", resource="mem")
        expect(finding["at_risk_users"], ["daemon", "root"])
        by_hand = check(cluster, "-f", daemon.config, "check")[1]["findings"]
        expect({(each["cause"], each["culprit"]) for each in by_hand if each["kind"] == "undercount"}, {("double_release", fault.culprit)})
        expect_in(finding["id"], [each.get("daemon_id") for each in by_hand])

        def shown(*words):
            return finding["id"] in [each["id"] for each in daemon.ask("show", "findings", *words)["findings"]]

        for words in (["critical"], ["n2"], ["--severity=Critical"], ["--kind=leak,undercount"], ["-u", "daemon"], ["-S", "now-1hour"]):
            assert shown(*words), words
        for words in (["warning"], ["n1"], ["--kind=leak"], ["-u", "nobody"], ["-E", "now-1hour"]):
            assert not shown(*words), words
        expect({entry["kind"] for entry in daemon.history("--severity=critical", "--kind=undercount")}, {"undercount"})
        expect(daemon.history("--kind=leak") + daemon.history("-E", "now-1hour"), [])
        for words, message in [("show findings nosuchnode", "node nosuchnode not found"), ("history node n[2-3]", "node n3 not found"),
                               ("show findings --kind=leek", "not a kind of finding"), ("history --severity=high", "not a severity"),
                               ("show node --kind=leak", "only a list of findings"), ("explain node n9", "node n9 not found"),
                               (f"explain job {array}_9", "not found"), ("explain job 5_x", "not a job id"), ("explain job", "needs")]:
            done = daemon.attempt(*words.split())
            expect((words, done.returncode, done.stdout), (words, 1, ""))
            expect_in(message, done.stderr)

        page = Page(daemon.text("report", finding["incident"], "--output=-")).text
        for part in (f"{array}_4", "rowan", "larch", "CR_Core_Memory", "RealMemory=64000", "Name=gpu Type=a100", "of its"):
            expect_in(part, page)
        assert "PartitionName" not in page, "the partition has no setting that bears on it"
        masked = Page(daemon.text("report", finding["incident"], "--output=-", "--anonymize")).text
        expect(re.findall(r"\b(?:rowan|larch|root|n2)\b|hunter2", masked) + re.findall("hunter2|127.0.0.1", page), [])
        for part in ("user2", "account1", "partition1"):
            expect_in(part, masked)
        for words in (["status"], ["explain", "job", task], ["explain", "node", "n2"]):
            refused = as_user(cluster, "nobody", "-f", daemon.config, *words)
            assert "rowan" not in refused.stdout or words[1] == "job", refused.stdout
            assert "Holds:" not in refused.stdout and "Finding" not in refused.stdout, refused.stdout


def test_a_leaked_licence_and_a_leaked_limit_explain_a_wait():
    skip_unless(not missing_for_database(), missing_for_database())
    with LimitsCluster(**usage_faults.SITE) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        usage_faults.license_leaked(cluster)
        usage_faults.suspended_time_limit_lowered(cluster)
        licence = daemon.wait_finding(90, kind="usage_leak", scope="license")
        limit = daemon.wait_finding(90, kind="usage_leak", subject="physics", resource="run_minutes/cpu")
        cluster.job("-L foo:1 -t 10")
        daemon.wait_rounds()
        for options, wanted in [("-L foo:2 -t 10", ("certain", [licence["id"]])), ("-L foo:4 -t 10", ("none", [])),
                                ("-A physics -t 100", ("certain", [limit["id"]])), ("-A physics -t 200", ("none", []))]:
            job = waiting(cluster, options)
            wait_for(f"{wanted} for {options}", lambda: obstacle(daemon, job) == wanted, 30, 0.5)
            cluster.cancel(job)

        expect_in("Resource=license Controller=3 Ledger=1 ", daemon.text("show", "lic", "foo"))
        expect({each["subject"]: each["state"] for each in daemon.ask("show", "assoc", "physics")["associations"]},
               {"physics": "wrong", "physics/root": "wrong"})
        expect_in("normal/user=root", [each["subject"] for each in daemon.ask("show", "qos", "normal")["qos"]])
        expect(daemon.attempt("show", "license", "bar").returncode, 1)
        expect_in({"resource": "license/foo", "amount": 2}, daemon.ask("status")["status"]["lost_capacity"])
        expect_in(limit["id"], [entry["id"] for entry in daemon.history("--kind=usage_leak")])
        expect_in("sledger guard -- scontrol reconfigure", daemon.text("explain", limit["incident"]))
        for id in (limit["id"], limit["incident"]):
            expect_in("physics", Page(daemon.text("report", id, "--output=-")).text)
            masked = Page(daemon.text("report", id, "--output=-", "--anonymize")).text
            expect(re.findall(r"\b(?:physics|science|root|normal)\b", masked), [])
