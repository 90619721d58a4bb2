"""The manual's pages, and its examples of real output.

An example is a `console` block below a line `<!-- example: NAME -->`. One name may stand in several pages."""

import difflib
import getpass
import os
import re
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"(?ms)^<!-- example: ([\w-]+) -->\n```console\n(.*?)^```$")
WRITING = os.environ.get("SLEDGER_GOLDENS") == "write"
# Longer than the daemon takes to work out who waits, and Slurm to give a waiting job its reason.
SETTLING_SECONDS = 15
# What differs from run to run.
MASKS = [(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?", "TIME"),
         (r"\b\d{9,}\b", "ID"),
         (r"\b\d+ (s|min|h|d)\b( \d+ (s|min|h)\b)?", "DURATION"),
         (r"\S*/slurmctld(-wlm)? ", "SLURMCTLD "),
         (r"\b22\.05\.\d+", "RELEASE"),
         (rf"\b({re.escape(getpass.getuser())}|root)\b", "USER")]


def words_of(text):
    """Columns and line breaks move with the width of what is masked, so only the words count."""
    for pattern, mask in MASKS:
        text = re.sub(pattern, mask, text)
    return text.split()


def examples():
    """The page, name and text of each."""
    return [(page, *found) for page in PAGES for found in EXAMPLE.findall(page.read_text())]


def rewrite(page, name, text):
    block = f"<!-- example: {name} -->\n```console\n{text}```"
    page.write_text(EXAMPLE.sub(lambda found: block if found[1] == name else found[0], page.read_text()))


def expect_example(name, text):
    shown = [(page, old) for page, its_name, old in examples() if its_name == name]
    assert shown, f"no page has the example {name}"
    for page, old in shown:
        if words_of(old) != words_of(text):
            assert WRITING, "".join(difflib.unified_diff(old.splitlines(True), text.splitlines(True), page.name, "now"))
            rewrite(page, name, text)


def await_example(name, look, seconds=90):
    """For a command that only reads, on a cluster that has yet to come to rest."""
    if WRITING:
        time.sleep(SETTLING_SECONDS)
    deadline = time.monotonic() + seconds
    while True:
        try:
            return expect_example(name, look())
        except AssertionError:
            if WRITING or time.monotonic() > deadline:
                raise
        time.sleep(0.5)
