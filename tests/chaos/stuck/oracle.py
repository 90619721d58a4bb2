"""What is really stuck, from the process table and from what the controller shows. It shares no code with sledger."""

import re
from dataclasses import dataclass, field

from lab.stuck import process_state

UNREACHABLE = {"DOWN", "NOT_RESPONDING", "POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"}


@dataclass
class Scene:
    faults: dict = field(default_factory=dict)  # (kind, node, job) -> its true cause, or None if the table does not tell
    flags: dict = field(default_factory=dict)  # node -> the words of its State
    jobs: dict = field(default_factory=dict)  # id -> state
    tasks: list = field(default_factory=list)


def node_names(hostlist):
    """Only for names such as n[1-3,5]."""
    return [f"n{i}" for first, last in re.findall(r"(\d+)(?:-(\d+))?", hostlist) for i in range(int(first), int(last or first) + 1)]


def why_completing(cluster, scene, scripts, node, job):
    if f"slurmd-{node}" not in cluster.processes or "NOT_RESPONDING" in scene.flags[node]:
        return None
    for task in scene.tasks:
        if (task.node, task.job) == (node, job):
            return "stuck_stepd" if process_state(task.stepd) == "T" else "unkillable_task"
    return f"{scripts[node, job]}_hangs" if (node, job) in scripts else None


def is_refused_to_jobs(cluster, node):
    return cluster.attempt("sbatch", "--test-only", "-w", node, "--wrap", "true").returncode != 0


def why_node_is_stuck(cluster, node, flags, states):
    """`states` are those of the node's jobs."""
    if flags >= {"POWERED_DOWN", "NOT_RESPONDING"} and not flags & {"DOWN", "DRAIN", "POWERING_UP"}:
        return "asleep_as_silent" if not states and is_refused_to_jobs(cluster, node) else None
    if "DOWN" not in flags and "COMPLETING" in flags and "COMPLETING" not in states:
        return "job_count_wrong"
    waits_to_sleep = "POWER_DOWN" in flags and not flags & UNREACHABLE
    return "job_count_wrong" if not states and (waits_to_sleep or flags & {"ALLOCATED", "MIXED"}) else None


def look(cluster, last_in_prolog):
    """None while the controller does not answer. It keeps the set `last_in_prolog` up to date."""
    queue = cluster.attempt("squeue", "-h", "-o", "%A|%T|%r|%B|%N")
    nodes = cluster.attempt("scontrol", "-o", "show", "node")
    if queue.returncode or nodes.returncode:
        return None
    scene = Scene(flags={name: set(state.split("+")) for name, state in re.findall(r"NodeName=(\S+) .*? State=(\S+)", nodes.stdout)})
    scene.tasks, scripts = cluster.read_process_table()
    running = {(task.node, task.job) for task in scene.tasks}
    placed = {node: {} for node in scene.flags}
    for line in queue.stdout.splitlines():
        job, state, reason, batch_host, hostlist = line.split("|")
        job = int(job)
        scene.jobs[job] = state
        if reason == "Prolog":
            last_in_prolog.add(job)
        elif state != "COMPLETING":
            last_in_prolog.discard(job)
        for node in node_names(hostlist):
            placed[node][job] = state
            if state == "COMPLETING":
                cause = why_completing(cluster, scene, scripts, node, job)
                # Once a job is ended in its Prolog, nothing off the node shows when that gives way to the Epilog.
                # sledger then names both.
                scene.faults["stuck_job", node, job] = None if cause == "epilog_hangs" and job in last_in_prolog else cause
            elif state in ("RUNNING", "SUSPENDED") and reason == "Prolog":
                scene.faults["stuck_job", node, job] = "prolog_hangs" if scripts.get((node, job)) == "prolog" else None
            elif state in ("RUNNING", "SUSPENDED") and node == batch_host and (node, job) not in running:
                scene.faults["ghost_job", node, job] = "script_missing"
    scene.faults |= {("orphan_step", node, job): "unkillable_task" for node, job in running if job not in placed[node]}
    for node, flags in scene.flags.items():
        if cause := why_node_is_stuck(cluster, node, flags, set(placed[node].values())):
            scene.faults["stuck_node", node, None] = cause
    return scene
