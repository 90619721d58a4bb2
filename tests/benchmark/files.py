"""What reading large files costs, beside grep, ripgrep and awk in the same run."""

import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from lab.offline import CASES, ENVIRONMENT, SLEDGER, scratch

GIB = 1 << 30


def cost(status, command):
    """CPU seconds, and the peak in MiB. time(1) would cut the seconds off at hundredths."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # grep stops at the first match if its output is /dev/null.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], env=ENVIRONMENT | {"LC_ALL": "C"},
                          capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == status, done.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, int(done.stderr.split()[-1]) / 1024


def compare(words, *baselines):
    """The median CPU of each and sledger's peak. They take turns, since a shared machine's speed drifts."""
    os.sync()
    ours, *theirs = zip(*((cost(1, [SLEDGER, *words]), *(cost(0, each) for each in baselines)) for _ in range(7)))
    return (*(statistics.median(seconds for seconds, _ in runs) for runs in (ours, *theirs)), max(peak for _, peak in ours))


def busy_second(second, draw):
    """Sixteen jobs come and go, among the other lines of a controller at the info level."""
    for job in range(1000000 + 16 * second, 1000016 + 16 * second):
        node = f"cn{draw.randrange(10000):05}"
        yield f"_slurm_rpc_submit_batch_job: JobId={job + 900} InitPrio={draw.randrange(99999)} usec={draw.randrange(2000)}"
        yield (f"sched: Allocate JobId={job} NodeList={node} #CPUs=8 Partition=general" if job % 3 else
               f"sched/backfill: _start_job: Started JobId={job} in general on {node}")
        ending = job - 20000
        if job % 11 == 0:
            yield f"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId={ending} uid 41007"
        elif job % 23 == 0:
            yield f"Time limit exhausted for JobId={ending}"
        yield f"_job_complete: JobId={ending} WEXITSTATUS 0"
        yield f"_job_complete: JobId={ending} done"
    yield f"error: Nodes {node} not responding"
    yield f"Node {node} now responding"
    yield f"_slurm_rpc_update_job: complete JobId={job} uid=41007 usec=866"
    if second % 500 == 0:
        yield f"error: node {node} memory is under-allocated (0-64000) for JobId={ending}"
    if second % 20000 == 0:
        yield "Processing Reconfiguration Request"


def flooded_second(second, draw):
    for node in range(2000):
        yield f"error: gres/craynetwork: job {51200 + node // 500} node nid{node:05} gres count underflow (0 1)"
        yield f"error: cons_res: node nid{node:05} memory is under-allocated (0-64000) for job {51200 + node // 500}"


REAL_MESSAGES = [line.split("] ", 1)[1] for path in sorted((CASES / "logs").glob("real-*"))
                 for line in path.read_text().splitlines() if "] " in line]
OF_COUNTERS = re.compile("underflow|under-?allocated|overallocated")
JOB_NUMBER = re.compile(r"(?<=JobId=)\d+|(?<=job )\d+")


def real_second(second, draw):
    """The messages of real controllers under new job ids, with their underflows once in 500 rounds."""
    for message in REAL_MESSAGES:
        if second % 500 == 0 or not OF_COUNTERS.search(message):
            yield JOB_NUMBER.sub(lambda job: str(1000000 + 20 * second + int(job[0])), message)


def write_log(path, lines_of, size):
    draw = random.Random(1)
    with open(path, "w") as log:
        for second in range(size):
            stamp = time.strftime("[%FT%T", time.gmtime(1930000000 + second)) + f".{second % 1000:03}] "
            log.write(stamp + f"\n{stamp}".join(lines_of(second, draw)) + "\n")
            if second % 64 == 0 and log.tell() >= size:
                return


def benchmark_scan(folder):
    log = folder / "slurmctld.log"
    # ripgrep maps the file by default, whose cost depends on how the kernel has cached it. sledger reads it.
    searches = {"grep": ["grep", "-cE"]} | ({"rg": ["rg", "-c"], "rg-read": ["rg", "-c", "--no-mmap"]} if shutil.which("rg") else {})
    print(f"{'log':8}{'MiB':>6}{'scan s':>8}{''.join(f'{name:>9} s  ratio' for name in searches)}{'peak MiB':>10}")
    for name, lines_of in (("real", real_second), ("busy", busy_second), ("flood", flooded_second)):
        write_log(log, lines_of, GIB)
        for size in (GIB, GIB // 2, GIB // 4):
            os.truncate(log, size)
            seconds, *baselines, peak = compare(["scan", log], *([*words, OF_COUNTERS.pattern, log] for words in searches.values()))
            print(f"{name:8}{size >> 20:6}{seconds:8.3f}{''.join(f'{each:11.3f}{seconds / each:7.2f}' for each in baselines)}{peak:10.0f}", flush=True)


def benchmark_acct(folder):
    """The rows of a real capture with all its 23 columns, again and again under new job ids."""
    capture = CASES / "acct/22.05-linux"
    header, *rows = (capture / "sacct-P.txt").read_text().splitlines(keepends=True)
    pieces = [re.match(r"(\d+)([^|]*\|)(\d+)(.*)", row, re.DOTALL).groups() for row in rows]
    print(f"{Path(shutil.which('awk')).resolve().name}\n{'rows':>9}{'acct s':>8}{'awk s':>7}{'acct/awk':>10}{'peak MiB':>10}")
    for count in (500000, 1000000, 2000000):
        with open(folder / "sacct", "w") as file:
            file.write(header)
            for i in range(count):
                shown, middle, raw, rest = pieces[i % len(rows)]
                step = i // len(rows) * 100
                file.write(f"{int(shown) + step}{middle}{int(raw) + step}{rest}")
        seconds, baseline, peak = compare(["acct", "--sacct", folder / "sacct", "--slurm-config", capture / "config.txt"],
                                          ["awk", "-F|", "{ sum += $16 } END { print sum }", folder / "sacct"])
        print(f"{count:9}{seconds:8.2f}{baseline:7.2f}{seconds / baseline:10.2f}{peak:10.0f}", flush=True)


def benchmark_json(folder):
    """Real records again and again under new ids, at a usual size and at ten times that."""
    nodes, jobs = (CASES / "json/26.05-release-skipped.json").read_text().splitlines()
    # One node is made to leak, so that there is one finding at each size.
    right = {"alloc_memory": 20000, "alloc_cpus": 2, "gres_used": "gpu:a100:1(IDX:0),craynetwork:1"}
    node, job = json.dumps(json.loads(nodes)["nodes"][0] | right), json.dumps(json.loads(jobs)["jobs"][0])
    rows = json.loads((CASES / "acct/over-memory-kill/sacct.json").read_text())["jobs"]

    def write(name, records):
        (folder / name).write_text(f'{{"{name.partition(".")[0]}": [' + ",\n".join(records) + "]}")
        return folder / name

    def renamed(record, i):
        record = record.replace('"alloc_cpus": 2', '"alloc_cpus": 4') if i == 1 else record
        return record.replace('"n1"', f'"n{i}"').replace('"job_id": 1,', f'"job_id": {i},')

    print(f"{'command':8}{'jobs':>8}{'MiB':>6}{'s':>7}{'us a job':>10}{'peak MiB':>10}")
    for command in ("check", "acct"):
        for count in (5000, 50000):
            ids = range(1, count + 1)
            if command == "check":
                files = {"--nodes": write("nodes", (renamed(node, i) for i in ids)), "--jobs": write("jobs", (renamed(job, i) for i in ids))}
            else:
                files = {"--sacct": write("jobs.sacct", (json.dumps(rows[i % len(rows)] | {"job_id": i}) for i in ids))}
            runs = [cost(1, [SLEDGER, command, *(f"{option}={path}" for option, path in files.items())]) for _ in range(3)]
            seconds, size = statistics.median(seconds for seconds, _ in runs), sum(path.stat().st_size for path in files.values())
            print(f"{command:8}{count:8}{size >> 20:6}{seconds:7.2f}{seconds * 1e6 / count:10.0f}{max(peak for _, peak in runs):10.0f}", flush=True)


if __name__ == "__main__":
    with scratch() as temporary:
        globals()[f"benchmark_{sys.argv[1]}"](temporary)
