# Prometheus alert rules for onnxfuse. They expect a scrape job named "onnxfuse".
groups:
  - name: onnxfuse
    rules:
      - alert: OnnxfuseDown
        expr: up{job="onnxfuse"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: OnnxfuseStoreDown
        expr: onnxfuse_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store jobs."

      - alert: OnnxfuseDiskFull
        # A status has no series before its first answer, and increase() misses that step.
        expr: >-
          increase(onnxfuse_http_requests_total{status="507"}[10m]) > 0
          or (onnxfuse_http_requests_total{status="507"}
              unless onnxfuse_http_requests_total{status="507"} offset 10m)
        labels: {severity: critical}
        annotations:
          summary: "The data folder of {{ $labels.instance }} is full."

      - alert: OnnxfuseJobsFailing
        expr: increase(onnxfuse_jobs_total{outcome=~"internal_error|io_error|no_space"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs on {{ $labels.instance }} end with {{ $labels.outcome }}."

      - alert: OnnxfuseServerErrors
        expr: >-
          sum by (instance) (rate(onnxfuse_http_requests_total{method="POST",status=~"5.."}[10m]))
          / sum by (instance) (rate(onnxfuse_http_requests_total{method="POST"}[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its uploads."

      - alert: OnnxfuseBusy
        expr: sum by (instance) (rate(onnxfuse_http_requests_total{status="429"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps turning clients away with 429."

      - alert: OnnxfuseQueueFilling
        expr: >-
          onnxfuse_stored_jobs{state="queued"} / ignoring (state) onnxfuse_max_queued_jobs > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The queue of {{ $labels.instance }} is {{ $value | humanizePercentage }} full."

      - alert: OnnxfuseConnectionsRunningOut
        expr: onnxfuse_http_connections / onnxfuse_max_connections > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its connections."

      - alert: OnnxfuseConnectionsRefused
        expr: increase(onnxfuse_http_refused_connections_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turned clients away, as all its connections were in use."

      - alert: OnnxfuseLogDropped
        expr: increase(onnxfuse_log_dropped_lines_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops log lines, as its standard error does not take them."

      - alert: OnnxfuseRestarting
        expr: resets(onnxfuse_uptime_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} restarted {{ $value }} times in 30 minutes."
