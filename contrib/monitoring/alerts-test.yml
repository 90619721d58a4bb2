# promtool test rules alerts-test.yml
rule_files: [alerts.yml]
tests:
  - name: a sidecar that stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="sledger", instance="ctl"}', values: 1x5 0x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: SledgerSilent}
      - eval_time: 9m
        alertname: SledgerSilent
        exp_alerts:
          - exp_labels: {job: sledger, instance: ctl, severity: critical}
            exp_annotations: &silent
              summary: sledgerd does not answer, so wrong counters go unnoticed
              runbook: runbook.md#silent

  - name: a sidecar that is not scraped at all
    interval: 1m
    alert_rule_test:
      - eval_time: 3m
        alertname: SledgerSilent
        exp_alerts:
          - {exp_labels: {job: sledger, severity: critical}, exp_annotations: *silent}

  - name: a sidecar that answers but does not audit
    interval: 1m
    input_series:
      - {series: 'sledger_last_round_timestamp_seconds{cluster="oak"}', values: 0+60x10 600x10}
      - {series: 'sledger_interval_seconds{cluster="oak"}', values: 5x21}
    alert_rule_test:
      - {eval_time: 12m, alertname: SledgerStalled}
      - eval_time: 16m
        alertname: SledgerStalled
        exp_alerts:
          - exp_labels: {cluster: oak, severity: critical}
            exp_annotations: {summary: "sledgerd answers, but has stopped auditing oak", runbook: "runbook.md#silent"}

  - name: two sidecars give one alert
    interval: 1m
    input_series:
      - {series: 'sledger_findings{cluster="oak", instance="a", kind="leak", severity="warning"}', values: 0 2}
      - {series: 'sledger_findings{cluster="oak", instance="b", kind="leak", severity="warning"}', values: 0 2}
    alert_rule_test:
      - {eval_time: 0m, alertname: SledgerFindings}
      - eval_time: 1m
        alertname: SledgerFindings
        exp_alerts:
          - exp_labels: {cluster: oak, kind: leak, severity: warning}
            exp_annotations: {summary: "2 open leak on oak; see 'sledger show findings'", runbook: "runbook.md#leak"}

  - name: a drift on which no limit depends gives no alert
    interval: 1m
    input_series:
      - {series: 'sledger_findings{cluster="oak", kind="usage_leak", severity="info"}', values: 2 2}
    alert_rule_test:
      - {eval_time: 1m, alertname: SledgerFindings}

  - name: lasting trouble
    interval: 1m
    input_series:
      - {series: 'sledger_undelivered_alerts{cluster="oak"}', values: 3x60}
      - {series: 'sledger_nodes{cluster="oak", state="verified"}', values: 50x60}
      - {series: 'sledger_nodes{cluster="oak", state="unverified"}', values: 50x60}
      - {series: 'sledger_nodes{cluster="elm", state="verified"}', values: 99x60}
      - {series: 'sledger_nodes{cluster="elm", state="unverified"}', values: 1x60}
      - {series: 'sledger_controller_wait_seconds_total{cluster="oak"}', values: 0+30x60}
      - {series: 'sledger_controller_wait_seconds_total{cluster="elm"}', values: 0+1x60}
      - {series: 'sledger_last_reload_successful{cluster="oak"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 9m, alertname: SledgerAlertsStuck}
      - eval_time: 1h
        alertname: SledgerAlertsStuck
        exp_alerts:
          - exp_labels: &oak {cluster: oak, severity: warning}
            exp_annotations: {summary: "3 alerts cannot be delivered; try 'sledger alert test'", runbook: "runbook.md#blind"}
      - eval_time: 1h
        alertname: SledgerCoverageLow
        exp_alerts:
          - exp_labels: *oak
            exp_annotations:
              summary: "50% of the nodes are unverified; see 'sledger show stats'"
              runbook: findings.md#unverified-nodes
      - eval_time: 1h
        alertname: SledgerCostHigh
        exp_alerts:
          - exp_labels: *oak
            exp_annotations: {summary: "sledgerd waits for the controller 50% of the time", runbook: cost.md}
      - eval_time: 1h
        alertname: SledgerReloadFailed
        exp_alerts:
          - exp_labels: *oak
            exp_annotations:
              summary: "sledger.conf is wrong, and the next start will fail; see 'sledgerd -t'"
              runbook: runbook.md#silent

  - name: licences, associations and QOS
    interval: 1m
    input_series:
      - {series: 'sledger_jobs_kept_waiting{cluster="oak", scope="association"}', values: 3x60}
      - {series: 'sledger_jobs_kept_waiting{cluster="oak", scope="node"}', values: 0x20 2x40}
      - {series: 'sledger_jobs_kept_waiting{cluster="oak", scope="qos"}', values: 0x60}
      - {series: 'sledger_usage_subjects{cluster="oak", scope="association", state="verified"}', values: 30x60}
      - {series: 'sledger_usage_subjects{cluster="oak", scope="association", state="unverified"}', values: 10x60}
      - {series: 'sledger_usage_subjects{cluster="oak", scope="license", state="verified"}', values: 0x60}
      - {series: 'sledger_usage_subjects{cluster="oak", scope="license", state="unverified"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 14m, alertname: SledgerJobsKeptWaiting}
      - eval_time: 1h
        alertname: SledgerJobsKeptWaiting
        exp_alerts:
          - exp_labels: {cluster: oak, scope: association, severity: warning}
            exp_annotations:
              summary: "3 jobs on oak wait only for a wrong association counter; see 'sledger status'"
              runbook: runbook.md#usage_leak
          - exp_labels: {cluster: oak, scope: node, severity: warning}
            exp_annotations:
              summary: "2 jobs on oak wait only for a wrong node counter; see 'sledger status'"
              runbook: runbook.md#leak
      - eval_time: 1h
        alertname: SledgerUsageCoverageLow
        exp_alerts:
          - exp_labels: {cluster: oak, scope: association, severity: warning}
            exp_annotations:
              summary: "25% of the association counters are unverified; see 'sledger show stats'"
              runbook: runbook.md#unverified

  - name: stuck jobs, and nodes that do not answer
    interval: 1m
    input_series:
      - {series: 'sledger_jobs_kept_waiting{cluster="oak", scope="stuck"}', values: 3x60}
      - {series: 'sledger_slurmds{cluster="oak", state="answered"}', values: 6x60}
      - {series: 'sledger_slurmds{cluster="oak", state="failed"}', values: 1x60}
      - {series: 'sledger_slurmds{cluster="oak", state="left_alone"}', values: 1x60}
      - {series: 'sledger_slurmds{cluster="oak", state="not_up"}', values: 90x60}
    alert_rule_test:
      - {eval_time: 1h, alertname: SledgerJobsKeptWaiting}
      - eval_time: 1h
        alertname: SledgerJobsBehindStuck
        exp_alerts:
          - exp_labels: {cluster: oak, severity: warning}
            exp_annotations:
              summary: "3 jobs on oak wait only for a stuck job or node; see 'sledger status'"
              runbook: runbook.md#stuck_job
      - eval_time: 1h
        alertname: SledgerNodesNotAnswering
        exp_alerts:
          - exp_labels: {cluster: oak, severity: warning}
            exp_annotations:
              summary: "25% of the nodes do not tell what they run, so a ghost job there goes unnoticed; see 'sledger show stats'"
              runbook: runbook.md#unanswered
