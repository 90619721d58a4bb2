"""A lab cluster with its own MariaDB and slurmdbd, and memory cgroups if the machine gives them."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from . import Unavailable
from .cluster import PATH, RELEASE, Cluster, wait_for

CGROUPS = Path("/sys/fs/cgroup")


def missing_for_database():
    """Why there can be no such cluster here, or None."""
    for program in ("mariadbd", "mariadb-install-db", "slurmdbd"):
        if not shutil.which(program, path=PATH):
            return f"{program} is not installed"
    return None if os.geteuid() == 0 else "slurmdbd and cgroups need root"


def has_cgroups():
    """Under cgroup v2, slurmd would ask the machine's systemd for a scope."""
    return all(os.access(CGROUPS / controller / "tasks", os.W_OK) for controller in ("memory", "freezer"))


class AccountingCluster(Cluster):
    def __init__(self, cgroups=False, **settings):
        # The cgroups are named after the node, and belong to the whole machine.
        self.name = f"acct{secrets.token_hex(3)}x"
        self.cgroups = cgroups
        contained = {"ProctrackType": "proctrack/cgroup", "TaskPlugin": "task/cgroup", "PrologFlags": "Contain"}
        super().__init__(nodes={self.name: "Sockets=1 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=8000"},
                         gres_conf="", GresTypes=None, DefMemPerCPU=100, **(contained if cgroups else {}), **settings)
        self.database_port, self.dbd_port = self.port + 10, self.port + 11
        self.settings |= {"AccountingStorageType": "accounting_storage/slurmdbd", "AccountingStorageHost": "localhost",
                          "AccountingStoragePort": self.dbd_port, "AccountingStoragePass": "{dir}/munge.sock",
                          "JobAcctGatherType": "jobacct_gather/linux", "JobAcctGatherFrequency": "task=1"}

    def write_config(self):
        super().write_config()
        if self.cgroups:
            self.write("cgroup.conf", "ConstrainRAMSpace=yes\nConstrainSwapSpace=yes"
                       + "\nCgroupPlugin=cgroup/v1" * (RELEASE >= 2205))
        self.write("slurmdbd.conf", "\n".join(f"{key}={value}" for key, value in {
            "AuthInfo": "socket={dir}/munge.sock", "DbdHost": self.host, "DbdPort": self.dbd_port, "SlurmUser": "root",
            "CommunicationParameters": "NoInAddrAny", "LogFile": "{dir}/slurmdbd.log", "PidFile": "{dir}/slurmdbd.pid",
            "StorageType": "accounting_storage/mysql", "StorageHost": "127.0.0.1", "StoragePort": self.database_port,
            "StorageUser": "slurm", "StoragePass": self.name}.items()), 0o600)

    def start_mariadb(self):
        # MariaDB removes every temporary table in its tmpdir when it starts, also those of others.
        options = ["--no-defaults", f"--datadir={self.dir}/mariadb", f"--tmpdir={self.dir}", "--user=root",
                   "--innodb-flush-log-at-trx-commit=0"]
        self.run("mariadb-install-db", *options, "--skip-test-db")
        grants = self.write("grants.sql", f"GRANT ALL ON slurm_acct_db.* TO slurm@'127.0.0.1' IDENTIFIED BY '{self.name}';")
        self.spawn("mariadb", "mariadbd", *options, f"--socket={self.dir}/mariadb.sock", f"--port={self.database_port}",
                   "--bind-address=127.0.0.1", "--skip-name-resolve", f"--init-file={grants}")
        wait_for("MariaDB", lambda: "ready for connections" in (self.dir / "mariadb.out").read_text(), 90)

    def start_slurmdbd(self, *environment):
        self.spawn("slurmdbd", "env", *environment, "slurmdbd", "-D")
        process = self.processes["slurmdbd"]
        wait_for("slurmdbd", lambda: process.poll() is not None or self.attempt("sacctmgr", "-n", "show", "cluster").returncode == 0, 90)
        output = (self.dir / "slurmdbd.out").read_text()
        if process.poll() is not None and "allowed number of columns (=0)" in output:
            spare = os.environ.get("SLEDGER_SPARE_LIBRARIES")
            if environment or not spare:
                raise Unavailable("this MariaDB client library refuses every query of slurmdbd")
            self.start_slurmdbd(f"LD_LIBRARY_PATH={spare}")
        else:
            assert process.poll() is None, output

    def prepare(self):
        super().prepare()
        self.start_mariadb()
        self.start_slurmdbd()

    def stored(self, job, field="State"):
        return self.attempt("sacct", "-n", "-P", "-j", job, "-o", field).stdout.split("\n")[:-1]

    def wait_stored(self, *jobs):
        for job in jobs:
            wait_for(f"the record of job {job}", lambda: (ends := self.stored(job, "End")) and "Unknown" not in ends, 90, 0.5)

    def __exit__(self, *failure):
        try:
            super().__exit__(*failure)
        finally:
            for top in CGROUPS.glob(f"*/slurm_{self.name}"):
                for folder, _, _ in os.walk(top, topdown=False):
                    with contextlib.suppress(OSError):
                        os.rmdir(folder)
