"""The summary of a run, and whether it passes."""

from collections import Counter

from .score import FAILURES, SHORTFALLS

COLUMNS = {"done": "Done", "idle": "Idle", "drifts": "Drifts", "diagnosed": "Diagnosed", "missed": "Missed", "false": "False",
           "wrong_culprit": "Innocent", "refused": "Refused", "redone": "Redone", "harmless": "Harmless", "damage": "Damage",
           "repair_damage": "ByRepair", "aside": "Aside"}
HEADINGS = {"drift": "Drifts in Slurm", "missed": "Missed", "false": "False findings", "wrong_culprit": "Wrong culprits",
            "undiagnosed": "No cause or no culprit", "damage": "Damage after preflight had passed",
            "harmless": "Refused, but harmless", "repair_damage": "Damage by repair", "aside": "Set aside",
            "crash": "Episodes that ended with slurmctld", "broken": "Episodes that broke off"}
LEAST_DIAGNOSED = 0.9
MOST_HARMLESS = 0.2


def event_text(title, event):
    return "\n    ".join([f"{event.category.upper()} {title}, operation {event.position}: {event.sort}", event.text, *event.details])


def table(score):
    rows = {}
    for (operation, column), count in score.counts.items():
        rows.setdefault("several at once" if "+" in operation else operation, Counter())[column] += count
    lines = [f"{'Operation':<18}" + " ".join(f"{title:>6}" for title in COLUMNS.values())]
    for name, row in [*sorted(rows.items()), ("all", sum(rows.values(), Counter()))]:
        lines.append(f"{name:<18}" + " ".join(f"{row[column] or '.':>{max(6, len(title))}}" for column, title in COLUMNS.items()))
    return "\n".join(lines)


def sorts(score):
    lines = []
    for category, heading in HEADINGS.items():
        if counts := Counter(event.sort for event in score.events if event.category == category):
            lines += [f"{heading}:", *(f"{count:6} {sort}" for sort, count in counts.most_common())]
    return "\n".join(lines)


def failed_categories(score, shares=True):
    """A short run has too few drifts and refusals for their `shares` to mean anything."""
    short = (score.total("diagnosed") < LEAST_DIAGNOSED * score.total("drifts"),
             score.total("harmless") > MOST_HARMLESS * score.total("refused"))
    return ([category for category in FAILURES if score.total(category)]
            + [category for category, is_short in zip(SHORTFALLS, short) if shares and is_short])
