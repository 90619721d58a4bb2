"""Hosts as sites set them up: configless, under Pacemaker or NHC, and with one config for many clusters."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

from lab import faults
from lab.cluster import Cluster, wait_for
from lab.offline import SLEDGER
from lab.sidecar import Sidecar, check, install
from lab.site import HOST, private_site, run
from scenario import expect, expect_in
from test_repair import contain, drained, wait_news

NHC_PATH = "/sbin:/usr/sbin:/bin:/usr/bin"
FLOATING = "127.0.0.9"


def test_configless_node():
    with private_site(), Cluster(absent=["n2"], SlurmctldParameters="enable_configless") as cluster:
        def ping(*slurm_conf):
            return cluster.attempt("env", "-u", "SLURM_CONF", *(f"SLURM_CONF={path}" for path in slurm_conf), SLEDGER, "ping")

        daemon = Sidecar(cluster).start()
        shutil.rmtree("/etc/slurm", ignore_errors=True)
        Path("/etc/slurm").mkdir()
        shutil.copy(daemon.config, "/etc/slurm/sledger.conf")
        # Until it has a slurm.conf, slurmd knows only the usual socket of munged.
        Path("/run/munge").mkdir()
        Path("/run/munge/munge.socket.2").symlink_to(cluster.dir / "munge.sock")
        (cluster.dir / "spool-n2").mkdir()
        cluster.spawn("slurmd-n2", "env", "-u", "SLURM_CONF", "slurmd", "-D", "-N", "n2", "--conf-server", f"127.0.0.1:{cluster.port}")
        wait_for("slurmd's cached slurm.conf", Path("/run/slurm/conf/slurm.conf").exists)

        cache = cluster.dir / "spool-n2/conf-cache"
        for done in ping(), ping(cache / "slurm.conf"):
            assert done.returncode == 0, done.stdout + done.stderr
        # This one could be another cluster's.
        expect_in("/run/sledger/sledger.sock", (done := ping(cluster.dir / "slurm.conf")).stdout + done.stderr)
        (cache / "sledger.conf").write_text("Socket=/run/beside.sock\n")
        expect_in("/run/beside.sock", (done := ping()).stdout + done.stderr)


class SharedConfigCluster(Cluster):
    """slurm.conf has the cluster's name, and finds all the rest by it."""

    def write_config(self):
        super().write_config()
        rest = (self.dir / "slurm.conf").read_text().replace("ClusterName=lab\n", "")
        (self.dir / "lab").mkdir(exist_ok=True)
        self.write("lab/lab.conf", rest)
        self.write("slurm.conf", "ClusterName=LAB\nInclude %c/%c.conf")


def test_include_with_the_cluster_name():
    with SharedConfigCluster() as cluster:
        daemon = Sidecar(cluster).start()
        expect(daemon.ask("show", "config")["config"]["MungeSocket"], f"{cluster.dir}/munge.sock")
        expect(check(cluster)[0], 0)
        time.sleep(1.1)  # an edit in the second of the start is not put down to its file
        cluster.write("lab/lab.conf", (cluster.dir / "lab/lab.conf").read_text().replace("KillWait=2", "KillWait=3"))
        expect_in("lab/lab.conf", cluster.attempt(SLEDGER, "preflight", "--rehearse=no").stdout)


def test_pacemaker():
    """All of 127/8 reaches the controller, so the address can leave this host while it stays up."""
    with private_site() as names:
        names.add_host("floating", FLOATING)
        with Cluster(SlurmctldHost=f"ctl0,{HOST}(floating)", CommunicationParameters=None) as cluster:
            def wait_standby(part):
                wait_for(f"a standby with '{part}'", lambda: part in (daemon.ask("show", "repair")["repair"]["standby"] or ""), 60, 0.3)

            daemon = Sidecar(cluster, Repair="contain", Interval=1).start()
            wait_standby("another host has the address")
            faults.released_twice(cluster, "n1")
            daemon.wait_alert(kind="undercount", resource="mem")
            daemon.wait_rounds(3)
            expect_in("another host has the address", daemon.attempt("repair", "--yes").stderr)
            expect((daemon.alerts(event="repair"), drained(cluster, "n1")), ([], False))

            run(f"ip address add {FLOATING}/8 dev lo")
            wait_news(daemon, "drain", "done")
            assert drained(cluster, "n1")
            run(f"ip address del {FLOATING}/8 dev lo")
            wait_standby("another host has the address")
            names.failing = True
            wait_standby("it is not known")


def test_nhc_check():
    with Cluster() as cluster:
        def nhc(node):
            """As slurmd starts NHC, and as NHC then sets up its shell."""
            script = f'PATH={NHC_PATH}; set -f; log() {{ echo "$*"; }}; die() {{ echo "die $*"; }}; . {installed}; check_sledger'
            kept = [f"{name}={value}" for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")]
            done = cluster.attempt("env", "-i", *kept, f"SLURMD_NODENAME={node}", f"SLURM_CONF={cluster.dir}/slurm.conf",
                                   "/bin/bash", "-c", script + " 10")
            return done.returncode, re.search("die|open findings|no answer|$", done.stdout)[0]

        installed = install(cluster) / "share/sledger/sledger.nhc"
        cluster.write("sledger.conf", f"Socket={{dir}}/absent.sock\nListen={cluster.spare_port}")
        expect(nhc("n1"), (0, "no answer"))
        daemon = Sidecar(cluster, Repair="contain", Listen=f"127.0.0.1:{cluster.spare_port}").start()
        expect(nhc("n1"), (0, ""))
        faults.release_skipped(cluster, "n2")
        contain(cluster, daemon)
        expect((nhc("n1"), nhc("n2")), ((1, "die"), (0, "open findings")))
        daemon.process.send_signal(signal.SIGSTOP)
        expect(nhc("n1"), (0, "no answer"))
