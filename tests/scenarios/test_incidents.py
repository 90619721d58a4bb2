"""One cause is one incident: its alerts, its mail, silences, reminders, and what the summary makes of it."""

import email
import email.policy
import json
import shutil
import sqlite3
import time

from lab import faults, usage_faults
from lab.cluster import Cluster, wait_for
from lab.limits import LimitsCluster
from lab.monitoring import Alertmanager, Webhook, fetch
from lab.sidecar import Sidecar, as_user, install, matching
from scenario import expect, expect_in, needs_root, skip_unless


class Mailbox:
    """The installed sledger-mail, and a sendmail that keeps its arguments and each mail."""

    KEEP = 'cd {dir}/mail && echo "$@" > arguments && cat > new.$$ && mv new.$$ "$(date +%s%N).eml"'

    def __init__(self, cluster):
        self.folder = cluster.dir / "mail"
        (self.folder / "bin").mkdir(parents=True)
        self.cluster = cluster
        self.program = install(cluster) / "libexec/sledger/sledger-mail"
        self.set_sendmail(self.KEEP)
        cluster.env["PATH"] = f"{self.folder}/bin:{cluster.env['PATH']}"

    def set_sendmail(self, command):
        self.cluster.write("mail/bin/sendmail", f"#!/bin/sh\n{command}", 0o755)

    def mails(self):
        return [email.message_from_bytes(path.read_bytes(), policy=email.policy.strict)
                for path in sorted(self.folder.glob("*.eml"))]

    def wait_mail(self, count):
        return wait_for(f"mail {count}", lambda: self.mails()[count - 1:], 60)[0]


class CrowdedCluster(Cluster):
    """One slurmd answers for 300 nodes."""

    def __init__(self):
        super().__init__(nodes={"n1": ""}, gres_conf="", GresTypes=None, SlurmdTimeout=0, TreeWidth=65533)

    def node_lines(self):
        return [f"NodeName=n{i + 1} NodeAddr=127.0.0.1 Port={self.port + 1} "
                "Sockets=1 CoresPerSocket=8 RealMemory=64000 State=IDLE" for i in range(300)]


def wait_alerts_settled(daemon):
    wait_for("the last alert", lambda: not any({"alert_held", "mail_held"} & set(finding) for finding in daemon.findings())
             and not daemon.stats()["undelivered_alerts"], 60, 0.5)


def test_one_rebuild_on_300_nodes_is_one_incident_and_one_mail():
    with CrowdedCluster() as cluster:
        mailbox = Mailbox(cluster)
        daemon = Sidecar(cluster, AlertProgram=mailbox.program, AlertPer="incident", MailTo="a@example.org,b",
                         MailFrom="slurm@example.org", Interval=1).start()
        jobs = [cluster.job(f"-N100 -w n[{first}-{first + 99}] --mem=32000") for first in (1, 101, 201)]
        for job in jobs:
            cluster.scontrol(f"suspend {job}")
        daemon.wait_rounds()
        cluster.arm("lose-all-suspended")
        cluster.rebuild()
        mail = mailbox.wait_mail(1)
        findings = daemon.findings()
        (incident,) = {finding["incident"] for finding in findings}
        expect((len({finding["node"] for finding in findings}), {finding["culprit"] for finding in findings}), (300, set(jobs)))
        expect_in("[sledger lab] CRITICAL: Slurm counts less in use than jobs really hold on 300 nodes, n[1-300], since", mail["Subject"])
        expect_in(f"sledger explain {incident}\n", mail.get_content())
        expect((mail["To"], (mailbox.folder / "arguments").read_text()),
               ("a@example.org, b", "-oi -f slurm@example.org -- a@example.org b\n"))
        assert len(mail.get_content().splitlines()) < 70 and "root" not in mail.get_content()
        screen = daemon.attempt("status").stdout
        assert str(incident) in screen and len(screen.splitlines()) <= 24, screen

        expect_in(f"Incident {incident} acknowledged, with its 300 findings", daemon.text("ack", incident))
        daemon.kill()
        daemon.start().wait_rounds()
        expect({(finding["incident"], finding["acknowledged"]) for finding in daemon.findings()}, {(incident, True)})
        wait_alerts_settled(daemon)
        expect(len(mailbox.mails()), 1)

        cluster.rebuild()
        daemon.wait_all_closed()
        resolved = mailbox.wait_mail(2)
        wait_alerts_settled(daemon)
        expect((len(mailbox.mails()), resolved["References"]), (2, mail["References"]))
        expect_in("Resolved: ", resolved["Subject"])

        mailbox.set_sendmail("echo 'postdrop: no space left' >&2; exit 75")
        expect_in("exited with status 75: postdrop: no space left", daemon.attempt("alert", "test").stdout)
        for text, complaint in [("", "not an alert"), ("[1]", "not an alert"), ("{", "not an alert")]:
            expect_in(complaint, cluster.attempt(mailbox.program, input=text).stderr)
        expect_in("SLEDGER_MAIL_TO", cluster.attempt(mailbox.program, input="{}", env={"SLEDGER_MAIL_TO": "-t"}).stderr)
        assert not daemon.reload(MailTo="-oQ/tmp")


def test_mail_to_is_enough_and_nobody_gets_a_mail_twice():
    with Cluster() as cluster:
        mailbox = Mailbox(cluster)
        daemon = Sidecar(cluster, MailTo="a@example.org", Interval=1)
        # A site's own program, which also pipes each alert to sledger-mail.
        daemon.set_alert_program(f"tee -a {daemon.alert_file} | {mailbox.program}")
        # This sendmail has taken the mail, but ends only when the daemon is stopping.
        mailbox.set_sendmail('cd {dir}/mail && cat > new && mv new "$(date +%s%N).eml"\n'
                             f"while [ -S {daemon.socket} ]; do sleep 0.05; done")
        daemon.settings["AlertTimeout"] = 600
        daemon.write_config()
        daemon.start()
        faults.release_skipped(cluster, "n2")
        opened = mailbox.wait_mail(1)
        wait_for("four alerts", lambda: len(daemon.alerts(event="opened")) == 4)
        daemon.stop()
        mailbox.set_sendmail(Mailbox.KEEP)
        daemon.start()
        wait_alerts_settled(daemon)
        expect((len(mailbox.mails()), opened["To"]), (1, "a@example.org"))

        daemon.kill()
        daemon.start()
        cluster.rebuild()
        daemon.wait_all_closed()
        wait_alerts_settled(daemon)
        _, resolved = mailbox.mails()
        expect_in("Resolved: ", resolved["Subject"])
        assert resolved["Message-ID"] != opened["Message-ID"]
        expect(len({alert["id"] for alert in daemon.alerts(event="closed")}), 4)
        assert not any({"incident_summary", "mail_held", "message_id"} & set(alert) for alert in daemon.alerts())

        def test_alert():
            before = len(mailbox.mails())
            receivers = {receiver["name"] for receiver in daemon.ask("alert", "test")["receivers"]} - {"syslog"}
            return receivers, sorted(mail["To"] for mail in mailbox.mails()[before:])

        daemon.set_alert_program(f"SLEDGER_MAIL_TO=a@example.org,b@example.org {mailbox.program}")
        expect(test_alert(), ({"AlertProgram", "Mail"}, ["a@example.org", "b@example.org"]))
        assert daemon.reload(AlertProgram=None)
        expect(test_alert(), ({"Mail"}, ["a@example.org"]))
        assert daemon.reload(AlertProgram=mailbox.program)
        expect(test_alert(), ({"AlertProgram"}, ["a@example.org"]))
        assert daemon.reload(MailTo=None)
        expect(test_alert(), ({"AlertProgram"}, ["root"]))


def test_silences_hold_back_only_what_is_new():
    skip_unless(shutil.which("prometheus-alertmanager"), "prometheus-alertmanager is not installed")
    with Cluster() as cluster:
        manager, hook = Alertmanager(cluster, 1).start(), Webhook(cluster)
        daemon = Sidecar(cluster, AlertmanagerURL=manager.url, WebhookURL=hook.url, Interval=1).start()
        faults.release_skipped(cluster, "n2")
        wait_for("four alerts", lambda: len(daemon.alerts()) == len(manager.firing()) == 4)
        (leak,) = {alert["incident"] for alert in daemon.alerts()}
        last = daemon.alerts()[-1]["id"]
        assert "root" not in daemon.alert_file.read_text() and daemon.alerts()[0]["job_details"]
        daemon.text("ack", last)
        expect([finding["id"] for finding in daemon.findings(acknowledged=True)], [last])

        for words, complaint in [(["n1"], "for how long"), (["n9", "--for=1h"], "node n9 not found"),
                                 (["7", "--for=1h"], "no incident or finding 7"), (["n1", "--for=30"], "not a length of time"),
                                 (["n1", "--for=20weeks"], "to 90 days")]:
            done = daemon.attempt("silence", *words)
            expect((done.returncode, complaint in done.stderr), (1, True))
        daemon.text("silence", "n1", "--for", "2hours", "vendor", "is", "in")
        daemon.text("silence", leak, "--for", "2hours")
        faults.released_twice(cluster, "n1")
        wait_for("findings on n1", lambda: len(daemon.findings(node="n1", kind="undercount", alert_held="opened")) == 2)

        # A restart keeps the silences, and Alertmanager goes on hearing of what was firing.
        daemon.stop()
        cluster.end(manager.name)
        shutil.rmtree(cluster.dir / manager.name)
        manager.start()
        daemon.start()
        wait_for("a resend", lambda: len(manager.firing(node="n2")) == 4, 70)
        expect([(each["id"], each["nodes"], each["note"]) for each in daemon.ask("silence")["silences"]],
               [(None, "n1", "vendor is in"), (leak, None, None)])
        hook.status = 500
        daemon.reload(LogFile=cluster.dir / "slurmctld.log", AlertNames="yes")
        daemon.text("unsilence", leak)
        expect(daemon.attempt("unsilence", leak).returncode, 1)
        expect((daemon.alerts(node="n1"), manager.firing(node="n1")), ([], []))

        daemon.text("silence", "n1", "--for", "2s")
        held = daemon.wait_alert(node="n1", resource="mem", event="opened")
        expect((held["at_risk_users"], daemon.ask("silence")["silences"]), (["root"], []))
        wait_for("n1 in Alertmanager", lambda: manager.firing(node="n1"))
        expect([entry["event"] for entry in daemon.history(type="silence")], ["set", "set", "lifted", "set", "ended"])

        daemon.text("silence", "n[1-2]", "--for", "1h")
        blind = daemon.wait_alert(kind="blind", subject="Webhook")
        expect_in("cannot be silenced", daemon.attempt("silence", blind["id"], "--for=1h").stderr)

        hook.status = 200
        assert daemon.reload(AlertPer="incident")
        wait_for("one alert for each incident", lambda: sorted(
            (alert["labels"]["alertname"], alert["labels"].get("incident")) for alert in manager.firing()) == [
                ("SledgerIncident", str(leak)), ("SledgerIncident", str(held["incident"]))])


def test_reminders_and_who_may_silence():
    needs_root("to ask as another user")
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Repair="contain", ReminderInterval=3, AlertPer="incident", AllowGroup="nogroup",
                         Interval=1).start()
        faults.released_twice(cluster)
        incident = daemon.wait_alert(event="reminder", kind="undercount")["incident"]
        drains = daemon.wait_alert(event="reminder", kind="drains")
        expect_in("sledger still keeps n1 drained, for ", drains["detail"])
        expect([alert["event"] for alert in daemon.alerts() if alert["event"] != "reminder"], ["opened", "repair"])

        expect_in("denied", as_user(cluster, "nobody", "-f", daemon.config, "silence", "n1", "--for=1h").stderr)
        expect(as_user(cluster, "nobody", "-f", daemon.config, "silence").stdout, "No silences\n")
        expect(as_user(cluster, "nobody", "-f", daemon.config, "ack", incident).returncode, 0)

        def wait_drains_recalled():
            goal = len(daemon.alerts(kind="drains")) + 2
            wait_for("two reminders of the drain", lambda: len(daemon.alerts(kind="drains")) >= goal)
            return len(daemon.alerts(event="reminder", kind="undercount"))

        expect(wait_drains_recalled(), wait_drains_recalled())


def test_a_full_journal_loses_postings_and_keeps_repairs():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=0.5, JournalSizeMB=1).start()
        faults.release_skipped(cluster, "n1")
        daemon.wait_finding(kind="leak", resource="mem")
        daemon.text("repair", "--yes")
        daemon.wait_all_closed()
        before = daemon.ask("summary")["summary"]
        assert before["repairs"] and before["hours"], before
        daemon.stop()

        journal = sqlite3.connect(next(daemon.state.glob("*.db")))
        posting = journal.execute("SELECT node, job, body FROM history WHERE job IS NOT NULL").fetchone()
        with journal:
            journal.executemany("INSERT INTO history (time, node, job, body) VALUES (?, ?, ?, ?)", [(int(time.time()), *posting)] * 30000)
        journal.close()
        daemon.start()
        wait_for("the trim", lambda: daemon.history("node", "n1", type="trimmed"))
        after = daemon.ask("summary")["summary"]
        expect([after.get(key) for key in ("repairs", "incidents", "trimmed_before")], [before["repairs"], before["incidents"], None])
        assert daemon.history("--limit=100000", type="repair")


def test_summary_agrees_with_a_fault_of_known_size_and_length():
    with Cluster() as cluster:
        daemon = Sidecar(cluster, Interval=1).start()
        since = time.strftime("%FT%T")
        first, second = [cluster.job(f"-w n1 -c2 --mem=20000 --gres=gpu:{gpus}") for gpus in (1, 2)]
        daemon.wait_rounds()

        def happens(event):
            """When it did, at the earliest and at the latest."""
            before = time.time()
            event()
            return before, time.time()

        def leak(job, gpus):
            cluster.arm("skip-release")
            when = happens(lambda: cluster.cancel(job))
            daemon.wait_finding(resource="gres/gpu", controller=3, ledger=3 - gpus)
            return when[0], time.time()

        begins = leak(first, 1)
        time.sleep(8)
        stops = happens(daemon.stop)
        time.sleep(8)
        starts = happens(daemon.start)
        daemon.wait_rounds()
        grows = leak(second, 3)
        waiting = cluster.submit("-w n1 --gres=gpu:2", "true")
        daemon.wait_finding(resource="gres/gpu", waiting=[waiting])
        time.sleep(4)
        ends = happens(lambda: daemon.text("repair", "--yes"))
        daemon.wait_all_closed()

        summary = daemon.ask("summary", "-S", since)["summary"]
        for resource, before, added in [("gres/gpu", 1, 2), ("cpu", 2, 2), ("mem", 20000, 20000)]:
            (hours,) = matching(summary["hours"], resource=resource)
            # Times are whole seconds.
            least = before * (ends[0] - begins[1] - 1) + added * (ends[0] - grows[1] - 1)
            most = before * (ends[1] - begins[0] + 1) + added * (ends[1] - grows[0] + 1)
            assert least <= hours["lost"] * 3600 <= most, (resource, least, hours, most)
            expect(round(hours["while_not_seen"]["lost"] * 3600 / before), summary["not_seen_seconds"])
            expect((hours["undercounted"], hours["oversubscribed"]), (0, 0))
        assert starts[0] - stops[1] - 1 <= summary["not_seen_seconds"] <= starts[1] - stops[0] + 1
        expect([(row["cause"], row["incidents"], row["nodes"]) for row in summary["causes"]], [("missed_release", 1, "n1")])
        expect((summary["open"], summary["users"]["waiting"]), (0, ["root"]))
        expect_in({"action": "rebuild", "event": "cured", "count": 1}, summary["repairs"])
        assert summary["time_to_detect"]["longest_seconds"] <= begins[1] - begins[0] + 2
        assert ends[0] - begins[1] - 1 <= summary["time_to_cure"]["longest_seconds"] <= ends[1] - begins[0] + 1

        expect_in("Nothing is known", daemon.text("summary", "-S", "2020-01-01", "-E", "2020-01-02"))
        for words, complaint in [(["-S", "soon"], "not a time"), (["-S", "2999-01-01"], "in the future"),
                                 (["-S", "now", "-E", "yesterday"], "end time is before the start")]:
            expect_in(complaint, daemon.attempt("summary", *words).stderr)
        daemon.stop()
        expect(daemon.ask("summary", "-S", since)["summary"]["hours"], summary["hours"])


def test_one_drift_of_limits_is_one_alert_without_names():
    with LimitsCluster(**usage_faults.SITE) as cluster:
        manager = Webhook(cluster)
        daemon = Sidecar(cluster, AlertPer="incident", Repair="auto", Interval=1, AlertmanagerURL=manager.url,
                         MetricsAddr=f"127.0.0.1:{cluster.spare_port}").start()
        by_finding = Sidecar(cluster, "sledgerd2", Interval=1).start()

        def wait_metric(series, value):
            name, labels = series.split("{")
            wait_for(f"{series} {value}", lambda: f'sledger_{name}{{cluster="lab",{labels} {value}\n' in fetch(cluster.spare_port, "/metrics"), 60, 0.5)

        usage_faults.requeued_then_cancelled(cluster)
        alert = daemon.wait_alert(90, kind="usage_leak", event="opened")
        findings = daemon.findings()
        expect({finding["incident"] for finding in findings}, {alert["incident"]})
        assert {"biology/root", "biology", "science", "root", "normal"} <= {finding["subject"] for finding in findings}
        expect_in("for account (hidden), but its jobs add up to 0; new jobs are wrongly refused", alert["detail"])
        wait_metric('usage_leaked{scope="association",resource="submitted"}', 1)
        wait_metric('incidents{severity="warning"}', 1)
        wait_metric('usage_subjects{scope="association",state="unverified"}', 0)

        usage_faults.license_leaked(cluster)
        cluster.submit("-L foo:3 -t 10", "true")
        daemon.wait_alert(90, scope="license", subject="foo", event="opened")
        wait_metric('usage_leaked{scope="license",resource="license"}', 2)
        wait_metric('jobs_kept_waiting{scope="license"}', 1)
        by_finding.wait_alert(90, scope="license")
        usage_faults.reconfigure(cluster)
        daemon.wait_all_closed()
        wait_alerts_settled(daemon)
        expect(sorted(alert["event"] for alert in daemon.alerts() if alert["event"] != "repair"), ["closed"] * 2 + ["opened"] * 2)
        told = daemon.alert_file.read_text() + json.dumps(manager.bodies()) + daemon.output() + by_finding.alert_file.read_text()
        expect([name for name in ("biology", "science", "root") if name in told], [])
        assert len([line for line in fetch(cluster.spare_port, "/metrics").splitlines() if line[0] != "#"]) <= 250 - 2 * 17
        summary = daemon.ask("summary")["summary"]
        expect(([hours["resource"] for hours in summary["hours"]], summary["users"]["waiting"]), (["license/foo"], ["root"]))
