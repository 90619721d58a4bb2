"""Which jobs can truly be called the culprit of a drift.

The job whose start or end brings a drift to light is often innocent: a job that was resumed onto
busy cores goes uncounted only once their other holder ends. So a job with something in its past
that bears on the resource comes first, and the jobs of the last operation only if there is none."""

from .records import SHARED

CPU_MARKS = {"undercount": {"expanded", "resumed_onto_busy_cores", "shared_cores_at_rebuild", "suspended_by_both",
                            "resumed_while_charged"},
             "leak": {"expanded", "released_while_suspended", "suspended_by_both", "resumed_while_charged"}}
MEMORY_MARKS = {"expanded", "memory_lowered"}
GRES_MARKS = {"moved_before_registration", "type_not_requested"}


def has_had(run, resource):
    return resource in run.blank or any(share.amount(resource).count for share in run.ever.values())


def could_be_left_out(run, holders, drift):
    """Whether the counter is what it would be without this job, and perhaps without others too."""
    amount, difference = run.shares[drift.node].amount(drift.resource), drift.difference
    if difference.missing and (amount.devices or amount.types):
        return bool(difference.missing & {*amount.devices, *amount.types})
    sums = {amount.count}
    for other in holders:
        if other is not run:
            sums |= {total + other.shares[drift.node].amount(drift.resource).count for total in sums}
    return difference.controller == 0 or difference.truth - difference.controller in sums


def marked(runs, marks):
    return {run.id: ", ".join(run.marks & marks) for run in runs if run.marks & marks}


def cpu_suspects(memory, drift, present, agreed):
    reasons = marked(present, CPU_MARKS[drift.kind])
    if drift.kind == "leak":
        left = [run for run in present if drift.node in run.lost_step]
        lately = [run for run in left if run.lost_step[drift.node] > agreed]
        return {run.id: "shrunk" for run in lately or (left if not reasons else [])} | reasons
    # A job is left out on all its nodes, so the job that pushed it out need not be on this one.
    rivals = {rival for run in present if "shared_cores_at_rebuild" in run.marks for rival in run.rivals}
    return marked([run for run in memory.runs.values() if run.id in rivals],
                  {"expanded", "resumed_onto_busy_cores", "released_while_suspended"}) | reasons


def left_shared_device(run, drift):
    return (drift.resource in SHARED and not (run.holds and drift.node in run.shares)
            and drift.difference.missing & set(run.ever[drift.node].amount(drift.resource).devices))


def repeaters(memory, drift):
    """A job that comes and goes within a step mends a device that was freed early, and frees it again."""
    return {run.id for run in memory.runs.values()
            if run.first_step == memory.step and drift.node in run.ever and left_shared_device(run, drift)}


def joiners(memory, drift):
    """A job that goes wrong can add to a drift and leave its size as it was, since cores overlap."""
    marks = CPU_MARKS[drift.kind] if drift.resource == "cpu" and drift.kind in CPU_MARKS else set()
    return {run.id for run in memory.holders(drift.node) if run.marks & marks and run.changed_step == memory.step}


def suspects(oracle, drift, present, moved, holders):
    node, resource = drift.node, drift.resource
    reasons = marked(present, MEMORY_MARKS if resource == "mem" else GRES_MARKS)
    reasons |= {run.id: "record shows none" for run in present if resource in run.blank}
    # Losing a node moves only the shares of the nodes after it.
    reasons |= {run.id: "shrunk" for run in present if any(lost <= node for lost in run.lost_step)}
    freed_early = {run.id: "left a shared device" for run in moved if left_shared_device(run, drift)}
    # Cached text, or another job on the same devices, can hide what a rebuild did until later.
    left_out = {run.id: "left out by a rebuild" for run in holders if run.first_step <= oracle.rebuilt_step
                and drift.kind != "leak" and could_be_left_out(run, holders, drift)}
    just_rebuilt = oracle.rebuilt_step == oracle.memory.step
    return ((left_out or freed_early) if just_rebuilt else (freed_early or left_out)) | reasons


def culprits(oracle, drift, rebuilt):
    """Their ids, and a few words on why."""
    node, resource, memory = drift.node, drift.resource, oracle.memory
    agreed = oracle.agreed_step[node, resource]
    # Cores and devices that have leaked can lie hidden under another job's until the next rebuild.
    since = min(agreed, oracle.rebuilt_step) if drift.kind == "leak" or drift.difference.extra else agreed
    present = [run for run in memory.runs.values() if node in run.ever and run.last_step >= since and has_had(run, resource)]
    holders = [run for run in memory.holders(node) if run.shares[node].amount(resource).count]
    moved = [run for run in present if run.changed_step > agreed and run.last_step >= agreed]
    if drift.kind == "lost_capacity":
        typed = marked(present, {"typed_sharing"})
        return set(typed or (run.id for run in present)), "typed_sharing" if typed else "holder"
    if drift.kind in ("overcommit", "double_booked"):
        earlier = {job for other in oracle.drifts if other.node == node and other.resource != "cpu" for job in other.culprits}
        sharers = [run for run in memory.holders(node) if resource == "gres/gpu" and any(has_had(run, name) for name in SHARED)]
        return {run.id for run in present + sharers} | earlier, "holder"

    reasons = cpu_suspects(memory, drift, present, agreed) if resource == "cpu" else suspects(oracle, drift, present, moved, holders)
    # Devices that were charged wrongly are released wrongly, which turns one drift into another.
    for other in oracle.drifts if resource != "cpu" else ():
        if other is not drift and other.key[:2] == drift.key[:2] and (other.ended or float("inf")) > drift.began:
            for job in other.culprits if other.kind in ("undercount", "leak", "wrong_devices") else ():
                reasons.setdefault(job, "earlier drift")
    if not reasons:
        reasons = {run.id: "holder" for run in holders} if rebuilt else {}
        reasons |= {run.id: "moved" for run in moved}
    return set(reasons), ", ".join(sorted({word for reason in reasons.values() for word in reason.split(", ")}))
