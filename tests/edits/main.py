"""Runs trials on the Slurm of this machine, and counts their outcomes. docs/preflight.md has the method."""

import argparse
import sys
from collections import Counter

from chaos.records import numbers
from chaos.workers import workers
from lab.cluster import RELEASE

from . import kinds, trial

OUTCOMES = {"passed": "Harmless, and passed", "foreseen": "Harmful, and all harm foreseen",
            "unchecked": "Harmful, and the rest called unchecked", "stopped": "Harmless, but stopped",
            "missed": "Harm missed", "overstated": "Harmful, but overstated", "unanswered": "Not rehearsed, or broken off"}
FAILURES = ("stopped", "missed", "overstated", "unanswered")


def run_all(cases, parallel, shown=FAILURES):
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


def main():
    parser = argparse.ArgumentParser(prog="tests/edits/run", description="See docs/preflight.md.")
    parser.add_argument("--seeds", type=numbers, default="1-200", help="an edit for each, as in 1-70,99 (1-200)")
    parser.add_argument("--kind", choices=kinds.ALL, help="only edits of this kind")
    parser.add_argument("--action", choices=trial.ACTIONS, help="only this one")
    parser.add_argument("--parallel", type=int, default=8, help="clusters at once (8)")
    parser.add_argument("--show", type=lambda text: text.split(","), default=FAILURES, metavar="OUTCOME,...",
                        help=f"trials to print, among {','.join(OUTCOMES)}")
    arguments = parser.parse_args()
    actions = [arguments.action] if arguments.action else trial.ACTIONS
    trials = run_all([(seed, action, arguments.kind) for seed in arguments.seeds for action in actions],
                     arguments.parallel, arguments.show)
    print(table(trials))
    return any(one.outcome() in FAILURES for one in trials)


if __name__ == "__main__":
    sys.exit(main())
