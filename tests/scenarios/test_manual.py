"""The manual's links lead somewhere, and its examples are what sledger prints.

After a change that is meant to show, run this with SLEDGER_GOLDENS=write and read the diff."""

import os
import re
from pathlib import Path

from lab.manual import PAGES, ROOT, examples, expect_example
from lab.offline import CASES, run
from scenario import expect

DOCS = ROOT / "docs"
TASK_PAGES = ["get-started.md", "on-call.md", "make-a-change.md", "investigate.md"]
# Alerts and Prometheus rules of earlier releases name these, and sites keep their copies of the rules.
RELEASED_LINKS = ["cost.md", "findings.md#unverified-nodes", *(f"runbook.md#{entry}" for entry in """
    undercount leak wrong_devices double_booked overcommit lost_capacity usage_undercount usage_leak job_inconsistent
    logged_underflow log_flood hazard false_record blind drains unverified silent test""".split())]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.is_file() or not anchor:
        return target.is_file()
    headings = re.findall(r"(?m)^#+ (.*)", prose(target))
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def sources():
    for folder in ["auditor", "protocol", "state", "contrib", "tests", "docs/man"]:
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and CASES not in path.parents and path.suffix != ".pyc":
                yield path


def test_links_lead_somewhere():
    expect([(page.name, link) for page in PAGES for link in links(page) if not leads_somewhere(page, link)], [])
    rules = (ROOT / "contrib/monitoring/alerts.yml").read_text()
    in_rules = [link for link in re.findall(r"runbook: [\"']?(\S+?)[\"']?\s", rules) if "{{" not in link]
    assert in_rules
    expect([link for link in RELEASED_LINKS + in_rules if not leads_somewhere(DOCS / "runbook.md", link)], [])
    expect([(path.name, link) for path in sources()
            for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text(errors="replace"))
            if not leads_somewhere(ROOT / "README.md", link)], [])
    expect([link for link in ["runbook.md#no_such_kind", "no-such-page.md"] if leads_somewhere(DOCS / "runbook.md", link)], [])


def test_the_readme_leads_to_every_page():
    linked = {(ROOT / link.partition("#")[0]).resolve() for link in links(ROOT / "README.md")}
    expect([page.name for page in PAGES[1:] if page not in linked], [])


def test_each_task_page_opens_with_an_example_that_is_tested():
    for page in (DOCS / name for name in TASK_PAGES):
        assert "<!-- example: " in page.read_text().split("\n## ")[0], page
    expect(sum(page.read_text().count("```console") for page in PAGES), len(examples()))
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_manual*.py"))
    expect([name for _, name, _ in examples() if f'_example("{name}"' not in tests], [])


def test_the_example_of_an_old_log():
    os.chdir(CASES / "ticket-2353")
    expect_example("scan", f"$ sledger scan slurmctld.log\n{run('scan', 'slurmctld.log').stdout.rstrip()}\n")
