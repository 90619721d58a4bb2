"""The chaos test of licences, associations and QOS on the Slurm of this machine. `tests/chaos/run --usage` starts it."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path

from lab.accounting import mariadb
from lab.cluster import RELEASE

from .. import report
from ..episode import Settings
from ..main import cpu_seconds
from ..records import numbers
from ..score import FAILURES, Score
from ..script import Operation
from ..workers import workers
from .episode import Episode
from .site import Site


def read_script(text):
    header, *lines = text.strip().splitlines()
    return (Site.parse(header.partition("# cluster:")[2]),
            [Operation(kind.strip(), command.strip()) for command, _, kind in (line.partition("#") for line in lines) if command])


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/chaos/run [RELEASE]... --usage", description="See docs/internals/testing.md.")
    parser.add_argument("--seeds", type=numbers, default="1-8", help="an episode for each, as in 1-70,99 (1-8)")
    parser.add_argument("--operations", type=int, default=150, help="in each episode (150)")
    parser.add_argument("--parallel", type=int, default=8, help="clusters at once (8)")
    parser.add_argument("--replay", type=Path, nargs="+", metavar="SCRIPT", help="run these in place of seeds")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each episode's script, events, logs and recording")
    parser.add_argument("--show", type=lambda text: text.split(","), metavar="CATEGORY,...", default=[*FAILURES, "crash"],
                        help=f"events to print, among {','.join(report.HEADINGS)}")
    parser.add_argument("--examples", type=int, default=3, help="events of one sort to print (3)")
    parser.add_argument("--slurm-only", action="store_true", help="without sledger: only find Slurm's drifts")
    arguments = parser.parse_args()
    if not arguments.seeds or min(arguments.operations, arguments.parallel) < 1:
        parser.error("--seeds, --operations and --parallel need positive numbers")
    try:
        arguments.scripts = {path.stem: read_script(path.read_text()) for path in arguments.replay or []}
    except (OSError, ValueError, TypeError) as error:
        parser.error(str(error))
    return arguments


def play(settings, database, title, site, operations, seed=None):
    keep = settings.keep and settings.keep / f"{RELEASE}-{title.replace(' ', '-')}"
    episode = Episode(site, replace(settings, keep=keep), database)
    score = (episode.replay(operations) if seed is None else episode.run(seed, operations)).score
    if keep:
        (keep / "events").write_text("".join(report.event_text(title, event) + "\n" for event in score.events))
    return title, site, score


def main():
    arguments = parse_arguments()
    settings = Settings(sledger=not arguments.slurm_only, keep=arguments.keep and arguments.keep.resolve())
    plays = [(title, *each) for title, each in arguments.scripts.items()] or [
        (f"seed {seed}", Site.from_seed(seed), arguments.operations, seed) for seed in arguments.seeds]
    total, printed, began, cpu_before = Score(), Counter(), time.monotonic(), cpu_seconds()
    with mariadb() as database, workers(arguments.parallel) as submit:
        for finished in as_completed([submit(play, settings, database, *each) for each in plays]):
            title, site, score = finished.result()
            total.add(score)
            print(f"{title}: {score.total('done')} operations, {score.total('drift')} drifts, "
                  f"{sum(map(score.total, FAILURES))} failures on {site}")
            for event in (event for event in score.events if event.category in arguments.show):
                printed[event.category, event.sort] += 1
                if printed[event.category, event.sort] <= arguments.examples:
                    print(report.event_text(title, event))
    failed = report.failed_categories(total, shares=False)
    print(f"\nSlurm {RELEASE // 100}.{RELEASE % 100:02}, {len(plays)} episodes\n{report.table(total)}\n{report.sorts(total)}\n"
          f"{time.monotonic() - began:.0f} s, and {cpu_seconds() - cpu_before:.0f} s of CPU.\n"
          + (f"FAILED: {', '.join(failed)}" if failed else "PASSED"))
    return int(bool(failed))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(main())
