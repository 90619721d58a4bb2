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


def test_every_member_of_a_stored_struct_is_in_its_field_table():
    source = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in (ROOT / "state").rglob("*.[ch]")), flags=re.DOTALL)
    entries = re.findall(r'\bFIELD(?:\(|_AS\("\w+",\s*)(\w+),\s*([\w.]+),', source.replace("#define FIELD", ""))
    computed = set(re.findall(r'\.key = "(\w+)",\s*\.type = FIELD_COMPUTED', source))
    reached_through_their_owner = {member.partition(".")[2] for _, member in entries}
    structs = {owner for owner, _ in entries}
    assert "finding" in structs
    for struct in structs:
        body = re.search(rf"^struct {struct} {{(.*?)^}};", source, re.DOTALL | re.MULTILINE)[1]
        listed = {member.partition(".")[0] for owner, member in entries if owner == struct}
        missing = set(re.findall(r"(\w+);", body)) - listed - computed - reached_through_their_owner
        assert not missing, f"the table of struct {struct} lacks {missing}"
