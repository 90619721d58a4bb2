"""The chaos test of stuck jobs, ghosts, orphans and stuck nodes. `tests/chaos/run --stuck` starts it."""

import argparse
import sys
from collections import Counter
from concurrent.futures import as_completed
from pathlib import Path

from ..records import numbers
from ..workers import workers
from .episode import Episode
from .judge import FAILURES


def play(seed, operations, keep):
    judge = Episode(seed).run(operations, keep and keep / f"seed-{seed}")
    return seed, judge.counts, list(judge.failures.values())


def main():
    parser = argparse.ArgumentParser(prog="tests/chaos/run [RELEASE]... --stuck", description=__doc__)
    parser.add_argument("--seeds", type=numbers, default="1-10", help="an episode for each (1-10)")
    parser.add_argument("--operations", type=int, default=300, help="in each episode (300)")
    parser.add_argument("--parallel", type=int, default=10, help="clusters at once (10)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the operations and logs of each episode that fails")
    arguments = parser.parse_args()
    total = Counter(dict.fromkeys(FAILURES, 0))
    with workers(arguments.parallel) as submit:
        for finished in as_completed([submit(play, seed, arguments.operations, arguments.keep) for seed in arguments.seeds]):
            seed, counts, failures = finished.result()
            total.update(counts)
            print(f"seed {seed}: {dict(counts)}", *failures, sep="\n  ", flush=True)
    print(*(f"{count:6} {what}" for what, count in total.items()), sep="\n")
    return int(any(total[category] for category in FAILURES))


if __name__ == "__main__":
    sys.exit(main())
