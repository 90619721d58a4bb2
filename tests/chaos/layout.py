"""The cluster of an episode: its nodes' hardware and its scheduling options."""

import random
from dataclasses import dataclass

from lab.cluster import RELEASE, Cluster

CORES = 8
MEMORY = 64000
FIRST_DEVICE = {"v100": 2}
TYPED = "Name=gpu Type=a100 File={dev}/gpu[0-1]"
UNTYPED = "Name=gpu File={dev}/gpu[0-1]"
SECOND_TYPE = "Name=gpu Type=v100 File={dev}/gpu[2-3]"
COUNTED = "Name=craynetwork Count=4 Flags=CountOnly"
# A node's Gres=, and its lines of gres.conf.
EQUIPMENT = {
    "plain": ("", []),
    "typed": ("gpu:a100:4,craynetwork:4", ["Name=gpu Type=a100 File={dev}/gpu[0-3]", COUNTED]),
    "untyped": ("gpu:4,craynetwork:4", ["Name=gpu File={dev}/gpu[0-3]", COUNTED]),
    "mixed": ("gpu:a100:2,gpu:v100:2", [TYPED, SECOND_TYPE]),
    "counted": ("craynetwork:4,lic:x:4,lic:y:2",
                [COUNTED, "Name=lic Type=x Count=4 Flags=CountOnly", "Name=lic Type=y Count=2 Flags=CountOnly"]),
    "mps": ("gpu:a100:2,mps:200", [TYPED, "Name=mps Count=200"]),
    "untyped_mps": ("gpu:2,mps:200", [UNTYPED, "Name=mps Count=200"]),
    "shard": ("gpu:a100:2,shard:8", [TYPED, "Name=shard Count=8"]),
    "untyped_shard": ("gpu:2,shard:8", [UNTYPED, "Name=shard Count=8"]),
    "mixed_shard": ("gpu:a100:2,gpu:v100:2,shard:16", [TYPED, SECOND_TYPE, "Name=shard Count=16"]),
}
EQUIPMENT_WEIGHTS = {"plain": 2, "typed": 6, "untyped": 3, "mixed": 3, "counted": 3, "mps": 2, "untyped_mps": 1,
                     "shard": 3, "untyped_shard": 1, "mixed_shard": 1}
# A second partition, "beside", on the same nodes and with the same priority: the OverSubscribe of main, and its own.
OVERLAPS = {"overlap": ("NO", "NO"), "overlap_force1": ("FORCE:1", "FORCE:1"), "overlap_force1_no": ("FORCE:1", "NO"),
            "overlap_yes": ("YES:2", "FORCE:1"), "overlap_exclusive": ("NO", "EXCLUSIVE")}
OPTIONS = {
    "gang": {"PreemptType": "preempt/partition_prio", "PreemptMode": "SUSPEND,GANG", "SchedulerTimeSlice": 5},
    "preempt": {"PreemptType": "preempt/partition_prio", "PreemptMode": "REQUEUE"},
    "oversubscribe": {},
    **dict.fromkeys(OVERLAPS, {}),
    "epilog": {"Epilog": "{dir}/epilog"},
    "stay_down": {"ReturnToService": 1},
    "contain": {"PrologFlags": "contain"},
}


@dataclass(frozen=True)
class Layout:
    nodes: dict  # name: (equipment, and any of "threads" and "corespec")
    options: tuple

    @classmethod
    def from_seed(cls, seed):
        rng = random.Random(f"layout {seed}")
        known = {name: weight for name, weight in EQUIPMENT_WEIGHTS.items() if RELEASE >= 2205 or "shard" not in name}
        # Most nodes are alike, or few jobs with GRES could span several.
        common, other = rng.choices(list(known), list(known.values()), k=2)
        equipment = rng.sample([common, common, common, other], 4)
        shares = {trait: rng.choice([0, 0, 0.5, 1]) for trait in ("threads", "corespec")}
        nodes = {f"n{i + 1}": (name, *(trait for trait, share in shares.items() if rng.random() < share))
                 for i, name in enumerate(equipment)}
        chances = {"epilog": 0.5, "stay_down": 0.5, "contain": 0.15 * (RELEASE >= 2605)}
        options = rng.choices([[], ["preempt"], ["gang"], ["oversubscribe"], [rng.choice(list(OVERLAPS))]], [2, 3, 3, 1, 3])[0]
        return cls(nodes, (*options, *(name for name, chance in chances.items() if rng.random() < chance)))

    @classmethod
    def parse(cls, text):
        pairs = [word.split("=") for word in text.split() if "=" in word]
        layout = cls({name: tuple(traits.split("+")) for name, traits in pairs},
                     tuple(word for word in text.split() if "=" not in word))
        unknown = ({traits[0] for traits in layout.nodes.values()} - set(EQUIPMENT)) | (set(layout.options) - set(OPTIONS))
        if unknown:
            raise ValueError(f"unknown equipment or option: {', '.join(sorted(unknown))}")
        return layout

    def __str__(self):
        return " ".join([*(f"{name}={'+'.join(traits)}" for name, traits in self.nodes.items()), *self.options])

    def threads(self, node):
        return 2 if "threads" in self.nodes[node] else 1

    def usable_cpus(self, node):
        return (CORES - ("corespec" in self.nodes[node])) * self.threads(node)

    def gres(self, node):
        return EQUIPMENT[self.nodes[node][0]][0]

    def oversubscribe(self):
        """{partition: its OverSubscribe}, of those that ordinary jobs go to."""
        if overlap := next((OVERLAPS[option] for option in self.options if option in OVERLAPS), None):
            return dict(zip(("main", "beside"), overlap))
        return {"main": "FORCE:2" if "gang" in self.options or "oversubscribe" in self.options else "NO"}

    def shares_cores(self):
        return any(":" in value for value in self.oversubscribe().values())

    def allows_on_one_core(self, partitions):
        """Whether running jobs of these partitions may share a core, by slurm.conf(5). Under gang scheduling they take turns."""
        rows = {name: int(value.partition(":")[2]) for name, value in self.oversubscribe().items()
                if ":" in value and "gang" not in self.options}
        return len(partitions) == 1 or all(partitions.count(name) <= rows.get(name, 0) for name in partitions)

    def hardware(self, node):
        return (f"Sockets=2 CoresPerSocket={CORES // 2} ThreadsPerCore={self.threads(node)} RealMemory={MEMORY}"
                + " CoreSpecCount=1" * ("corespec" in self.nodes[node])
                + f" Gres={self.gres(node)}" * bool(self.gres(node)))

    def cluster(self):
        nodes = ",".join(self.nodes)
        partitions = [f"{name} Nodes={nodes} PriorityTier=1 OverSubscribe={value}" + " Default=YES" * (name == "main")
                      for name, value in self.oversubscribe().items()]
        if "gang" in self.options or "preempt" in self.options:
            partitions.append(f"urgent Nodes={nodes} PriorityTier=2 PreemptMode=off"
                              + " OverSubscribe=FORCE:1" * ("gang" in self.options))
        settings = {"GresTypes": "gpu,craynetwork,lic,mps" + ",shard" * (RELEASE >= 2205), "TreeWidth": 65533,
                    "PriorityType": "priority/multifactor", "PriorityWeightPartition": 10000,
                    "MaxNodeCount": 8 if RELEASE >= 2205 else None,
                    "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=2,"
                                           "permit_job_expansion"}
        for option in self.options:
            settings |= OPTIONS[option]
        gres_conf = [f"NodeName={node} {line}" for node, traits in self.nodes.items() for line in EQUIPMENT[traits[0]][1]]
        return Cluster(nodes={node: self.hardware(node) for node in self.nodes}, gres_conf="\n".join(gres_conf),
                       partitions=partitions, **settings)
