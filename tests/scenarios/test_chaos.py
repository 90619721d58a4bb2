"""The chaos test in short, and that its oracle can fail sledger."""

from unittest import mock

from chaos import report, script
from chaos.episode import Episode, Settings
from chaos.judge import Judge
from lab.cluster import RELEASE, wait_for
from scenario import expect, skip_unless

# A script, since the operations of a seed depend on timing. Random ones are for tests/chaos/run.
EPISODE = """
# cluster: n1=typed n2=typed n3=typed n4=plain preempt epilog
salloc --no-shell -I30 -J j1 -w n1,n2 -N2 -n2 -c2 --mem=7000 --gres=gpu:2 -k  # submit
sbatch -o /dev/null --nice=1000 -J j2 -w n3 -N1 -n1 -c2 --mem=1000 --gres=craynetwork:1 --wrap 'exec sleep 3600'  # submit_batch
salloc --no-shell -I30 -J j3 -w n4 -N1 -n1 -c2 --mem-per-cpu=700  # submit
scontrol update PartitionName=main MaxNodes=9  # update_partition
scontrol suspend $j3  # suspend
salloc --no-shell -I30 -J j4 -w n4 -N1 -n1 -c8 --mem=1000  # submit
scontrol resume $j3  # resume
scancel $j4  # cancel
scontrol reconfigure  # reconfigure
scontrol hold $j3  # hold
scontrol release $j3  # release
scancel $j3  # cancel
scancel $j1  # cancel
salloc --no-shell -I30 -J j6 -w n2 -N1 -n1 -c1 --mem=2500 --gres=gpu:2  # submit
salloc --no-shell -I30 -J j7 -w n1,n2 -N2 -n2 -c1 --mem=1000 --gres=gpu:2 -k  # submit
scontrol update JobId=$j7 NodeList=n2  # shrink
scontrol update PartitionName=main MaxNodes=UNLIMITED  # update_partition
scancel $j6  # cancel
scancel $j7  # cancel
scontrol requeue $j2  # requeue
scancel $j2  # cancel
salloc --no-shell -I30 -J j8 -w n3,n4 -N2 -n2 -c4 --mem=20000  # submit
salloc --no-shell -I30 -p urgent -J j9 -w n4 -c6 --mem=500  # preempt
restart slurmctld  # restart
scontrol update NodeName=n4 State=DOWN Reason=failed  # fail_node
salloc --no-shell -I30 -J j10 -w n1 -N1 -n1 -c3 --mem=1000 --gres=gpu:1  # submit
scontrol setdebugflags +Triggers  # set_debug_flags
scancel $j10  # cancel
"""
CORES_LOST = """
# cluster: n1=plain n2=plain
salloc --no-shell -I -J j1 -w n1 -c2 --mem=100  # submit
scontrol suspend $j1  # suspend
salloc --no-shell -I -J j2 -w n1 -c8 --mem=100  # submit
scontrol resume $j1  # resume
scancel $j2  # cancel
"""


def expect_pass(settings):
    skip_unless(RELEASE >= 2108, "GresUsed leaves out untyped use of a typed GRES, which the oracle takes for a drift")
    layout, operations = script.read(EPISODE)
    score = Episode(layout, settings).replay(operations).score
    print(report.table(score), *(report.event_text("script", event) for event in score.events), sep="\n")
    expect(report.failed_categories(score, shares=False), [])
    return score


def test_a_fixed_episode():
    score = expect_pass(Settings())
    assert score.total("diagnosed") >= 2 and score.total("refused"), "the script has lost its faults"


def test_a_fixed_episode_with_repair():
    assert expect_pass(Settings(repair=True)).total("done") > 25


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
