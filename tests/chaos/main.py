"""The chaos test on the Slurm of this machine. tests/chaos/run starts it."""

import argparse
import resource
import sys
import time
from collections import Counter
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path

from lab.cluster import RELEASE

from . import report, script
from .episode import Episode, Settings
from .layout import Layout
from .records import numbers
from .reduce import nature, reduce
from .score import FAILURES, SHORTFALLS, Score
from .workers import workers


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/chaos/run [RELEASE]...", description="See docs/internals/testing.md.")
    parser.add_argument("--seeds", type=numbers, default="1-8", help="an episode for each, as in 1-70,99 (1-8)")
    parser.add_argument("--operations", type=int, default=150, help="in each episode (150)")
    parser.add_argument("--parallel", type=int, default=8, help="clusters at once (8)")
    parser.add_argument("--repair", action="store_true", help="run sledgerd with Repair=auto")
    parser.add_argument("--replay", type=Path, nargs="+", metavar="SCRIPT", help="run these in place of seeds")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each episode's script, events, logs and recording")
    parser.add_argument("--show", type=lambda text: text.split(","), metavar="CATEGORY,...",
                        default=[*FAILURES, *SHORTFALLS, "crash"], help=f"events to print, among {','.join(report.HEADINGS)}")
    parser.add_argument("--examples", type=int, default=3, help="events of one sort to print (3)")
    parser.add_argument("--reduce", type=int, default=1, metavar="N", help="cut down N sorts of failure, or of --show (1)")
    parser.add_argument("--reduce-seconds", type=int, default=120, help="for each (120)")
    parser.add_argument("--slurm-only", action="store_true", help="without sledger: only find Slurm's drifts")
    arguments = parser.parse_args()
    if not arguments.seeds or min(arguments.operations, arguments.parallel) < 1:
        parser.error("--seeds, --operations and --parallel need positive numbers")
    if unknown := set(arguments.show) - set(report.HEADINGS):
        parser.error(f"no category {unknown.pop()}")
    try:
        arguments.scripts = {path.stem: script.read(path.read_text()) for path in arguments.replay or []}
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return arguments


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def play(title, layout, settings, operations, seed=None):
    began = time.monotonic()
    episode = Episode(layout, replace(settings, keep=settings.keep and settings.keep / f"{RELEASE}-{title.replace(' ', '-')}"))
    episode = episode.replay(operations) if seed is None else episode.run(seed, operations)
    if episode.settings.keep:
        (episode.settings.keep / "events").write_text("".join(report.event_text(title, event) + "\n" for event in episode.score.events))
    return title, layout, episode.operations, episode.score, time.monotonic() - began


def main():
    arguments = parse_arguments()
    settings = Settings(arguments.repair, not arguments.slurm_only, arguments.keep and arguments.keep.resolve())
    plays = [(title, layout, settings, operations) for title, (layout, operations) in arguments.scripts.items()] or [
        (f"seed {seed}", Layout.from_seed(seed), settings, arguments.operations, seed) for seed in arguments.seeds]
    total, printed, earliest, cluster_seconds, began = Score(), Counter(), {}, 0, time.monotonic()
    cpu_before = cpu_seconds()  # a build counts as this process's child too
    with workers(arguments.parallel) as submit:
        for finished in as_completed([submit(play, *each) for each in plays]):
            title, layout, operations, score, seconds = finished.result()
            total.add(score)
            cluster_seconds += seconds
            print(f"{title}: {score.total('done')} operations, {score.total('drift')} drifts, "
                  f"{sum(map(score.total, FAILURES))} failures, {seconds:.0f} s on {layout}")
            for event in (event for event in score.events if event.category in arguments.show):
                printed[event.category, event.sort] += 1
                if printed[event.category, event.sort] <= arguments.examples:
                    print(report.event_text(title, event))
                if nature(event) not in earliest or event.position < earliest[nature(event)][0].position:
                    earliest[nature(event)] = event, layout, operations

    done = max(1, total.total("done"))
    failed = report.failed_categories(total)
    print(f"\nSlurm {RELEASE // 100}.{RELEASE % 100:02}, {len(plays)} episodes\n{report.table(total)}\n{report.sorts(total)}\n"
          f"{time.monotonic() - began:.0f} s. An operation took {(time.monotonic() - began) / done:.3f} s of that, "
          f"{cluster_seconds / done:.3f} s of its cluster's time and {(cpu_seconds() - cpu_before) / done:.3f} s of CPU.\n"
          + (f"FAILED: {', '.join(failed)}" if failed else "PASSED"))

    wanted = [each for each in earliest.values() if each[0].category in {*failed, "drift", "aside"} - {"broken"}]
    wanted.sort(key=lambda each: (each[0].category not in FAILURES, each[0].position))
    with workers(arguments.parallel) as submit:
        for event, layout, operations in wanted[:arguments.reduce]:
            trial = Settings(settings.repair, settings.sledger and event.category != "drift")
            short = reduce(event, layout, operations, trial, submit, arguments.parallel, arguments.reduce_seconds)
            print(f"\n# {event.category}: {event.sort}\n" + "# It did not come again, so this is not cut down.\n" * (not short)
                  + script.write(layout, short or operations[:event.position]))
    return int(bool(failed))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(main())
