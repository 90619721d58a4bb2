"""The cluster of an episode: its accounts, QOS, licences and the settings that vary."""

import random
from dataclasses import dataclass

from lab.cluster import GRES, RELEASE
from lab.limits import LimitsCluster

NODES = ("n1", "n2", "n3")
HARDWARE = f"Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=64000 Gres={GRES}"
USERS = ("root", "daemon", "bin")  # every Linux has these
REMOTE_SHARE = "allowed" if RELEASE >= 2302 else "percentallowed"
ACCOUNTS = [
    "add qos high Priority=10", "add qos low Priority=1 UsageFactor=2", "add qos over Priority=5 Flags=OverPartQOS",
    "add qos short GrpJobs=6", "add qos wide MaxSubmitJobsPerUser=30", "add qos idle",
    "add account science,arts qos=normal,high,low,over,short defaultqos=normal",
    "add account physics parent=science GrpTRES=cpu=24", "add account biology parent=science GrpJobsAccrue=3",
    "add account lasers,optics parent=physics",
    "add user root,daemon account=lasers,optics,biology,arts", "add user bin account=physics,arts",
    "add user daemon account=arts partition=short",
    "add account aloof qos=normal,idle", "add user bin account=aloof",
    f"add resource far count=12 server=flex type=license cluster=lab {REMOTE_SHARE}=50"]
PARTITION_QOS = {"main": None, "short": "short", "wide": "wide"}
PREEMPTION = {"off": {},
              "requeue": {"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"},
              "cancel": {"PreemptType": "preempt/qos", "PreemptMode": "CANCEL"},
              "suspend": {"PreemptType": "preempt/qos", "PreemptMode": "SUSPEND,GANG"}}


@dataclass(frozen=True)
class Site:
    preemption: str = "off"
    priority: str = "multifactor"
    billing: str = "cpus"

    @staticmethod
    def from_seed(seed):
        pick = random.Random(f"site {seed}").choice
        return Site(pick([*PREEMPTION, "requeue"]), pick(["multifactor"] * 3 + ["basic"]), pick(["cpus", "weights"]))

    @staticmethod
    def parse(text):
        return Site(**dict(word.split("=") for word in text.split()))

    def __str__(self):
        return " ".join(f"{name}={value}" for name, value in vars(self).items())

    def cluster(self, database):
        weights = " TRESBillingWeights=CPU=1.5,Mem=1G,GRES/gpu=2" * (self.billing == "weights")
        partitions = [f"{name} Nodes=ALL DefaultTime=30{weights} " + (f"QOS={qos}" if qos else "Default=YES")
                      for name, qos in PARTITION_QOS.items()]
        partitions.append("unused Nodes=ALL DefaultTime=30")  # only for a bystander to change
        preempts = ["modify qos high set Preempt=low,normal"] * (self.preemption != "off")
        return LimitsCluster(
            ACCOUNTS + preempts, database=database, nodes=dict.fromkeys(NODES, HARDWARE), partitions=partitions, Licenses="foo:6,bar:3",
            AccountingStorageTRES="gres/gpu,gres/gpu:a100,license/foo", Epilog="{dir}/epilog", MinJobAge=20,
            PriorityType=f"priority/{self.priority}", PriorityCalcPeriod=1, PriorityWeightQOS=100, **PREEMPTION[self.preemption])
