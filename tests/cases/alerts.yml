# For `promtool test rules`. Each alert fires on "bad", and stays silent on "good" and "brief".
rule_files: [../../docker/alerts.yml]
evaluation_interval: 1m
tests:
  - name: not ready, or down
    interval: 1m
    input_series:
      - {series: 'up{job="vqagate", instance="down"}', values: 0x5}
      - {series: 'vqagate_ready{job="vqagate", instance="bad"}', values: 0x5}
      - {series: 'vqagate_ready{job="vqagate", instance="brief"}', values: 1 1 1 1 0 0}
      - {series: 'vqagate_ready{job="vqagate", instance="good"}', values: 1x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GateNotReady", instance="bad"}', value: 1}
          - {labels: '{alertname="GateNotReady", instance="down"}', value: 1}

  - name: probe and store
    interval: 15s
    input_series:
      - {series: 'vqagate_probe_failing{instance="bad"}', values: 0x9 1x10}
      - {series: 'vqagate_probe_failing{instance="brief"}', values: 0x14 1 0x4}
      - {series: 'vqagate_store_failing{instance="bad"}', values: 0x9 1x10}
      - {series: 'vqagate_store_failing{instance="good"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GateProbeFailing", instance="bad"}', value: 1}
          - {labels: '{alertname="GateStoreFailing", instance="bad"}', value: 1}

  - name: fast paths and renewals
    interval: 1m
    input_series:
      - {series: 'vqagate_fast_path_failed{instance="bad", model="backbone", path="batching"}', values: 1x5}
      - {series: 'vqagate_fast_path_failed{instance="good", model="backbone", path="batching"}', values: 0x5}
      - {series: 'vqagate_renewal_failing{instance="bad"}', values: 1x5}
      - {series: 'vqagate_renewal_failing{instance="brief"}', values: 0 0 0 0 0 1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GateFastPathFailed", instance="bad"}', value: 1}
          - {labels: '{alertname="GateRenewalRefused", instance="bad"}', value: 1}

  - name: latency and errors
    interval: 1m
    input_series:
      - {series: 'vqagate_stage_seconds_bucket{instance="bad", stage="total", le="5.0"}', values: 0+8x15}
      - {series: 'vqagate_stage_seconds_bucket{instance="bad", stage="total", le="10.0"}', values: 0+10x15}
      - {series: 'vqagate_stage_seconds_bucket{instance="bad", stage="total", le="+Inf"}', values: 0+10x15}
      - {series: 'vqagate_stage_seconds_bucket{instance="good", stage="total", le="5.0"}', values: 0+99x15}
      - {series: 'vqagate_stage_seconds_bucket{instance="good", stage="total", le="10.0"}', values: 0+100x15}
      - {series: 'vqagate_stage_seconds_bucket{instance="good", stage="total", le="+Inf"}', values: 0+100x15}
      - {series: 'vqagate_errors_total{instance="bad", status="504"}', values: 0+2x15}
      - {series: 'vqagate_errors_total{instance="good", status="422"}', values: 0+9x15}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GateSlow", instance="bad"}', value: 1}
          - {labels: '{alertname="GateFailingRequests", instance="bad"}', value: 1}

  - name: abstentions and drift
    interval: 1m
    input_series:
      - {series: 'vqagate_decisions_total{instance="bad", outcome="abstain", reason="echo"}', values: 0+19x60}
      - {series: 'vqagate_decisions_total{instance="bad", outcome="answer", reason="none"}', values: 0+1x60}
      - {series: 'vqagate_decisions_total{instance="good", outcome="abstain", reason="echo"}', values: 0+1x60}
      - {series: 'vqagate_decisions_total{instance="good", outcome="abstain", reason="no_frame"}', values: 0+50x60}
      - {series: 'vqagate_decisions_total{instance="good", outcome="answer", reason="none"}', values: 0+1x60}
      - {series: 'vqagate_decisions_total{instance="brief", outcome="abstain", reason="echo"}', values: 0 3x59}
      - {series: 'vqagate_score_drift{instance="bad"}', values: 0.5x60}
      - {series: 'vqagate_score_drift{instance="brief"}', values: 0.1x50 0.5x9}
      - {series: 'vqagate_score_drift{instance="good"}', values: 0.1x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="GateAbstainsOften", instance="bad"}', value: 1}
          - {labels: '{alertname="GateScoresDrifted", instance="bad"}', value: 1}

  - name: certificate
    interval: 1m
    input_series:
      - {series: 'vqagate_certificate_broken{instance="bad"}', values: 0x3 1x2}
      - {series: 'vqagate_certificate_broken{instance="good"}', values: 0x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GateCertificateBroken", instance="bad"}', value: 1}
