"""A lab cluster that enforces limits, and what scontrol shows of its licences, associations and QOS."""

import functools
import pwd
import re
from typing import NamedTuple

from .accounting import DatabaseCluster
from .cluster import wait_for

ENFORCED = {"AccountingStorageEnforce": "associations,limits,qos", "PriorityType": "priority/multifactor"}
RUN_MINUTES = "run_minutes/"
COUNTS = {"Jobs": "jobs", "JobsAccrue": "accruing", "SubmitJobs": "submitted"}
TRES_LISTS = {"TRES": "", "TRESRunMins": RUN_MINUTES}


class Subject(NamedTuple):
    """A licence, an association, a QOS, or the part of a QOS that one account or user has, as findings name them."""
    scope: str
    name: str

    def __str__(self):
        return f"{self.scope} {self.name}"


def license(name):
    return Subject("license", name)


def association(account, user=None, partition=None):
    return Subject("association", "/".join(filter(None, [account, user, partition])))


def qos(name, account=None, user=None):
    return Subject("qos", name + (f"/account={account}" if account else f"/user={user}" if user else ""))


@functools.lru_cache(maxsize=4096)
def amounts_in(text, prefix, suffix=""):
    """{resource: used}, without zeros, from fields such as GrpJobs=N(2) and MaxTRESPU=cpu=8(1),mem=N(0)."""
    amounts = {}
    for field, value in re.findall(rf"\b{prefix}(\w+?){suffix}=(\S*)", text):
        if field in COUNTS:
            amounts |= {COUNTS[field]: int(used) for used in re.findall(r"\((\d+)\)", value)}
        elif field in TRES_LISTS:
            amounts |= {TRES_LISTS[field] + name: int(used) for name, used in re.findall(r"([^,=]+)=\w+\((\d+)\)", value)}
    return {resource: used for resource, used in amounts.items() if used}


def parse_usage(text):
    """{subject: {resource: used}}, from `scontrol -o show` of assoc_mgr and licenses."""
    usage = {}
    for line in text.splitlines():
        if found := re.match(r"LicenseName=(\S+) .*? Used=(\d+)", line):
            usage[license(found[1])] = {"license": int(found[2])} if int(found[2]) else {}
        elif found := re.match(r"ClusterName=\S+ Account=(\S+) UserName=([^ (]*)\S* Partition=(\S*) ", line):
            usage[association(*found.groups())] = amounts_in(line[line.index(" GrpJobs="):], "Grp")
        elif found := re.match(r"QOS=([^(]+)\(\d+\)(.*?) Account Limits(.*) User Limits(.*)", line):
            name, total, accounts, users = found.groups()
            usage[qos(name)] = amounts_in(total[total.index(" GrpJobs="):], "Grp")
            for account, fields in re.findall(r"(\S+)=\{(.*?)\}", accounts):
                usage[qos(name, account=account)] = amounts_in(fields, "Max", "PA")
            for user, fields in re.findall(r"(\S+)=\{(.*?)\}", users):
                usage[qos(name, user=pwd.getpwuid(int(re.search(r"(\d+)\)?$", user)[1])).pw_name)] = amounts_in(fields, "Max", "PU")
    return usage


class LimitsCluster(DatabaseCluster):
    """`accounts` are sacctmgr commands, run before slurmctld starts."""

    def __init__(self, accounts=(), **settings):
        self.accounts = accounts
        super().__init__(**ENFORCED | settings)

    def prepare(self):
        super().prepare()
        self.sacctmgr("add cluster lab", *self.accounts)

    def sacctmgr(self, *commands):
        for command in commands:
            self.run("sacctmgr", "-i", *command.split())


def usage_of(cluster):
    """On any cluster: without slurmdbd there are only licences, and asking for more crashes 23.11."""
    entities = [["licenses"]] + [["assoc_mgr", "flags=assoc,qos"]] * isinstance(cluster, DatabaseCluster)
    return parse_usage("".join(cluster.attempt("scontrol", "-o", "show", *what).stdout for what in entities))


def used(cluster, subject, resource):
    return usage_of(cluster)[subject].get(resource, 0)


def wait_used(cluster, subject, resource, amount):
    wait_for(f"{amount} {resource} in {subject}", lambda: usage_of(cluster).get(subject, {}).get(resource, 0) == amount)
