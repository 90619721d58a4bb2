"""The real daemon, stopped or killed in each phase of a guard and of a repair, starts again and finishes the work."""

import signal

from lab import faults
from lab.cluster import Cluster, wait_for
from lab.probe_gate import ProbeGate
from lab.sidecar import SLEDGER, Sidecar
from scenario import expect

GUARD_PHASES = ("draining", "drained", "running", "awaiting", "lifting")


def drained(cluster):
    return [name for name in cluster.nodes if "DRAIN" in cluster.node(name, "State")]


def phase(daemon):
    return (daemon.ask("show", "repair")["repair"]["guard"] or {}).get("phase")


def begin_guard(cluster, daemon, gate, goal):
    """Returns its process once the guard stands still in that phase."""
    def reach(wanted):
        wait_for(f"the phase {wanted}", lambda: phase(daemon) == wanted, 60)
        return wanted == goal

    gate.hold("action")
    process = cluster.spawn("guard", SLEDGER, "-f", daemon.config, "guard", "--yes", "--watch=0", "--",
                            "sh", "-c", "until [ -e go ]; do sleep 0.1; done")
    gate.wait_held("action")
    if reach("draining"):
        return process
    process.send_signal(signal.SIGSTOP)
    gate.open()
    if reach("drained"):
        return process
    process.send_signal(signal.SIGCONT)
    if reach("running"):
        return process
    held = "read" if goal == "awaiting" else "action"
    gate.hold(held)
    (cluster.dir / "go").touch()
    gate.wait_held(held)
    reach(goal)
    return process


def interrupt_guards(end_daemon):
    with Cluster() as cluster:
        gate = ProbeGate(cluster)
        daemon = Sidecar(cluster, Interval=0.5, Rehearse="no").start(program=gate.daemon)
        faults.shrink_gpu_job(cluster, daemon.wait_rounds)
        daemon.wait_finding(kind="hazard", node="n2", state="open")
        for goal in GUARD_PHASES:
            print(goal, flush=True)
            process = begin_guard(cluster, daemon, gate, goal)
            daemon.history()  # which is answered once all before it is stored
            end_daemon(daemon)
            gate.open()
            daemon.start(program=gate.daemon)
            process.send_signal(signal.SIGCONT)
            (cluster.dir / "go").touch()
            process.wait(120)
            (cluster.dir / "go").unlink()
            wait_for("the guard's end", lambda: not phase(daemon), 120, 0.5)
            expect(drained(cluster), [])


def interrupt_repairs(end_daemon):
    with Cluster() as cluster:
        gate = ProbeGate(cluster)
        daemon = Sidecar(cluster, Interval=0.5, Repair="auto", RepairInterval=10).start(program=gate.daemon)
        for held in ("action", "answer", "audit"):
            print(held, flush=True)
            gate.hold(held)
            job = cluster.job("-w n1 --mem=5000")
            cluster.arm("skip-release")
            cluster.cancel(job)
            gate.wait_held(held)
            end_daemon(daemon)
            gate.open()
            daemon.start(program=gate.daemon).wait_all_closed()
            expect((cluster.node("n1", "AllocMem"), daemon.ask("show", "repair")["repair"]["stopped"]), ("0", None))


def test_stopped_in_each_phase_of_a_guard():
    interrupt_guards(Sidecar.stop)


def test_killed_in_each_phase_of_a_guard():
    interrupt_guards(Sidecar.kill)


def test_stopped_in_each_phase_of_a_repair():
    interrupt_repairs(Sidecar.stop)


def test_killed_in_each_phase_of_a_repair():
    interrupt_repairs(Sidecar.kill)
