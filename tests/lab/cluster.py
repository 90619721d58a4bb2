"""A throwaway Slurm cluster on loopback, with its own munged, ports and folder."""

import contextlib
import os
import pwd
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from . import Unavailable
from .offline import BUILD

# As in the build: the Slurm that is named, or else the one whose scontrol is on the path.
SLURM_PREFIX = Path(os.environ.get("SLURM_PREFIX") or Path(shutil.which("scontrol") or "/usr/bin/scontrol").resolve().parents[1])
PATH = f"{SLURM_PREFIX}/sbin:{SLURM_PREFIX}/bin:{os.environ['PATH']}:/usr/local/sbin:/usr/sbin:/sbin"
PORTS_PER_CLUSTER = 20
CLOCK_TICK_SECONDS = 0.02  # time(), which Slurm reads, lags by a tick of the kernel
HARDWARE = "Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=64000"
GRES = "gpu:a100:4,craynetwork:4"
GRES_CONF = "Name=gpu Type=a100 File={dev}/gpu[0-3]\nName=craynetwork Count=4 Flags=CountOnly"


def slurm_release():
    """2205 for Slurm 22.05."""
    text = subprocess.check_output([shutil.which("slurmctld", path=PATH), "-V"], text=True)
    return int("".join(re.search(r"(\d\d)\.(\d\d)", text).groups()))


RELEASE = slurm_release()


def plugins(pattern):
    return [path for folder in ("lib*/slurm", "lib/*/slurm-wlm") for path in SLURM_PREFIX.glob(f"{folder}/{pattern}.so")]


def needs_plugins(*names):
    """Slurm's build leaves out those whose libraries it does not find."""
    for name in names:
        if not plugins(name):
            raise Unavailable(f"this Slurm was built without {name}")


def wait_for(what, look, seconds=30, pause=0.1):
    """Returns the first true result of look()."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"no {what} within {seconds} s")
        time.sleep(pause)
    return seen


def next_second():
    """Slurm's times are whole seconds, so they cannot order two events that fall in the same one."""
    time.sleep(1 - time.time() % 1 + CLOCK_TICK_SECONDS)


def reserve_ports():
    """A bound socket that stands for the block of ports after it, so clusters can run at once."""
    for first in random.sample(range(20000, 32000, PORTS_PER_CLUSTER), 200):
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            block = [stack.enter_context(socket.socket()) for _ in range(PORTS_PER_CLUSTER)]
            for offset, reserved in enumerate(block):
                reserved.bind(("127.0.0.1", first + offset))
            return block[0].dup()
    raise OSError("no block of loopback ports is free")


def end_process(process, how=signal.SIGTERM, seconds=30):
    # Sent later, SIGCONT can cancel the stop that LeakSanitizer waits for at exit, and hang it.
    process.send_signal(signal.SIGCONT)
    process.send_signal(how)
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()


class Cluster:
    """`nodes` is a count or {name: hardware}; a node with State= or in `absent` gets no slurmd.
    In every text, {dir} is the cluster's folder and {dev} holds eight fake devices."""

    def __init__(self, nodes=2, gres=GRES, gres_conf=GRES_CONF, partitions=None, absent=(), **settings):
        self.dir = Path(tempfile.mkdtemp(prefix="sledger-"))
        self.log = self.dir / "slurmctld.log"
        self.epilog = self.dir / "epilog"
        self.host = socket.gethostname().split(".")[0]
        self.guard = reserve_ports()
        self.port = self.guard.getsockname()[1] + 1
        self.spare_port = self.port + PORTS_PER_CLUSTER - 2
        self.processes = {}
        self.cleanups = contextlib.ExitStack()
        if isinstance(nodes, int):
            nodes = {f"n{i + 1}": HARDWARE + (f" Gres={gres}" if gres else "") for i in range(nodes)}
        self.nodes = nodes
        self.live = [name for name in nodes if "State=" not in nodes[name] and name not in absent]
        self.gres_conf = gres_conf
        self.partitions = partitions or ["main Nodes=ALL Default=YES"]
        self.settings = self.default_settings() | settings
        inherited = {key: value for key, value in os.environ.items()
                     if not key.startswith(("SLURM", "SBATCH", "SALLOC", "SQUEUE", "SINFO", "SCONTROL",
                                            "SCANCEL", "SLEDGER_CONF"))}
        self.env = inherited | {"PATH": PATH, "SLURM_CONF": str(self.dir / "slurm.conf"),
                                "MISCOUNT_DIR": str(self.dir), "no_proxy": "*"}

    def default_settings(self):
        user = pwd.getpwuid(os.geteuid()).pw_name
        return {
            "ClusterName": "lab",
            "SlurmctldHost": f"{self.host}(127.0.0.1)",
            "SlurmctldPort": self.port,
            "SlurmUser": user,
            "SlurmdUser": user,
            "AuthInfo": "socket={dir}/munge.sock,cred_expire=5",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "StateSaveLocation": "{dir}/state",
            "SlurmdSpoolDir": "{dir}/spool-%n",
            "SlurmctldPidFile": "{dir}/slurmctld.pid",
            "SlurmdPidFile": "{dir}/slurmd-%n.pid",
            "SlurmctldLogFile": self.log,
            "SlurmdLogFile": "{dir}/slurmd-%n.log",
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "MailProg": "/bin/true",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "DefMemPerCPU": 1000,
            "GresTypes": "gpu,craynetwork,mps" + (",shard" if RELEASE >= 2205 else ""),
            "ReturnToService": 2,
            "KillWait": 2,
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,bf_interval=2,permit_job_expansion",
        }

    def write(self, name, text, mode=0o644):
        path = self.dir / name
        draft = path.with_name(path.name + ".new")
        draft.write_text(text.replace("{dir}", str(self.dir)).replace("{dev}", f"{self.dir}/dev") + "\n")
        draft.chmod(mode)
        return draft.rename(path)

    def node_lines(self):
        """No two have one NodeHostname, which only a Slurm built with --enable-multiple-slurmd allows."""
        return [f"NodeName={name} NodeAddr=127.0.0.1 Port={self.port + 1 + i} {hardware}"
                for i, (name, hardware) in enumerate(self.nodes.items())]

    def write_config(self):
        lines = [f"{key}={value}" for key, value in self.settings.items() if value is not None]
        lines += self.node_lines() + [f"PartitionName={partition}" for partition in self.partitions]
        self.write("slurm.conf", "\n".join(lines))
        self.write("gres.conf", self.gres_conf)
        if RELEASE >= 2405:
            self.write("cgroup.conf", "CgroupPlugin=disabled")

    def spawn(self, name, *command, **env):
        with open(self.dir / f"{name}.out", "a") as output:
            self.processes[name] = subprocess.Popen(
                [str(word) for word in command], env=self.env | env, cwd=self.dir, stdin=subprocess.DEVNULL,
                stdout=output, stderr=output, start_new_session=True)
        return self.processes[name]

    def end(self, name, how=signal.SIGTERM):
        return end_process(self.processes.pop(name), how)

    def start_munged(self):
        self.spawn("munged", "munged", "--foreground", "--force",
                   *(f"--{option}={self.dir}/munge.{suffix}" for option, suffix in
                     [("key-file", "key"), ("socket", "sock"), ("pid-file", "pid"), ("seed-file", "seed")]))
        wait_for("munged", lambda: self.attempt("munge", "-n", "-S", self.dir / "munge.sock").returncode == 0)

    def spawn_controller(self, name, *wrapper):
        shims = f"{BUILD}/tests/libmiscount.so {BUILD}/tests/libbacktrace.so {self.env.get('LD_PRELOAD', '')}"
        self.spawn(name, *wrapper, "env", f"LD_PRELOAD={shims}", "slurmctld", "-D", "-i")

    def start_controller(self, seconds=30):
        self.spawn_controller("slurmctld")
        wait_for("slurmctld", lambda: " is UP" in self.attempt("scontrol", "ping").stdout, seconds)

    def start_node(self, name, *options):
        (self.dir / f"spool-{name}").mkdir(exist_ok=True)
        self.spawn(f"slurmd-{name}", "slurmd", "-D", "-N", name, *options)

    def wait_registered(self):
        wait_for("registration", lambda: all(
            self.node(name, "SlurmdStartTime") != "None" and "UNKNOWN" not in self.node(name, "State")
            for name in self.live))

    def prepare(self):
        self.dir.chmod(0o755)
        (self.dir / "state").mkdir()
        (self.dir / "dev").mkdir()
        for i in range(8):
            (self.dir / f"dev/gpu{i}").symlink_to("/dev/null")
        self.write("munge.key", os.urandom(256).hex(), 0o600)
        self.set_epilog("true")
        self.write_config()
        self.start_munged()

    def start(self):
        self.prepare()
        self.start_controller()
        # Slurm's times are whole seconds, so a job from the second of the start could have been lost by it.
        after_start = int(time.time()) + 1 + CLOCK_TICK_SECONDS
        for name in self.live:
            self.start_node(name)
        self.wait_registered()
        time.sleep(max(0, after_start - time.time()))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__(AssertionError, None, None)
            raise
        return self

    def strays(self):
        """Job steps detach from slurmd, but keep this cluster's folder or environment."""
        mark = f"MISCOUNT_DIR={self.dir}".encode()
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (entry / "environ").read_bytes().split(b"\0") or (
                        (entry / "comm").read_text() == "slurmstepd\n"
                        and os.readlink(entry / "cwd").startswith(str(self.dir))):
                    yield int(entry.name)

    def crash_report(self):
        """The stack at which slurmctld died, and the end of its log."""
        stack = self.dir / "backtrace"
        return (stack.read_text() if stack.exists() else "no backtrace\n") + self.log.read_text(errors="replace")[-600:]

    def show_logs(self):
        for path in [self.log, self.dir / "backtrace", *sorted(self.dir.glob("sledgerd*.out"))]:
            if path.is_file():
                tail = subprocess.run(["tail", "-n", "40", path], capture_output=True, text=True, errors="replace")
                print(f"--- {path.name}\n{tail.stdout}")

    def __exit__(self, failure, *_):
        try:
            if failure and failure is not KeyboardInterrupt:
                self.show_logs()
            self.cleanups.close()
        finally:
            for name in reversed(list(self.processes)):
                self.end(name, signal.SIGKILL)
            for pid in list(self.strays()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.guard.close()
            shutil.rmtree(self.dir, ignore_errors=True)

    def attempt(self, *command, seconds=90, env=None, **options):
        return subprocess.run([str(word) for word in command], env=self.env | (env or {}), cwd=self.dir,
                              capture_output=True, text=True, errors="replace", timeout=seconds, **options)

    def run(self, *command):
        done = self.attempt(*command)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    def scontrol(self, words):
        return self.run("scontrol", *words.split())

    def node(self, name, field):
        pattern = r"Reason=(.*)" if field == "Reason" else rf"\b{field}=(\S*)"
        found = re.search(pattern, self.attempt("scontrol", "-d", "show", "node", name).stdout)
        return found[1] if found else "None"

    def job_state(self, job):
        return self.attempt("squeue", "-h", "-t", "all", "-j", job, "-o", "%T").stdout.strip()

    def wait_job(self, job, state, seconds=30):
        wait_for(f"state {state} of job {job}", lambda: self.job_state(job) == state, seconds)
        return job

    def submit(self, options, script="exec sleep 600"):
        return int(self.run("sbatch", "--parsable", "-o", "/dev/null", *options.split(), "--wrap", script))

    def batch_job(self, options):
        return self.wait_job(self.submit(options), "RUNNING")

    def job(self, options, *more):
        """An allocation without a shell, which starts at once."""
        done = self.attempt("salloc", "--no-shell", *options.split(), *more, seconds=30)
        granted = re.search(r"Granted job allocation (\d+)", done.stderr)
        assert granted, f"salloc {options}: {done.stderr}"
        return int(granted[1])

    def cancel(self, *jobs):
        self.run("scancel", *jobs)
        for job in jobs:
            self.wait_job(job, "CANCELLED")

    def merge(self, job):
        """Gives its nodes to the job that it was submitted to expand."""
        done = self.attempt("scontrol", "update", f"JobId={job}", "NumNodes=0")
        if RELEASE in (2511, 2611) and "Unexpected message received" in done.stderr:
            raise Unavailable("the scontrol of this release cannot merge jobs")
        assert done.returncode == 0, done.stderr

    def rebuild(self):
        self.scontrol(f"update PartitionName={self.partitions[0].split()[0]} State=UP")

    def arm(self, fault):
        (self.dir / fault).touch()

    def set_epilog(self, command):
        self.write("epilog", f"#!/bin/sh\nPATH=/usr/bin:/bin\n{command}", 0o755)

    def append_log(self, *messages, path=None):
        with open(path or self.log, "a") as log:
            log.writelines(f"[2031-01-01T00:00:00.000] {message}\n" for message in messages)
