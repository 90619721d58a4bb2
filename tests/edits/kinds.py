"""What admins edit, and get wrong. Whether an edit does harm depends on the jobs, and only Slurm decides it."""

import re

from lab import faults

from .site import GPU_NODES, NODES, PARTITIONS, TREE

KINDS = {}
NEEDS_TREE = ("topology_mistake", "topology_rearranged")


def kind(function):
    KINDS[function.__name__] = function
    return function


class Editor:
    def __init__(self, site):
        self.site = site
        self.random = site.random
        self.pick = site.random.choice

    def write(self, name, text):
        self.site.write(f"etc/{name}", text)

    def append(self, text, name="slurm.conf"):
        path = self.site.etc / name
        self.write(name, (path.read_text() if path.exists() else "") + text)

    def replace(self, name, pattern, replacement):
        path = self.site.etc / name
        if path.exists():
            path.write_text(re.sub(pattern, replacement, path.read_text(), flags=re.M))

    def set(self, key, value):
        """Ahead of the nodes and partitions; None takes the key out."""
        self.replace("slurm.conf", rf"^{key}=.*\n", "")
        if value is not None:
            self.write("slurm.conf", f"{key}={value}\n" + (self.site.etc / "slurm.conf").read_text())

    def node(self, name, pattern, replacement):
        self.replace(self.site.nodes_file, rf"^NodeName={name} .*", lambda line: re.sub(pattern, replacement, line[0], count=1))

    def partition(self, name, words):
        self.replace("slurm.conf", rf"^PartitionName={name} .*", rf"\g<0> {words}")

    def relist(self, change):
        """Every list of nodes in the partitions and the topology."""
        def listed(found):
            return "Nodes=" + ",".join(change([f"n{i}" for i in range(int(found[1]), int(found[2] or found[1]) + 1)]))

        for name in ("slurm.conf", "topology.conf"):
            self.replace(name, r"\bNodes=n\[?(\d)(?:-(\d)\])?", listed)
        if "Nodes=\n" in self.read("topology.conf"):
            self.write("topology.conf", "SwitchName=s1 Nodes=n[1-2]")

    def read(self, name):
        path = self.site.etc / name
        return path.read_text() if path.exists() else ""

    def new_node_line(self, name):
        return f"NodeName={name} NodeAddr=127.0.0.1 Port={self.site.spare_port} CPUs=4 RealMemory=8000"


@kind
def timers(edit):
    edit.set(*edit.pick([("KillWait", 5), ("MinJobAge", 600), ("SlurmdTimeout", 200), ("MessageTimeout", 20),
                         ("OverTimeLimit", 10), ("UnkillableStepTimeout", 180), ("CompleteWait", 4)]))


@kind
def scheduling(edit):
    edit.set(*edit.pick([("SchedulerParameters", "bf_continue,bf_window=2880,default_queue_depth=500"),
                         ("SchedulerType", "sched/builtin"), ("PriorityType", "priority/basic"),
                         ("PriorityWeightAge", 1000), ("DefMemPerCPU", 2000), ("MaxArraySize", 2),
                         ("MaxJobCount", 50000), ("EnforcePartLimits", "ALL"), ("FirstJobId", 5000)]))


@kind
def logging(edit):
    edit.set(*edit.pick([("SlurmctldDebug", "debug"), ("DebugFlags", "Backfill"), ("SlurmdDebug", "verbose"),
                         ("LogTimeFormat", "rfc5424"), ("PrivateData", "usage"), ("MailProg", "/bin/false")]))


@kind
def comment(edit):
    edit.append("# see the change log", edit.pick(["slurm.conf", "gres.conf", edit.site.nodes_file]))


@kind
def partition_added(edit):
    edit.append(f"PartitionName=new Nodes={edit.pick(['n1', 'ALL', 'n[2-3]'])} MaxTime=10 {edit.pick(['', 'Default=YES'])}")


@kind
def partition_limits(edit):
    edit.partition(edit.pick(list(PARTITIONS)), edit.pick([
        "MaxTime=5", "MaxNodes=1", "State=DOWN", "State=INACTIVE", "Hidden=YES", "PriorityTier=10", "AllowGroups=root",
        "OverSubscribe=FORCE:2", "OverSubscribe=EXCLUSIVE", "MaxMemPerNode=2000", "RootOnly=YES"]))


@kind
def partition_renamed(edit):
    edit.replace("slurm.conf", f"PartitionName={edit.pick(list(PARTITIONS))} ", "PartitionName=batch ")


@kind
def partition_deleted(edit):
    edit.replace("slurm.conf", f"^PartitionName={edit.pick(list(PARTITIONS))} .*", "")


@kind
def partition_loses_node(edit):
    edit.replace("slurm.conf", rf"^(PartitionName={edit.pick(list(PARTITIONS))}) Nodes=\S+", r"\1 Nodes=n2")


@kind
def partition_mistake(edit):
    edit.append(edit.pick(["PartitionName=new Nodes=n[1-9]", "PartitionName=new Nodes=n[1-", "PartitionName=gpu Nodes=n1",
                           "PartitionName=new Nodes=n1 MaxTime=soon", "PartitionName=new Nodes=n1 QOS=none_such",
                           "PartitionName=new Node=n1"]))


@kind
def preemption(edit):
    edit.set("PreemptType", edit.pick(["preempt/partition_prio", "preempt/partition_prio", None]))
    edit.set("PreemptMode", edit.pick(["REQUEUE", "CANCEL", "SUSPEND", "SUSPEND,GANG"]))


@kind
def node_added(edit):
    """One that sorts first moves the index of all others."""
    line = edit.new_node_line(edit.pick(["a1", "n4"])) + edit.pick(["", " State=FUTURE"])
    edit.replace(edit.site.nodes_file, "^NodeName=n1 ", line + "\nNodeName=n1 ")


@kind
def nodes_reordered(edit):
    edit.replace(edit.site.nodes_file, r"^(NodeName=n1 .*\n)(NodeName=n2 .*\n)(NodeName=n3 .*\n)", r"\3\2\1")


@kind
def node_removed(edit):
    gone = edit.pick(NODES)
    edit.node(gone, ".*", "")
    if edit.random.random() < 0.8:
        edit.relist(lambda names: [name for name in names if name != gone])


@kind
def node_renamed(edit):
    old = edit.pick(NODES)
    edit.node(old, old, "m1")
    edit.relist(lambda names: ["m1" if name == old else name for name in names])


@kind
def node_state(edit):
    name = edit.pick(NODES)
    state = edit.pick(["DOWN", "DRAIN", "FUTURE", None])
    if state:
        edit.node(name, "$", f" State={state} Reason=repair")
    else:
        edit.append(f"DownNodes={name} State=DOWN Reason=repair")


@kind
def node_twice(edit):
    edit.append(edit.new_node_line(edit.pick(NODES)), edit.site.nodes_file)


@kind
def node_labels(edit):
    edit.node(edit.pick(NODES), "Features=old", edit.pick(["Features=old,fast", "Features=new", "Features=old Weight=10"]))


@kind
def memory_lowered(edit):
    for name in edit.random.sample(NODES, edit.pick([1, 3])):
        edit.node(name, r"RealMemory=\d+", edit.pick(["RealMemory=6400", "RealMemory=16000", "RealMemory=60000", ""]))


@kind
def hardware_raised(edit):
    edit.node(edit.pick(NODES), r"RealMemory=\d+", edit.pick(["RealMemory=128000", "RealMemory=64000 TmpDisk=1000"]))


@kind
def overrides_dropped(edit):
    edit.set("SlurmdParameters", None)


@kind
def cores_changed(edit):
    edit.node(edit.pick(NODES), r"Sockets=.*ThreadsPerCore=1", edit.pick([
        "Sockets=2 CoresPerSocket=2", "Sockets=1 CoresPerSocket=8", "Sockets=2 CoresPerSocket=8", "CPUs=8",
        "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2"]))


@kind
def specialised(edit):
    edit.node(edit.pick(NODES), "$", edit.pick([" MemSpecLimit=50000", " MemSpecLimit=1000", " CoreSpecCount=1", " CpuSpecList=0"]))


@kind
def fewer_gpus(edit):
    count = edit.pick([1, 2, 3])
    edit.replace(edit.site.nodes_file, "gpu:a100:4", f"gpu:a100:{count}")
    if edit.random.random() < 0.7:
        edit.replace("gres.conf", r"gpu\[0-3\]", f"gpu[0-{count - 1}]")


@kind
def more_gpus(edit):
    edit.node(edit.pick(GPU_NODES), "gpu:a100:4", "gpu:a100:8")
    if edit.random.random() < 0.5:
        edit.replace("gres.conf", r"gpu\[0-3\]", "gpu[0-7]")


@kind
def gpu_type_renamed(edit):
    for name in edit.pick([[edit.site.nodes_file], ["gres.conf"], [edit.site.nodes_file, "gres.conf"]]):
        edit.replace(name, "a100", "h100")


@kind
def gres_count(edit):
    count = edit.pick([1, 2, 8])
    edit.replace(edit.site.nodes_file, "craynetwork:4", f"craynetwork:{count}")
    if edit.random.random() < 0.7:
        edit.replace("gres.conf", "Count=4", f"Count={count}")


@kind
def gres_removed(edit):
    edit.node(edit.pick(GPU_NODES), r"Gres=\S+", edit.pick(["", "Gres=gpu:a100:4", "Gres=craynetwork:4"]))


@kind
def gres_types(edit):
    edit.set("GresTypes", edit.pick([None, "gpu", "craynetwork", "gpu,craynetwork,nic"]))


@kind
def gres_conf_lost(edit):
    if edit.random.random() < 0.5:
        (edit.site.etc / "gres.conf").unlink()
    else:
        (edit.site.etc / "gres.conf").write_text("")


@kind
def gres_conf_mistake(edit):
    edit.replace("gres.conf", *edit.pick([
        (r"gpu\[0-3\]", "gpu[0-2]"), ("File=", "Flie="), (r"n\[1-2\] Name=gpu", "n1 Name=gpu"), (" File=", " Count=2 File="),
        (r" File=\S+", " Count=4"), (" Type=a100", ""), (r"gpu\[0-3\]", "gpu[0-3] Cores=0-99"), ("/dev/gpu", "/dev/nvidia"),
        (r"\Z", "Name=craynetwork Count=4 Flags=CountOnly\n")]))


@kind
def gres_conf_rewritten(edit):
    lines = edit.pick([
        [f"NodeName={node} Name=gpu Type=a100 File={{dev}}/gpu{i}" for node in GPU_NODES for i in range(4)],
        ["AutoDetect=off", "nodename=n[1-2] name=gpu type=A100 \\", "  file={dev}/gpu[0-3] Count=4 # four each"],
        ["NodeName=n[1-2] Name=gpu Type=a100 File={dev}/gpu[0-7]"]])
    edit.write("gpus.conf", "\n".join(lines))
    edit.replace("gres.conf", "^.*Name=gpu.*", f"Include {edit.site.etc}/gpus.conf")


@kind
def misspelt_key(edit):
    edit.append(edit.pick(["KilWait=3", "SchedulerParameter=defer", "<<<<<<< HEAD", "MaxJobCount 500"]),
                edit.pick(["slurm.conf", edit.site.nodes_file]))


@kind
def bad_value(edit):
    edit.set(*edit.pick([("KillWait", "soon"), ("SelectTypeParameters", "CR_Cores"), ("SchedulerType", "sched/backfil"),
                         ("Licenses", "cad:many"), ("DebugFlags", "Bakfill"), ("PriorityType", "multifactor"),
                         ("SlurmUser", "none_such"), ("AccountingStorageEnforce", "limit"), ("MaxJobCount", 0),
                         ("JobSubmitPlugins", "none_such"), ("PrologFlags", "Contian")]))


@kind
def include(edit):
    edit.append(f"Include {edit.site.etc}/extra.conf")
    if text := edit.pick(["MaxStepCount=100", "PartitionName=extra Nodes=n3", "Extra=1", None]):
        edit.write("extra.conf", text)


@kind
def cluster_renamed(edit):
    edit.set("ClusterName", edit.pick(["production", "LAB"]))


@kind
def selection(edit):
    edit.set("SelectTypeParameters", edit.pick(["CR_Core", "CR_CPU_Memory", "CR_Core_Memory,CR_LLN", "CR_Memory"]))
    if edit.random.random() < 0.3:
        edit.set("SelectType", "select/linear")
        edit.set("SelectTypeParameters", "CR_Memory")


@kind
def licences(edit):
    edit.set("Licenses", edit.pick([None, "cad:1", "cad:8,fem:2", "cae:8"]))


@kind
def state_moved(edit):
    (edit.site.dir / "new-state").mkdir()
    edit.set("StateSaveLocation", "{dir}/new-state")


@kind
def scripts(edit):
    edit.set(edit.pick(["Epilog", "Prolog", "PrologSlurmctld", "EpilogSlurmctld", "TaskProlog"]), "{dir}/epilog")


@kind
def job_submit(edit):
    edit.set("JobSubmitPlugins", "lua")
    good = "function slurm_job_submit() return slurm.SUCCESS end\nfunction slurm_job_modify() return slurm.SUCCESS end"
    if text := edit.pick([good, good, good.removesuffix("end"), None]):
        edit.write("job_submit.lua", text)


@kind
def cgroup_conf(edit):
    edit.append(edit.pick(["ConstrainCores=no", "ConstrainCore=yes"]), "cgroup.conf")


@kind
def topology_rearranged(edit):
    edit.write("topology.conf", edit.pick(["SwitchName=all Nodes=n[1-3]", TREE.replace("n[1-2]", "n2").replace("n3", "n1,n3")]))


@kind
def topology_mistake(edit):
    if text := edit.pick([TREE.replace("n3", "n9"), TREE.replace("s[1-2]", "s[1-3]"), TREE.replace("Switches", "Switch"), None]):
        edit.write("topology.conf", text)
    else:
        (edit.site.etc / "topology.conf").unlink()


@kind
def topology_list(edit):
    """From 25.05. Before that, the partition's key is unknown."""
    edit.partition("main", "Topology=tree")
    edit.write("topology.yaml", edit.pick(["[]", "- topology: tree\n  cluster_default: true\n  flat: true"]))


# These could take a test cluster off loopback, or are no keys of slurm.conf.
KEYS_LEFT_ALONE = r"Host|Addr|CommunicationParameters|AuthInfo|^[A-Z_]+$|\["


def other_value(edit, key, value):
    """Of the sort that the key has now, or for one that is not set, of the sort that its name suggests."""
    number = re.fullmatch(r"(\d+)( \w+)?", value)
    if key.endswith("Port"):
        return edit.site.spare_port
    if re.search(r"(Program|Prog|Prolog|Epilog|logSlurmctld)$", key):
        return "{dir}/epilog"
    if value.startswith("/") or re.search(r"(File|Dir|Loc|Config)$", key):
        return "{dir}/other"
    if number:
        return edit.pick([int(number[1]) * 2, int(number[1]) // 2, int(number[1]) + 1, 0, 1, 600])
    if value.lower() in ("yes", "no"):
        return "yes" if value.lower() == "no" else "no"
    return edit.pick([None, 1, 600, "yes", "none", re.sub("/.*", "/none", value)])


def random_key(edit):
    """Any key that this release prints."""
    printed = edit.site.scontrol("show config").split("\n\n")[0]
    settings = {key: value for key, value in re.findall(r"^(\S+) += (.*)", printed, re.M) if not re.search(KEYS_LEFT_ALONE, key)}
    key = edit.pick(sorted(settings))
    edit.set(key, other_value(edit, key, settings[key]))


def qos_added(edit):
    edit.site.sacctmgr(f"add qos fresh {edit.pick(['', 'MaxWall=10', 'MaxTRESPerJob=cpu=1', 'GrpTRES=cpu=100'])}")
    if edit.random.random() < 0.5:
        edit.append("PartitionName=new Nodes=n2 QOS=fresh")
    else:
        edit.partition(edit.pick(["main", "gpu"]), "QOS=fresh")


def qos_deleted(edit):
    edit.site.sacctmgr(f"delete qos {edit.pick(['brief', 'spare'])}")


def tres_changed(edit):
    edit.set("AccountingStorageTRES", edit.pick(["gres/gpu", "gres/gpu,gres/gpu:a100,license/cad", "gres/gpu:a100"]))


def budget_given(edit):
    edit.site.sacctmgr(f"modify qos spare set MaxTRESMinsPerJob=cpu={edit.pick([1, 100000])}")
    edit.partition(edit.pick(["main", "gpu"]), "QOS=spare")


def partition_command(edit):
    name = edit.pick(list(PARTITIONS))
    return edit.pick([*(f"update PartitionName={name} {words}" for words in (
        "MaxTime=5", "MaxTime=600", "State=DOWN", "Nodes=n2", "MaxNodes=1", "PriorityTier=5", "MaxMemPerNode=2000")),
                      f"delete PartitionName={name}", "create PartitionName=new Nodes=n[1-2]"])


def node_command(edit):
    return f"update NodeName={edit.pick(NODES)} " + edit.pick([
        "State=DOWN Reason=repair", "State=DRAIN Reason=repair", "Weight=5", "Comment=new", "State=FUTURE",
        "AvailableFeatures=new ActiveFeatures=new", "AvailableFeatures=old,new", "Gres=gpu:a100:0"])


def other_command(edit):
    job = edit.pick(edit.site.run("squeue", "-h", "-o", "%A").split())
    return edit.pick([f"update JobId={job} TimeLimit=90", f"update JobId={job} Partition=short", f"requeue {job}",
                      f"suspend {job}", "setdebug verbose", "setdebugflags +Backfill",
                      "create reservation StartTime=now+1day Duration=60 Users=root Nodes=n1"])


def shrunk_job(site):
    faults.shrink_gpu_job(site)


def released_job(site):
    site.job("-w n3 --mem=100")
    job = site.job("-w n3 -c2 --mem=100")
    site.scontrol(f"suspend {job}")
    site.scontrol(f"release {job}")


def partition_made_at_run_time(site):
    site.scontrol("create PartitionName=urgent Nodes=n3")
    site.job("-p urgent --mem=100")


def by_name(*functions):
    return {function.__name__: function for function in functions}


# What has happened to the cluster makes a harmless edit harmful.
PASTS = by_name(shrunk_job, released_job, partition_made_at_run_time)
BYSTANDERS = (timers, logging, comment)
OF_DATABASE = by_name(qos_added, qos_deleted, tres_changed, budget_given)
COMMANDS = by_name(partition_command, node_command, other_command)
EDITS = KINDS | OF_DATABASE | by_name(random_key)
ALL = [*KINDS, *PASTS, *[*OF_DATABASE] * 2, *[*COMMANDS] * 4, *["random_key"] * 30]
