"""The page on an incident of a scan."""

import re

from lab.offline import CASES, run, scratch
from lab.page import BROWSER, Page, browse
from scenario import expect, expect_in, skip_unless

TICKET = (CASES / "ticket-2353/slurmctld.log").read_text()


def report(log, *options):
    done = run("report", 1, "-", "--output=-", *options, stdin=log)
    expect((done.returncode, done.stderr), (0, ""))
    return done.stdout


def test_a_browser_shows_it_and_runs_nothing():
    skip_unless(BROWSER, "chromium is not installed")
    hostile = TICKET.replace("for job 3", "for job 3 </code><script>document.body.remove()</script><img src=x>\x1b]0;x")
    with scratch() as folder:
        (folder / "page.html").write_text(report(hostile.replace("node n2", "node <b>\"n2")))
        page = Page(browse(folder / "page.html", "--dump-dom"))
    for part in ("15.08.7", "job 2 is suspended", "slurmctld is reconfigured", "<script>document.body", "\\x1b]0;x", "<b>\"n2"):
        expect_in(part, page.text)
    assert not {"script", "img", "b", "link", "a"} & set(page.tags)
    assert any(each.get("class") == "event" for each in page.tags["path"])
    expect(len(page.tags["svg"]), 2)


def test_names_are_replaced_the_same_way_everywhere():
    log = re.sub(r"\bn(\d|\[)", r"larch-a\1", TICKET)
    page = Page(report(log, "--anonymize"))
    assert "larch" not in page.text
    for part in ("on node[1-2]", "node node1 memory is under-allocated (0-32000)", "mem on node1",
                 "node node2 memory is under-allocated (18000-50000)", "mem on node2"):
        expect_in(part, page.text)


def test_mistakes_are_named():
    log = CASES / "ticket-2353/slurmctld.log"
    for words, reason in [((1, log), "--output"), ((2, log, "--output=-"), "no incident 2"),
                          ((1, log, "--output=/nonexistent/page.html"), "No such file")]:
        done = run("report", *words)
        expect(done.returncode, 1)
        expect_in(reason, done.stderr)
    expect_in("There is no plot", run("report", 1, CASES / "logs/no-node-name.log", "--output=-").stdout)
