# For a Prometheus inside the cluster, without the Operator. It must be allowed to list
# and watch pods, and to get nodes/metrics. Stop scraping the kubelet's own
# /metrics/cadvisor, or sums double.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

# The targets get no pod, namespace or container label: those belong to each series.
scrape_configs:
  - job_name: container-exporter
    metrics_path: /metrics/cadvisor
    scheme: https
    authorization: &token
      credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    # With a certificate of your own, give ca_file and server_name in place of this.
    tls_config: &tls
      insecure_skip_verify: true
    kubernetes_sd_configs: &pods
      - role: pod
        # Anywhere else, whoever gave a pod this label would be sent the token.
        namespaces:
          names: [container-exporter]
        selectors:
          - role: pod
            label: app.kubernetes.io/name=container-exporter
            field: status.phase=Running
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        regex: node
        action: keep
      # Kubernetes' usual dashboards and recording rules select on these three.
      - target_label: job
        replacement: kubelet
      - source_labels: [__metrics_path__]
        target_label: metrics_path
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
      # Unlike the pod's address, this outlasts a rollout, and so do the series.
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
    # Or the kubelet's dashboards would show the exporter's own CPU and memory.
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: (process|go)_.*
        target_label: job
        replacement: container-exporter

  # Finds nothing unless the component unscheduled-pods is deployed.
  - job_name: container-exporter-unscheduled-pods
    scheme: https
    authorization: *token
    tls_config: *tls
    kubernetes_sd_configs: *pods
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        regex: unscheduled-pods
        action: keep
      - target_label: instance
        replacement: unscheduled-pods
    # The DaemonSet already describes the machine that this replica runs on.
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: machine_.*|cadvisor_version_info
        action: drop
