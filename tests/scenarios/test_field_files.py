"""Files in the forms that admins have them: JSON, mailed, filtered, cut, joined, or past a limit."""

import json
import re
import subprocess
import textwrap

from lab.offline import CASES, ENVIRONMENT, SLEDGER, ask, check_saved, run, scratch
from scenario import expect, expect_in

ACCT = CASES / "acct"
KILLS = ACCT / "over-memory-kill"
TICKET = CASES / "ticket-2353"
NODES = (TICKET / "1-suspended.nodes.txt").read_text()
JOBS = (TICKET / "1-suspended.jobs.txt").read_text()


def drift(nodes, jobs):
    return {(each["kind"], each["node"], each["resource"], each["controller"], each["ledger"])
            for each in check_saved(nodes, jobs)[1]["findings"]}


def test_json_gives_what_the_live_check_gave():
    for name, wanted in {
        "24.11-expand-loses-memory": {("leak", "n2", "cpu", 2, 1), ("undercount", "n3", "mem", 0, 50000),
                                      ("undercount", "n3", "cpu", 0, 1), ("job_inconsistent", "n3", None, None, None)},
        "24.11-suspended-released-rebuild": {("leak", "n1", "cpu", 8, 0)},
        "26.05-shrunk-shard-job-leaks": {("leak", "n2", "gres/shard", 5, 3), ("leak", "n1", "cpu", 1, 0)},
        "26.05-release-skipped": {("leak", "n1", "mem", 50000, 20000), ("leak", "n1", "cpu", 4, 2),
                                  ("leak", "n1", "gres/gpu", 3, 1), ("leak", "n1", "gres/craynetwork", 3, 1)},
    }.items():
        both = (CASES / f"json/{name}.json").read_text()
        expect(drift(both, both), wanted)
    nodes, jobs = (json.dumps(json.loads(line), indent=2) for line in both.splitlines())
    for dress in (lambda text: "$ scontrol --json show\n" + text + "\n$ ", lambda text: text.replace("\n", "\r\n").encode("utf-16"),
                  lambda text: text.replace('"comment": ""', '"comment": "}]\\"\\\\' + "x" * (2 << 20) + '"', 1)):
        expect(drift(dress(nodes), dress(jobs)), wanted)
    for nodes_text, jobs_text, reason in [
        (nodes, jobs[:len(jobs) // 2], "cut short"), (jobs, nodes, "swapped"), (nodes, jobs + "\n" + jobs, "twice"),
        (nodes, jobs.replace('"allocation"', '"allocated_nodes"'), "24.11"), (nodes, (KILLS / "sacct.json").read_text(), "sledger acct"),
        (nodes, '{"jobs": [], "errors": [{"error": "Access denied"}]}', "Access denied"),
        (nodes, '{"jobs": [{"name": "' + "x" * (17 << 20) + '"}]}', "limit of 16 MiB"),
    ]:
        done = check_saved(nodes_text, jobs_text, run)
        expect(done.returncode, 3)
        expect_in(reason, done.stderr)


def test_text_that_hides_cores_or_gres_gives_no_false_drift():
    nodes = re.sub(r" +Gres(Used|Drain)=.*\n", "", NODES)
    expect(drift(nodes.replace("AllocMem=32000", "AllocMem=35000", 1), JOBS), {("leak", "n1", "mem", 35000, 32000)})
    result = check_saved(nodes, JOBS)[1]
    expect((result["findings"], result["nodes"]["audited"], result["nodes"]["partly_verified"]), ([], 0, 2))
    expect_in("without -d", result["note"])

    node = ("NodeName=a CoresPerSocket={} CPUAlloc={} CPUTot=128 Gres=(null) RealMemory=900 AllocMem=0 Sockets=2 State=MIXED "
            "ThreadsPerCore={} SlurmdStartTime=2031-01-01T00:00:00\n")
    job = "JobId=5 Name=x UserId=a(1) GroupId=a(1) JobState=RUNNING NodeList=a {} Nodes=a CPU_IDs={} Mem=0 MinCPUsNode=1 WorkDir=/\n"
    expect(drift(node.format(32, 16, 2), job.format("", "0-7")), set())
    expect(drift(node.format(32, 16, 2), job.format("TRES=cpu=8", "0-7")), {("leak", "a", "cpu", 16, 8)})
    expect(drift(node.format(64, 64, 1), job.format("TRES=cpu=64", ",".join(map(str, range(0, 128, 2)))[:127])), set())


def test_past_a_limit_it_refuses_under_a_memory_cap():
    # ASan reserves terabytes of addresses, so it gets a cap of its own. Past 2,048 interned names GLib
    # abandons its old tables of them on purpose.
    cap = 'ASAN_OPTIONS="$ASAN_OPTIONS:hard_rss_limit_mb=1000:detect_leaks=0"' if b"__asan_init" in SLEDGER.read_bytes() else "ulimit -v 500000;"
    with scratch() as folder:
        (folder / "dump").write_text(NODES + JOBS.replace("=n[1-2]", "=c[1-900000]"))
        (folder / "wide").write_text("JobID|State" + "|Comment" * 300 + "\n")
        (folder / "late").write_text("title\n" * 1001 + "JobID|State\n")
        for words, reason in [("check --nodes dump --jobs dump", "limit of 100000 nodes"), ("acct --sacct wide", "limit of 256 columns"),
                              ("acct --sacct late", "limit of 1000 lines")]:
            done = subprocess.run(["sh", "-c", f'{cap} exec "$0" {words}', SLEDGER.resolve()], cwd=folder, env=ENVIRONMENT,
                                  capture_output=True, text=True)
            expect(done.returncode, 3)
            expect_in(reason, done.stderr)


def judged(sacct, *options):
    result = ask("acct", "--sacct=-", *options, stdin=sacct)[1]
    assert "error" not in result, result["error"]
    return [(each["step"], each["cause"], each["confirmed"]) for each in result["verdicts"] if each["verdict"] != "unverified"]


def test_kills_by_slurm_itself_in_text_and_json():
    config, log = ("--slurm-config", KILLS / "config.txt"), ("--slurmd-log", KILLS / "slurmd.log")
    for name in ("sacct.txt", "sacct.json"):
        for options, confirmed in ((config, False), (log, True), (config + log, True)):
            expect(judged((KILLS / name).read_text(), *options), [(step, "summed_rss", confirmed) for step in ("1.batch", "2.batch", "3.0")])
    text, from_json = (ask("acct", "--sacct", KILLS / name)[1] for name in ("sacct.txt", "sacct.json"))
    expect([each | {"account": None, "partition": None} for each in from_json["verdicts"]], text["verdicts"])
    expect(from_json["checked"], text["checked"])
    expect_in("Job ID: 5_1", run("acct", "--sacct", KILLS / "sacct.json", "-j", "5_1").stdout)


def test_a_damaged_kernel_log_never_makes_a_false_record():
    folder = ACCT / "22.05-linux"
    sacct, lines = (folder / "sacct-P.txt").read_text(), (ACCT / "kernel-iso.log").read_text().splitlines()

    def with_log(text):
        with scratch() as place:
            (place / "kernel").write_text("\n".join(text))
            return {each[:2] for each in judged(sacct, "--slurm-config", folder / "config.txt", f"--kernel-log=ALL={place}/kernel")}

    whole = with_log(lines)
    damaged = [[part for line in lines for part in textwrap.wrap(line, 72, break_long_words=False, break_on_hyphens=False)],
               [line[i:i + 80] for line in lines for i in range(0, len(line), 80)]]
    for text in damaged:
        expect({each for each in with_log(text) if each[1] == "kill_not_recorded"}, {each for each in whole if each[1] == "kill_not_recorded"})
    damaged += [[line[:width] for line in lines] for width in (62, 80, 132, 225)]
    damaged += [[line for line in lines if re.search(pattern, line)] for pattern in ("load", "oom-kill", "job_10[0-5]", "usage")]
    damaged += [[line.replace("2026-12-25T", "Dez 25 ").replace("+00:00", "") for line in lines]]
    for text in damaged:
        found = with_log(text)
        assert not {cause for _, cause in found} & {"no_kill", "other_step_killed"}, (text[:8], found)
        expect({each for each in found if each[1] == "kill_not_recorded"} - whole, set())
    expect(with_log(["cn7: " + line for line in lines]), whole)


HEADER = "JobID|JobName|Constraints|State|AllocCPUS|NNodes|ReqMem|MaxRSS|SubmitLine\n"
ROWS = "31|sim||COMPLETED|1|1|2G||sbatch sim.sh\n31.batch|batch||COMPLETED|1|1||9G|\n"
TABLE = """JobID           JobName      State     ReqMem     MaxRSS
------------ ---------- ---------- ---------- ----------
{}        sim  COMPLETED         2G
{}      batch  COMPLETED                    9G
"""


def test_rows_are_found_once_among_whatever_surrounds_them():
    moved = "JobID|SubmitLine|State|ReqMem|MaxRSS\n31|sbatch --wrap a|b\n\n2 c\nd|COMPLETED|2G|\n31.batch||COMPLETED||9G\n"
    table = TABLE.format("31          ", "31.batch    ")
    for text in (HEADER + ROWS + ROWS, HEADER + ROWS + HEADER + ROWS, HEADER + ROWS + ROWS.splitlines()[1], moved,
                 HEADER + ROWS.replace("sim||", "s|m|a|b|").replace("sim.sh", "-C a|b"), HEADER + ROWS.replace("sim.sh", "x\n12\ny"),
                 table + "\nWe run\n21.08.5\nor\n20.11\n3 jobs look like this.\n", HEADER + ROWS + "\n22.05.8, since May\n"):
        expect((text, judged(text)), (text, [("31.batch", "summed_processes", False)]))
        expect(ask("acct", "--sacct=-", stdin=text)[1]["checked"], {"jobs": 1, "steps": 1, "verified_steps": 1})
    for job, step in (("61000200_17 ", "61000200_17+"), ("61000200_170", "61000200_17+")):
        expect(judged(TABLE.format(job, step)), [(job.strip() + ".batch", "summed_processes", False)])
    cut_short = ask("acct", "--sacct=-", stdin=HEADER + "30|si\n" + ROWS)[1]
    expect((cut_short["checked"]["steps"], "cut short" in cut_short["error"]["message"]), (1, True))


def test_when_nothing_was_verified_it_says_why():
    for text, reason in [
        (HEADER + ROWS.splitlines()[0], "sacct -X"), (ROWS, "sacct -n"), ("Job Id|State\n" + ROWS, "as sacct names them"),
        ("JobID|State\n31.batch|RUNNING\n", "still run"),
        (HEADER + ROWS.replace("9G", "1G"), "TotalCPU and TRESUsageInMax are missing; save it with: sacct -D -P"),
        (TABLE.format("31          ", "31.batch    ").replace("        9G", "123456789+"), "MaxRSS is cut off by the table's width"),
    ]:
        done = run("acct", "--sacct=-", stdin=text)
        expect(done.returncode, 3)
        expect_in(reason, done.stderr)
        expect(ask("acct", "--sacct=-", stdin=text)[1]["checked"]["verified_steps"], 0)


def test_files_saved_apart_are_not_compared():
    nodes, jobs = map(json.loads, (CASES / "json/26.05-release-skipped.json").read_text().splitlines())

    def check_with_gap(seconds):
        jobs["last_update"] = nodes["last_update"] | {"number": nodes["last_update"]["number"] - seconds}
        return check_saved(json.dumps(nodes, indent=1), json.dumps(jobs), run)

    expect(check_with_gap(60).returncode, 1)
    done = check_with_gap(6 * 86400)
    expect(done.returncode, 3)
    expect_in("6 d", done.stderr)


def test_cpu_time_that_no_node_can_give():
    def verdicts(total, sampled, nodes=1):
        text = ("JobID|State|Elapsed|NNodes|NTasks|AllocCPUS|TotalCPU|TRESUsageInMax\n"
                f"7|COMPLETED|00:20:00|{nodes}||2|{total}|\n7.0|COMPLETED|00:20:00|{nodes}|1|2|{total}|cpu={sampled}\n")
        return [(each["verdict"], each["confirmed"]) for each in ask("acct", "--sacct", "-", stdin=text)[1]["verdicts"]
                if each["verdict"].startswith("cpu_")]

    expect(verdicts("12-03:10:00", "00:38:40"), [("cpu_impossible", False)])
    expect(verdicts("20000-23:34:33", "00:38:40"), [("cpu_impossible", True)])
    # A job that nothing confines can fill its nodes, and samples that agree show it on larger ones too.
    expect(verdicts("1-18:40:00", "00:38:40"), [])
    expect(verdicts("12-03:10:00", "00:38:40", nodes=4), [])
    expect(verdicts("12-03:10:00", "12-03:00:00"), [])


def test_user_and_system_time_stand_in_for_the_total():
    text = "JobID|State|MinCPU|UserCPU|SystemCPU\n5|TIMEOUT||{0}|{1}\n5.batch|CANCELLED|07:55:12|{0}|{1}\n"
    status, result = ask("acct", "--sacct", "-", stdin=text.format("00:00.020", "00:00.010"))
    expect((status, [(each["verdict"], each["total_cpu_seconds"]) for each in result["verdicts"]]), (1, [("cpu_lost", 0.03)]))
    assert "cpu_lost" not in run("acct", "--sacct", "-", stdin=text.format("04:00:00", "03:55:20")).stdout
