# Scrapes nodes with fixed addresses, and pushes by remote write. docs/scrapers.md is its manual.
receivers:
  prometheus:
    config:
      global:
        scrape_interval: 15s
      scrape_configs:
        - job_name: container_exporter
          static_configs:
            - targets: ["localhost:8080"]

exporters:
  prometheus_remote_write:
    http:
      endpoint: ${env:REMOTE_WRITE_URL}
    # Or a counter such as container_memory_failcnt would be renamed with _total.
    translation_strategy: UnderscoreEscapingWithoutSuffixes
    # Or every series would get otel_scope_* labels, and so begin anew at each upgrade of the collector.
    disable_scope_info: true
    # Prometheus stores no such series.
    target_info:
      enabled: false

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      exporters: [prometheus_remote_write]
