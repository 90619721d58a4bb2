"""sledger acct on saved output and logs, without Slurm."""

import csv
import io
import json
import random
import re

from lab.offline import CASES, ask, run, scratch
from scenario import expect, expect_in

ACCT = CASES / "acct"
KERNEL = ACCT / "kernel-iso.log"
LINUX = ACCT / "22.05-linux"
NEUTRAL = ("unverified", "oom_log_noise")


def verdicts(*options, sacct):
    result = ask("acct", "--sacct=-", *options, stdin=sacct)[1]
    assert "error" not in result, result["error"]
    return sorted((each["step"], each["verdict"]) for each in result["verdicts"] if each["verdict"] not in NEUTRAL)


def provable(folder):
    with open(folder / "truth.tsv") as table:
        return sorted((row["step_raw"], verdict) for row in csv.DictReader(table, delimiter="\t")
                      for verdict in row["provable"].split(",") if verdict not in ("ok", "-"))


def evidence(folder):
    return ["--slurm-config", folder / "config.txt", f"--kernel-log=ALL={KERNEL}"]


def test_every_capture_gives_what_is_provable():
    folders = sorted(path.parent for path in ACCT.glob("*/truth.tsv"))
    assert len(folders) >= 6
    for folder in folders:
        logs = [f"--slurmd-log={path}" for path in folder.glob("slurmd-*")]
        for path in folder.glob("sacct-[Pw]*"):
            for more in ([], logs):
                expect((path, verdicts(*evidence(folder), *more, sacct=path.read_text())), (path, provable(folder)))


def test_less_evidence_never_gives_a_false_verdict():
    for folder in (LINUX, ACCT / "20.11-cgroup"):
        with open(folder / "truth.tsv") as table:
            true = {(row["step_raw"], row["truth"]) for row in csv.DictReader(table, delimiter="\t")}
        for path in folder.glob("sacct-*"):
            for kernel in ([], [f"--kernel-log=ALL={ACCT}/kernel-dmesg-T.log"], [f"--kernel-log={KERNEL}"],
                           [f"--kernel-log=other[1-9]={KERNEL}"]):
                found = verdicts("--slurm-config", folder / "config.txt", *kernel, sacct=path.read_text())
                expect({each for each in found if each[1] != "oom_unverified"} - true, set())
    assert ("1024.extern", "oom_unverified") in verdicts(sacct=(LINUX / "sacct-default.txt").read_text())
    for zone in ("Etc/GMT+1", "Etc/GMT-1", "<-0003>0:03"):
        result = ask("acct", "--sacct", LINUX / "sacct-P.txt", *evidence(LINUX), TZ=zone)[1]
        assert not [each for each in result["verdicts"] if each["verdict"] == "oom_phantom"
                    and int(each["step"].split(".")[0]) >= 1046 and not each["step"].startswith("1049")], zone


def test_pasted_records():
    for name, wanted in [("pasted-extern-oom-table.txt", [("27410077.extern", "oom_likely_phantom"), ("77.extern", "oom_likely_phantom")]),
                         ("pasted-maxrss-over-limit.txt", [("3120555.0", "oom_unverified"), ("3120555.0", "rss_above_charge")]),
                         ("pasted-totalcpu.txt", [("440100.batch", "cpu_lost"), ("440400.0", "cpu_lost")])]:
        text = (ACCT / name).read_text()
        expect(verdicts(sacct=text), wanted)
        expect(verdicts(sacct=re.sub(r"(?m)^ +| +$", "", text)), wanted)
        for each in ask("acct", "--sacct", ACCT / name)[1]["verdicts"]:
            assert each["command"] and not each["confirmed"] and (each["assumption"] or not each["false_record"]), each
    (noise,) = ask("acct", "--slurmd-log", ACCT / "pasted-slurmd-extern-noise.log")[1]["verdicts"]
    expect((noise["step"], noise["verdict"], noise["confirmed"]), ("550912.extern", "oom_log_noise", False))


def rewrite(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def test_every_dress_gives_the_same():
    text = (LINUX / "sacct-P.txt").read_text()
    rows = [line.split("|") for line in text.splitlines()]
    order = random.Random(1).sample(range(len(rows[0])), len(rows[0]))
    dresses = {
        "-p": text.replace("\n", "|\n"), "crlf": text.replace("\n", "\r\n"), "utf-16": text.encode("utf-16"),
        "prompt": "$ sacct -P -o JobID,State,MaxRSS\n\n" + text + "$ \n", "quoted": re.sub(r"(?m)^(?=.)", "> ", text),
        "tabs": text.replace("|", "\t"), "long delimiter": text.replace("|", "@@"), "bare commas": text.replace("|", ","),
        "csv": rewrite(rows), "semicolons": rewrite(rows, delimiter=";", quoting=csv.QUOTE_ALL),
        "shuffled": rewrite([[row[i] for i in order] for row in rows], delimiter="|"),
        "bars in names": text.replace("|m_fork|", "|m|fo\"rk|"), "space in times": re.sub(r"(\d)T(\d)", r"\1 \2", text),
        "counts as reals": text.replace("|1|1|1|", "|1.0|1E+00|1|"), "colours": text.replace("cpu=00:00:05", "\x1b[1mcpu\x1b[m=00:00:05"),
        "step 0 as a number": re.sub(r"(?m)(^|\|)(\d+)\.0(?=\|)", r"\1\2", text),
    }
    for name, dress in dresses.items():
        expect((name, verdicts(*evidence(LINUX), sacct=dress)), (name, provable(LINUX)))


def test_damage_is_named_and_the_rest_still_judged():
    text = (LINUX / "sacct-P.txt").read_text()
    for dress, reason in [(text[:-400] + "\n1|2\n", "cut short"), (text.replace("1049.10|", "1049.1|"), "Import JobID as text"),
                          (text.replace("|2712K|", "|2,712|"), "'2,712' is not a value of MaxRSS"),
                          (text.replace("2026-12-25T08:50:06", "12/25/2026 8:50"), "not a value of Submit")]:
        status, result = ask("acct", "--sacct=-", *evidence(LINUX), stdin=dress)
        expect_in(reason, result["error"]["message"])
        assert status == 1 and any(each["verdict"] == "cpu_lost" for each in result["verdicts"])
    for words, stdin, reason in [((), text.split("\n", 1)[1], "no header"), ((), "", "no header"), (("-u", "a"), text, "User column"),
                                 (("-j", "x"), text, "not a job id"), (("-j", "5"), text, "no job"),
                                 (("--kernel-log", ACCT / "pasted-slurmd-extern-noise.log"), text, "the kernel's"),
                                 (("--slurm-config", KERNEL), text, "scontrol show config")]:
        done = run("acct", "--sacct=-", *words, stdin=stdin)
        expect(done.returncode, 3)
        expect_in(reason, done.stderr)


def test_jobs_that_differ_only_in_id_and_start_are_not_taken_for_repeats():
    rows = "".join(f"{1000 + i}|CANCELLED|2026-12-25T08:50:{i:02}|1M|mem=1G\n" for i in range(60))
    expect_in("of 60 jobs", run("acct", "--sacct=-", stdin="JobID|State|Start|MaxRSS|AllocTRES\n" + rows).stdout)


def test_selectors_and_forms_of_the_answer():
    options = ["acct", "--sacct", LINUX / "sacct-P.txt", *evidence(LINUX)]
    summary = run(*options).stdout
    expect(len(re.findall(r"(?m)^Verdict=rss_above_charge", summary)), 1)
    expect_in("Configuration: jobacct_gather/linux", summary)
    page = run(*options, "-j", "1005").stdout
    expect_in("MaxRSS: 546 MiB as recorded, but what counted against the limit was at most 100 MiB", page)
    expect_in("at least 6.00 s", run(*options, "-j", "1044.0").stdout)
    expect(run(*options, "-j", "1011").returncode, 0)
    for selector, jobs in [(("-j", "1047"), 2), (("-j", "1047_1"), 1), (("-j", "1048"), 1),
                           (("-S", "2026-12-25T09:05:00"), 1), (("-E", "2026-12-25T08:50:30"), 1)]:
        expect((selector, ask(*options, *selector)[1]["checked"]["jobs"]), (selector, jobs))
    assert {each["job"] for each in ask(*options, "-N", "lin2")[1]["verdicts"] if each["false_record"]} == {1013, 1068}
    hostile = run("acct", "--sacct=-", "-j", "1", stdin="JobID|JobName|State\n1|\x1b]0;x\x07|FAILED\n").stdout
    expect_in("Name: \\x1b]0;x\\x07", hostile)


SACCT = """JobID|State|Start|End|NodeList|SLUID
7|FAILED|2031-01-01T10:00:00|2031-01-01T10:05:00|n1|s4Z1MAP7XMBW00
7.batch|CANCELLED|2031-01-01T10:00:00|2031-01-01T10:05:00|n1|s4Z1MAP7XMBW00
7.extern|OUT_OF_MEMORY|2031-01-01T10:00:00|2031-01-01T10:05:00|n1|s4Z1MAP7XMBW00
"""
KILLED = "Memory cgroup out of memory: Killed process 9 (load)"


def with_kernel(lines, *options, sacct=SACCT, nodes="n1="):
    with scratch() as folder:
        (folder / "kernel").write_text("\n".join(lines))
        return dict(verdicts(f"--kernel-log={nodes}{folder}/kernel", *options, sacct=sacct))


def test_kernel_logs_in_every_form():
    both = {"7.batch": "oom_hidden", "7.extern": "oom_bystander"}
    forms = {
        "syslog": lambda minute, text: f"Jan  1 10:{minute:02}:01 n1.example.org kernel: [{minute * 60}.5] {text}",
        "dmesg -T": lambda minute, text: f"[Wed Jan  1 10:{minute:02}:01 2031] {text}",
        "dmesg iso": lambda minute, text: f"2031-01-01T10:{minute:02}:01,000000+00:00 {text}",
        "dmesg": lambda minute, text: f"[ {minute * 60 + 1}.000000] {text}",
        "journal": lambda minute, text: json.dumps({"__REALTIME_TIMESTAMP": f"{1925028001 + minute * 60}000000", "_HOSTNAME": "n1",
                                                    "SYSLOG_IDENTIFIER": "kernel", "MESSAGE": text}),
    }
    sacct = SACCT.replace("T10:00", "T10:01")
    for name, form in forms.items():
        for victim in ("oom-kill:constraint=CONSTRAINT_MEMCG,task_memcg=/slurm/uid_1/job_7/step_batch/task_0,task=load,pid=9",
                       "oom-kill:task_memcg=/system.slice/n1_slurmstepd.scope/job_7/step_batch/user/task_0,task=load",
                       "oom-kill:task_memcg=/system.slice/slurmstepd.scope/s4Z1MAP7XMBW00/step_batch/user/task_0,task=load",
                       "Task in /slurm/uid_1/job_7/step_batch killed as a result of limit of /slurm/uid_1/job_7"):
            lines = [form(0, "eth0: up"), form(2, victim.replace("oom-kill:task", "oom-kill:cpuset=/,task")), form(2, KILLED), form(9, "eth0: up")]
            options = ["--boot-time=2031-01-01T10:00"] + ["-S", "2031-01-01"] * (name == "syslog")
            expect((name, victim, with_kernel(lines, *options, sacct=sacct, nodes="" if name in ("syslog", "journal") else "n1=")), (name, victim, both))


def test_absence_counts_only_with_full_coverage():
    def line(time, text, program="kernel", host="n1"):
        return f"2031-01-01T{time}:00+0000 {host} {program}: {text}"

    before, after = line("09:00", "eth0: up"), line("11:00", "eth0: up")
    by_sluid = line("10:02", "oom-kill:cpuset=/,task_memcg=/system.slice/slurmstepd.scope/s4Z1MAP7XMBW01/step_0/user,task=x")
    by_sluid += "\n" + line("10:02", KILLED)
    forged = line("10:02", "oom-kill:cpuset=/,task_memcg=/slurm/uid_1/job_7/step_batch,task=x", "logger[5]")
    known = ["--slurm-config", LINUX / "config.txt"]
    for lines, sacct, verdict in [
        ([before, after], SACCT, "oom_phantom"), ([before, forged, after], SACCT, "oom_phantom"),
        ([before], SACCT, "oom_unverified"), ([line("10:02", "eth0: up"), after], SACCT, "oom_unverified"),
        ([before, line("10:02", KILLED), after], SACCT, "oom_unverified"),
        ([before, after], SACCT.replace("|n1|", "|n[1-2]|"), "oom_unverified"),
        ([before, by_sluid, after], SACCT, "oom_phantom"), ([before, by_sluid, after], SACCT.replace("SLUID", "Other"), "oom_unverified"),
        ([before, after], SACCT.replace("\n7", "\n6_1"), "oom_unverified"),
    ]:
        expect(list(with_kernel(lines, *known, sacct=sacct, nodes="").values()), [verdict])


def test_a_limit_line_is_noise_only_if_the_kernel_agrees():
    sacct = SACCT.replace("OUT_OF_MEMORY", "COMPLETED")
    with scratch() as folder:
        (folder / "slurmd").write_text("[2031-01-01T10:05:00.000] [7.batch] StepId=7.batch hit memory limit at least once\n")
        (folder / "kernel").write_text("[Wed Jan  1 09:00:00 2031] up\n[Wed Jan  1 11:00:00 2031] up\n")
        for more, cause in [([], "limit_touched"), ([f"--kernel-log=n1={folder}/kernel"], "log_noise")]:
            result = ask("acct", "--sacct=-", "--slurmd-log", folder / "slurmd", *more, stdin=sacct)[1]
            expect(result["verdicts"][0]["cause"], cause)


def test_a_lowered_limit_and_a_likely_phantom():
    resized = "JobID|State|ReqMem|AllocTRES|MaxRSS\n6|RESIZING|50M|mem=50M|\n6.batch|COMPLETED||mem=200M|180M\n6.0|COMPLETED|||180M\n"
    expect(verdicts(sacct=resized), [])
    with scratch() as folder:
        for version, gather, verdict in [("20.11.0", "cgroup", "oom_likely_phantom"), ("20.02.6", "cgroup", "oom_likely_phantom"),
                                         ("20.11.1", "cgroup", "oom_unverified"), ("20.11.0", "linux", "oom_unverified")]:
            (folder / "config").write_text(f"SLURM_VERSION = {version}\nJobAcctGatherType = jobacct_gather/{gather}\n")
            expect(verdicts("--slurm-config", folder / "config", sacct=SACCT), [("7.extern", verdict)])
