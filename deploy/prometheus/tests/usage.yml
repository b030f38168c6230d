rule_files: [../rules.yml]
tests:
  - name: a kill is seen, also in a series that is born above 0
    interval: 1m
    input_series:
      - series: container_oom_events_total{instance="n1", name="child"}
        values: 0x19 1x20
      - series: container_oom_events_total{instance="n1", name="c0ffee", namespace="shop", pod="web-0", container="app"}
        values: _x20 1x4 stale
      - series: container_oom_events_total{instance="n1", name="calm"}
        values: 0x40
      - series: container_oom_events_total{instance="n1", id="/kubepods"}
        values: 0x19 1x20
    alert_rule_test:
      - {alertname: ContainerOOMKilled, eval_time: 19m}
      - alertname: ContainerOOMKilled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: child}
            exp_annotations: {summary: &killed A process in a container was killed for memory., subject: child on n1}
          - exp_labels: {severity: warning, instance: n1, name: c0ffee, namespace: shop, pod: web-0, container: app}
            exp_annotations: {summary: *killed, subject: shop/web-0/app on n1}
      - {alertname: ContainerOOMKilled, eval_time: 26m}

  - name: an old kill is not new after a gap in the scrapes
    interval: 1m
    input_series:
      - series: container_oom_events_total{instance="n1", name="db"}
        values: 2x19 stale _x7 2x20
    alert_rule_test:
      - {alertname: ContainerOOMKilled, eval_time: 28m}
      - {alertname: ContainerOOMKilled, eval_time: 32m}

  - name: memory is held against a limit, where there is one
    interval: 1m
    input_series:
      - series: container_memory_working_set_bytes{instance="n1", name="c0ffee", container_label_io_kubernetes_pod_namespace="shop", container_label_io_kubernetes_pod_name="web-0", container_label_io_kubernetes_container_name="app"}
        values: 80x9 95x10
      - series: container_spec_memory_limit_bytes{instance="n1", name="c0ffee", container_label_io_kubernetes_pod_namespace="shop", container_label_io_kubernetes_pod_name="web-0", container_label_io_kubernetes_container_name="app"}
        values: 100x20
      - {series: 'container_memory_working_set_bytes{instance="n1", name="walker"}', values: 95x20}
      - {series: 'container_memory_kernel_usage{instance="n1", name="walker"}', values: 60x20}
      - {series: 'container_spec_memory_limit_bytes{instance="n1", name="walker"}', values: 100x20}
      - {series: 'container_memory_working_set_bytes{instance="n1", name="reader"}', values: 95x20}
      - {series: 'container_memory_total_active_file_bytes{instance="n1", name="reader"}', values: 60x20}
      - {series: 'container_spec_memory_limit_bytes{instance="n1", name="reader"}', values: 100x20}
      - series: container_memory_working_set_bytes{instance="n1", name="unlimited"}
        values: 95x20
      - series: container_spec_memory_limit_bytes{instance="n1", name="unlimited"}
        values: 0x20
      - series: container_memory_working_set_bytes{instance="n1", namespace="shop", pod="web-0"}
        values: 95x20
      - series: container_spec_memory_limit_bytes{instance="n1", namespace="shop", pod="web-0"}
        values: 100x20
    alert_rule_test:
      - {alertname: ContainerMemoryNearLimit, eval_time: 14m}
      - alertname: ContainerMemoryNearLimit
        eval_time: 15m
        exp_alerts:
          - exp_labels:
              severity: warning
              instance: n1
              name: c0ffee
              container_label_io_kubernetes_pod_namespace: shop
              container_label_io_kubernetes_pod_name: web-0
              container_label_io_kubernetes_container_name: app
            exp_annotations: {summary: "A container's memory, without caches, is 95% of its memory limit.", subject: shop/web-0/app on n1}

  - name: heavy throttling, but not light, and not an idle container's
    interval: 1m
    input_series:
      - {series: 'container_cpu_cfs_periods_total{instance="n1", name="heavy"}', values: 0+600x20}
      - {series: 'container_cpu_cfs_throttled_periods_total{instance="n1", name="heavy"}', values: 0+300x20}
      - {series: 'container_cpu_cfs_periods_total{instance="n1", name="light"}', values: 0+600x20}
      - {series: 'container_cpu_cfs_throttled_periods_total{instance="n1", name="light"}', values: 0+60x20}
      - {series: 'container_cpu_cfs_periods_total{instance="n1", name="idle"}', values: 9x20}
      - {series: 'container_cpu_cfs_throttled_periods_total{instance="n1", name="idle"}', values: 9x20}
    alert_rule_test:
      - {alertname: ContainerCPUThrottled, eval_time: 10m}
      - alertname: ContainerCPUThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, name: heavy}
            exp_annotations: {summary: A container reaches its CPU quota in 50% of its periods., subject: heavy on n1}
