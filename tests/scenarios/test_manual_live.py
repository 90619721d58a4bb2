"""Works through the task pages on a real cluster, and holds their examples against what sledger prints.

After a change that is meant to show, run this with SLEDGER_GOLDENS=write and read the diff."""

from functools import partial

from lab import faults
from lab.cluster import RELEASE, Cluster, wait_for
from lab.manual import await_example, expect_example
from lab.sidecar import Sidecar
from scenario import skip_unless


def transcript(daemon, command):
    """Standard error has notes on progress, which depend on timing. Only a refusal there is kept."""
    done = daemon.attempt(*command.split(), seconds=400)
    refusal = done.stderr.splitlines()[-1:] if done.returncode else []
    text = "\n".join([f"$ sledger {command}", done.stdout.rstrip(), *refusal]) + "\n"
    return text.replace(str(daemon.cluster.dir), "/srv/lab")


def work_a_stuck_job(cluster, daemon):
    job = cluster.batch_job("-w n2 --gres=gpu:1")
    cluster.set_epilog("while [ -e {dir}/hang ]; do sleep 0.2; done")
    cluster.arm("hang")
    daemon.reload(StuckSeconds=5)
    cluster.run("scancel", job)
    cluster.wait_job(job, "COMPLETING")
    waiting = cluster.submit("-w n2 --gres=gpu:1 -t 60")
    finding = daemon.wait_finding(90, kind="stuck_job", cause="epilog_hangs")
    await_example("stuck-status", partial(transcript, daemon, "status"))
    await_example("stuck-explain", partial(transcript, daemon, f"explain {finding['id']}"))
    await_example("stuck-explain-job", partial(transcript, daemon, f"explain job {waiting}"))
    cluster.cancel(waiting)
    (cluster.dir / "hang").unlink()
    daemon.reload(StuckSeconds=None)
    cluster.wait_job(job, "CANCELLED")
    daemon.wait_all_closed()


def work_a_leak(cluster, daemon):
    job = cluster.job("-w n1 -c2 --mem=30000 --gres=gpu:2")
    daemon.wait_rounds()
    cluster.arm("skip-release")
    cluster.cancel(job)
    wait_for("the leaks", lambda: len(daemon.findings(kind="leak")) == 3, 90, 0.3)
    await_example("leak-status", partial(transcript, daemon, "status"))
    expect_example("leak-repair", transcript(daemon, "repair --yes"))
    daemon.wait_all_closed()


def make_changes(cluster, daemon):
    cluster.job("-w n3 -J wait-until-saved")
    wait_for("the saved state", lambda: "wait-until-saved" in cluster.attempt("cat", "state/job_state").stdout, 90, 0.5)
    cluster.partitions = ["batch Nodes=ALL Default=YES"]
    cluster.write_config()
    expect_example("guard-refuses", transcript(daemon, "guard -- scontrol reconfigure"))


def test_the_task_pages_show_what_sledger_prints():
    skip_unless(RELEASE == 2205, "the examples are of Slurm 22.05")
    with Cluster(nodes=3, gres="gpu:a100:4", gres_conf="Name=gpu Type=a100 File={dev}/gpu[0-3]", **faults.EPILOG) as cluster:
        daemon = Sidecar(cluster, Interval=1)
        await_example("check", partial(transcript, daemon, "check"))
        daemon.start()
        await_example("healthy-status", partial(transcript, daemon, "status"))
        work_a_stuck_job(cluster, daemon)
        work_a_leak(cluster, daemon)
        make_changes(cluster, daemon)
