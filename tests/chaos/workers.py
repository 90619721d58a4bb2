"""Processes that run one cluster at a time, and take it down when the run is interrupted."""

import contextlib
import multiprocessing
import signal
import sys
from concurrent.futures import ProcessPoolExecutor

interrupted = False


def interrupt(*_):
    """Only once, so that a second signal does not cut the cleaning up short."""
    global interrupted
    if not interrupted:
        interrupted = True
        sys.exit(1)


def unless_interrupted(function, *arguments):
    if interrupted:
        sys.exit(1)
    return function(*arguments)


@contextlib.contextmanager
def workers(count):
    """Gives a function that submits a call. They are forked, so that their clusters' CPU time comes back to us."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork")) as pool:
        try:
            yield lambda *call: pool.submit(unless_interrupted, *call)
        except BaseException:
            for child in multiprocessing.active_children():
                child.terminate()
            pool.shutdown(cancel_futures=True)
            raise
