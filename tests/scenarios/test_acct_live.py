"""sledger acct and the daemon against real MariaDB, slurmdbd and cgroups."""

import json
import sys
import time
from pathlib import Path

from lab.accounting import AccountingCluster, has_cgroups, missing_for_database
from lab.cluster import RELEASE, Cluster, wait_for
from lab.offline import SLEDGER
from lab.sidecar import Sidecar, check
from scenario import expect, expect_in, skip_unless

PYTHON = f"{Path(sys.executable).resolve()} -S"
FORKS = (f"{PYTHON} -c \"import os, time; held = b'x' * (60 << 20)\n"
         "for _ in range(8): os.fork() or (time.sleep(4), os._exit(0))\ntime.sleep(5)\"")
FITS = f"{PYTHON} -c \"import time; held = b'x' * (70 << 20); time.sleep(4)\""
EXCEEDS = f"{PYTHON} -c \"held = b'x' * (400 << 20)\""
BURNS = (f"{PYTHON} -c \"import sys, time\nwhile time.process_time() < 6: pass\n"
         "time.sleep(2); open(sys.argv[1], 'w'); time.sleep(600)\"")


def database(cgroups=False, **settings):
    skip_unless(not missing_for_database(), missing_for_database())
    skip_unless(has_cgroups() or not cgroups, "there is no writable cgroup v1 memory controller")
    return AccountingCluster(cgroups, **settings)


def acct(cluster, *words):
    status, result = check(cluster, "acct", *words)
    return status, {each["step"]: each for each in result["verdicts"] if each["verdict"] != "unverified"}, result


def names(verdicts):
    return {step: each["verdict"] for step, each in verdicts.items()}


def test_false_records_and_their_look_alikes():
    with database(cgroups=True) as cluster:
        cluster.spawn("dmesg", "dmesg", "--follow-new", "--time-format=iso")
        forking, fitting = cluster.submit("--mem=100", FORKS), cluster.submit("--mem=100", FITS)
        child = cluster.submit("", f"{BURNS} child-done; true")
        own = cluster.submit("", f"exec {BURNS} own-done")
        sleeper, killed = cluster.submit("", "sleep 600; true"), cluster.submit("--mem=60", EXCEEDS)
        wait_for("the burners", lambda: len(list(cluster.dir.glob("*-done"))) == 2, 240)
        cluster.run("scancel", child, own, sleeper)
        cluster.wait_stored(forking, fitting, child, own, sleeper, killed)
        # 26.05 closes the steps of a cancelled job before their statistics arrive.
        wait_for("the statistics", lambda: all(any(cluster.stored(f"{job}.batch", "TRESUsageInMax")) for job in (child, own, sleeper)), 60, 0.5)

        status, verdicts, result = acct(cluster)
        bystanders = {f"{killed}.extern": "oom_unverified"} if RELEASE < 2205 else {}
        false = {f"{forking}.batch": "rss_above_charge", f"{child}.batch": "cpu_lost"}
        expect((status, names(verdicts)), (1, false | {f"{killed}.batch": "oom_unverified"} | bystanders))
        expect(verdicts[f"{forking}.batch"]["limit_bytes"], 100 << 20)
        assert 5 <= verdicts[f"{child}.batch"]["least_cpu_seconds"] < 7 and verdicts[f"{forking}.batch"]["confirmed"]
        expect_in("proctrack/cgroup", " ".join(result["warnings"]))
        expect(result["checked"]["jobs"], 6)

        page = cluster.attempt(SLEDGER, "acct", "-j", child).stdout
        for part in (f"Job ID: {child}", "State: CANCELLED", "as recorded, but at least", "cpu_lost"):
            expect_in(part, page)
        told = check(cluster, "explain", "job", forking)[1]
        expect((told["explanation"]["memory_bytes"], told["explanation"]["memory_is_bound"], told["job"]["partition"]), (100 << 20, True, "main"))
        expect_in("It really used at most 100 MiB of memory", told["explanation"]["for_user"])
        for job, part in [(child, f"False:     {child}.batch: TotalCPU is lower"), (killed, "Please ask for more memory"),
                          (fitting, "Nothing in it is shown to be false")]:
            expect_in(part, cluster.run(SLEDGER, "explain", "job", job))
        expect(acct(cluster, "-j", f"{fitting},{own},{sleeper}")[:2], (0, {}))
        expect(acct(cluster, "-S", "now-3days", "-u", "root", "-N", cluster.name)[2]["checked"]["jobs"], 6)
        expect(acct(cluster, "-u", "nobody")[0], 3)
        expect(acct(cluster, "-S", "now-3days", "-E", "now-2days")[0], 3)

        command = next(each["command"] for each in check(cluster, "acct", "--sacct", cluster.write(
            "few", cluster.run("sacct")))[1]["verdicts"] if each["cause"] == "missing_columns")
        saved = ["--sacct", cluster.write("sacct", cluster.run(*command.split())),
                 "--slurm-config", cluster.write("config", cluster.scontrol("show config"))]
        expect(names(acct(cluster, *saved)[1]), names(verdicts))

        kernel = cluster.dir / "dmesg.out"
        skip_unless(f"slurm_{cluster.name}" in kernel.read_text(), "all passed but the last part: the kernel's log did not name the kill")
        confirmed = names(acct(cluster, "--kernel-log", kernel)[1])
        expect(confirmed, false | bystanders)


def test_a_runaway_and_a_backlog():
    with database(MinJobAge=2) as cluster:
        living, held, lost = cluster.job(""), cluster.submit("--hold --array=1-3"), cluster.job("")
        never_eligible = cluster.submit("--hold")
        wait_for("the open rows", lambda: all(cluster.stored(job) for job in (living, held, lost, never_eligible)), 60, 0.5)
        expect(acct(cluster)[1], {})

        cluster.end("slurmdbd")
        status, _, result = acct(cluster)
        expect(status, 3)
        expect_in("slurmdbd cannot be read", result["error"]["message"])
        cluster.run("scancel", lost, never_eligible)
        ended = time.time()
        wait_for("the purge", lambda: not cluster.job_state(lost) and not cluster.job_state(never_eligible), 150, 1)

        # slurmdbd comes back where the controller cannot reach it, so the ends stay queued.
        elsewhere = cluster.dir / "elsewhere"
        elsewhere.mkdir()
        for name in ("slurm.conf", "slurmdbd.conf"):
            text = (cluster.dir / name).read_text().replace(f"Port={cluster.dbd_port}", f"Port={cluster.dbd_port + 1}")
            cluster.write(f"elsewhere/{name}", text, 0o600)
        environment = {"SLURM_CONF": str(elsewhere / "slurm.conf")}
        cluster.spawn("slurmdbd", "slurmdbd", "-D", **environment)
        wait_for("slurmdbd", lambda: cluster.attempt("sacctmgr", "show", "cluster", env=environment).returncode == 0, 60)
        result = json.loads(cluster.attempt(SLEDGER, "--json", "acct", env=environment).stdout)
        expect(sorted((each["step"], each["verdict"], each["cause"]) for each in result["verdicts"]),
               [(str(job), "unverified", "backlog") for job in (lost, never_eligible)])
        daemon = Sidecar(cluster, AccountingInterval=0.5).start("env", f"SLURM_CONF={elsewhere}/slurm.conf")
        wait_for("the daemon's doubt", lambda: "still has messages" in (daemon.stats()["runaways"]["problem"] or ""), 90, 0.5)
        expect(daemon.findings(kind="false_record"), [])
        daemon.stop()
        cluster.end("slurmdbd")

        cluster.end("slurmctld")
        (cluster.dir / "state/dbd.messages").unlink()
        cluster.start_slurmdbd()
        causes = {each["cause"] for each in acct(cluster)[2]["verdicts"]}
        expect(causes, {"controller_unknown"})
        cluster.start_controller()
        status, verdicts, _ = wait_for("an empty queue", lambda: (found := acct(cluster))[1] and found, 90, 1)
        expect((status, names(verdicts)), (1, {str(lost): "runaway", str(never_eligible): "runaway"}))
        assert abs(verdicts[str(lost)]["ended_at"] - ended) < 10
        expect(cluster.stored(lost)[0], "RUNNING")

        def wait_search():
            since = time.time()
            wait_for("a search", lambda: (daemon.stats()["runaways"]["checked_at"] or 0) > since, 90, 0.5)

        daemon.start()
        alert = daemon.wait_alert(90, kind="false_record")
        expect((alert["subject"], alert["records"], alert["jobs"]), ("runaway/end_never_stored", 2, [lost, never_eligible]))
        daemon.stop()
        daemon.start()
        wait_search()
        expect([(found["id"], found["records"]) for found in daemon.findings(kind="false_record", state="open")], [(alert["id"], 2)])
        cluster.run("sacctmgr", "-i", "show", "runawayjobs")
        daemon.wait_alert(90, id=alert["id"], event="closed")
        expect([each["event"] for each in daemon.alerts(kind="false_record")], ["opened", "closed"])


def test_the_daemon_warns_once_for_each_cause():
    with database(cgroups=True) as cluster:
        daemon = Sidecar(cluster, AccountingInterval=1).start()
        wait_for("a first batch", lambda: daemon.stats()["accounting"]["checked_until"])
        first = [cluster.submit("--mem=100", script) for script in (FORKS, FORKS, FITS)]
        finding = daemon.wait_finding(90, kind="false_record", records=2)
        expect((finding["subject"], finding["severity"], finding["jobs"]), ("rss_above_charge/summed_processes", "warning", first[:2]))

        daemon.stop()
        missed = cluster.submit("--mem=100", FORKS)
        cluster.wait_stored(missed)
        time.sleep(2)
        daemon.start()
        daemon.wait_finding(60, id=finding["id"], records=3, jobs=first[:2] + [missed])
        expect_in("jobacct_gather/cgroup", daemon.text("explain", finding["id"]))

        cluster.end("slurmdbd")
        daemon.wait_alert(90, kind="blind", subject="accounting", event="opened")
        cluster.start_slurmdbd()
        daemon.wait_alert(90, kind="blind", subject="accounting", event="closed")
        expect(len(daemon.alerts(kind="false_record")), 1)
        expect(daemon.findings(kind="false_record")[0]["records"], 3)


def test_no_slurmdbd_is_no_finding():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, AccountingInterval=0.2, Interval=1).start()
        status, result = check(cluster, "acct")
        expect(status, 3)
        expect_in("no slurmdbd", result["error"]["message"])
        daemon.wait_rounds(3)
        expect((daemon.findings(), daemon.stats()["accounting"]["active"]), ([], False))
