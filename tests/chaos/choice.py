"""Chooses the next operation from a seed and from the state of the cluster. No sequence is avoided."""

import random

from lab.cluster import RELEASE

from .driver import SPARE_NODE
from .layout import MEMORY
from .records import gres_amounts
from .script import REBUILDS, Operation

WEIGHTS = {"submit": 30, "submit_batch": 5, "submit_expansion": 2, "preempt": 2, "cancel": 13, "end": 4, "slow_epilog": 1.5,
           "requeue": 3, "suspend": 6, "resume": 7, "hold": 2, "release": 3, "shrink": 8, "expand": 8, "lower_memory": 2,
           "fail_node": 1.5, "return_node": 8, "reboot_node": 0.6, "change_count": 1.2, "update_partition": 2,
           "create_partition": 0.6, "delete_partition": 0.8, "set_debug_flags": 0.6, "create_node": 0.5, "delete_node": 0.8,
           "reconfigure": 1, "restart": 0.7, "kill_9": 0.5}
FAMILIES = [("suspend",), ("hold", "release"), ("shrink", "fail_node"), ("submit_expansion",), ("change_count",),
            ("submit_batch", "requeue")]
STARTS_CONTROLLER = ("restart", "kill_9") + ("reconfigure",) * (RELEASE >= 2311)
MOST_PENDING = 3


class Chooser:
    """Each method that is named in WEIGHTS returns a command, or nothing if it has nothing to act on."""

    def __init__(self, seed, oracle, driver):
        self.random = random.Random(f"operations {seed}")
        self.pick = self.random.choice
        self.oracle, self.memory, self.layout, self.driver = oracle, oracle.memory, oracle.layout, driver
        # With one mix for all seeds, the commonest fault would cover up the others.
        factors = {family: self.pick([0.1, 0.3, 1, 2]) for family in FAMILIES}
        self.weights = [weight * next((factor for family, factor in factors.items() if kind in family), 1)
                        for kind, weight in WEIGHTS.items()]
        self.gres_share = self.pick([0.4, 0.7, 0.95])
        self.submitted = 0
        self.debug_flag = False

    def first(self, at_once=False):
        while True:
            kind, = self.random.choices(list(WEIGHTS), self.weights)
            if not (at_once and kind in REBUILDS) and (command := getattr(self, kind)()):
                return Operation(kind, command, at_once)

    def at_once(self, previous):
        """Now and then, an operation that follows the previous one before anyone has looked."""
        hurry = 0.3 if previous in STARTS_CONTROLLER else 0 if previous in REBUILDS else 0.1
        return self.first(at_once=True) if self.chance(hurry) else None

    def chance(self, share):
        return self.random.random() < share

    def some_job(self, wanted):
        jobs = [job for job in self.memory.jobs.values() if (job.holds or job.state == "PENDING") and wanted(job)]
        return self.pick(jobs) if jobs else None

    def on_job(self, command, wanted):
        job = self.some_job(wanted)
        return job and command.replace("JOB", f"${job.name}")

    def can_be_updated(self, job):
        """Without slurmdbd, older releases refuse to update a resized job until they are restarted."""
        return RELEASE > 2205 or job.resized < self.driver.controller_started

    def free_cpus(self, name):
        return self.layout.usable_cpus(name) - self.oracle.nodes[name].cpus

    def open_nodes(self):
        return [name for name in self.layout.nodes if self.oracle.nodes[name].takes_jobs]

    def gres_request(self, nodes):
        """Of a GRES that all the nodes have, and by their counters mostly have free."""
        capacities = [gres_amounts(self.oracle.nodes[name].gres) for name in nodes]
        names = [name for name in capacities[0] if all(name in capacity for capacity in capacities)]
        if not names:
            return ""
        resource = self.pick(names + [name for name in names if name in ("gres/mps", "gres/shard")])
        name = resource.removeprefix("gres/")
        used = [gres_amounts(self.oracle.nodes[node].gres_used).get(resource) for node in nodes]
        free = min(capacity[resource].count - (use.count if use else 0) for capacity, use in zip(capacities, used))
        count = min(self.pick([20, 30, 50] if name == "mps" else [1, 1, 2, 2, 3]), free)
        if count <= 0 or (name == "mps" and len(nodes) > 1):
            return ""
        types = [kind for kind in capacities[0][resource].types if all(kind in each[resource].types for each in capacities)]
        typed = f"{name}:{self.pick(types)}" if types and self.chance(0.3) else name
        if name == "gpu" and self.chance(0.25):
            return f"--gpus={count + len(nodes) - 1}"
        if name == "craynetwork" and RELEASE >= 2311 and self.chance(0.25):
            return "--tres-per-task=gres/craynetwork=1"
        if name == "gpu" and all("gres/craynetwork" in capacity for capacity in capacities) and self.chance(0.2):
            return f"--gres={typed}:{count},craynetwork:1"
        return f"--gres={typed}:{count}"

    def request(self, with_gres=True, crowd=False):
        """With `crowd`, it may ask for CPUs that are taken."""
        candidates = [name for name in self.open_nodes() if crowd or self.free_cpus(name) > 0]
        if not candidates:
            return None
        nodes = sorted(self.random.sample(candidates, min(self.pick([1, 1, 1, 2, 2, 3]), len(candidates))))
        room = min(map(self.layout.usable_cpus if crowd else self.free_cpus, nodes))
        cpus = min(self.pick([2, 4, 6, 8] if crowd else [1, 1, 2, 2, 3, 4, 8]), room)
        gres = self.gres_request(nodes) if with_gres and self.chance(self.gres_share) else ""
        free_memory = min(MEMORY - self.oracle.nodes[name].memory for name in nodes)
        memory = self.pick([f"--mem={max(100, min(size, free_memory))}" for size in (1000, 1000, 2500, 7000, 20000)]
                           + ["--mem-per-cpu=700", ""] + ["--mem-per-gpu=900"] * 2 * ("gpu" in gres))
        uneven = len(nodes) > 1 and ("per-task" in gres or self.chance(0.25)) and room > 1
        words = [f"-w {','.join(nodes)} -N{len(nodes)}", f"-n{len(nodes) + 1}" if uneven else f"-n{len(nodes)} -c{cpus}",
                 memory, gres, "-k" * (len(nodes) > 1 and self.chance(0.7))]
        if all(self.oracle.nodes[name].cpus == 0 for name in nodes) and self.chance(0.1):
            words.append("--exclusive")
        elif cpus * 2 <= room and self.chance(0.05):
            words.append("--threads-per-core=1")
        self.submitted += 1
        return " ".join(filter(None, [f"-J j{self.submitted}", *words]))

    def submit(self):
        request = self.request(crowd=self.layout.shares_cores() and len(self.memory.holders()) < 12 and self.chance(0.4))
        partition = "-p spare " * (self.driver.has_spare_partition and self.chance(0.1))
        partition = partition or "-p beside " * ("beside" in self.layout.oversubscribe() and self.chance(0.4))
        asks_to_share = "--oversubscribe " * ("YES:2" in self.layout.oversubscribe().values() and self.chance(0.8))
        return request and f"salloc --no-shell -I {partition}{asks_to_share * ('--exclusive' not in request)}{request}"

    def submit_batch(self):
        """Behind all allocations, which would otherwise be refused while it waits."""
        waiting = sum(job.state == "PENDING" for job in self.memory.jobs.values())
        request = waiting < MOST_PENDING and self.request(crowd=self.chance(0.2))
        return request and f"sbatch -o /dev/null --nice=1000 {request} --wrap 'exec sleep 3600'"

    def submit_expansion(self):
        job = self.some_job(lambda job: job.state == "RUNNING" and job.partition == "main"
                            and not any(share.gres for share in job.shares.values()))
        request = job and self.request(with_gres=False)
        return request and f"salloc --no-shell -I1 {request} --dependency=expand:${job.name}"

    def preempt(self):
        if "gang" not in self.layout.options and "preempt" not in self.layout.options:
            return None
        job = self.some_job(lambda job: job.state == "RUNNING" and job.partition == "main")
        nodes = [name for name in self.open_nodes() if job and name in job.nodes]
        if not nodes:
            return None
        node = self.pick(nodes)
        self.submitted += 1
        cpus = min(self.free_cpus(node) + self.pick([1, 2, 4]), self.layout.usable_cpus(node))
        return f"salloc --no-shell -I2 -p urgent -J j{self.submitted} -w {node} -c{cpus} --mem=500 {self.gres_request([node])}".strip()

    def cancel(self):
        return self.on_job("scancel JOB", lambda job: True)

    def end(self):
        return self.on_job("scancel --batch --signal=TERM JOB", lambda job: job.batch and job.state == "RUNNING")

    def slow_epilog(self):
        return "epilog" in self.layout.options and self.on_job("touch slow.JOB; scancel JOB", lambda job: job.holds)

    def requeue(self):
        verb = self.pick(["requeue", "requeue", "requeuehold"])
        return self.on_job(f"scontrol {verb} JOB", lambda job: job.batch and job.holds)

    def suspend(self):
        return self.on_job("scontrol suspend JOB", lambda job: job.state == "RUNNING" or (
            job.state == "SUSPENDED" and not job.held and "gang" in self.layout.options))

    def resume(self):
        return self.on_job("scontrol resume JOB", lambda job: job.state == "SUSPENDED")

    def hold(self):
        return self.on_job("scontrol hold JOB", lambda job: not job.held and self.can_be_updated(job))

    def release(self):
        return self.on_job("scontrol release JOB", lambda job: job.held and self.can_be_updated(job))

    def shrink(self):
        job = self.some_job(lambda job: job.state == "RUNNING" and len(job.nodes) > 1 and self.can_be_updated(job))
        if not job:
            return None
        kept = sorted(self.random.sample(job.nodes, self.random.randrange(1, len(job.nodes))))
        if job.batch and job.nodes[0] not in kept:
            kept = sorted([job.nodes[0], *kept[1:]])  # its script runs there
        size = f"NumNodes={len(kept)}" if self.chance(0.2) else f"NodeList={','.join(kept)}"
        return f"scontrol update JobId=${job.name} {size}"

    def expand(self):
        running = {job.name for job in self.memory.jobs.values() if job.state == "RUNNING"}
        return self.on_job("scontrol update JobId=JOB NumNodes=0",
                           lambda job: job.name in running and self.memory.expands.get(job.name) in running)

    def lower_memory(self):
        job = "contain" in self.layout.options and self.some_job(lambda job: job.state == "RUNNING" and job.shares)
        return job and (f"scontrol update JobId=${job.name} "
                        f"MinMemoryNode={max(100, min(share.memory for share in job.shares.values()) // 2)}")

    def fail_node(self):
        nodes = self.open_nodes()
        return len(nodes) > 2 and f"scontrol update NodeName={self.pick(nodes)} State=DOWN Reason=failed"

    def return_node(self):
        # A drain of sledger's is mostly left for it to lift.
        nodes = [name for name in self.layout.nodes if not self.oracle.nodes[name].in_service
                 and (not self.oracle.nodes[name].reason.startswith("sledger") or self.chance(0.1))]
        if not nodes:
            return None
        node = self.pick(nodes)
        resume = f"scontrol update NodeName={node} State=RESUME"
        if "INVAL" in self.oracle.nodes[node].state:
            return f"scontrol update NodeName={node} Gres={self.layout.gres(node)}; restart slurmd -N {node}; {resume}"
        return resume

    def reboot_node(self):
        return f"restart slurmd -N {self.pick(list(self.layout.nodes))} -b"

    def change_count(self):
        nodes = [name for name in self.layout.nodes if "craynetwork" in self.layout.gres(name)]
        if not nodes:
            return None
        node = self.pick(nodes)
        count = self.pick([1, 2, 3, 6]) if "craynetwork:4" in self.oracle.nodes[node].gres else 4
        return f"scontrol update NodeName={node} Gres={self.layout.gres(node).replace('craynetwork:4', f'craynetwork:{count}')}"

    def update_partition(self):
        return f"scontrol update PartitionName=main {self.pick(['State=UP', 'MaxNodes=9', 'MaxNodes=UNLIMITED'])}"

    def create_partition(self):
        return not self.driver.has_spare_partition and f"scontrol create PartitionName=spare Nodes={','.join(self.layout.nodes)}"

    def delete_partition(self):
        return (self.driver.has_spare_partition and not self.some_job(lambda job: job.partition == "spare")
                and "scontrol delete PartitionName=spare")

    def set_debug_flags(self):
        self.debug_flag = not self.debug_flag
        return f"scontrol setdebugflags {'+' if self.debug_flag else '-'}Triggers"

    def create_node(self):
        return RELEASE >= 2205 and not self.driver.has_spare_node and (
            f"scontrol create NodeName={SPARE_NODE} State=CLOUD CPUs=4 RealMemory=8000 NodeAddr=127.0.0.1 Port=$spare_port")

    def delete_node(self):
        return self.driver.has_spare_node and f"scontrol delete NodeName={SPARE_NODE}"

    def reconfigure(self):
        return "scontrol reconfigure"

    def restart(self):
        return "restart slurmctld"

    def kill_9(self):
        return "restart slurmctld after kill -9"
