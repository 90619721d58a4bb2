"""`sledger defects`, and the docs' table of the catalogue."""

from pathlib import Path

from lab.cluster import Cluster
from lab.offline import ask, run
from lab.sidecar import check
from scenario import expect, expect_in

DOCS = Path(__file__).resolve().parents[2] / "docs"


def listed(*words):
    status, result = ask("defects", *words)
    expect(status, 0)
    return {defect["name"]: defect for defect in result["defects"]}


def row_of(defect):
    rebuild = ("no" if not defect["triggers"] else "recount" if defect["of_usage"] else
               "any" if "partition_update" in defect["triggers"] else
               "restart" if "restart" in defect["triggers"] else "reconfigure")
    return (f"| `{defect['name']}` | {defect['releases']} | `{defect['cause']}` | {rebuild} | "
            f"{'yes' if defect['foreseen'] else 'no'} | {defect['description']} |")


def test_the_docs_have_the_catalogue():
    defects = listed("--all").values()
    rows = [line for line in (DOCS / "reference/defects.md").read_text().splitlines() if line.startswith("| `")]
    expect(sorted(rows), sorted(map(row_of, defects)))
    for defect in defects:
        expect_in(f"| `{defect['cause']}` |", (DOCS / "findings.md").read_text())


def test_each_release_has_its_own():
    old, new, later = listed("22.05.8"), listed("24.11"), listed("31.05")
    assert "shared_gpu_freed_early" in old and "shared_gpu_freed_early" not in new
    assert "shrink_keeps_cores" in new and "shrink_keeps_cores" not in old
    expect(later, listed("26.05.5"))
    expect((old["untyped_sharing"]["triggers"], new["untyped_sharing"]["triggers"]), (["restart"], ["restart", "reconfigure"]))
    expect_in("Defect=suspended_job_lost", run("defects", "15.08.6").stdout)


def test_mistakes_are_named():
    for words, part in [(["latest"], "not a release of Slurm"), ([], "name a release")]:
        done = run("defects", *words)
        expect(done.returncode, 1)
        expect_in(part, done.stderr)


def test_the_running_controller_is_the_default():
    with Cluster(nodes=1) as cluster:
        status, result = check(cluster, "defects")
        version = cluster.run("scontrol", "--version").split()[1]
        expect((status, result), (0, ask("defects", version)[1]))
