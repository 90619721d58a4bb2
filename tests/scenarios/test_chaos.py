"""The chaos test in short, and that its oracle can fail sledger."""

from unittest import mock

from chaos import report, script
from chaos.episode import Episode, Settings
from chaos.judge import Judge
from chaos.layout import Layout
from lab.cluster import RELEASE, wait_for
from scenario import expect, skip_unless

OPERATIONS = 60
CORES_LOST = """
# cluster: n1=plain n2=plain
salloc --no-shell -I -J j1 -w n1 -c2 --mem=100  # submit
scontrol suspend $j1  # suspend
salloc --no-shell -I -J j2 -w n1 -c8 --mem=100  # submit
scontrol resume $j1  # resume
scancel $j2  # cancel
"""


def expect_pass(seed, settings):
    skip_unless(RELEASE >= 2108, "GresUsed leaves out untyped use of a typed GRES, which the oracle takes for a drift")
    score = Episode(Layout.from_seed(seed), settings).run(seed, OPERATIONS).score
    print(report.table(score), *(report.event_text(f"seed {seed}", event) for event in score.events), sep="\n")
    expect(report.failed_categories(score, shares=False), [])
    assert score.total("done"), "nothing was done"


def test_short_run():
    expect_pass(1, Settings())


def test_short_run_with_repair():
    expect_pass(2, Settings(repair=True))


def score_with(alter):
    """Of a known fault, when the oracle is shown sledger's findings only after `alter`."""
    ask = Judge.ask

    def altered(judge, *words):
        answer = ask(judge, *words)
        return answer | {"findings": alter(answer["findings"])} if "findings" in words else answer

    layout, operations = script.read(CORES_LOST)
    with mock.patch.object(Judge, "ask", altered):
        return Episode(layout, Settings()).replay(operations).score


def test_oracle_passes_the_truth():
    score = score_with(lambda findings: findings)
    expect((score.total("drifts"), score.total("diagnosed"), report.failed_categories(score)), (1, 1, []))


def test_oracle_that_looks_only_after_a_repair_does_not_call_the_finding_false():
    perform = Episode.perform

    def perform_slowly(episode, operation):
        done = perform(episode, operation)
        if operation.kind == "cancel":
            wait_for("a repair", lambda: episode.judge.sidecar.findings(kind="undercount", state="closed"), 90, 0.5)
        return done

    layout, operations = script.read(CORES_LOST)
    with mock.patch.object(Episode, "perform", perform_slowly):
        score = Episode(layout, Settings(repair=True)).replay(operations).score
    expect([(event.category, event.sort) for event in score.events],
           [("aside", "undercount cpu: repaired before the oracle looked")])


def test_oracle_fails_silence():
    assert score_with(lambda findings: []).total("missed")


def test_oracle_fails_a_finding_on_a_sound_node():
    assert score_with(lambda findings: [finding | {"node": "n2"} for finding in findings]).total("false")


def test_oracle_fails_a_wrong_culprit():
    assert score_with(lambda findings: [finding | {"culprit": 99} for finding in findings]).total("wrong_culprit")
