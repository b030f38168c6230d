{{- if and .Values.enabled .Values.serviceMonitor.enabled }}
{{- $values := .Values.serviceMonitor }}
# These give the same labels as deploy/prometheus/kubernetes.yml. The default action is
# spelt out, or each apply would differ from what the API server keeps.
{{ include "container-exporter.serviceMonitorHead" (dict "root" . "name" (include "container-exporter.fullname" .) "component" "node") }}
  endpoints:
    - port: metrics
      path: /metrics/cadvisor
      {{- include "container-exporter.connection" . | nindent 6 }}
      relabelings:
        {{- include "container-exporter.dropTargetsPod" . | nindent 8 }}
        # Kubernetes' usual dashboards and recording rules select on these three.
        - {action: replace, targetLabel: job, replacement: kubelet}
        - {action: replace, targetLabel: metrics_path, sourceLabels: [__metrics_path__]}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # Unlike the pod's address, this outlasts a rollout, and so do the series.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        {{- with $values.relabelings }}{{ toYaml . | nindent 8 }}{{ end }}
      metricRelabelings:
        # Or the kubelet's dashboards would show the exporter's own CPU and memory.
        - {action: replace, targetLabel: job, replacement: container-exporter, sourceLabels: [__name__], regex: (process|go)_.*}
        {{- with $values.metricRelabelings }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if .Values.unscheduledPods.enabled }}
---
# It finds nothing unless the replica for unscheduled pods is deployed.
{{ include "container-exporter.serviceMonitorHead" (dict "root" . "name" (include "container-exporter.replica" .) "component" "unscheduled-pods") }}
  endpoints:
    - port: metrics
      {{- include "container-exporter.connection" . | nindent 6 }}
      relabelings:
        {{- include "container-exporter.dropTargetsPod" . | nindent 8 }}
        - {action: replace, targetLabel: instance, replacement: unscheduled-pods}
        {{- with $values.relabelings }}{{ toYaml . | nindent 8 }}{{ end }}
      metricRelabelings:
        # The DaemonSet already describes the machine that this replica runs on.
        - {action: drop, sourceLabels: [__name__], regex: machine_.*|cadvisor_version_info}
        {{- with $values.metricRelabelings }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
{{- end }}
