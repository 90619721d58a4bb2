"""Preflight under edited files: when it rehearses, what it tells, and the edits test in short."""

import json
import os
import pty
import re
import shutil
import subprocess
import threading
import time
from dataclasses import replace

from edits import main, truth
from lab import faults
from lab.cluster import PATH, RELEASE, Cluster, next_second, wait_for
from lab.limits import LimitsCluster
from lab.offline import SLEDGER
from lab.sandbox import configure, details, hurt
from lab.sidecar import Sidecar, check
from scenario import expect, expect_in, needs_root, skip_unless

# With these seeds the harmful kinds hit one of the jobs or a node.
SHORT_RUN = {"partition_added": 4, "partition_renamed": 6, "fewer_gpus": 23, "gres_conf_lost": 29}
JOBS = ["-p main -N3 --mem=20000", "-p gpu -N2 --gres=gpu:1 --mem=100", "-p short --mem=100", "-H -p main -w n3 --mem=100"]


def needs_sandbox():
    needs_root("for bubblewrap, which in a chroot gives others no namespaces")
    skip_unless(shutil.which("bwrap"), "needs bubblewrap")


def preflight(cluster, *words):
    return check(cluster, "preflight", *words)


def unchecked(result, what):
    return [name for gap in result["unchecked"] if gap["what"] == what
            for name in gap.get("keys") or gap.get("nodes") or gap.get("files") or gap.get("jobs") or [True]]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_short_run():
    needs_sandbox()
    skip_unless(RELEASE >= 2108, "the oracle needs the GRES that 20.11 leaves out of a job's record")
    trials = main.run_all([(seed, "reconfigure", kind, JOBS) for kind, seed in SHORT_RUN.items()], 4, main.OUTCOMES)
    expect({one.kind: one.outcome() for one in trials}, dict.fromkeys(SHORT_RUN, "foreseen") | {"partition_added": "passed"})
    harmless, harmful = trials[:2]
    expect(replace(harmless, real=harmful.real).outcome(), "unaudited")
    expect(replace(harmless, real=harmful.real, guard=harmless.guard | {"status": 1}).outcome(), "missed")
    expect(replace(harmful, real=set()).outcome(), "stopped")
    expect(replace(harmful, real=set(sorted(harmful.real)[1:])).outcome(), "inexact")


def at_terminal(cluster, *words):
    reader, writer = pty.openpty()
    with open(reader, "rb", buffering=0) as screen, open(writer, "wb") as terminal:
        subprocess.run([SLEDGER, *words], env=cluster.env, stdout=terminal, check=True, timeout=120)
        return screen.read(65536).decode()


def test_a_job_that_starts_just_before_the_judge_holds_it_is_not_stranded():
    with Cluster() as cluster:
        cluster.scontrol("update NodeName=n2 State=DRAIN Reason=fan")
        blocker = cluster.job("-w n1 --exclusive")
        eager, stranded = cluster.submit("-w n1"), cluster.submit("-w n2")
        before, attempt = truth.View.with_jobs(cluster), cluster.attempt

        def hold_too_late(*command, **options):
            if command == ("scontrol", "hold", eager):
                cluster.cancel(blocker)
                cluster.wait_job(eager, "RUNNING")
            return attempt(*command, **options)

        cluster.attempt = hold_too_late
        expect(list(truth.stranded(cluster, before)), [("jobs_hurt", stranded)])


def test_when_it_rehearses_and_what_it_says_if_not():
    needs_sandbox()
    with Cluster() as cluster:
        configure(cluster)
        conf = cluster.dir / "slurm.conf"
        job = cluster.job("-w n1")
        expect(preflight(cluster), (0, {"findings": [], "notes": []}))
        expect_in("Rehearsed on a test copy: ", at_terminal(cluster, "preflight"))
        for words, complaint in [(["--rehearse=often"], "auto, yes or no"), (["--slurm-conf", "/none"], "No such file"),
                                 (["--slurmctld", cluster.dir], "not a file"),
                                 (["--rehearse=no", "--slurm-conf", conf], "need a rehearsal"),
                                 (["scontrol", "ping"], "usage"), (["--", "scontrol", "-Mother", "update"], "cannot try")]:
            status, result = preflight(cluster, *words)
            expect(status, 3)
            expect_in(complaint, result["error"]["message"])

        written = conf.stat().st_mtime
        edit(conf, "PartitionName=main", "PartitionName=batch")
        os.utime(conf, (written, written))
        status, result = preflight(cluster)
        expect((status, hurt(result), result["rehearsal"]["edited_keys"]), (2, [job], ["PartitionName"]))
        expect([(change["names"], change["old"], change["new"]) for change in result["changes"]],
               [(["batch"], None, ""), (["main"], "", None)])
        expect([(found["severity"], found["effect"]) for found in result["findings"]], [("critical", "jobs_ended")])
        assert re.search(r'Slurm says ".*partition \(?main', details(result)), result
        expect(unchecked(result, "reconfigure"), [True] * (RELEASE < 2311))

        for settings, words, reason, wanted, headline in [
                ({}, ["--rehearse=no"], "--rehearse=no", 0, "the edits were not checked"),
                ({"Rehearse": "no"}, [], "Rehearse=no", 0, "the edits were not checked"),
                ({"SlurmctldPath": "/none"}, [], "/none", 3, "UNKNOWN: the change could not be tried")]:
            configure(cluster, **settings)
            status, result = preflight(cluster, *words)
            expect((status, result["rehearsal"]["rehearsed"], unchecked(result, "edits")), (wanted, False, [str(conf)]))
            expect_in(reason, result["rehearsal"]["reason"])
            expect_in(headline, cluster.attempt(SLEDGER, "preflight", *words).stdout)
        expect(preflight(cluster, "--slurm-conf", conf)[0], 3)
        expect_in("could not rehearse", preflight(cluster, "--rehearse=yes")[1]["error"]["message"])
        configure(cluster, Rehearse="no")
        edit(conf, "PartitionName=batch", "PartitionName=main")
        expect(preflight(cluster, "--rehearse=yes")[1]["rehearsal"]["rehearsed"], True)
        configure(cluster, SlurmctldPath="/none")

        edit(conf, "KillWait", "KilWait")
        status, result = preflight(cluster)
        expect(status, 3)
        expect_in("the files were not checked", result["error"]["message"])
        configure(cluster)
        status, result = preflight(cluster)
        expect((status, [found["effect"] for found in result["findings"]]), (2, ["controller_down"]))
        expect_in("KilWait", details(result))


def test_a_reconfigure_is_told_from_a_restart():
    needs_sandbox()
    with Cluster(LogTimeFormat="thread_id") as cluster:
        daemon = Sidecar(cluster).start()
        (cluster.dir / "slurmctld.pid").unlink()  # as under Slurm's own unit
        cluster.job("-w n1")
        wait_for("the kept files", lambda: daemon.ask("status")["status"]["files"]["loaded_files"])
        cluster.scontrol("update PartitionName=main State=DOWN")
        with open(cluster.dir / "slurm.conf", "a") as conf:
            print(f"NodeName=n3 NodeAddr=127.0.0.1 Port={cluster.spare_port} CPUs=8", file=conf)
        done = daemon.attempt("preflight", seconds=240)
        for part in "n3: node added", "main: State DOWN -> UP":
            expect_in(part, done.stdout)
        expect((done.returncode, "do not reconfigure; a restart is safe" in done.stdout), (2, True) if RELEASE < 2311 else (0, False))
        expect_in("a rehearsal said", daemon.text("status"))
        if RELEASE < 2311:
            refused = daemon.attempt("guard", "--yes", "--", "scontrol", "reconfigure", seconds=240)
            expect((refused.returncode, "do not reconfigure; a restart is safe" in refused.stdout), (2, True))

        # Without the old files, the catalogue knows it.
        daemon.stop()
        (daemon.state / "loaded.json").unlink()
        found = json.loads(daemon.attempt("--json", "preflight", seconds=240).stdout)["findings"]
        expect([each["defect"] for each in found], ["reconfigure_with_other_nodes"] * (RELEASE < 2311))


def test_a_budget_ends_a_running_job_and_strands_one_without_a_time_limit():
    needs_sandbox()
    with LimitsCluster(accounts=["add qos capped MaxTRESMinsPerJob=cpu=1"], PriorityType="priority/multifactor",
                       PriorityCalcPeriod=1) as cluster:
        configure(cluster)
        running, waiting = cluster.batch_job("-w n1 -c8 -t 600"), cluster.submit("-H")
        next_second()
        edit(cluster.dir / "slurm.conf", "PartitionName=main", "PartitionName=main QOS=capped")
        status, result = preflight(cluster)
        expect((status, [found["jobs"] for found in result["findings"]]), (2, [[running], [waiting]]))
        expect_in("it has no time limit, and QOS capped allows", details(result))


class SplitCluster(Cluster):
    def write_config(self):
        super().write_config()
        self.write("topology.conf", "SwitchName=all Nodes=n[1-2]")
        self.write("site.conf", "MaxStepCount=100")
        with open(self.dir / "slurm.conf", "a") as conf:
            print(f"Include {self.dir}/site.conf", file=conf)


def test_a_partition_that_only_scontrol_made_counts_as_an_edit_while_it_has_jobs():
    needs_sandbox()
    with Cluster() as cluster:
        configure(cluster)
        cluster.scontrol("create PartitionName=spare Nodes=n1")
        cluster.cancel(cluster.job("-p spare"))
        status, result = preflight(cluster)
        expect((status, "rehearsal" in result), (0, False))
        job = cluster.job("-p spare")
        status, result = preflight(cluster, "--rehearse=no")
        expect((status, unchecked(result, "edits")), (0, [str(cluster.dir / "slurm.conf")]))
        expect_in("partition spare is not in", result["notes"][0])
        status, result = preflight(cluster)
        expect((status, [finding["jobs"] for finding in result["findings"]]), (2, [[job]]))
        cluster.scontrol("reconfigure")
        wait_for("its end", lambda: cluster.job_state(job) != "RUNNING")


def test_a_partition_that_a_reconfigure_keeps_is_no_edit():
    with Cluster(ReconfigFlags="KeepPartInfo") as cluster:
        cluster.scontrol("create PartitionName=spare Nodes=n1")
        job = cluster.job("-p spare")
        status, result = preflight(cluster)
        expect((status, "rehearsal" in result, result["notes"]), (0, False, []))
        cluster.scontrol("reconfigure")
        time.sleep(2)
        expect(cluster.job_state(job), "RUNNING")


def test_a_candidate_and_every_kind_of_file():
    needs_sandbox()
    with SplitCluster(TopologyPlugin="topology/tree") as cluster:
        configure(cluster)
        job = cluster.job("-w n2 --mem=50000")
        next_second()
        (cluster.dir / "new").mkdir()
        candidate = cluster.write("new/next.conf", (cluster.dir / "slurm.conf").read_text().replace("=64000", "=32000"))
        cluster.write("new/site.conf", "SlurmctldLogFile={dir}/new/log\nTaskProlog=/bin/true\nVSizeFactor=5")
        status, result = preflight(cluster, "--slurm-conf", candidate, "--slurmctld", shutil.which("slurmctld", path=PATH))
        expect((status, [(found["effect"], found["node"], found["jobs"]) for found in result["findings"]]),
               (1, [("overcommit", "n2", [job])]))
        expect([unchecked(result, what) for what in ("keys", "slurmd", "delayed", "nodes")],
               [[], ["TaskProlog"], ["VSizeFactor"], []])
        expect(result["rehearsal"]["edited_files"], [str(candidate), str(cluster.dir / "new/site.conf")])
        expect(preflight(cluster), (0, {"findings": [], "notes": []}))

        cluster.write("new/site.conf", "StateSaveLocation={dir}/new")
        status, result = preflight(cluster, "--slurm-conf", candidate)
        expect((status, result["findings"][0]["jobs"]), (2, [job]))

        gone = []
        for name in ("gres.conf", "topology.conf", "site.conf"):
            (cluster.dir / name).unlink()
            gone.append(str(cluster.dir / name))
            if name == "gres.conf":
                status, result = preflight(cluster)
                expect((status, [(found["effect"], found["node"]) for found in result["findings"]]),
                       # Before 22.05, config_overrides excuses missing GPUs.
                       (1, [("node_drained", "n1"), ("node_drained", "n2")]) if RELEASE >= 2205 else (0, []))
            if name != "site.conf":
                expect(unchecked(preflight(cluster, "--rehearse=no")[1], "edits"), gone)
        status, result = preflight(cluster)
        expect(status, 2)
        expect_in("site.conf", details(result))


def test_a_cure_is_told_and_moving_jobs_are_no_harm():
    needs_sandbox()
    with Cluster() as cluster:
        configure(cluster)
        faults.release_skipped(cluster, "n2")
        stop = threading.Event()

        def churn():
            while not stop.wait(0.2):
                job = cluster.submit("-w n1 --mem=100 --gres=gpu:1", "sleep 1")
                cluster.attempt(*[("scancel", job - 4), ("scontrol", "requeue", job - 2), ("true",)][job % 3])

        churner = threading.Thread(target=churn)
        churner.start()
        try:
            results = [preflight(cluster, "--rehearse=yes") for _ in range(3)]
        finally:
            stop.set()
            churner.join()
        for status, result in results:
            expect((status, result["findings"]), (0, []))
            assert {("leak", "n2", "mem"), ("leak", "n2", "cpu")} <= {
                (drift["kind"], drift["node"], drift["resource"]) for drift in result["cured"]}, result
