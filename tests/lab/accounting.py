"""Lab clusters with MariaDB and slurmdbd, and memory cgroups if the machine gives them."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import Unavailable
from .cluster import PATH, RELEASE, Cluster, end_process, needs_plugins, reserve_ports, wait_for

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


@dataclass(frozen=True)
class Database:
    port: int
    password: str


@contextlib.contextmanager
def mariadb():
    """A private server, which several clusters can share."""
    if reason := missing_for_database():
        raise Unavailable(reason)
    needs_plugins("accounting_storage_mysql")
    with tempfile.TemporaryDirectory(prefix="sledger-") as folder, reserve_ports() as guard:
        database, log = Database(guard.getsockname()[1] + 1, secrets.token_hex(8)), Path(folder, "log")
        # MariaDB removes every temporary table in its tmpdir when it starts, also those of others.
        options = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--user=root",
                   "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=16M", "--innodb-file-per-table=0",
                   "--innodb-doublewrite=0", "--debug-no-sync"]
        Path(folder, "grants.sql").write_text(f"GRANT ALL ON *.* TO slurm@'127.0.0.1' IDENTIFIED BY '{database.password}';\n")
        with open(log, "w") as output:
            how = {"env": os.environ | {"PATH": PATH}, "stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            assert subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], **how).returncode == 0, log.read_text()
            server = subprocess.Popen(["mariadbd", *options, f"--socket={folder}/socket", f"--port={database.port}",
                                       "--bind-address=127.0.0.1", "--skip-name-resolve", "--max-connections=1000",
                                       f"--init-file={folder}/grants.sql"], start_new_session=True, **how)
        try:
            wait_for("MariaDB", lambda: "ready for connections" in log.read_text(), 90)
            yield database
        finally:
            end_process(server, signal.SIGKILL)


class DatabaseCluster(Cluster):
    """With a slurmdbd of its own, and a MariaDB too unless it is given one."""

    def __init__(self, database=None, **settings):
        self.database = database
        self.database_name = f"slurm_{secrets.token_hex(6)}"
        self.dbd_environment = ()
        self.own_server = contextlib.ExitStack()
        super().__init__(**settings)
        self.dbd_port = self.spare_port - 1
        self.settings |= {"AccountingStorageType": "accounting_storage/slurmdbd", "AccountingStorageHost": "localhost",
                          "AccountingStoragePort": self.dbd_port, "AccountingStoragePass": "{dir}/munge.sock"}

    def write_dbd_config(self):
        self.write("slurmdbd.conf", "\n".join(f"{key}={value}" for key, value in {
            "AuthInfo": "socket={dir}/munge.sock", "DbdHost": self.host, "DbdPort": self.dbd_port, "SlurmUser": "root",
            "CommunicationParameters": "NoInAddrAny", "LogFile": "{dir}/slurmdbd.log", "PidFile": "{dir}/slurmdbd.pid",
            "StorageType": "accounting_storage/mysql", "StorageHost": "127.0.0.1", "StoragePort": self.database.port,
            "StorageLoc": self.database_name, "StorageUser": "slurm", "StoragePass": self.database.password}.items()), 0o600)

    def start_slurmdbd(self, *environment):
        self.dbd_environment = environment or self.dbd_environment
        process = self.spawn("slurmdbd", "env", *self.dbd_environment, "slurmdbd", "-D")
        wait_for("slurmdbd", lambda: process.poll() is not None or self.attempt("sacctmgr", "-n", "show", "cluster").returncode == 0, 90)
        output = (self.dir / "slurmdbd.out").read_text()
        if process.poll() is not None and "allowed number of columns (=0)" in output:
            spare = os.environ.get("SLEDGER_SPARE_LIBRARIES")
            if self.dbd_environment or not spare:
                raise Unavailable("this MariaDB client library refuses every query of slurmdbd")
            self.start_slurmdbd(f"LD_LIBRARY_PATH={spare}")
        else:
            assert process.poll() is None, output

    def prepare(self):
        self.database = self.database or self.own_server.enter_context(mariadb())
        super().prepare()
        self.write_dbd_config()
        self.start_slurmdbd()

    def __exit__(self, *failure):
        with self.own_server:
            super().__exit__(*failure)


class AccountingCluster(DatabaseCluster):
    """One node that gathers what its jobs use."""

    def __init__(self, cgroups=False, **settings):
        # The cgroups are named after the node, and belong to the whole machine.
        self.name = f"acct{secrets.token_hex(3)}x"
        self.cgroups = cgroups
        contained = {"ProctrackType": "proctrack/cgroup", "TaskPlugin": "task/cgroup", "PrologFlags": "Contain"}
        super().__init__(nodes={self.name: "Sockets=1 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=8000"},
                         gres_conf="", GresTypes=None, DefMemPerCPU=100, **(contained if cgroups else {}), **settings)
        self.settings |= {"JobAcctGatherType": "jobacct_gather/linux", "JobAcctGatherFrequency": "task=1"}

    def write_config(self):
        super().write_config()
        if self.cgroups:
            self.write("cgroup.conf", "ConstrainRAMSpace=yes\nConstrainSwapSpace=yes"
                       + "\nCgroupPlugin=cgroup/v1" * (RELEASE >= 2205))

    def start_node(self, name, *options):
        if self.cgroups and "MULTIPLE_SLURMD" not in self.scontrol("show config"):
            raise Unavailable("without --enable-multiple-slurmd, slurmd would share its cgroups with any other on this machine")
        super().start_node(name, *options)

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
