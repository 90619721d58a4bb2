"""Includes point one way, so that the tree can be read from the bottom up."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ["state", "protocol", "auditor"]


def includes():
    for path in (path for layer in LAYERS for path in (ROOT / layer).rglob("*.[ch]")):
        for included in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            yield path.relative_to(ROOT), Path(included)


def expect_no_circle(part_of):
    graph = defaultdict(set)
    for source, included in includes():
        graph[part_of(source)] |= {part_of(included)} - {part_of(source)}
    graphlib.TopologicalSorter(graph).prepare()


def test_no_layer_includes_one_above_it():
    for source, included in includes():
        assert LAYERS.index(included.parts[0]) <= LAYERS.index(source.parts[0]), f"{source} includes {included}"


def test_folders_and_modules_form_no_circle():
    expect_no_circle(lambda path: str(path.parent))
    expect_no_circle(lambda path: str(path.with_suffix("")))
