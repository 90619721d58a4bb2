"""Runs one scenario, given as module.function. Exits 77 if it cannot run here, and says why."""

import importlib
import os
import signal
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from lab import Unavailable

SKIPPED = 77


def skip_unless(condition, reason):
    if not condition:
        print(f"skipped: {sys.argv[1]}: {reason}")
        sys.exit(SKIPPED)


def needs_root(why):
    skip_unless(os.geteuid() == 0, f"needs root {why}")


def expect(actual, wanted):
    assert actual == wanted, f"got {actual!r}, wanted {wanted!r}"


def expect_in(part, text):
    assert part in text, f"{part!r} is not in {text!r}"


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    module, function = sys.argv[1].split(".")
    try:
        getattr(importlib.import_module(f"test_{module}"), f"test_{function}")()
    except Unavailable as reason:
        skip_unless(False, reason)
