# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
# These give the same labels as deploy/prometheus/kubernetes.yml. The default action is
# spelt out, or each apply would differ from what the API server keeps.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: container-exporter
  namespace: container-exporter
  labels:
    app.kubernetes.io/component: node
    app.kubernetes.io/name: container-exporter
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: container-exporter
      app.kubernetes.io/component: node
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
        - {action: labeldrop, regex: pod|namespace|container|service|endpoint}
        # Kubernetes' usual dashboards and recording rules select on these three.
        - {action: replace, targetLabel: job, replacement: kubelet}
        - {action: replace, targetLabel: metrics_path, sourceLabels: [__metrics_path__]}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # Unlike the pod's address, this outlasts a rollout, and so do the series.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
      metricRelabelings:
        # Or the kubelet's dashboards would show the exporter's own CPU and memory.
        - {action: replace, targetLabel: job, replacement: container-exporter, sourceLabels: [__name__], regex: (process|go)_.*}
---
# It finds nothing unless the replica for unscheduled pods is deployed.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: container-exporter-unscheduled-pods
  namespace: container-exporter
  labels:
    app.kubernetes.io/component: unscheduled-pods
    app.kubernetes.io/name: container-exporter
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: container-exporter
      app.kubernetes.io/component: unscheduled-pods
  endpoints:
    - port: metrics
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        insecureSkipVerify: true
      relabelings:
        # The Operator labels a target with its own pod. Kept, those labels would rename
        # a container's to exported_pod; honoured, they would be stamped on id="/".
        - {action: labeldrop, regex: pod|namespace|container|service|endpoint}
        - {action: replace, targetLabel: instance, replacement: unscheduled-pods}
      metricRelabelings:
        # The DaemonSet already describes the machine that this replica runs on.
        - {action: drop, sourceLabels: [__name__], regex: machine_.*|cadvisor_version_info}
