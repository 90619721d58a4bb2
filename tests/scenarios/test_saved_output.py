"""sledger check on saved scontrol output, without Slurm."""

import re

from lab.offline import CASES, ask, check_saved, run
from scenario import expect, expect_in

TICKET = CASES / "ticket-2353"
NODES = (TICKET / "3-overcommitted.nodes.txt").read_text()
JOBS = (TICKET / "3-overcommitted.jobs.txt").read_text()


def drift(nodes, jobs):
    result = check_saved(nodes, jobs)[1]
    assert "findings" in result, result
    return [(each["kind"], each["node"], each["resource"], each["controller"], each["ledger"], each["jobs"])
            for each in result["findings"]]


def one_line(text):
    return re.sub(r"\n +", " ", text).replace("\n\n", "\n")


def test_the_five_moments_of_ticket_2353():
    table = [[], [("undercount", 0, 32000)], [("undercount", 50000, 82000), ("overcommit", 50000, 82000)],
             [("undercount", 18000, 50000)], []]
    for path, wanted in zip(sorted(TICKET.glob("*.nodes.txt")), table):
        status, result = ask("check", "--nodes", path, "--jobs", str(path).replace(".nodes.", ".jobs."))
        expect([(each["kind"], each["controller"], each["ledger"]) for each in result["findings"]
                if (each["node"], each["resource"]) == ("n1", "mem")], wanted)
        expect((status, result["nodes"]["audited"]), (2 if wanted else 0, 2))
        assert not any(each["confirmed"] or each["culprit"] for each in result["findings"])
    expect_in("not saved at the same instant", check_saved(NODES, JOBS, run).stdout)


def test_every_dress_gives_the_same():
    wanted = drift(NODES, JOBS)
    for dress in (one_line, lambda text: text.replace("\n", "\r\n"), lambda text: text.encode("utf-16"),
                  lambda text: "$ scontrol -d show\n" + text + "$ ", lambda text: re.sub(r"(?m)^", "> ", text),
                  lambda text: text.replace(" ", "\xa0"), lambda text: text.replace(" ", "\n"), lambda _: NODES + JOBS):
        expect(drift(dress(NODES), dress(JOBS)), wanted)


def test_a_job_name_is_not_taken_for_fields():
    wanted = drift(NODES, JOBS)
    named = JOBS.replace("JobName=wrap", "JobName=x JobState=FAILED Nodes=n2 CPU_IDs=0 Mem=9 MinCPUsNode=1")
    commented = JOBS.replace("StdErr=", "Comment=Nodes=n2 CPU_IDs=0 Mem=9\n   StdErr=")
    for jobs in (named, one_line(named), commented, one_line(commented)):
        expect(drift(NODES, jobs), wanted)
    forged = JOBS.replace("JobName=wrap", "JobName=x UserId=a(1) GroupId=a(1) JobState=FAILED MinCPUsNode=1")
    expect(drift(NODES, forged), wanted)
    expect_in("imitates", check_saved(NODES, one_line(forged), run).stderr)


def test_it_says_what_to_run_again():
    for nodes, jobs, reason in [
        (NODES, re.sub(r" +Nodes=.*\n", "", JOBS), "-d was forgotten; save it again with: scontrol -a -d show job"),
        (NODES, JOBS[:-300], "job 3 is cut short"), (NODES[:-300], JOBS, "node n2 is cut short"),
        (JOBS, NODES, "swapped"), (NODES, "", "no job record"), (NODES, JOBS + JOBS, "twice"),
        (NODES, JOBS.replace("Nodes=n1 ", "Nodes=n[1-9999999] "), "more than 1000000 hosts"),
        (NODES.replace("AllocMem=50000", "AllocMem=50,000"), JOBS, "not a number"),
    ]:
        done = check_saved(nodes, jobs, run)
        expect(done.returncode, 3)
        expect_in(reason, done.stderr)
    expect({each[0] for each in drift(NODES, "No jobs in the system\n")}, {"leak"})


def test_gres_as_each_old_release_prints_it():
    nodes = (TICKET / "1-suspended.nodes.txt").read_text()
    jobs = (TICKET / "1-suspended.jobs.txt").read_text()
    nodes = nodes.replace("Gres=craynetwork:4", "Gres=gpu:k80:4,nic:4,os:no_consume:1")
    used = "GresUsed=gpu:k80:2(IDX:0-1),nic:1,os:0"
    for detail, request in [("GRES_IDX=gpu(IDX:0-1)", "Gres=gpu:2,nic,os"),
                            ("GRES_IDX=gpu(IDX:0-1)", "TresPerNode=gpu:k80:2,nic:1,os"),
                            ("GRES=gpu(IDX:0-1),nic(CNT:1)", "TresPerNode=gpu:2,nic:1,os")]:
        job = jobs.replace("Mem=32000\n", f"Mem=32000 {detail}\n").replace("Gres=craynetwork:1", request)
        status, result = check_saved(nodes.replace("GresUsed=craynetwork:1", used), job)
        expect((status, result["nodes"]["audited"]), (0, 2))
        wrong = nodes.replace("GresUsed=craynetwork:1", used.replace("0-1", "2-3").replace("nic:1", "nic:0"))
        expect({each[::2][:2] for each in drift(wrong, job)}, {("wrong_devices", "gres/gpu"), ("undercount", "gres/nic")})


def test_outputs_of_real_releases():
    paths = sorted((CASES / "dumps").glob("*.txt"))
    assert paths
    for path in paths:
        text = path.read_text()
        expect({each[:5] for each in drift(text, text)},
               {("undercount", "n1", "mem", 0, 20000), ("undercount", "n1", "gres/craynetwork", 0, 1)})
