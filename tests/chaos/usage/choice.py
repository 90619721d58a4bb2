"""The next operation, at random among those that the cluster's state allows. Nothing is avoided."""

import itertools
import random

from lab.cluster import RELEASE

from ..script import Operation
from .census import NO_VALUE, RUNNING, SUSPENDED
from .site import NODES, PARTITION_QOS, USERS

WEIGHTS = {
    "submit": 9, "allocate": 7, "submit_array": 3, "submit_hetjob": 1.2, "submit_brief": 1.5, "submit_expansion": 0.7,
    "preempt": 1, "cancel": 8, "cancel_slowly": 1.5, "cancel_whole": 1, "requeue": 2.5, "requeue_slowly": 1.5,
    "requeue_finished": 0.7, "cancel_requeued": 4, "hold": 2, "release": 3, "suspend": 2.5, "resume": 3, "time_limit": 3,
    "change_licenses": 2, "change_pending": 5, "shrink": 2, "expand": 4, "fail_node": 0.6, "return_node": 8,
    "add_user": 1.2, "delete_user": 1, "add_account": 0.5, "delete_account": 0.5, "move_account": 0.8, "set_limit": 2.5,
    "add_qos": 0.4, "delete_qos": 0.5, "usage_factor": 0.4, "reset_usage": 0.4, "remote_count": 0.5,
    "partition_qos": 0.4, "reserve_licenses": 0.6, "end_reservation": 0.8, "stop_slurmdbd": 0.3, "start_slurmdbd": 8,
    "reconfigure": 2, "license_count": 0.4, "restart": 0.5, "kill_9": 0.3}
RECOUNTS = ("reconfigure", "license_count", "restart", "kill_9")
SACCTMGR = ("add_user", "delete_user", "add_account", "delete_account", "move_account", "set_limit", "add_qos", "delete_qos",
            "usage_factor", "reset_usage", "remote_count")
# These follow a fault before sledger has had time to judge it, and have nothing to do with it.
BYSTANDERS = ("bystander_job", "bystander_qos", "bystander_partition", "bystander_account")
CROWD = 10  # live records
ACCOUNT_LIMITS = {"GrpJobs": (3, 8), "GrpSubmitJobs": (8, 30), "GrpJobsAccrue": (1, 5), "MaxJobsAccrue": (1, 3),
                  "GrpTRES=cpu": (6, 20), "GrpTRES=node": (1, 3), "GrpTRESRunMins=cpu": (300, 2000), "MaxSubmitJobs": (4, 20)}
QOS_LIMITS = {"GrpJobs": (2, 8), "MaxJobsPerUser": (2, 5), "MaxSubmitJobsPerAccount": (6, 20), "MaxJobsAccruePerUser": (1, 4),
              "MaxTRESPerUser=cpu": (6, 16), "GrpTRES=gres/gpu": (2, 8)}


class Chooser:
    def __init__(self, seed, site, oracle, driver):
        self.random, self.site, self.oracle, self.driver = random.Random(seed), site, oracle, driver
        self.pick, self.between = self.random.choice, self.random.randint
        self.names = (f"j{number}" for number in itertools.count(1))
        self.expansions = set()

    def chance(self, share):
        return self.random.random() < share

    def next(self):
        crowded = sum(job.live for job in self.oracle.census.jobs.values()) / CROWD
        weights = {kind: weight * (crowded ** 2 if kind in ("cancel", "cancel_whole") else 1)
                   for kind, weight in WEIGHTS.items() if self.driver.has_slurmdbd or kind not in SACCTMGR}
        while True:
            kind = self.random.choices(list(weights), list(weights.values()))[0]
            if command := getattr(self, kind)():
                return Operation(kind, command)

    def bystander(self):
        """Half the time, an operation for the moment after a fault."""
        kind = self.pick(BYSTANDERS if self.driver.has_slurmdbd else ("bystander_job", "bystander_partition"))
        return Operation(kind, getattr(self, kind)()) if self.chance(0.5) else None

    def bystander_job(self):
        """Of the size of another job, which may be the culprit."""
        _, model = self.job(lambda job: "cpu" in job.amounts)
        return f"as bin salloc -J {next(self.names)} --no-shell -A aloof -q idle -t 30 -I5 -n{model.amounts['cpu'] if model else 1}"

    def bystander_qos(self):
        """Its only job has ended when it is deleted."""
        name = next(self.names)
        return ("sacctmgr -i add qos passing; sacctmgr -i modify account aloof set qos+=passing; "
                f"as bin sbatch -J {name} -o /dev/null -H -A aloof -q passing --wrap true; scancel --name={name}; sacctmgr -i delete qos passing"
                if "passing" not in self.oracle.census.qos else "sacctmgr -i delete qos passing")

    def bystander_partition(self):
        return f"scontrol update PartitionName=unused QOS={self.pick(['short', 'wide', 'normal', ''])}"

    def bystander_account(self):
        return "sacctmgr -i add account passing parent=aloof; sacctmgr -i delete account passing"

    def job(self, suits):
        """A job that suits, as a script names it, and its record."""
        jobs = [job for job in self.oracle.census.jobs.values() if suits(job)]
        if not jobs:
            return None, None
        job = self.pick(jobs)
        if job.hetjob:
            return f"${job.name}+{job.id - job.hetjob}", job
        if job.tasks and self.chance(0.5):
            return f"${job.name}_{job.tasks.replace('-', ',').replace('%', ',').split(',')[0]}", job
        return f"${job.name}" + (f"_{job.task}" if job.array and job.task != NO_VALUE else ""), job

    def on_job(self, suits, command):
        name, _ = self.job(suits)
        return name and command.replace("JOB", name)

    def user_associations(self):
        return sorted(subject.name.split("/") for subject, _ in self.oracle.census.associations.values()
                      if "/" in subject.name and subject.name != "root/root" and not subject.name.startswith(("aloof", "passing")))

    def accounts(self):
        return sorted(subject.name for subject, _ in self.oracle.census.associations.values()
                      if "/" not in subject.name and subject.name not in ("root", "aloof", "passing"))

    def some(self, names, several):
        return ",".join(self.random.sample(names, self.between(2, min(3, len(names))) if self.chance(several) else 1))

    def some_qos(self):
        extra = ["extra"] * ("extra" in self.oracle.census.qos)
        return self.some(["normal", "high", "low", "over", "short", *extra], 0.15 * (RELEASE >= 2411))

    def some_licenses(self):
        joint = "|" if RELEASE >= 2505 and self.chance(0.2) else ","
        return joint.join(name + self.pick(["", ":1", ":2"]) for name in self.some(["foo", "bar", "far@flex"], 0.3).split(","))

    def request(self, account):
        options = [f"-A {account}", f"-t {self.pick([10, 30, 100, 0])}" * self.chance(0.7), f"-q {self.some_qos()}" * self.chance(0.5),
                   f"-p {self.some(list(PARTITION_QOS), 0.25)}" * self.chance(0.6), f"-L {self.some_licenses()}" * self.chance(0.35),
                   self.pick(["-n1", "-n1", "-n2", "-n1 -c3", "-N2 -n2", "-N2 -n4 -k", "-N3 -n3 -k"]),
                   self.pick(["--gres=gpu:1", "--gres=gpu:a100:2", "--mem=1500", "--mem=2G"]) * self.chance(0.35)]
        return " ".join(filter(None, options))

    def waits(self):
        name, _ = self.job(lambda job: job.live and not job.hetjob and not job.array)
        return self.pick([" -H", f" --begin=now+{self.pick([3, 600])}", f" -d afterany:{name}" if name else ""]) * self.chance(0.3)

    def submission(self, program, options, script="exec sleep 3000"):
        account, user, *_ = self.pick(self.user_associations())
        start = f"as {user} " * (user != "root") + f"{program} -J {next(self.names)} "
        if program == "salloc":
            return f"{start}--no-shell -I {options(account)}"
        return f"{start}-o /dev/null {options(account)} --wrap '{script}'"

    def submit(self):
        return self.submission("sbatch", lambda account: self.request(account) + self.waits())

    def allocate(self):
        return self.submission("salloc", self.request)

    def submit_brief(self):
        return self.submission("sbatch", self.request, self.pick(["true", "false", "sleep 2"]))

    def submit_array(self):
        tasks = self.pick(["1-2", "1-3", "1-6%2", "0-12:3%1", "1-20%1"])
        return self.submission("sbatch", lambda account: f"-a {tasks} {self.request(account)}{self.waits()}")

    def submit_hetjob(self):
        name = f"-J {next(self.names)}"
        return self.submission("sbatch", lambda account: f"{name} {self.request(account)}{self.waits()} : {name} {self.request(account)}")

    def preempt(self):
        return self.site.preemption != "off" and self.submission("sbatch", lambda account: f"-A {account} -q high -N1 -n15")

    def submit_expansion(self):
        name, job = self.job(lambda job: job.state == RUNNING and not job.uid and not job.array and not job.hetjob)
        if not name:
            return None
        self.expansions.add(new := next(self.names))
        licenses = f" -L {self.some_licenses()}" * self.chance(0.5)
        return f"salloc -J {new} --no-shell -I -A {job.account} -q {job.qos} -p {job.partition} -n1{licenses} -d expand:{name}"

    def expand(self):
        return self.on_job(lambda job: job.name in self.expansions and job.state == RUNNING, "scontrol update JobId=JOB NumNodes=0")

    def cancel(self):
        return self.on_job(lambda job: job.live, "scancel JOB")

    def cancel_slowly(self):
        return self.on_job(lambda job: job.active, "slow epilog JOB; scancel JOB")

    def cancel_whole(self):
        _, job = self.job(lambda job: job.live and (job.array or job.hetjob))
        return job and f"scancel ${job.name}"

    def cancel_requeued(self):
        return self.on_job(lambda job: job.pending and job.completing, "scancel JOB")

    def requeue_word(self):
        return self.pick(["requeue", "requeue", "requeuehold"])

    def requeue(self):
        return self.on_job(lambda job: job.active and job.batch, f"scontrol {self.requeue_word()} JOB")

    def requeue_slowly(self):
        return self.on_job(lambda job: job.active and job.batch, f"slow epilog JOB; scontrol {self.requeue_word()} JOB")

    def requeue_finished(self):
        return self.on_job(lambda job: not job.live and job.batch, f"scontrol {self.requeue_word()} JOB")

    def hold(self):
        return self.on_job(lambda job: job.live and job.has_priority and (job.pending or self.chance(0.2)), "scontrol hold JOB")

    def release(self):
        return self.on_job(lambda job: job.live and not job.has_priority, "scontrol release JOB")

    def suspend(self):
        return self.on_job(lambda job: job.state == RUNNING, "scontrol suspend JOB")

    def resume(self):
        return self.on_job(lambda job: job.state == SUSPENDED, "scontrol resume JOB")

    def time_limit(self):
        return self.on_job(lambda job: job.live, f"scontrol update JobId=JOB TimeLimit={self.pick([10, 20, 60, 200])}")

    def change_licenses(self):
        return self.on_job(lambda job: job.live, f"scontrol update JobId=JOB Licenses={self.some_licenses() * self.chance(0.8)}")

    def change_pending(self):
        name, job = self.job(lambda job: job.pending)
        other, _ = self.job(lambda other: other.live and other != job and not other.hetjob and not other.array)
        changes = [f"QOS={self.some_qos()}", f"Account={self.pick(self.accounts())}", f"Partition={self.some(list(PARTITION_QOS), 0.4)}",
                   f"StartTime=now+{self.pick([0, 600])}", f"Dependency={f'afterany:{other}' if other and self.chance(0.5) else ''}",
                   "ResetAccrueTime", f"ArrayTaskThrottle={self.between(0, 3)}" if job and job.tasks else "MinMemoryNode=500"]
        return name and f"scontrol update JobId={name} {self.pick(changes)}"

    def shrink(self):
        name, job = self.job(lambda job: job.state == RUNNING and len(job.node_names) > 1)
        return name and f"scontrol update JobId={name} NumNodes={len(job.node_names) - 1}"

    def fail_node(self):
        return not self.driver.failed_nodes and f"scontrol update NodeName={self.pick(NODES)} State=DOWN Reason=failed"

    def return_node(self):
        return self.driver.failed_nodes and f"scontrol update NodeName={min(self.driver.failed_nodes)} State=RESUME"

    def add_user(self):
        partition = f" partition={self.pick(list(PARTITION_QOS))}" * self.chance(0.3)
        return f"sacctmgr -i add user {self.pick(USERS)} account={self.pick(self.accounts())}{partition}"

    def delete_user(self):
        if len(associations := self.user_associations()) < 6:
            return None
        account, user, *partition = self.pick(associations)
        return f"sacctmgr -i delete user {user} account={account}" + "".join(f" partition={name}" for name in partition)

    def add_account(self):
        return "guests" not in self.accounts() and (f"sacctmgr -i add account guests parent={self.pick(self.accounts())}; "
                                                    f"sacctmgr -i add user {self.pick(USERS)} account=guests")

    def delete_account(self):
        return "guests" in self.accounts() and "sacctmgr -i delete account guests"

    def move_account(self):
        return f"sacctmgr -i modify account {self.pick(['lasers', 'optics', 'biology'])} set parent={self.pick(['science', 'physics', 'arts'])}"

    def set_limit(self):
        what, names, limits = self.pick([("account", self.accounts(), ACCOUNT_LIMITS), ("qos", sorted(set(self.oracle.census.qos) - {"passing"}), QOS_LIMITS)])
        limit = self.pick(list(limits))
        return f"sacctmgr -i modify {what} {self.pick(names)} set {limit}={self.between(*limits[limit]) if self.chance(0.6) else -1}"

    def add_qos(self):
        return "extra" not in self.oracle.census.qos and ("sacctmgr -i add qos extra Priority=3; "
                                                          "sacctmgr -i modify account science,arts set qos+=extra")

    def delete_qos(self):
        return "extra" in self.oracle.census.qos and "sacctmgr -i delete qos extra"

    def usage_factor(self):
        return f"sacctmgr -i modify qos {self.pick(['low', 'over'])} set UsageFactor={self.pick([0.5, 1, 2])}"

    def reset_usage(self):
        return f"sacctmgr -i modify {self.pick(['qos normal', 'account ' + self.pick(self.accounts())])} set RawUsage=0"

    def remote_count(self):
        return f"sacctmgr -i modify resource far set count={self.pick([8, 12, 16])}"

    def partition_qos(self):
        return f"scontrol update PartitionName={self.pick(['short', 'wide'])} QOS={self.pick(['short', 'wide', ''])}"

    def reserve_licenses(self):
        return not self.driver.has_reservation and ("scontrol create reservation ReservationName=kept StartTime=now Duration=60 "
                                                    f"Users=root Flags=LICENSE_ONLY Licenses={self.pick(['foo:2', 'bar:1'])}")

    def end_reservation(self):
        if self.driver.has_reservation and self.chance(0.6):
            return f"salloc -J {next(self.names)} --no-shell -I -A arts --reservation=kept -L {self.pick(['foo', 'bar'])}"
        return self.driver.has_reservation and "scontrol delete ReservationName=kept"

    def stop_slurmdbd(self):
        return self.driver.has_slurmdbd and "stop slurmdbd"

    def start_slurmdbd(self):
        return not self.driver.has_slurmdbd and "start slurmdbd"

    def reconfigure(self):
        return "scontrol reconfigure"

    def license_count(self):
        return f"configure Licenses={self.pick(['foo:6,bar:3', 'foo:3,bar:3', 'foo:8,bar:4', 'foo:6'])}; scontrol reconfigure"

    def restart(self):
        return "restart slurmctld"

    def kill_9(self):
        return "restart slurmctld -9"
