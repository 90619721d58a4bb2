"""A primary and a backup controller, each with its sidecar."""

import contextlib
import signal
import time

from lab import faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.sidecar import Sidecar, check
from scenario import expect, expect_in, needs_root, skip_unless
from test_repair import drained, wait_news

LABELS = ("cluster", "kind", "severity", "node", "resource")
ON_SPARE = ["unshare", "--mount", "--uts", "sh", "-ec",
            "mount --bind hosts /etc/hosts; mount --bind spare.pid slurmctld.pid; "
            'echo spare > /proc/sys/kernel/hostname; exec "$@"', "sh"]


@contextlib.contextmanager
def cluster_with_backup():
    needs_root("to give the backup a host name of its own")
    cluster = Cluster(nodes=3, SlurmctldTimeout=8, MessageTimeout=4)
    cluster.settings["SlurmctldHost"] += "\nSlurmctldHost=spare(127.0.0.2)"
    with cluster:
        cluster.write("hosts", f"127.0.0.1 localhost {cluster.host}\n127.0.0.2 spare")
        cluster.write("spare.pid", "")
        skip_unless(cluster.attempt(*ON_SPARE, "true").returncode == 0, "namespaces are not allowed")
        time.sleep(1.1)  # a start in the same second would pass for the primary's
        cluster.spawn_controller("backup", *ON_SPARE)
        yield cluster


def test_job_whose_record_lacks_its_gpu():
    skip_unless(RELEASE == 2205, "this defect was seen on 22.05")
    with cluster_with_backup() as cluster:
        cluster.end("slurmctld")
        job = cluster.job("-w n1 --gres=gpu:1")
        skip_unless("gpu:a100:0(IDX:)" in cluster.scontrol(f"-d show job {job}"), "the node registered before the job started")
        wait_for("registration", lambda: "IDX" in cluster.node("n1", "GresUsed"))
        expect([(found["kind"], found["jobs"]) for found in check(cluster)[1]["findings"]], [("job_inconsistent", [job])])
        cluster.cancel(job)
        expect([(found["kind"], found["controller"]) for found in check(cluster)[1]["findings"]], [("leak", 1)])


def test_takeover():
    skip_unless(RELEASE > 2011, "on 20.11 the shrink itself corrupts the job's record")
    with cluster_with_backup() as cluster:
        first = Sidecar(cluster, Repair="contain").start()
        second = Sidecar(cluster, "sledgerd-spare", Repair="contain").start(*ON_SPARE)

        contained = faults.released_twice(cluster, "n3")
        wait_news(first, "drain", "done")
        labels = [[daemon.wait_alert(kind="undercount", resource="mem")[key] for key in LABELS] for daemon in (first, second)]
        expect(labels[0], labels[1])
        expect_in("another controller is in control", second.attempt("repair", "--yes").stderr)
        _, shrunk = faults.shrink_gpu_job(cluster)
        second.wait_finding(kind="hazard")
        expect(second.alerts(event="repair"), [])

        cluster.end("slurmctld", signal.SIGTERM)
        for daemon in (first, second):
            daemon.wait_finding(90, kind="undercount", node="n2", resource="gres/gpu", controller=2, ledger=4, culprit=shrunk)
            expect(len(daemon.history(event="restart")), 1)
        # The takeover has cured n3, and the backup's sidecar lifts the drain that the other made.
        wait_news(second, "lift", "done", 60)
        wait_news(second, "drain", "done")
        expect((drained(cluster, "n3"), drained(cluster, "n2"), cluster.job_state(contained.jobs[0])), (False, True, "RUNNING"))
        expect([alert["action"]["node"] for alert in first.alerts(event="repair") if alert["action"]["event"] == "done"], ["n3"])
        for daemon in (first, second):
            wait_for("the end of any blindness", lambda: not daemon.findings(kind="blind", state="open"))
            expect({(found["kind"], found["node"]) for found in daemon.findings() if found["kind"] != "blind"},
                   {("undercount", "n3"), ("logged_underflow", "n3"), ("hazard", "n2"), ("undercount", "n2")})
