"""What an episode has counted, and what went wrong in it."""

from collections import Counter
from dataclasses import dataclass, field

FAILURES = ("missed", "false", "wrong_culprit", "damage", "repair_damage", "broken")
SHORTFALLS = ("undiagnosed", "harmless")  # each is allowed up to a share


@dataclass
class Event:
    category: str  # among FAILURES or SHORTFALLS, "drift", "crash" for one of slurmctld, or "aside" for what cannot be decided
    sort: str  # the same for events of the same nature, on whichever node and with whichever amounts
    text: str
    position: int  # operations attempted until then
    details: list


@dataclass
class Score:
    counts: Counter = field(default_factory=Counter)  # (operation, column)
    events: list = field(default_factory=list)

    def total(self, column):
        return sum(count for (_, name), count in self.counts.items() if name == column)

    def add(self, other):
        self.counts.update(other.counts)
        self.events += other.events
