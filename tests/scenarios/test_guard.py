"""Guard runs the admin's command once, behind a shield, or not at all."""

import json
import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

from lab import faults, usage_faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.page import Page
from lab.sandbox import hurt
from lab.sidecar import SLEDGER, Sidecar, as_user, check
from lab.wire import Connection
from scenario import expect, expect_in, skip_unless

RECONFIGURE = ("scontrol", "reconfigure")


def drained(cluster):
    return [name for name in cluster.nodes if "DRAIN" in cluster.node(name, "State")]


def guard(daemon, *command, options=(), status=0):
    done = daemon.attempt("guard", "--json", "--yes", "--watch=0", *options, "--", *command, seconds=240)
    assert done.returncode == status, f"status {done.returncode}, wanted {status}: {done.stdout}{done.stderr}"
    return json.loads(done.stdout)


def guard_in_background(daemon, script, *options):
    """Returns once the script has begun."""
    begun = daemon.cluster.dir / "begun"
    begun.unlink(missing_ok=True)
    process = daemon.cluster.spawn("guard", SLEDGER, "-f", daemon.config, "guard", "--yes", "--watch=0", *options, "--",
                                   "sh", "-c", f"touch begun; {script}")
    wait_for("the command", begun.exists, 90)
    return process


def phase(daemon):
    return (daemon.ask("show", "repair")["repair"]["guard"] or {}).get("phase")


def steps(answer):
    return [(step["action"], step["node"], step.get("risk")) for step in answer["plan"]]


class Terminal:
    """sledger with a controlling terminal."""

    def __init__(self, daemon, *words):
        self.fd, other = pty.openpty()
        self.process = subprocess.Popen(["setsid", "--ctty", str(SLEDGER), "-f", str(daemon.config), *words], stdin=other,
                                        stdout=other, stderr=other, env=daemon.cluster.env, cwd=daemon.cluster.dir)
        os.close(other)
        self.seen = ""

    def wait_text(self, text):
        def read():
            if text not in self.seen and select.select([self.fd], [], [], 0.1)[0]:
                try:
                    self.seen += os.read(self.fd, 65536).decode()
                except OSError:
                    raise AssertionError(f"no {text!r} in {self.seen}") from None
            return text in self.seen
        wait_for(repr(text), read, 90, 0)

    def answer(self, question, reply):
        self.wait_text(question)
        os.write(self.fd, reply.encode())

    def finish(self, text):
        self.wait_text(text)
        status = self.process.wait(60)
        os.close(self.fd)
        return status


def shrink(cluster, daemon):
    """The daemon sees the job before it shrinks, so the hazard is exact."""
    neighbour, shrunk = faults.shrink_gpu_job(cluster, daemon.wait_rounds)
    daemon.wait_finding(kind="hazard", node="n2", state="open")
    return neighbour, shrunk


def test_a_reconfigure_under_a_hazard_oversubscribes_nothing():
    # With a line for each GPU, as autodetection makes them, Slurm keeps a total for each that cannot be read.
    with Cluster(gres="gpu:a100:4", gres_conf="\n".join(
            f"Name=gpu Type=a100 File={{dev}}/gpu{i} Cores={'0-3' if i % 2 else '4-7'}" for i in range(4))) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        neighbour, shrunk = shrink(cluster, daemon)
        assert cluster.attempt("scontrol", "update", "PartitionName=main", "TRESBillingWeights=typo").returncode
        waiting = cluster.submit("-w n2 --gres=gpu:2")
        hazard = daemon.wait_finding(kind="hazard")
        limit = time.strftime("%FT%T", time.localtime(hazard["until"]))
        expect_in(f"until job {shrunk} ends (its time limit is at {limit})", daemon.text("explain", hazard["id"]))

        done = daemon.attempt("guard", "--yes", "--watch=0", "--", *RECONFIGURE, seconds=240)
        assert done.returncode == 0, done.stdout + done.stderr
        for part in ("n2 is drained", "New, as predicted", "n2 stays drained", f"until job {shrunk} ends (its time limit is at {limit})",
                     "'sledger repair' corrects the counter and undrains the node"):
            expect_in(part, done.stdout)
        expect_in("a100:2", cluster.node("n2", "GresUsed"))
        expect_in(f"sledger: finding {hazard['id']} hazard", cluster.node("n2", "Reason"))
        cluster.cancel(cluster.job("-w n1 --gres=gpu:4"))
        expect((drained(cluster), cluster.job_state(waiting)), (["n2"], "PENDING"))
        expect([entry["event"] for entry in daemon.history(type="repair") if entry["event"].startswith("guard")],
               ["guard_began", "guard_running", "guard_ended"])

        cluster.cancel(shrunk)
        expect_in("Outcome=cured", daemon.text("repair", "--yes"))
        cluster.wait_job(waiting, "RUNNING")
        expect((drained(cluster), check(cluster)[0]), ([], 0))
        cluster.cancel(neighbour, waiting)
        cluster.batch_job("-w n2 --gres=gpu:4")


def test_harmful_edits_are_stopped():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        cluster.batch_job("-w n1 --gres=gpu:2")
        cluster.batch_job("-w n2")
        slurm_conf = cluster.dir / "slurm.conf"
        good = slurm_conf.read_text()
        before = cluster.log.read_text().count("select_p_reconfigure")

        def refusal(old, new):
            assert old in good
            slurm_conf.write_text(good.replace(old, new))
            return guard(daemon, *RECONFIGURE, status=2)["message"]

        expect_in("a job would end", refusal("PartitionName=main", "PartitionName=batch"))
        files = daemon.ask("status")["status"]["files"]
        expect((files["edited"], files["verdict"]), ([str(slurm_conf)], "CRITICAL: 2 jobs would end; do not reconfigure now"))
        expect(Path(files["loaded_files"], "slurm.conf").read_text(), good)
        daemon.stop()
        shown = daemon.start().text("status")
        for part in ("WARNING: 1 harmful edit that the next restart would load", "CRITICAL: 2 jobs would end", "mend or undo the edit"):
            expect_in(part, shown)
        slurm_conf.write_text(good)
        expect(daemon.ask("status")["status"]["verdict"], "ok")
        expect_in("the controller would not start", refusal("KillWait", "KilWait"))
        expect_in("not run: the change could not be tried", refusal("spool-%n", "other-%n"))
        daemon.settings["Rehearse"] = "no"
        daemon.write_config()
        expect_in("not run: the change could not be tried", refusal("KillWait=2", "KillWait=3"))
        daemon.settings["Rehearse"] = None
        daemon.write_config()
        expect(cluster.log.read_text().count("select_p_reconfigure"), before)


def test_a_risk_that_only_the_rehearsal_knows_is_shielded():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        small, large = cluster.batch_job("-w n1 --gres=gpu:2"), cluster.batch_job("-w n2 --mem=50000")
        slurm_conf = cluster.dir / "slurm.conf"
        good = slurm_conf.read_text()
        slurm_conf.write_text(good.replace("RealMemory=64000", "RealMemory=32000"))
        told = guard(daemon, *RECONFIGURE)
        expect(steps(told), [("drain", "n2", "shielded")])
        expect([(each["kind"], each["node"]) for each in told["guard"]["audit"]["foretold"]], [("overcommit", "n2")])
        expect((drained(cluster), daemon.findings(kind="hazard", state="open")), (["n2"], []))
        slurm_conf.write_text(good)
        guard(daemon, *RECONFIGURE)
        expect((drained(cluster), [cluster.job_state(job) for job in (small, large)]), ([], ["RUNNING"] * 2))

        (cluster.dir / "gres.conf").write_text("")
        cluster.cancel(small)
        invalid = ["n1", "n2"] if RELEASE >= 2205 else []  # earlier, config_overrides excuses missing GPUs
        told = guard(daemon, *RECONFIGURE, status=1 if invalid else 0)
        expect((steps(told), [each["node"] for each in told["guard"]["audit"]["invalid"]]), ([], invalid))
        expect("gres/" in cluster.node("n1", "Reason"), bool(invalid))


def test_an_scontrol_command_is_tried_first_and_compared_afterwards():
    with Cluster(partitions=["main Nodes=ALL Default=YES MaxTime=2-0"]) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        running, waiting = cluster.batch_job("-w n1"), cluster.submit("-H -t 1-0")
        refused = guard(daemon, "scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=fan", status=2)
        expect((hurt(refused["preflight"]), cluster.job_state(running)), ([running], "RUNNING"))

        done = daemon.attempt("guard", "--yes", "--watch=0", "--", "scontrol", "update", "PartitionName=main", "MaxTime=12:00:00",
                              seconds=240)
        expect((done.returncode, done.stdout.count("main: MaxTime 2-00:00:00 -> 12:00:00")), (0, 2))
        expect_in(f"can now never start: it asks for 1-00:00:00, and partition main allows 12:00:00 (MaxTime); Jobs={waiting}",
                  done.stdout)


def test_what_the_command_really_did_is_never_status_0():
    with Cluster(nodes=3, MessageTimeout=2) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        job = cluster.batch_job("-w n1")

        def harm(script):
            found = guard(daemon, "sh", "-c", script, status=1)["aftermath"]["findings"]
            return [(each["subject"], each["node"] or each["jobs"]) for each in found]

        expect(harm(f"scancel {job}"), [("jobs killed", [job])])
        expect(harm("scontrol update NodeName=n2 State=DRAIN Reason=oops"), [("node_drained", "n2")])
        expect(harm(f"kill -9 {cluster.processes['slurmd-n3'].pid}"), [("node silent", "n3")])

        process = guard_in_background(daemon, "true", "--watch=10")
        wait_for("the watch", lambda: "Watching" in (cluster.dir / "guard.out").read_text(), 60)
        cluster.end("slurmctld", signal.SIGKILL)
        expect(process.wait(120), 6)


def test_a_licence_in_an_epilog_is_waited_for():
    skip_unless(RELEASE < 2511, "Slurm 25.11 counts the licences of a completing job")
    with Cluster(Licenses="foo:2", Epilog="{dir}/epilog") as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        cluster.set_epilog("until [ -e {dir}/go ]; do sleep 0.1; done")
        cluster.batch_job("-w n1 -L foo")
        ending = cluster.batch_job("-w n2 -L foo")
        cluster.run("scancel", ending)
        cluster.wait_job(ending, "COMPLETING")
        expect_in("did not end within --timeout", guard(daemon, *RECONFIGURE, options=["--timeout=2"], status=2)["message"])

        process = cluster.spawn("guard", SLEDGER, "-f", daemon.config, "guard", "--yes", "--watch=0", "--", *RECONFIGURE)
        wait_for("the wait", lambda: "Waiting for this risk to end" in (cluster.dir / "guard.out").read_text(), 120)
        (cluster.dir / "go").touch()
        expect(process.wait(120), 0)
        expect_in("Used=1", cluster.scontrol("show license"))


def test_only_a_guarded_reconfigure_cures_a_licence():
    with Cluster(**usage_faults.LICENSED) as cluster:
        daemon = Sidecar(cluster, Interval=1, Repair="auto").start()
        usage_faults.license_leaked(cluster)
        waiting = cluster.submit("-L foo:3")
        leak = daemon.wait_finding(100, kind="usage_leak")
        advice = "'sledger guard -- scontrol reconfigure'"
        told = daemon.ask("repair", "--yes", "--shield")
        expect((steps(told), told["results"], drained(cluster)), ([("leave", None, None)], [], []))
        expect_in(advice, told["plan"][0]["why"])
        expect_in(advice, daemon.text("explain", leak["id"]))
        expect((daemon.history(type="repair"), cluster.job_state(waiting)), ([], "PENDING"))
        audit = guard(daemon, "true")["guard"]["audit"]
        expect(([each["id"] for each in audit["remaining"]], audit["cured"]), ([leak["id"]], []))
        audit = guard(daemon, *RECONFIGURE)["guard"]["audit"]
        expect(([each["id"] for each in audit["cured"]], audit["remaining"]), ([leak["id"]], []))
        cluster.wait_job(waiting, "RUNNING")


def test_it_refuses_and_calls_off_without_running_anything():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1, RepairExclude="n2").start()
        ran = cluster.dir / "ran"
        touch = ("touch", str(ran))
        for words, part in [([], "usage"), (touch, "usage"), (["--", "scontrol reconfigure"], "no shell"),
                            (["--timeout=0", "--", *touch], "--timeout takes"), (["--json", "--", *touch], "--yes")]:
            done = daemon.attempt("guard", *words)
            expect(done.returncode, 3)
            expect_in(part, done.stderr)
        if os.geteuid() == 0:
            expect(as_user(cluster, "nobody", "-f", daemon.config, "guard", "--yes", "--", *touch).returncode, 3)
        for request in [{"command": "guard_begin", "text": "x", "timeout": 5}, {"command": "guard_word", "id": 1},
                        {"command": "guard_begin", "text": "x", "timeout": 5, "triggers": ["restart"], "at_risk": "n[1"}]:
            expect(Connection(daemon.socket).ask(cluster, request)["error"]["code"], "bad_request")
        declined = daemon.attempt("guard", "--", *touch, input="n\n")
        expect(declined.returncode, 2)
        expect_in("not recognised", declined.stdout)

        # A hazard appears while the question waits.
        terminal = Terminal(daemon, "guard", "--", *touch)
        terminal.wait_text("[y/N]")
        shrink(cluster, daemon)
        terminal.answer("[y/N]", "y\n")
        expect(terminal.finish("has changed since that plan"), 2)

        expect_in("n2 cannot be drained, since it is in RepairExclude", guard(daemon, *touch, status=2)["message"])
        expect(steps(guard(daemon, *touch, options=["--dry-run", "--force"])), [("leave", "n2", "exposed")])
        daemon.reload(RepairExclude=None, MaxDrainedNodes=0)
        expect_in("MaxDrainedNodes", guard(daemon, *touch, status=2)["message"])
        daemon.reload(MaxDrainedNodes=1)

        # A file is edited while the question waits.
        terminal = Terminal(daemon, "guard", "--", *touch)
        terminal.wait_text("[y/N]")
        cluster.settings["KillWait"] = 3
        cluster.write_config()
        terminal.answer("[y/N]", "y\n")
        expect(terminal.finish("has been edited since the plan"), 2)
        expect_in("n2 is back in service", terminal.seen)
        expect((ran.exists(), drained(cluster)), (False, []))

        daemon.reload(MaxDrainedNodes=0)
        forced = guard(daemon, *RECONFIGURE, options=["--force"])
        expect(([each["node"] for each in forced["guard"]["audit"]["foretold"]], drained(cluster)), (["n2"], []))

        # A usage error, a dry run and an admin's "no" are no changes.
        changes = daemon.ask("summary")["summary"]["changes"]["latest"]
        expect([change["outcome"] for change in changes], ["refused"] * 4 + ["made"])
        for shown in (daemon.text("summary"), Page(daemon.text("summary", "--output=-")).text):
            for part in ("1 made, 4 refused", "since it is in RepairExclude", "has been edited since the plan", "scontrol reconfigure"):
                expect_in(part, shown)


def test_each_end_of_the_command_has_its_status():
    with Cluster(MessageTimeout=2) as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        _, shrunk = shrink(cluster, daemon)
        failed = guard(daemon, "sh", "-c", "sinfo -h -n n2 -o %T >> states; echo noise; exit 9", status=4)
        expect((failed["command"]["exit_status"], failed["guard"]["audit"]["rebuilt"]), (9, False))
        expect(((cluster.dir / "states").read_text(), drained(cluster)), ("draining\n", []))

        guard(daemon, "sh", "-c", "sleep 600 & echo $! > child; wait", options=["--timeout=1"], status=5)
        stat = f"/proc/{(cluster.dir / 'child').read_text().strip()}/stat"
        assert not os.path.exists(stat) or ") Z " in open(stat).read(), "the hung command's child lives on"
        expect(drained(cluster), [])

        cluster.write("no-interpreter", "touch ran", 0o755)
        expect(guard(daemon, "./no-interpreter", status=4)["command"]["end"], "not_started")

        # An admin's own drain replaces ours, and a command may ask at the terminal.
        terminal = Terminal(daemon, "guard", "--yes", "--watch=0", "--", "sh", "-c",
                            'echo Why$((1 + 1)); read why; scontrol update NodeName=n2 State=DRAIN Reason="$why"')
        terminal.answer("Why2", "bad-fan\n")
        expect(terminal.finish("nodes have gone out of service or can no longer be verified"), 1)
        expect(cluster.node("n2", "Reason").split()[0], "bad-fan")
        cluster.scontrol("update NodeName=n2 State=RESUME")

        down = guard(daemon, "scontrol", "shutdown", "slurmctld", options=["--timeout=10"], status=6)
        expect([each["node"] for each in down["guard"]["drains"]], ["n2"])
        cluster.processes.pop("slurmctld").wait(30)
        cluster.start_controller()
        expect((drained(cluster), phase(daemon)), (["n2"], None))

        # A signal reaches the command, and a controller that comes back later than that is waited for.
        cluster.wait_registered()
        cluster.cancel(shrunk)
        process = guard_in_background(daemon, "exec sleep 600")
        cluster.end("slurmctld")
        process.send_signal(signal.SIGTERM)
        wait_for("the wait", lambda: phase(daemon) == "awaiting")
        cluster.start_controller()
        expect(process.wait(120), 4)
        for part in ("ended by signal 15", "has rebuilt its counters", "n2 is back in service"):
            expect_in(part, (cluster.dir / "guard.out").read_text())


def test_the_shield_outlives_a_killed_daemon_and_a_killed_guard():
    with Cluster(nodes=3) as cluster:
        daemon = Sidecar(cluster, Interval=1, Repair="auto").start()
        _, shrunk = shrink(cluster, daemon)
        after_go = "until [ -e go ]; do sleep 0.1; done; rm go; "
        process = guard_in_background(daemon, after_go + "true")
        daemon.kill()
        daemon.start().wait_rounds()
        faults.released_twice(cluster, "n3")
        daemon.wait_finding(kind="undercount", node="n3")
        daemon.wait_rounds()
        expect((phase(daemon), drained(cluster)), ("running", ["n2"]))
        expect_in("through 'sledger guard'", daemon.attempt("repair", "--yes").stderr)
        (cluster.dir / "go").touch()
        expect(process.wait(90), 1)
        expect_in("not predicted", (cluster.dir / "guard.out").read_text())
        wait_for("unattended repair", lambda: drained(cluster) == ["n3"])

        # The command outlives its guard, so the drain must too.
        guard_in_background(daemon, after_go + "scontrol reconfigure")
        cluster.end("guard", signal.SIGKILL)
        wait_for("silence", lambda: "has stopped responding" in daemon.attempt("repair", "--dry-run").stderr, 60, 1)
        expect(drained(cluster), ["n2", "n3"])
        (cluster.dir / "go").touch()
        wait_for("the guard's end", lambda: not phase(daemon), 90, 0.5)
        expect((drained(cluster), daemon.ask("show", "repair")["repair"]["stopped"]), (["n2"], None))
        cluster.cancel(shrunk)
        wait_for("the cure", lambda: not drained(cluster), 60)


def test_only_a_person_has_repair_raise_a_shield():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1, Repair="auto").start()
        _, shrunk = shrink(cluster, daemon)
        waiting = cluster.submit("-w n2 --gres=gpu:2")
        faults.release_skipped(cluster)
        for resource in ("mem", "cpu", "gres/gpu", "gres/craynetwork"):
            daemon.wait_finding(kind="leak", resource=resource)
        told = daemon.text("repair", "--yes") + daemon.attempt("repair", input="y\ny\n").stdout
        for part in (f"until job {shrunk} ends (its time limit is at 20", "'sledger repair --shield'"):
            expect_in(part, told)
        expect((cluster.node("n1", "AllocMem"), drained(cluster)), ("50000", []))
        expect(steps(daemon.ask("repair", "--dry-run", "--shield")), [("drain", "n2", "shielded"), ("rebuild", None, None)])

        terminal = Terminal(daemon, "repair")
        terminal.answer("this second plan? [y/N]", "y\n")
        expect(terminal.finish("corrects the counter and undrains the node"), 0)
        expect_in("Outcome=foretold", terminal.seen)
        daemon.wait_rounds()
        expect((cluster.node("n1", "AllocMem"), drained(cluster), cluster.job_state(waiting)), ("20000", ["n2"], "PENDING"))
        expect(daemon.ask("show", "repair")["repair"]["stopped"], None)
