# These give the same labels as deploy/prometheus/kubernetes.yml. The default action is
# spelt out, or each apply would differ from what the API server keeps.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: container-exporter
  namespace: container-exporter
  labels: &labels
    app.kubernetes.io/name: container-exporter
    app.kubernetes.io/component: node
spec:
  selector:
    matchLabels: *labels
  endpoints:
    - port: metrics
      path: /metrics/cadvisor
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        insecureSkipVerify: true
      relabelings:
        # The Operator labels a target with its own pod. Kept, those labels would rename
        # a container's to exported_pod; honoured, they would be stamped on id="/".
        - regex: pod|namespace|container|service|endpoint
          action: labeldrop
        # Kubernetes' usual dashboards and recording rules select on these three.
        - targetLabel: job
          replacement: kubelet
          action: replace
        - sourceLabels: [__metrics_path__]
          targetLabel: metrics_path
          action: replace
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
          action: replace
        # Unlike the pod's address, this outlasts a rollout, and so do the series.
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
          action: replace
      # Or the kubelet's dashboards would show the exporter's own CPU and memory.
      metricRelabelings:
        - sourceLabels: [__name__]
          regex: (process|go)_.*
          targetLabel: job
          replacement: container-exporter
          action: replace
---
# Finds nothing unless the component unscheduled-pods is deployed.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: container-exporter-unscheduled-pods
  namespace: container-exporter
  labels: &labels
    app.kubernetes.io/name: container-exporter
    app.kubernetes.io/component: unscheduled-pods
spec:
  selector:
    matchLabels: *labels
  endpoints:
    - port: metrics
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        insecureSkipVerify: true
      relabelings:
        - regex: pod|namespace|container|service|endpoint
          action: labeldrop
        - targetLabel: instance
          replacement: unscheduled-pods
          action: replace
      # The DaemonSet already describes the machine that this replica runs on.
      metricRelabelings:
        - sourceLabels: [__name__]
          regex: machine_.*|cadvisor_version_info
          action: drop
