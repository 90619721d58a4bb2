"""The chaos test of licences, associations and QOS in short, and that its oracle can fail sledger."""

from unittest import mock

from chaos import report
from chaos.episode import Settings
from chaos.usage import judge
from chaos.usage.episode import Episode
from chaos.usage.main import read_script
from lab.accounting import mariadb
from scenario import expect

# A script, since the operations of a seed depend on timing.
SCRIPT = """
# cluster: preemption=off priority=multifactor billing=weights
salloc -J j1 --no-shell -I -A lasers -t 30 -L foo:2,far@flex -N2 -n2 --gres=gpu:1  # allocate
as daemon sbatch -J j2 -o /dev/null -A optics -t 30 -p short -H -a 1-6%2 --wrap 'exec sleep 3000'  # submit_array
salloc -J j3 --no-shell -I -A optics -t 30 -q low -p wide -w n1  # allocate
scontrol suspend $j3  # suspend
sacctmgr -i add user bin account=lasers  # add_user
scontrol update JobId=$j1 Licenses=bar  # change_licenses
scontrol update JobId=$j2_1 Account=biology  # change_pending
stop slurmdbd  # stop_slurmdbd
scontrol reconfigure  # reconfigure
start slurmdbd  # start_slurmdbd
scancel $j2  # cancel_whole
"""


def score_with(database, alter, operations=None):
    """When the oracle is shown sledger's findings only after `alter`."""
    ask = judge.Judge.ask

    def altered(self, *words):
        answer = ask(self, *words)
        return answer | {"findings": alter(answer["findings"])} if "findings" in words else answer

    site, script = read_script(SCRIPT)
    with mock.patch.object(judge.Judge, "ask", altered):
        score = Episode(site, Settings(), database).replay(script[:operations]).score
    print(report.table(score), *(report.event_text("script", event) for event in score.events), sep="\n")
    return score


def test_short_run_and_a_sledger_that_names_the_wrong_account():
    with mariadb() as database:
        score = score_with(database, lambda findings: findings)
        expect((score.total("drifts"), score.total("diagnosed"), report.failed_categories(score)), (1, 1, []))
        with mock.patch.object(judge, "PATIENCE_SECONDS", 3):
            score = score_with(database, lambda findings: [finding | {"subject": "arts"} for finding in findings], 5)
        assert score.total("missed") and score.total("false")
