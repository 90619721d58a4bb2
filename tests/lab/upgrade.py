"""upgrade.py FOLDER: runs a cluster on the earlier Slurm whose files tests/upgrade has put there,
rehearses the upgrade to the installed one, and then makes it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])
LATER = "/usr/sbin/slurmctld"


def install_under(prefix, files):
    """Debian's build knows where its plugins are. With another path of the same length written into
    it, it is as if it had been built for that prefix."""
    built_for, = map(str, Path("/usr/lib").glob("*/slurm-wlm"))
    plugins = Path(f"{prefix}/".ljust(len(built_for), "p"))
    assert len(str(plugins)) == len(built_for), "TMPDIR is too long"
    for path in [*files.iterdir(), *(files / "slurm-wlm").iterdir()]:
        if path.is_file():
            folder = (plugins if path.parent != files else prefix / "lib" if path.name.startswith("lib")
                      else prefix / "libexec/sledger" if path.name.startswith("sledger") else prefix / "bin")
            folder.mkdir(parents=True, exist_ok=True)
            copy = folder / path.name.removesuffix("-wlm")
            copy.write_bytes(path.read_bytes().replace(built_for.encode(), bytes(plugins)))
            copy.chmod(0o755)
    os.environ.update(PATH=f"{prefix}/bin:{os.environ['PATH']}", LD_LIBRARY_PATH=f"{prefix}/lib")


def rehearse_and_upgrade(prefix):
    # The lab takes its release from the path as it is imported.
    from lab.cluster import RELEASE, Cluster, wait_for
    from lab.offline import BUILD, SLEDGER
    from lab.sandbox import configure, details, rehearse

    shutil.copy(SLEDGER, prefix / "bin")
    shutil.copy(BUILD / "libexec/sledger/sledger-sandbox", prefix / "libexec/sledger")
    with Cluster() as cluster:
        configure(cluster)
        jobs = {cluster.job("-w n1 --gres=gpu:2"): "RUNNING", cluster.job("-N2 --mem=3000"): "RUNNING", cluster.submit("-H"): "PENDING"}
        status, result = rehearse(cluster, program=prefix / "bin/sledger")
        assert status == 0 and result["rehearsal"]["slurmctld"] == f"{prefix}/bin/slurmctld", result
        earlier, works = result["rehearsal"]["slurm_version"], RELEASE >= 2411
        for probe in "the earlier probe alone", "both probes":
            status, result = rehearse(cluster, "--slurmctld", LATER, program=prefix / "bin/sledger")
            assert status == (0 if works else 2) and works != ("incompatible version" in details(result)), result
            print(f"{earlier} to {result['rehearsal']['slurm_version']}, with {probe}: {details(result) or 'fine'}")
            shutil.copytree(BUILD / "libexec", prefix / "libexec", dirs_exist_ok=True)

        cluster.end("slurmctld")
        later = cluster.spawn("slurmctld", LATER, "-D")
        if works:
            wait_for("the same jobs", lambda: {job: cluster.job_state(job) for job in jobs} == jobs)
        else:
            assert later.wait(60) != 0 and "incompatible version" in cluster.log.read_text()
        print("The real upgrade agrees.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="sledger-") as folder:
        install_under(Path(folder), Path(sys.argv[1]))
        rehearse_and_upgrade(Path(folder))
