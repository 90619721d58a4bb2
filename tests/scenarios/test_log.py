"""Following slurmctld.log, and folding what it says."""

import os
import signal

from lab import faults
from lab.cluster import Cluster
from lab.sidecar import Sidecar
from scenario import expect, expect_in


def underflow(node="n1", job=77):
    return f"error: node {node} memory is under-allocated (0-500) for JobId={job}"


def wait_lines(daemon, count):
    return daemon.wait_finding(60, kind="logged_underflow", node="n1", resource="mem", lines=count)


def test_log_wakes_the_daemon():
    with Cluster() as cluster:
        # On a busy machine reads are slow, and the default budget would put the next one off.
        daemon = Sidecar(cluster, Interval=3600, BudgetPercent=50).start()
        faults.release_skipped(cluster)
        daemon.wait_alert(kind="leak", resource="mem")


def test_rotation_and_truncation():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        cluster.append_log(underflow())
        wait_lines(daemon, 1)

        renamed = cluster.log.rename(cluster.dir / "slurmctld.log.1")
        cluster.log.touch()
        cluster.append_log(underflow())
        wait_lines(daemon, 2)
        cluster.append_log(underflow(), path=renamed)
        wait_lines(daemon, 3)
        cluster.processes["slurmctld"].send_signal(signal.SIGUSR2)

        # Truncated and grown past the old size before the daemon looks.
        daemon.process.send_signal(signal.SIGSTOP)
        size = cluster.log.stat().st_size
        os.truncate(cluster.log, 0)
        cluster.append_log(underflow(job=78), "x" * size)
        daemon.process.send_signal(signal.SIGCONT)
        expect(wait_lines(daemon, 4)["jobs"], [77, 78])


def test_symlink_that_is_repointed():
    with Cluster() as cluster:
        link = cluster.dir / "current.log"
        link.symlink_to(cluster.log)
        daemon = Sidecar(cluster, LogFile=link).start()
        cluster.append_log(underflow())
        wait_lines(daemon, 1)
        cluster.append_log(underflow(), path=cluster.dir / "other.log")
        link.unlink()
        link.symlink_to(cluster.dir / "other.log")
        wait_lines(daemon, 2)


def test_fifo_is_not_read():
    with Cluster() as cluster:
        os.mkfifo(cluster.dir / "pipe")
        daemon = Sidecar(cluster, LogFile=cluster.dir / "pipe").start()
        expect(daemon.stats()["log"]["problem"], "not a regular file")
        faults.released_twice(cluster)
        daemon.wait_alert(kind="undercount")


def test_a_log_file_out_of_reach_is_blindness():
    with Cluster() as cluster:
        late, gone = cluster.dir / "late.log", cluster.write("gone.log", "")
        waiting = Sidecar(cluster, "sledgerd-late", LogFile=late).start()
        bereft = Sidecar(cluster, "sledgerd-gone", LogFile=gone).start()
        unpromised = Sidecar(cluster).start()
        gone.unlink()
        cluster.log.unlink()
        for daemon, path in [(waiting, late), (bereft, gone)]:
            blind = daemon.wait_alert(60, kind="blind", subject="log", event="opened")
            expect_in(f"{path} cannot be followed: No such file", blind["detail"])
        late.touch()
        waiting.wait_alert(subject="log", event="closed")
        bereft.stop()
        bereft.settings["LogFile"] = "none"
        bereft.write_config()
        bereft.start().wait_alert(id=blind["id"], event="closed")
        expect(unpromised.findings(), [])


def test_lines_are_counted_once_across_a_restart():
    with Cluster() as cluster:
        cluster.append_log(underflow())  # from before the first start, so not counted
        daemon = Sidecar(cluster).start()
        cluster.append_log(underflow(), underflow())
        finding = wait_lines(daemon, 2)
        daemon.stop()
        cluster.append_log(underflow())
        cluster.log.rename(cluster.dir / "slurmctld.log.1")
        cluster.append_log(underflow())
        expect(wait_lines(daemon.start(), 4)["id"], finding["id"])


def test_a_million_lines_are_one_finding():
    with Cluster() as cluster:
        daemon = Sidecar(cluster).start()
        cluster.append_log(*(underflow(job=1000 + i % 50000) for i in range(1_000_000)))
        wait_lines(daemon, 1_000_000)
        flood = daemon.wait_alert(kind="log_flood", event="opened")
        assert flood["lines_per_second"] > 100 and flood["seconds_until_disk_full"] > 0
        expect_in("disk is full in", flood["detail"])
        daemon.wait_alert(60, kind="log_flood", event="closed")
        expect(sorted(finding["kind"] for finding in daemon.findings()), ["log_flood", "logged_underflow"])
        cluster.rebuild()
        daemon.wait_alert(kind="logged_underflow", event="closed")
        expect(len(daemon.alerts()), 4)
