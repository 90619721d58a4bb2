"""sledger scan, on logs in every form that people bring."""

import bz2
import gzip
import json
import lzma
import random
import re
import shutil
import subprocess
import time

from lab.offline import CASES, SLEDGER, ask, on_terminal, run, scratch
from scenario import expect, expect_in, skip_unless

LOGS = CASES / "logs"
TICKET = CASES / "ticket-2353/slurmctld.log"
UNDERFLOW = "error: node n1 memory is under-allocated (0-500) for JobId=7"


def scan(text, *options):
    return ask("scan", *options, stdin=text)[1]


def stamped(*lines):
    """(seconds, message) pairs as a log."""
    return "".join(f"[{time.strftime('%FT%T', time.gmtime(1930000000 + at))}.000] {text}\n" for at, text in lines)


def verdicts(result):
    return [incident["verdict"] for incident in result["incidents"]]


def essence(result):
    return [(each["verdict"], each["nodes"], each["jobs"], each["defect"], each["first_seen"],
             [before["event"] for before in each["before"]]) for each in result["incidents"]]


def test_every_case_gives_its_underflows():
    answers = sorted(LOGS.glob("*.expected.json"))
    assert len(answers) > 10
    for answer in answers:
        log = next(path for path in LOGS.glob(answer.name.split(".")[0] + ".*") if path != answer)
        status, result = ask("scan", log)
        expect((log.name, result["underflows"], result["problems"]), (log.name, json.loads(answer.read_text()), []))
        expect(status, 2 if log.stem == "over-allocated" else int(bool(result["underflows"])))


def test_verdicts_of_the_cases():
    def only(name):
        (incident,) = ask("scan", LOGS / name)[1]["incidents"]
        return incident

    timeout = only("plain-1508-timeout.log")
    expect((timeout["verdict"], timeout["jobs"], timeout["before"][0]["job"]), ("undetermined", [86001], 88412))
    trial = only("plain-2108-running-job.log")
    expect((trial["verdict"], trial["before"], trial["rebuild_after"]["event"]), ("trial_release", [], "reconfigure"))
    expect(only("journal-doubled.log")["events"], 2)
    expect(only("syslog-repeated.log")["events"], 58)
    expect(only("flood-after-reconfigure.log")["verdict"], "flood")
    for release in ("22.05.8", "26.05.5"):
        twice = only(f"real-release-twice.{release}.log")
        expect((twice["verdict"], twice["defect"], twice["slurm_version"]), ("finished_job_release", None, release))
        shrunk = only(f"real-shrink-then-rebuild.{release}.log")
        expect((shrunk["defect"]["name"], shrunk["suspects"]), ("shrunk_job_devices", [2]))
    over = ask("scan", LOGS / "over-allocated.log")[1]
    expect([(each["kind"], each["node"], each["jobs"]) for each in over["findings"]],
           [("overcommit", "beech1", [6001]), ("overcommit", "beech2", [6002]), ("overcommit", "beech3", [6004])])
    expect(over["incidents"][1]["victims"], [6003])


def test_a_defect_is_named_only_for_its_releases():
    result = ask("scan", TICKET)[1]
    (incident,) = result["incidents"]
    expect((incident["nodes"], incident["jobs"], incident["defect"]["fixed_in"]), ("n[1-2]", [2, 3], "15.08.7"))
    expect({(each["cause"], each["culprit"]) for each in result["findings"]}, {("lost_on_rebuild", 2)})
    assert not any(each["defect"] for each in scan(TICKET.read_text().replace("15.08.6", "15.08.7"))["incidents"])
    unversioned = TICKET.read_text().replace("slurmctld version", "")
    assert not any(each["defect"] for each in scan(unversioned)["incidents"])
    assert scan(unversioned, "--slurm-version=15.08.6")["incidents"][0]["defect"]

    cray = stamped((0, "Time limit exhausted for JobId=7"), (5, "Processing RPC: REQUEST_RECONFIGURE from uid=0"),
                   (60, "error: gres/craynetwork: job 7 node nid1 gres count underflow (0 1)"))
    expect(scan(cray, "--slurm-version=15.08.13")["incidents"][0]["defect"]["fixed_in"], "16.05.1")
    expect(scan(cray, "--slurm-version=16.05.1")["incidents"][0]["defect"], None)
    for line, version, fixed in [("gres/gpu: job 7 dealloc node n1 topo gres count underflow (0 1)", "18.08.5", "18.08.6"),
                                 ("gres/gpu: _step_dealloc StepId=7.0 dealloc count underflow", "23.02.1", "24.05.0")]:
        log = stamped((0, "sched: Allocate JobId=7 NodeList=n1"), (99, f"slurmctld version {version} started"),
                      (200, f"error: {line}"))
        expect(scan(log)["incidents"][0]["defect"]["fixed_in"], fixed)


def test_a_verdict_is_no_stronger_than_the_evidence():
    start = (0, "sched: Allocate JobId=7 NodeList=n1 #CPUs=1")
    for lines, verdict in [
        ([start, (10, UNDERFLOW)], "undetermined"),
        ([start, (10, "_job_complete: JobId=7 WEXITSTATUS 0"), (10, UNDERFLOW)], "finished_job_release"),
        ([start, (10, UNDERFLOW), (60, "_job_complete: JobId=7 WEXITSTATUS 0")], "trial_release"),
        ([start, (10, UNDERFLOW), (40, "_job_complete: JobId=7 WTERMSIG 9")], "undetermined"),
        ([start, (5, "Requeuing JobId=7"), (8, start[1]), (10, UNDERFLOW)], "undetermined"),
        ([(10, UNDERFLOW), (70, UNDERFLOW), (130, UNDERFLOW)], "trial_release"),
        ([(60 * i, UNDERFLOW) for i in range(2000)], "trial_release"),
        ([(10, UNDERFLOW.replace("n1", f"n{i}")) for i in range(2000)], "undetermined"),
        ([(i // 100, UNDERFLOW) for i in range(2000)], "flood"),
    ]:
        expect(verdicts(scan(stamped(*lines))), [verdict])


def test_other_wordings():
    for message, wanted in [
        ("error: _step_dealloc_lps: mem underflow for 7.0", (None, "mem", 7)),
        ("error: _step_dealloc_lps: mem underflow for JobId=5_1(7) StepId=0", (None, "mem", 7)),
        ("error: gres/gpu: _step_dealloc step 7.0 dealloc count underflow", (None, "gres/gpu", 7)),
        ("debug:  _rm_job_from_nodes: memory underflow for node n1", ("n1", "mem", None)),
        ("debug:  select/linear: _rm_job_from_nodes: _run_now: memory underflow for node n1", ("n1", "mem", None)),
        ("error: select/cons_res: node n1 memory is under-allocated (0-5) for JobId=7_*", ("n1", "mem", 7)),
        ("sched: _update_job: setting name to " + UNDERFLOW + " for JobId=9", None),
    ]:
        for prefix in ("[2031-01-01T00:00:00] ", "", "Jan  1 00:00:00 ctl slurmctld[1]: "):
            found = [(each["node"], each["resource"], each["job"]) for each in scan(prefix + message)["underflows"]]
            expect(found, [wanted] if wanted else [])


def as_journal_json(stamp, message):
    seconds = time.mktime(time.strptime(stamp[:19], "%Y-%m-%dT%H:%M:%S")) - time.timezone
    return json.dumps({"__REALTIME_TIMESTAMP": f"{int(seconds)}{stamp[20:]}000", "SYSLOG_IDENTIFIER": "slurmctld",
                       "MESSAGE": list(message.encode() + b" \xff") if "Allocate" in message else message})


def test_every_dress_of_a_log_gives_the_same_incident():
    text = TICKET.read_text()
    pairs = [(line[1:24], line[26:]) for line in text.splitlines()]
    wanted = essence(scan(text))

    def each(form):
        return "".join(form(stamp, message) + "\n" for stamp, message in pairs)

    def wrapped(width, glue):
        return "".join(line[:width] + glue + line[width:] + "\n" if "under" in line else line + "\n"
                       for line in text.splitlines())

    dresses = {
        "crlf": text.replace("\n", "\r\n"), "cr": text.replace("\n", "\r"), "bom": "\ufeff" + text,
        "utf-16": text.encode("utf-16"), "latin-1": text.replace("lab", "l\xe4b").encode("latin-1"),
        "nul": text.replace("\n[2026-12-25T09:25:26.991] error", "\n\0\0\0[2026-12-25T09:25:26.991] error"),
        "nbsp": text.replace(" ", "\xa0"), "no last end": text.rstrip(),
        "colour": text.replace("error", "\x1b[01;31m\x1b[Kerror\x1b[m\x1b[K"),
        "gz": gzip.compress(text[:2000].encode()) + gzip.compress(text[2000:].encode()),
        "xz": lzma.compress(text.encode()), "bz2": bz2.compress(text.encode()),
        "grep": each(lambda stamp, message: f"slurmctld.log:12:[{stamp}] {message}"),
        "quoted": each(lambda stamp, message: f"> > [{stamp}] {message}"),
        "short-iso": each(lambda stamp, message: f"{stamp[:19]}+0000 ctl slurmctld[9]: {message}"),
        "short-full": each(lambda stamp, message: f"Fri {stamp[:10]} {stamp[11:19]} UTC ctl slurmctld[9]: {message}"),
        "zone": each(lambda stamp, message: f"[{stamp.replace('T09', 'T11')}+02:00] {message}"),
        "json": each(as_journal_json),
    } | {f"wrapped at {width}": wrapped(width, glue) for width in range(40, 100) for glue in ["\n" if width % 2 else "  \n> "]}
    for name, dress in dresses.items():
        expect((name, essence(scan(dress))), (name, wanted))


def test_zstd():
    skip_unless(shutil.which("zstd"), "zstd is not installed")
    packed = subprocess.run(["zstd", "-c", TICKET], capture_output=True, check=True).stdout
    expect(essence(scan(packed)), essence(scan(TICKET.read_text())))


def test_rotated_files_in_any_order():
    lines = TICKET.read_text().splitlines(keepends=True)
    wanted = essence(scan("".join(lines)))
    with scratch() as folder:
        paths = [folder / f"slurmctld.log.{i}.gz" for i in range(0, len(lines), 9)]
        for path in paths:
            first = int(path.name.split(".")[2])
            path.write_bytes(gzip.compress("".join(lines[first:first + 9]).encode()))
        (folder / "empty").touch()
        for seed in range(5):
            random.Random(seed).shuffle(paths)
            expect(essence(ask("scan", *paths, folder / "empty")[1]), wanted)


def test_a_window_keeps_its_context_and_lines_without_a_time():
    late = scan(TICKET.read_text() + f"[123] {UNDERFLOW}\n[2031-13-45T99:00:00] {UNDERFLOW}\n", "--since=2026-12-25T09:25:30")
    expect([(each["job"], each["lines"]) for each in late["underflows"]], [(3, 1), (3, 1), (7, 2)])
    expect(late["incidents"][0]["suspects"], [2])
    expect({each["job"] for each in scan(TICKET.read_text(), "--until=2026-12-25T09:25:26")["underflows"]}, {2})
    yearless = f"Jan  7 04:00:12 ctl slurmctld[612]: {UNDERFLOW}\n"
    expect(len(scan(yearless, "--since=2019-01-01", "--until=2019-02-01")["underflows"]), 1)
    expect(run("scan", "--since=lately", TICKET).returncode, 3)


def test_what_cannot_be_judged_is_not_called_clean():
    for content, reason in [
        ("", "empty"), ("Dear all,\nthe cluster is slow.\n", "no line in it"),
        (random.Random(1).randbytes(100000), "no line in it"),
        (stamped((0, "slurmd version 22.05.8 started"), (1, "Launching batch job 7 for UID 0")), "slurmd's log"),
        (gzip.compress(stamped(*[(i, f"sched: Allocate JobId={i} NodeList=n1") for i in range(9999)]).encode())[:-99], "cut short"),
        (stamped((0, "sched: Allocate JobId=7 NodeList=n1"), (1, "error: node n1 memory is under")), "cannot be read"),
        (gzip.compress(b"x" * (70 << 20), 1), "without a line end"),
    ]:
        done = run("scan", stdin=content)
        expect(done.returncode, 3)
        expect_in(reason, done.stderr)
    done = run("scan", TICKET, "/nonexistent.log")
    expect((done.returncode, "/nonexistent.log" in done.stderr), (1, True))


def test_repeated_kill_requests_show_stuck_jobs():
    def repeat(job):
        return f"Resending TERMINATE_JOB request JobId={job} Nodelist=n1"

    def took(job, seconds):
        return f"cleanup_completing: JobId={job} completion process took {seconds} seconds"

    def epilog_error(node):
        return f"error: job_epilog_complete: JobId=7 epilog error on {node}, draining the node"

    start, cancel = "sched: Allocate JobId=7 NodeList=n1", "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=7 uid 0"
    for name, lines, wanted in [
        ("stuck, then over", [(0, cancel), (70, repeat(7)), (900, took(7, 900))], [(7, 900, True, "closed")]),
        ("ended by a failed Epilog", [(0, cancel), (70, repeat(7)), (900, epilog_error("n1"))], [(7, 900, True, "closed")]),
        ("an Epilog failed elsewhere", [(0, cancel), (70, repeat(7)), (900, epilog_error("n2"))], [(7, 70, False, "open")]),
        ("only slow", [(0, cancel), (70, repeat(7)), (100, took(7, 100))], []),
        ("logged once, as for a lone job", [(0, cancel), (70, repeat(7))], [(7, 70, False, "open")]),
        ("two at once", [(at, repeat(job)) for at in range(0, 601, 60) for job in (7, "5_1(8)")],
         [(7, 600, True, "open"), (8, 600, True, "open")]),
        ("over too soon to be logged", [(0, cancel), (55, repeat(7)), (500, repeat(8)), (900, took(8, 460))], [(8, 460, True, "closed")]),
        ("slow in two runs", [(70, repeat(7)), (100, took(7, 100)), (200, start), (5000, repeat(7)), (5010, took(7, 70))], []),
        ("started again", [(70, repeat(7)), (200, start), (5000, repeat(7))], [(7, 0, False, "open")]),
        ("only signalled at first", [(0, start), (10, cancel), (9000, repeat(7))], [(7, 0, False, "open")]),
    ]:
        status, result = ask("scan", stdin=stamped(*lines))
        found = [(each["culprit"], each["last_seen"] - each["first_seen"], each["confirmed"], each["state"]) for each in result["findings"]]
        expect((name, found, status), (name, wanted, int(bool(wanted))))
    shown = run("scan", stdin=stamped((0, cancel), (70, repeat(7)), (900, took(7, 900)), (950, repeat(8)))).stdout
    for part in ("1 stuck job and 1 possibly stuck job", "job 7 stayed in COMPLETING on n1 for 15 min"):
        expect_in(part, shown)


def test_the_fast_path_changes_no_result():
    """A second space after the stamp sends a line the slow way. Each message, whole and damaged, is about a job that an
    underflow then names."""
    messages = {line.split("] ", 1)[1] for path in [TICKET, *LOGS.glob("real-*"), *LOGS.glob("plain-*.log")]
                for line in path.read_text().splitlines() if line.startswith("[") and "] " in line}
    messages |= {"job_complete: JobId=7 done", "backfill: Started JobId=7 on n1", "Requeuing JobId=7", "preempted JobId=7 x",
                 "Killing JobId=7 on failed node n1", "requeue job JobId=7 due to failure", "Job 7 NHC hung", "job 7 NHC hung",
                 "JobId=7 NHC hung", "Reconfigure signal (SIGHUP) received", "cons_res: select_p_reconfigure",
                 "Resending TERMINATE_JOB request JobId=7 Nodelist=n1", "debug:  _rm_job: memory underflow for node n1",
                 "error: job_epilog_complete: JobId=7 epilog error on n1, draining the node",
                 "slurmctld: " + UNDERFLOW, f"message repeated 3 times: [ {UNDERFLOW}]", f"[2031-01-01T00:00:00] {UNDERFLOW}",
                 "error: some memory is under", "error:  some memory is under", "error:  " + UNDERFLOW[7:],
                 "sched/backfill: _start_job: Started JobId=7 in on on n1"}
    draw = random.Random(1)
    ids = re.compile(r"(?<=JobId=)\d+|(?<=[Jj]ob )\d+|(?<=\d\()\d+|(?<=for )\d+")
    lines = []
    for number, message in enumerate(sorted(messages) * 4):
        job = number + 10 ** (number % 10)
        text = ids.sub(str(job), message)
        if number >= len(messages):
            cut = draw.randrange(1, len(text))
            text = text[:cut] + draw.choice(["", "\r", *(letter + text[cut:] for letter in " \t\r_(:9\xa0")])
        # The first line of a minute always goes the slow way.
        story = ["Saving all slurm state", text, f"_slurm_rpc_suspend(suspend) for {job} usec=5", UNDERFLOW.replace("=7", f"={job}")]
        lines += [(number * 172800 + second, line.replace("n1", f"cn{number}")) for second, line in enumerate(story)]
        lines.append((number * 172800 + 15, f"_job_complete: JobId={job} WEXITSTATUS 0"))
    log = stamped(*lines)
    fast, slow = scan(log), scan(log.replace(".000] ", ".000]  "))
    assert {"trial_release", "finished_job_release"} <= set(verdicts(fast)), verdicts(fast)
    for part in fast:
        assert fast[part] == slow[part], part


def test_limits():
    many = stamped(*[(i, UNDERFLOW.replace("=7", f"={i + 1}")) for i in range(50010)])
    result = scan("x" * (3 << 20) + "\n" + many)
    expect(len(result["underflows"]), 50000)
    expect_in("10 lines are left out", result["problems"][0])


def test_text_stays_text():
    done = run("scan", "-d", stdin=stamped((0, UNDERFLOW + " \x1b]0;title\x07\x9b2J")))
    assert not set(done.stdout) & set("\x1b\x07\x9b"), done.stdout
    expect_in("\\x1b]0;title", done.stdout)


def test_a_terminal_gets_progress():
    def feed(pipe):
        for _ in range(8):
            pipe.write(TICKET.read_bytes() * 100)
            time.sleep(0.2)

    expect_in("Scanning", on_terminal([SLEDGER, "scan"], feed))
