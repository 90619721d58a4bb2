"""Runs trials on the Slurm of this machine, and counts their outcomes. docs/internals/testing.md#seeded-changes has the method."""

import argparse
import sys
from collections import Counter

from chaos.records import numbers
from chaos.workers import workers
from lab.accounting import mariadb
from lab.cluster import RELEASE

from . import kinds, trial

OUTCOMES = {"passed": "Harmless, and passed", "stopped": "Harmless, but stopped", "unknown": "Harmless, but UNKNOWN",
            "foreseen": "Harmful, and all harm foreseen", "inexact": "Harmful and stopped, but not all as told",
            "untried": "Harmful, and UNKNOWN",
            "unchecked": "Harm after OK, from nodes that it named", "missed": "Other harm after OK",
            "unaudited": "Harm, and guard's status was 0", "broken": "The trial broke off"}
FAILURES = ("missed", "unaudited", "broken")
NEEDLESS = ("stopped", "unknown")
NEEDLESS_PERCENT_ALLOWED = 5


def run_all(cases, parallel, shown=FAILURES + NEEDLESS):
    """`cases` are the arguments of trial.run()."""
    trials = []
    with workers(parallel) as submit:
        for future in [submit(trial.run, *case) for case in cases]:
            trials.append(future.result())
            if trials[-1].outcome() in shown:
                print(trials[-1], flush=True)
    return trials


def table(trials):
    counts = Counter((one.outcome(), one.action) for one in trials)
    lines = [f"Slurm {RELEASE // 100}.{RELEASE % 100:02}, {len({one.kind for one in trials})} kinds".ljust(42)
             + "".join(action.rjust(13) for action in trial.ACTIONS)]
    lines += [words.ljust(42) + "".join(f"{counts[outcome, action]:13}" for action in trial.ACTIONS)
              for outcome, words in OUTCOMES.items()]
    return "\n".join(lines)


def has_failed(trials):
    counts = Counter(one.outcome() for one in trials)
    needless = sum(counts[outcome] for outcome in NEEDLESS)
    return any(counts[outcome] for outcome in FAILURES) or needless * 100 > (needless + counts["passed"]) * NEEDLESS_PERCENT_ALLOWED


def main():
    parser = argparse.ArgumentParser(prog="tests/edits/run", description="See docs/internals/testing.md#seeded-changes.")
    parser.add_argument("--seeds", type=numbers, default="1-200", help="a change for each, as in 1-70,99 (1-200)")
    parser.add_argument("--kind", choices=sorted(set(kinds.ALL)), help="only changes of this kind")
    parser.add_argument("--action", choices=trial.ACTIONS[:2], help="how edits are loaded (by the seed)")
    parser.add_argument("--parallel", type=int, default=8, help="clusters at once (8)")
    parser.add_argument("--show", type=lambda text: text.split(","), default=FAILURES + NEEDLESS, metavar="OUTCOME,...",
                        help=f"trials to print, among {','.join(OUTCOMES)}")
    arguments = parser.parse_args()
    with mariadb() as database:
        trials = run_all([(seed, arguments.action, arguments.kind, (), database) for seed in arguments.seeds],
                         arguments.parallel, arguments.show)
    print(table(trials))
    return has_failed(trials)


if __name__ == "__main__":
    sys.exit(main())
