"""The story that contrib/demo tells. The cluster is the one that the tests use."""

import signal
import sys
import textwrap
import time

from lab import faults
from lab.cluster import RELEASE, Cluster
from lab.sidecar import Sidecar


def say(text: str) -> None:
    print("\n" + textwrap.fill(text, 96, initial_indent="# ", subsequent_indent="# "))


def sledger(daemon: Sidecar, *words: str) -> int:
    done = daemon.attempt(*words)
    print(f"$ sledger {' '.join(words)}\n{(done.stdout + done.stderr).rstrip()}")
    return int(done.returncode)


def stop_an_edit(cluster: Cluster, daemon: Sidecar) -> None:
    line = "PartitionName=short Nodes=n[1-2] MaxTme=60"
    say("An admin adds a partition to slurm.conf, with a typo, and reconfigures through guard. Guard tries that on a "
        "copy of the controller first.")
    print(f"$ echo '{line}' >> slurm.conf")
    with open(cluster.dir / "slurm.conf", "a") as conf:
        print(line, file=conf)
    status = sledger(daemon, "guard", "--yes", "--", "scontrol", "reconfigure")
    assert status == 2, "the edit was not stopped"

    say("The admin mends the typo, and looks at the plan.")
    print("$ sed -i s/MaxTme/MaxTime/ slurm.conf")
    cluster.run("sed", "-i", "s/MaxTme/MaxTime/", "slurm.conf")
    sledger(daemon, "guard", "--dry-run", "--", "scontrol", "reconfigure")


def name_a_hung_health_check(cluster: Cluster, daemon: Sidecar) -> None:
    say("A job ends, and the health check in its Epilog hangs. Slurm gives the node no job and no reason. "
        "Here sledgerd waits 2 seconds before it calls that stuck, where its default is 300.")
    job = cluster.job("-w n2")
    cluster.set_epilog("until [ -e {dir}/mended ]; do sleep 0.1; done")
    daemon.reload(StuckSeconds=2)
    cluster.run("scancel", job)
    sledger(daemon, "explain", str(daemon.wait_alert(kind="stuck_job")["id"]))
    (cluster.dir / "mended").touch()
    cluster.wait_job(job, "CANCELLED")
    daemon.reload(StuckSeconds=None)


def main() -> None:
    say("Starting a private Slurm: two nodes with 64,000 MB and fake GPUs.")
    shares_freed_early = RELEASE <= 2205
    with Cluster(Epilog="{dir}/epilog", **faults.sharing("mps") if shares_freed_early else {}) as cluster:
        daemon = Sidecar(cluster).start()
        sledger(daemon, "check")
        # Slurm's times are whole seconds, and the controller's start must not pass for the cause.
        time.sleep(3)

        say("Two jobs share a GPU through MPS, and one ends. By a defect of its own, Slurm now takes the GPU "
            "for free." if shares_freed_early else "A job is suspended and a partition is updated. A preloaded "
            "library brings back the defect of Slurm 15.08, which then forgot the job.")
        fault = (faults.shared_gpu_freed_early(cluster, "mps") if shares_freed_early
                 else faults.suspended_job_lost_on_rebuild(cluster))
        alert = daemon.wait_alert(kind="undercount")
        print(f"Underflow lines in Slurm's log so far: {cluster.log.read_text().count('underflow')}")

        say("sledgerd has sent this to syslog and to its AlertProgram:")
        print(next(line for line in daemon.output().splitlines() if f"{alert['id']} opened" in line))
        sledger(daemon, "show", "findings")
        sledger(daemon, "show", "node", fault.node)

        say("What happened, and what to do about it:")
        sledger(daemon, "explain", str(alert["id"]))
        sledger(daemon, "preflight")
        sledger(daemon, "repair", "--yes")
        sledger(daemon, "check")
        assert not daemon.findings(state="open"), "the repair has left a finding"
        name_a_hung_health_check(cluster, daemon)
        stop_an_edit(cluster, daemon)
    say("The private Slurm is stopped and removed.")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
