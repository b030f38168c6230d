{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "container-exporter.labels" . | nindent 4 }}
    app.kubernetes.io/component: node
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "container-exporter.labels" . | nindent 6 }}
      app.kubernetes.io/component: node
  endpoints:
    - port: metrics
      path: /metrics/cadvisor
      {{- include "container-exporter.connection" . | nindent 6 }}
      relabelings:
        - {action: labeldrop, regex: pod|namespace|container|service|endpoint}
        - {action: replace, targetLabel: job, replacement: kubelet}
        - {action: replace, targetLabel: metrics_path, sourceLabels: [__metrics_path__]}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
      metricRelabelings:
        - {action: replace, targetLabel: job, replacement: container-exporter, sourceLabels: [__name__], regex: (process|go)_.*}
{{- if .Values.unscheduledPods.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}-unscheduled-pods
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "container-exporter.labels" . | nindent 4 }}
    app.kubernetes.io/component: unscheduled-pods
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "container-exporter.labels" . | nindent 6 }}
      app.kubernetes.io/component: unscheduled-pods
  endpoints:
    - port: metrics
      {{- include "container-exporter.connection" . | nindent 6 }}
      relabelings:
        - {action: labeldrop, regex: pod|namespace|container|service|endpoint}
        - {action: replace, targetLabel: instance, replacement: unscheduled-pods}
      metricRelabelings:
        - {action: drop, sourceLabels: [__name__], regex: machine_.*|cadvisor_version_info}
{{- end }}
{{- if .Values.serviceMonitor.prometheusServiceAccount.name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-discovery
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "container-exporter.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services, endpoints, pods]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-discovery
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "container-exporter.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name }}-discovery
subjects:
  - kind: ServiceAccount
    {{- toYaml .Values.serviceMonitor.prometheusServiceAccount | nindent 4 }}
{{- end }}
{{- end }}
