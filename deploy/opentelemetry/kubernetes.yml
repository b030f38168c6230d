# Give this after collector.yml, whose targets it replaces with the exporter's pods.
# The jobs are those of ../prometheus/kubernetes.yml, which explains them.
# In a job of your own, write each $ as $$.
receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: container-exporter
          metrics_path: /metrics/cadvisor
          scheme: https
          authorization: &token
            credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
          tls_config: &tls
            insecure_skip_verify: true
          kubernetes_sd_configs: &pods
            - role: pod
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
            - target_label: job
              replacement: kubelet
            - source_labels: [__metrics_path__]
              target_label: metrics_path
            - source_labels: [__meta_kubernetes_pod_node_name]
              target_label: node
            - source_labels: [__meta_kubernetes_pod_node_name]
              target_label: instance
          metric_relabel_configs:
            - source_labels: [__name__]
              regex: (process|go)_.*
              target_label: job
              replacement: container-exporter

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
          metric_relabel_configs:
            - source_labels: [__name__]
              regex: machine_.*|cadvisor_version_info
              action: drop
