"""Metrics, Alertmanager and the webhook, against the real programs where there are any."""

import json
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path

from lab import faults
from lab.cluster import HARDWARE, Cluster, wait_for
from lab.monitoring import Alertmanager, Webhook, fetch
from lab.sidecar import Sidecar
from scenario import expect, expect_in, skip_unless

ROOT = Path(__file__).resolve().parents[2]
RULES = ROOT / "contrib/monitoring/alerts.yml"
SECRET = "T0PSECRET"


def needs(program):
    skip_unless(shutil.which(program), f"{program} is not installed")


def test_alert_rules():
    needs("promtool")
    subprocess.run(["promtool", "test", "rules", RULES.with_name("alerts-test.yml")], check=True)


def test_prometheus_scrapes_and_answers_the_dashboard():
    needs("prometheus")
    with Cluster() as cluster:
        port, prometheus = cluster.spare_port, cluster.port + 10
        daemon = Sidecar(cluster, MetricsAddr=f"127.0.0.1:{port}", Interval=1).start()
        config = cluster.write("prometheus.yml", json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "sledger", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}]}))
        cluster.spawn("prometheus", "prometheus", f"--config.file={config}", f"--storage.tsdb.path={cluster.dir}/tsdb",
                      f"--web.listen-address=127.0.0.1:{prometheus}")

        def values(expression):
            answer = fetch(prometheus, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            return [float(series["value"][1]) for series in json.loads(answer)["data"]["result"]] if answer else []

        def wait_value(expression, value):
            wait_for(f"{expression} = {value}", lambda: values(expression) == [value], 60, 0.5)

        wait_value('sledger_nodes{cluster="lab", state="verified"}', 2)
        faults.released_twice(cluster)
        faults.release_skipped(cluster, "n2")
        wait_value('sledger_undercounted{resource="mem"}', 20000)
        wait_value('sledger_lost_capacity{resource="gres/gpu"}', 2)
        wait_value('sledger_findings{kind="undercount", severity="critical"}', 2)
        wait_value('ALERTS{alertname="SledgerFindings", alertstate="firing", kind="leak"}', 1)

        page = fetch(port, "/metrics")
        cluster.attempt("promtool", "check", "metrics", input=page, check=True)
        assert all('{cluster="lab"' in line and "n1" not in line for line in page.splitlines() if line[0] != "#")
        expect(fetch(port, "/"), None)
        dashboard = RULES.with_name("dashboard.json").read_text()
        for panel in json.loads(dashboard)["panels"]:
            for target in panel["targets"]:
                expression = target["expr"].replace("$cluster", ".*").replace("$__rate_interval", "1m")
                wait_for(f"an answer to {expression}", lambda: values(expression))
        documented = (ROOT / "docs/reference/monitoring.md").read_text()
        for name in re.findall(r"# TYPE (\w+)", page):
            expect_in(f"`{name}`", documented)
        for name in re.findall(r"sledger_\w+", RULES.read_text() + dashboard):
            expect_in(f"# TYPE {name} ", page)

        daemon.text("repair", "--yes")
        wait_value('sledger_repairs_total{action="rebuild", event="done"}', 1)
        daemon.stop()
        wait_value('ALERTS{alertname="SledgerSilent"}', 1)


def test_alertmanagers_fire_resolve_and_catch_up():
    needs("prometheus-alertmanager")
    with Cluster() as cluster:
        first, second = Alertmanager(cluster, 1).start(), Alertmanager(cluster, 2)
        daemon = Sidecar(cluster, AlertmanagerURL=f"{second.url}/,{first.url}").start()
        fault = faults.released_twice(cluster)
        labels = {"alertname": "SledgerUndercount", "cluster": "lab", "kind": "undercount", "severity": "critical",
                  "node": "n1", "resource": "mem"}
        (alert,) = wait_for("a notification", lambda: first.notified("firing", **labels), 15)
        expect((alert["labels"], alert["annotations"]["culprit"]), (labels, str(fault.culprit)))
        assert alert["annotations"]["runbook_url"].endswith("runbook.md#undercount")
        wait_for("word of the dead instance", lambda: first.firing(kind="blind", subject="Alertmanager1"))

        # An instance that lost its memory is told again, with nothing new to tell.
        cluster.end(first.name)
        shutil.rmtree(cluster.dir / first.name)
        wait_for("a resend", lambda started=first.start(): started.firing(**labels), 70, 1)

        cluster.rebuild()
        wait_for("a resolution", lambda: first.notified("resolved", **labels))
        daemon.kill()
        second.start()
        daemon.start()
        wait_for("the alert that was waiting", lambda: second.notified("firing", **labels))
        daemon.wait_all_closed()
        wait_for("quiet", lambda: not first.firing())


def test_a_crowd_is_one_alert_in_alertmanager():
    needs("prometheus-alertmanager")
    with Cluster(nodes={f"n{i}": HARDWARE for i in range(1, 13)}, gres_conf="") as cluster:
        manager = Alertmanager(cluster, 1).start()
        Sidecar(cluster, AlertmanagerURL=manager.url).start()
        job = cluster.job("-N12 --mem=32000")
        cluster.scontrol(f"suspend {job}")
        cluster.arm("lose-suspended")
        cluster.rebuild()
        (alert,) = wait_for("the alert", manager.firing)
        expect((alert["annotations"]["nodes"], "node" in alert["labels"]), ("n[1-12]", False))
        cluster.rebuild()
        wait_for("its end", lambda: not manager.firing())


def test_webhook_verifies_tls_and_keeps_its_secret():
    needs("openssl")
    with Cluster() as cluster:
        hook = Webhook(cluster, tls=True)
        secret = cluster.write("secret", f"\ufeff{hook.url}/hooks/{SECRET}\r\n", 0o600)
        daemon = Sidecar(cluster, WebhookURLFile=secret).start()
        cluster.append_log("error: node `<!channel>@here&\x1b memory is under-allocated (0-1) for JobId=9",
                           "error: node `<!channel>@here& memory is under-allocated (0-1) for JobId=9")
        expect_in("certificate", daemon.wait_alert(kind="blind", subject="Webhook")["detail"].lower())
        expect(hook.posts, [])

        daemon.kill()
        daemon.settings["TLSCAFile"] = hook.certificate
        daemon.write_config()
        daemon.start().wait_alert(subject="Webhook", event="closed")
        post = next(post for post in hook.posts if post["body"]["alert"]["kind"] == "logged_underflow")
        expect((post["path"], post["headers"]["Content-Type"]), (f"/hooks/{SECRET}", "application/json"))
        text = post["body"]["text"]
        expect((text[:4], text[-4:], text.count("`")), ("```\n", "\n```", 6))
        expect_in("&lt;!channel&gt;@here&amp;", text)

        assert not daemon.reload(WebhookURL=f"{hook.url}/{SECRET}")
        assert not daemon.reload(WebhookURLFile=None, WebhookURL=f"htps://x/{SECRET}")
        assert not daemon.reload(WebhookURL=f"{hook.url} {hook.url}/{SECRET}")
        assert daemon.reload(WebhookURL=hook.url.replace("//", f"//user:{SECRET}@") + f"/{SECRET}")
        daemon.text("alert", "test")
        told = daemon.text("show", "config") + daemon.text("-a", "-d", "show", "findings") + daemon.alert_file.read_text()
        daemon.stop()
        assert SECRET not in told + daemon.output() and SECRET.encode() not in (daemon.state / "journal.db").read_bytes()


def test_a_dead_receiver_delays_no_other():
    with Cluster() as cluster:
        hung, manager = Webhook(cluster), Webhook(cluster)
        hung.answering.clear()
        daemon = Sidecar(cluster, WebhookURL=hung.url, AlertmanagerURL=manager.url, AlertTimeout=3600).start()
        daemon.set_alert_program("sleep 3600")
        faults.resumed_onto_busy_cores(cluster)
        wait_for("the alert", lambda: any(manager.bodies()))
        expect((hung.posts, daemon.stats()["undelivered_alerts"] >= 2), ([], True))
        hung.answering.set()
        wait_for("the webhook's", lambda: hung.posts)


def test_alert_test_tries_each_with_or_without_the_daemon():
    with Cluster() as cluster:
        hook, manager = Webhook(cluster), Webhook(cluster)
        credential = cluster.write("credential", SECRET, 0o600)
        daemon = Sidecar(cluster, WebhookURL=hook.url, AlertmanagerURL=manager.url, AlertmanagerAuthFile=credential)
        for by_daemon, authorization in [(False, f"Bearer {SECRET}"), (True, "Basic YTpi")]:
            hook.status = 200
            result = daemon.ask("alert", "test")
            expect((result["by_daemon"], [each["name"] for each in result["receivers"][1:] if each["delivered"]]),
                   (by_daemon, ["AlertProgram", "Webhook", "Alertmanager1"]))
            post = [post for post in manager.posts if post["body"]][-1]
            expect((post["path"], post["headers"]["Authorization"], post["body"][0]["labels"]["cluster"]),
                   ("/api/v2/alerts", authorization, "lab"))
            hook.status = 404
            done = daemon.attempt("alert", "test")
            expect(done.returncode, 1)
            expect_in(f"Receiver=Webhook Delivered=No Error={hook.url} answered with HTTP status 404", done.stdout)
            cluster.write("credential", "a:b", 0o600)
            if not by_daemon:
                daemon.start()
        expect((len(daemon.alerts(event="test")), daemon.findings()), (4, []))
