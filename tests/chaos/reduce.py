"""Cuts a script down to the operations that an event needs, by replaying it without others."""

import re
import time

from .episode import Episode


def nature(event):
    """The operation that brings an event to light, and the marks of bystanders, change as a script is cut."""
    return event.category, re.sub(r" after .*| \(.*", "", event.sort)


def position_of(event, layout, operations, settings):
    """After how many of the operations the event comes again, or None."""
    events = Episode(layout, settings).replay(operations).score.events
    return next((each.position for each in events if nature(each) == nature(event)), None)


def without(operations, dropped):
    """Also without the operations on jobs that are then never submitted."""
    kept, names = [], {"spare_port"}
    for index, operation in enumerate(operations):
        if index not in dropped and set(re.findall(r"\$(\w+)", operation.command)) <= names:
            names.update(re.findall(r"-J (\w+)", operation.command))
            kept.append(operation)
    return kept


def reduce(event, layout, operations, settings, submit, width, seconds):
    """Tries `width` cuts at a time, ever finer. Returns None if the event does not come again."""
    deadline = time.monotonic() + seconds

    def shortest(candidates):
        trials = [submit(position_of, event, layout, candidate, settings) for candidate in candidates]
        return min((candidate[:trial.result()] for candidate, trial in zip(candidates, trials) if trial.result()),
                   key=len, default=None)

    # Most events need only the last few jobs.
    whole = operations[:event.position]
    tails = [without(whole, range(len(whole) - length)) for length in (12, 30, 60) if length < len(whole)]
    best = shortest(tails) or shortest([whole])
    size = len(best) // 2 if best else 0
    while size and time.monotonic() < deadline:
        start, length = 0, len(best)
        while start < len(best) and time.monotonic() < deadline:
            starts = range(start, len(best), size)[:width]
            shorter = shortest([cut for first in starts if (cut := without(best, range(first, first + size)))])
            best, start = (shorter, start) if shorter else (best, starts[-1] + size)
        size = min(size // 2, len(best) // 2) or int(size > 1 or len(best) < length)
    return best
