"""A cluster and its jobs from a seed, and what can be done to it for real."""

import re
import shutil
import time

from lab.accounting import DatabaseCluster
from lab.cluster import GRES, HARDWARE, Cluster, wait_for
from lab.sidecar import Sidecar

from .truth import View

GPU_NODES = ["n1", "n2"]
NODES = [*GPU_NODES, "n3"]
PARTITIONS = {"main": "n[1-3] Default=YES", "gpu": "n[1-2]", "short": "n[2-3] MaxTime=120"}
GRES_CONF = ("NodeName=n[1-2] Name=gpu Type=a100 File={dev}/gpu[0-3]\n"
             "NodeName=n[1-2] Name=craynetwork Count=4 Flags=CountOnly")
TREE = "SwitchName=s1 Nodes=n[1-2]\nSwitchName=s2 Nodes=n3\nSwitchName=top Switches=s[1-2]"
PATIENCE = 120


class Site(Cluster):
    """Its own commands keep the first configuration, so that they work whatever the edit."""

    def __init__(self, random, tree=False, **settings):
        nodes = {name: f"{HARDWARE} Features=old" + (f" Gres={GRES}" if name in GPU_NODES else "") for name in NODES}
        super().__init__(nodes=nodes, gres_conf=GRES_CONF, Licenses="cad:8", DefMemPerCPU=500,
                         partitions=[f"{name} Nodes={rest}" for name, rest in PARTITIONS.items()],
                         TopologyPlugin="topology/tree" if tree or random.random() < 0.2 else None, **settings)
        self.random = random
        self.backfills = random.random() < 0.25
        if self.backfills:
            self.settings["SchedulerParameters"] = "sched_interval=-1,bf_interval=1"
        self.nodes_file = random.choice(["slurm.conf", "nodes.conf"])
        self.etc = self.dir / "etc"
        self.installed = {"SLURM_CONF": str(self.etc / "slurm.conf")}

    def write_config(self):
        super().write_config()
        if self.nodes_file != "slurm.conf":
            lines = self.node_lines()
            text = (self.dir / "slurm.conf").read_text().replace("\n".join(lines), f"Include {self.nodes_file}")
            self.write("slurm.conf", text)
            self.write(self.nodes_file, "\n".join(lines))
        if self.settings["TopologyPlugin"]:
            self.write("topology.conf", TREE)
        self.etc.mkdir()
        for path in self.dir.glob("*.conf"):
            shutil.copy(path, self.etc)

    def start(self):
        super().start()
        self.daemon = Sidecar(self).start(seconds=PATIENCE)

    def spawn(self, name, *command, **env):
        return super().spawn(name, *command, **({} if name == "slurmdbd" else self.installed), **env)

    def spawn_controller(self, name, *wrapper):
        """Without -i, which would pass over a state that it cannot load."""
        self.spawn(name, *wrapper, "slurmctld", "-D")

    def starts(self, log, mark):
        path = self.dir / log
        return path.read_text(errors="replace").count(mark) if path.exists() else 0

    def controller_starts(self):
        return self.starts("slurmctld.out", "Running as primary controller")

    def wait_controller(self, before):
        """Whether it has started once more. Reading its output costs less than asking it."""
        def gone():
            return self.processes["slurmctld"].poll() is not None

        wait_for("slurmctld's start or end", lambda: self.controller_starts() > before or gone(), PATIENCE)
        wait_for("slurmctld's answer or end", lambda: gone() or " is UP" in self.attempt("scontrol", "ping").stdout,
                 PATIENCE)
        return not gone()

    def start_controller(self, seconds=PATIENCE):
        self.spawn_controller("slurmctld")
        assert self.wait_controller(0), "slurmctld did not start"

    def wait_registered(self):
        wait_for("registration", lambda: all(node.started for node in View(self).nodes.values()), PATIENCE, 0.5)

    def random_request(self):
        random = self.random
        partition = random.choice(["main", "main", "gpu", "short"])
        nodes = random.sample({"main": NODES, "gpu": GPU_NODES, "short": NODES[1:]}[partition], random.choice([1, 1, 2]))
        words = [f"-p {partition} -t 60 -N{len(nodes)} -c{random.randint(1, 3)} --mem={random.choice([1, 9, 20, 33]) * 1000}"]
        if random.random() < 0.7:
            words.append("-w " + ",".join(sorted(nodes)))
        if set(nodes) <= set(GPU_NODES) and random.random() < 0.8:
            words.append("--gres=" + random.choice(["gpu:1", "gpu:2", "gpu:a100:1", "gpu:a100:3", "craynetwork:2",
                                                    "gpu:1,craynetwork:3"]))
        words += [option for option in ("-k", "-L cad:2", "-C old") if random.random() < 0.2]
        return " ".join(words)

    def add_random_job(self):
        request = self.random_request()
        kind = self.random.choices(["allocation", "batch", "waiting", "suspended", "heterogeneous"], [6, 4, 4, 1, 1])[0]
        if kind == "batch":
            self.submit(f"{request} {self.random.choice(['', '', '--no-requeue', '--array=1-3%1', '-p main,gpu'])}")
        elif kind == "waiting":
            self.submit(f"{request} {self.random.choice(['-H', '--begin=now+1hour', '-H --array=1-4', '-H -p main,short'])}")
        elif kind == "heterogeneous":
            self.submit("-H -p main --mem=100 : -p gpu --mem=100")
        else:
            granted = re.search(r"Granted job allocation (\d+)", self.attempt("salloc", "--no-shell", "-I", *request.split()).stderr)
            if granted and kind == "suspended":
                self.scontrol(f"suspend {granted[1]}")

    def add_random_jobs(self):
        """Backfill starts the late ones after the last save, and asks for no other. It gives no job a reason."""
        late = [self.submit(f"{self.random_request()} --begin=now+9") for _ in range(2 * self.backfills)]
        due = time.monotonic() + 11
        for _ in range(self.random.randint(4, 8) - len(late)):
            self.add_random_job()
        if late:
            time.sleep(max(due - time.monotonic(), 0))
        else:
            wait_for("the scheduler", lambda: "PENDING None" not in self.run("squeue", "-h", "-o", "%T %r"), PATIENCE, 1)

    def slurmd_failures(self, name):
        return self.starts(f"slurmd-{name}.out", "fatal:") + (self.processes[f"slurmd-{name}"].poll() is not None)

    def tend_nodes(self):
        """Gives each node that is now configured a slurmd, and no other. A FUTURE one keeps that which it had."""
        named = re.findall(r"^NodeName=(\w+)", (self.etc / self.nodes_file).read_text(), re.M)
        shown = [name for name, node in View(self).nodes.items() if "FUTURE" not in node.state]
        self.live = sorted({*shown, *set(self.live) & set(named)})
        for name in NODES:
            if name not in self.live and f"slurmd-{name}" in self.processes:
                self.end(f"slurmd-{name}")
        for name in self.live:
            if f"slurmd-{name}" not in self.processes:
                self.start_node(name)

    def answers(self):
        return self.processes["slurmctld"].poll() is None and self.attempt("scontrol", "show", "node").returncode == 0

    def restart(self):
        """Of every daemon. Returns an exit status, as the next does."""
        before = self.controller_starts()
        for name in ["slurmctld", *(f"slurmd-{name}" for name in self.live)]:
            self.end(name)
        self.spawn_controller("slurmctld")
        return int(not self.wait_controller(before))

    def run_scontrol(self, words):
        return self.attempt("scontrol", *words, env=self.installed, seconds=PATIENCE).returncode


class AccountedSite(Site, DatabaseCluster):
    """With slurmdbd, limits and a partition that has a QOS."""

    def __init__(self, random, tree, database):
        super().__init__(random, tree, database=database, AccountingStorageEnforce="associations,limits,qos",
                         AccountingStorageTRES="gres/gpu,gres/gpu:a100", PriorityType="priority/multifactor",
                         PriorityCalcPeriod=1)
        self.partitions[1] += " TRESBillingWeights=CPU=1,GRES/gpu:a100=8"
        self.partitions[2] += " QOS=brief"

    def sacctmgr(self, words):
        self.run("sacctmgr", "-i", *words.split())

    def prepare(self):
        super().prepare()
        for words in "add cluster lab", "add qos brief MaxWall=120", "add qos spare":
            self.sacctmgr(words)
