# Prometheus shows these under /alerts. To be notified, point it at your Alertmanager.
groups:
  - name: vqagate
    rules:
      - alert: GateNotReady
        expr: up{job="vqagate"} == 0 or vqagate_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers nothing. If it runs, its /readyz says why."

      - alert: GateProbeFailing
        # An average, so that a server which keeps falling in and out is caught too.
        expr: avg_over_time(vqagate_probe_failing[2m]) > 0.25
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The model server behind {{ $labels.instance }} is down, does not sample, or does not see the image."

      - alert: GateStoreFailing
        expr: avg_over_time(vqagate_store_failing[2m]) > 0.25
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit trail. Check its disk or database."

      - alert: GateRenewalRefused
        expr: vqagate_renewal_failing == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new keys or calibration, and runs on the old ones. Its log says why."

      - alert: GateFastPathFailed
        expr: vqagate_fast_path_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs its {{ $labels.model }} without {{ $labels.path }}. Run vqagate doctor there."

      - alert: GateSlow
        expr: >
          histogram_quantile(0.95, sum by (instance, le) (rate(vqagate_stage_seconds_bucket{stage="total"}[10m]))) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One decision in twenty on {{ $labels.instance }} takes over 5 seconds."

      - alert: GateFailingRequests
        # A request that passes its deadline is never timed, so GateSlow does not see it.
        expr: sum by (instance) (increase(vqagate_errors_total{status=~"5.."}[10m])) > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests, as overloaded, late or failed."

      - alert: GateAbstainsOften
        expr: >
          sum by (instance) (increase(vqagate_decisions_total{outcome="abstain", route!="/v1/live", reason!="no_frame"}[1h]))
          / (sum by (instance) (increase(vqagate_decisions_total{route!="/v1/live", reason!="no_frame"}[1h])) >= 20) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} abstains on over 90% of questions."

      - alert: GateScoresDrifted
        expr: vqagate_score_drift > 0.3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Scores on {{ $labels.instance }} have moved from the calibration's, so its bound may not hold."

      - alert: GateCertificateBroken
        expr: vqagate_certificate_broken == 1
        labels: {severity: critical}
        annotations:
          summary: "Reviews show that {{ $labels.instance }} broke its promise, so it withholds those answers until it is calibrated again."
