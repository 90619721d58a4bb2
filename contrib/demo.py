"""The story that contrib/demo tells. The cluster is the one that the tests use."""

import signal
import sys
import textwrap

from lab import faults
from lab.cluster import Cluster
from lab.sidecar import Sidecar


def say(text: str) -> None:
    print("\n" + textwrap.fill(text, 96, initial_indent="# ", subsequent_indent="# "))


def sledger(daemon: Sidecar, *words: str) -> None:
    done = daemon.attempt(*words)
    print(f"$ sledger {' '.join(words)}\n{(done.stdout + done.stderr).rstrip()}")


def main() -> None:
    say("Starting a private Slurm: two nodes with 64,000 MB and four fake GPUs each.")
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        sledger(daemon, "check")

        say("A job on n1 and n2 gives up n1, and the admin runs 'scontrol reconfigure'. That is a defect "
            "of this very Slurm: it now takes the job's GPUs on n2 for free.")
        fault = faults.shrunk_job_then_reconfigure(cluster)
        alert = daemon.wait_alert(kind="undercount")
        print(f"Underflow lines in Slurm's log so far: {cluster.log.read_text().count('underflow')}")

        say("sledgerd has sent this to syslog and to its AlertProgram:")
        print(next(line for line in daemon.output().splitlines() if f"{alert['id']} opened" in line))
        sledger(daemon, "show", "findings")
        sledger(daemon, "show", "node", fault.node)
    say("The private Slurm is stopped and removed.")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main()
