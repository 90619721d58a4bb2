"""Runs one scenario, given as module.function. Exits 77 if it cannot run here, and says why.

A sanitizer's report from any process fails it, whether or not the scenario looks at that process:
sledgerd replaces a probe that dies, and 1 is an ordinary exit status of sledger.
"""

import contextlib
import importlib
import os
import re
import signal
import sys
import tempfile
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


@contextlib.contextmanager
def failing_on_sanitizer_reports():
    with tempfile.TemporaryDirectory(prefix="sledger-reports-") as folder:
        os.chmod(folder, 0o1777)  # some programs run as other users
        where = f"log_path={folder}/report:log_exe_name=1"
        # Beside ASan, GCC's UBSan writes only to standard error. It aborts, and ASan reports that.
        for name, options in [("ASAN_OPTIONS", f"{where}:handle_abort=1:verify_asan_link_order=0"),
                              ("UBSAN_OPTIONS", f"{where}:abort_on_error=1")]:
            os.environ[name] = f"{os.environ.get(name, '')}:{options}"
        try:
            yield
        finally:
            # A process that is killed during its leak check leaves a file that reports no fault.
            reports = [path for path in sorted(Path(folder).iterdir())
                       if re.search(rb"ERROR:|runtime error|CHECK failed", path.read_bytes())]
            for report in reports:
                print(f"--- {report.name}\n{report.read_text(errors='replace')}")
            assert not reports, f"sanitizer reports: {' '.join(report.name for report in reports)}"


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    module, function = sys.argv[1].split(".")
    try:
        with failing_on_sanitizer_reports():
            getattr(importlib.import_module(f"test_{module}"), f"test_{function}")()
    except Unavailable as reason:
        skip_unless(False, reason)
