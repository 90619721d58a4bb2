"""A seeded random workload that uses everything the ledger must follow, and no known defect."""

import random
import re
import time
from collections import Counter

from .cluster import RELEASE, Cluster, wait_for

SMALL = "Sockets=1 CoresPerSocket=24 ThreadsPerCore=1 RealMemory=64000"
THREADED = "Sockets=2 CoresPerSocket=12 ThreadsPerCore=2 RealMemory=96000"
COUNTED = "craynetwork:4,lic:x:4,lic:y:2,scratch:no_consume:1"
SHARED = "shard" if RELEASE >= 2205 else "mps"
NODES = {
    "g1": f"{THREADED} Gres=gpu:a100:2,gpu:1g.5gb:2,{COUNTED}",
    "g2": f"{SMALL} MemSpecLimit=2000 Gres=gpu:a100:2,gpu:1g.5gb:2,{COUNTED}",
    "u1": f"{SMALL} Gres=gpu:4,nic:2",
    "c1": SMALL,
    "c2": THREADED,
    # From 24.11 a specialised core can stay charged after its node goes idle, which is real drift.
    "c3": SMALL + " CoreSpecCount=1" * (RELEASE < 2411),
    "m1": f"{SMALL} Gres=gpu:t4:2,mps:200",
    "s1": f"{SMALL} Gres=gpu:t4:2,{SHARED}:8",
    "quiet": f"{SMALL} Gres=craynetwork:4",
    "sleeper": SMALL,
}
GRES_CONF = f"""NodeName=g[1-2] Name=gpu Type=a100 File={{dev}}/gpu[0-1]
NodeName=g[1-2] Name=gpu Type=1g.5gb File={{dev}}/gpu[2-3]
NodeName=g[1-2],quiet Name=craynetwork Count=4 Flags=CountOnly
NodeName=g[1-2] Name=lic Type=x Count=4 Flags=CountOnly
NodeName=g[1-2] Name=lic Type=y Count=2 Flags=CountOnly
NodeName=u1 Name=gpu File={{dev}}/gpu[0-3]
NodeName=u1 Name=nic File={{dev}}/gpu[4-5]
NodeName=m1,s1 Name=gpu Type=t4 File={{dev}}/gpu[0-1]
NodeName=m1 Name=mps Count=200
NodeName=s1 Name={SHARED} Count=8"""
OVERTIME = 70  # longer than a hung Epilog keeps a node from new jobs
GENERAL = "g[1-2],u1,c[1-3]"
MEMORY = ["--mem=1500", "--mem=2G", "--mem=1234567K", "--mem-per-cpu=700", "--mem-per-cpu=1G", ""]
GRES = ["--gres=gpu:1", "--gres=gpu:a100:1", "--gres=gpu:1g.5gb:2", "--gres=gpu:3", "--gpus=3",
        "--gres=craynetwork:2", "--gres=lic:x:2,craynetwork:1", "--gres=nic:1,gpu:1", "--gres=scratch:1"]


def mixed_cluster(gang):
    """With gang scheduling and preemption by suspension, or with preemption by requeue."""
    sharing = "OverSubscribe=FORCE:2" if gang else ""
    return Cluster(
        nodes=NODES, gres_conf=GRES_CONF, GresTypes="gpu,craynetwork,lic,scratch,nic,mps" + ",shard" * (RELEASE >= 2205),
        partitions=[f"main Nodes={GENERAL} Default=YES PriorityTier=1 {sharing}",
                    f"urgent Nodes={GENERAL} PriorityTier=2 PreemptMode=off OverSubscribe={'FORCE:1' if gang else 'NO'}",
                    "aside Nodes=m1,s1,quiet,sleeper PreemptMode=off", "dynamic Nodes=ALL PreemptMode=off"],
        PreemptType="preempt/partition_prio", PreemptMode="SUSPEND,GANG" if gang else "REQUEUE",
        SchedulerTimeSlice=5, Epilog="{dir}/epilog", MinJobAge=30, MaxNodeCount=20 if RELEASE >= 2205 else None,
        SuspendProgram="/bin/true", ResumeProgram="/bin/true", SuspendTime=1000000, SuspendTimeout=2, ResumeTimeout=600,
        TreeWidth=65533)


class Workload:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.done = Counter()
        self.later = []  # (time, commands)
        self.busy_until = Counter()
        self.dynamic = 0
        self.requests = 0
        self.outages = []
        self.shrunk = set()
        # One Epilog in ten is slow, and one in a hundred hangs until a minute has passed.
        cluster.set_epilog('case $SLURM_JOB_ID in *07) sleep 60;; *3) sleep 4;; esac')

    def attempt(self, command):
        return self.cluster.attempt(*command.split(), seconds=120)

    def after(self, seconds, *commands):
        self.later.append((time.monotonic() + seconds, commands))

    def claim(self, what, seconds):
        """Keeps apart the steps that together are a known defect."""
        if self.busy_until[what] > time.monotonic():
            return False
        self.busy_until[what] = time.monotonic() + seconds
        return True

    def shape(self, gres=True):
        pick = self.random.choice
        options = [pick(["-N1", "-N1", "-N1", "-N2", "-n3", "-N2 -n5"]), pick(["", "", "-c2"]), pick(MEMORY)]
        if gres and self.random.random() < 0.4:
            options[0] = pick(["-N1", "-N1", "-N2"])
            options.append(pick(GRES))
            if "gpu" in options[-1] and self.random.random() < 0.3:
                options[2] = "--mem-per-gpu=900"
        if self.random.random() < 0.06:
            # 20.11 gives an exclusive job all GRES, even those that suspended jobs hold.
            options.append(pick(["--exclusive", "--hint=nomultithread"][RELEASE <= 2011:]))
        if self.random.random() < 0.04:
            options[2] = "--mem=0"
        return " ".join(options)

    def allocate(self, options, life=None):
        """Withdraws the request unless it starts at once."""
        self.requests += 1
        name = f"request{self.requests}"
        said = self.attempt(f"timeout 1.5 salloc --no-shell --immediate -J {name} {options}").stderr
        granted = re.search(r"Granted job allocation (\d+)", said)
        life = life or self.random.choice([0.05, 0.5, 2, 4, 8])
        self.after(life if granted else 0, f"scancel -n {name}")
        return granted and granted[1]

    def submit(self, options, life=2, nice="--nice=100000"):
        """Behind the allocations, which are withdrawn if any job is waiting ahead of them."""
        done = self.cluster.attempt("sbatch", "--parsable", "-o", "/dev/null", "--wrap", f"sleep {life}",
                                    *f"{nice} {options}".split())
        if done.returncode == 0:
            self.after(25, f"scancel {done.stdout.strip()}")
        return done.stdout.strip()

    def plain(self):
        return self.allocate(self.shape())

    def batch(self):
        return self.submit(self.shape(), self.random.choice([0, 1, 3]))

    def array(self):
        return self.submit("--array=1-3 --mem=500", 1)

    def heterogeneous(self):
        return self.submit("-n1 --mem=600 : -n2 --mem=300 --gres=craynetwork:1", nice="")

    def preempt(self):
        self.submit("-w c1 -c4 --mem=1000", 12)
        self.after(2, "sbatch -o /dev/null -p urgent -w c1 -c22 --mem=1000 --wrap=true")
        return True

    def time_slice(self):
        return all([self.submit("-w c2 -c32 --mem=1000", 8), self.submit("-w c2 -c32 --mem=1000", 8)])

    def requeue(self):
        job = self.submit(self.shape(), 20)
        self.after(2, f"scontrol requeue {job}")
        self.after(3, f"scontrol update JobId={job} StartTime=now")
        return job

    def shrink(self):
        """Any node may go from a job without GRES. Reading the nodes averts faults.shrink_keeps_cores."""
        job = self.allocate(f"-k -N3 -n{self.random.choice([3, 5])} {self.random.choice(MEMORY)}", 6)
        if job:
            nodes = self.attempt(f"squeue -h -t all -j {job} -o %N").stdout
            kept = ",".join(self.random.sample(self.attempt(f"scontrol show hostnames {nodes}").stdout.split(),
                                               self.random.choice([1, 2])))
            self.shrunk.add(int(job))
            self.after(self.random.choice([0, 2]), f"scontrol update JobId={job} NodeList={kept}", "sinfo")
        return job

    def suspend_and_resume(self):
        job = self.claim("quiet", 8) and self.allocate("-p aside -w quiet -c2 --mem=3000 --gres=craynetwork:1", 7)
        if job:
            self.after(0.3, f"scontrol suspend {job}")
            self.after(self.random.choice([0.4, 4]), f"scontrol resume {job}")
        return job

    def suspend_and_cancel(self):
        job = self.allocate(self.shape(), 5)
        return job and self.attempt(f"scontrol suspend {job}")

    def share_gpu(self):
        node, gres = self.random.choice([("m1", "mps:30"), ("s1", f"{SHARED}:3")])
        return not self.attempt(f"squeue -h -w {node}").stdout and self.allocate(f"-p aside -w {node} --gres={gres}", 3)

    def reconfigure(self):
        return self.attempt("scontrol reconfigure")

    def update_partition(self):
        return self.attempt("scontrol update PartitionName=main State=UP")

    def restart(self):
        """A GPU job that starts or ends before its node has registered again is miscounted, so only the
        allocations stay: they end when they are told to."""
        self.attempt("scancel -n wrap")
        wait_for("the end of the batch jobs", lambda: not self.attempt("squeue -h -n wrap -t PD,R,S").stdout)
        began = time.time()
        self.cluster.end("slurmctld")
        self.cluster.start_controller()
        wait_for("registration", lambda: all(self.cluster.node(name, "SlurmdStartTime") != "None"
                                             for name in NODES if "Gres=" in NODES[name]), 60, 0.3)
        self.outages.append((began, time.time()))
        return True

    def dynamic_node(self):
        if not self.claim("dynamic", 12):
            return False
        self.dynamic += 1
        name = f"a{self.dynamic}"
        self.attempt(f"scontrol create NodeName={name} State=CLOUD CPUs=4 RealMemory=8000 NodeAddr=127.0.0.1 "
                     f"Port={self.cluster.spare_port}")
        self.after(8, f"scontrol delete NodeName={name}")
        return True

    def power_cycle(self):
        """A job is given the node while it is off, and waits for it to come up."""
        if not self.claim("sleeper", 30):
            return False
        self.attempt("scontrol update NodeName=sleeper State=POWER_DOWN")
        self.after(12, "sbatch -o /dev/null --nice=100000 -J waker -p aside -w sleeper --mem=2000 --wrap=true")
        self.after(22, "scancel -n waker")
        return True

    def run(self, seconds, pause=0.15, each_second=lambda: None):
        weights = {self.plain: 300, self.batch: 15, self.array: 5, self.heterogeneous: 4, self.preempt: 3,
                   self.time_slice: 2, self.requeue: 5, self.shrink: 15, self.suspend_and_resume: 15,
                   self.suspend_and_cancel: 8, self.share_gpu: 15, self.reconfigure: 2, self.update_partition: 2,
                   self.restart: 0.5, self.dynamic_node: 2, self.power_cycle: 2}
        if RELEASE < 2205:
            del weights[self.dynamic_node]
        self.done.update({step.__name__: 0 for step in weights})
        end = time.monotonic() + seconds
        looked = 0
        # Everything happens once even in a short run, which may take a little longer for that.
        while (now := time.monotonic()) < end + (0 if all(self.done.values()) else OVERTIME):
            due = sorted(item for item in self.later if item[0] <= now)
            self.later = [item for item in self.later if item[0] > now]
            for _, commands in due:
                for command in commands:
                    self.attempt(command)
            untried = [step for step in weights if not self.done[step.__name__]]
            if untried and (now >= end or self.random.random() < 0.2):
                step = self.random.choice(untried)
            else:
                step, = self.random.choices(list(weights), list(weights.values()))
            self.done[step.__name__] += bool(step())
            if now - looked >= 1:
                looked = now
                each_second()
            time.sleep(pause)
