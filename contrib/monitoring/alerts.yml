# Prometheus rules for sledger. They expect a scrape job named "sledger".
#
# If sledgerd has AlertmanagerURL it reports findings itself, node by node. Keep only the second
# group then.
groups:
  - name: sledger-findings
    rules:
      - alert: SledgerFindings
        # The sidecars of a primary and a backup controller report the same.
        expr: max by (cluster, kind, severity) (sledger_findings{severity!="info"}) > 0
        annotations:
          summary: "{{ $value }} open {{ $labels.kind }} on {{ $labels.cluster }}; see 'sledger show findings'"
          runbook: "runbook.md#{{ $labels.kind }}"
      - alert: SledgerJobsKeptWaiting
        expr: max by (cluster, scope) (sledger_jobs_kept_waiting{scope!="stuck"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} jobs on {{ $labels.cluster }} wait only for a wrong {{ $labels.scope }} counter; see 'sledger status'"
          runbook: 'runbook.md#{{ if ne $labels.scope "node" }}usage_{{ end }}leak'
      - alert: SledgerJobsBehindStuck
        expr: max by (cluster) (sledger_jobs_kept_waiting{scope="stuck"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} jobs on {{ $labels.cluster }} wait only for a stuck job or node; see 'sledger status'"
          runbook: runbook.md#stuck_job

  - name: sledger-health
    rules:
      - alert: SledgerSilent
        expr: up{job="sledger"} == 0 or absent(up{job="sledger"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: sledgerd does not answer, so wrong counters go unnoticed
          runbook: runbook.md#silent
      - alert: SledgerStalled
        expr: time() - sledger_last_round_timestamp_seconds > 120 + 2 * sledger_interval_seconds
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "sledgerd answers, but has stopped auditing {{ $labels.cluster }}"
          runbook: runbook.md#silent
      - alert: SledgerAlertsStuck
        expr: sledger_undelivered_alerts > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} alerts cannot be delivered; try 'sledger alert test'"
          runbook: runbook.md#blind
      - alert: SledgerCoverageLow
        expr: |
          sum without (state) (sledger_nodes{state="unverified"}) / sum without (state) (sledger_nodes) > 0.2
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the nodes are unverified; see 'sledger show stats'"
          runbook: findings.md#unverified-nodes
      - alert: SledgerUsageCoverageLow
        expr: |
          sum without (state) (sledger_usage_subjects{state="unverified"}) / sum without (state) (sledger_usage_subjects) > 0.2
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.scope }} counters are unverified; see 'sledger show stats'"
          runbook: runbook.md#unverified
      - alert: SledgerNodesNotAnswering
        expr: |
          sum without (state) (sledger_slurmds{state=~"failed|left_alone"}) / sum without (state) (sledger_slurmds{state!="not_up"}) > 0.2
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the nodes do not tell what they run, so a ghost job there goes unnoticed; see 'sledger show stats'"
          runbook: runbook.md#unanswered
      - alert: SledgerCostHigh
        expr: rate(sledger_controller_wait_seconds_total[15m]) > 0.25
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "sledgerd waits for the controller {{ $value | humanizePercentage }} of the time"
          runbook: cost.md
      - alert: SledgerReloadFailed
        expr: sledger_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "sledger.conf is wrong, and the next start will fail; see 'sledgerd -t'"
          runbook: runbook.md#silent
