{{- if and .Values.enabled .Values.serviceMonitor.enabled .Values.serviceMonitor.tokenSecret.create }}
{{- $name := include "container-exporter.scraper" . }}
{{- $role := dict "root" . "name" $name "isClusterWide" true "account" $name }}
# This token never expires, so its account is a separate one that may only read metrics.
{{ include "container-exporter.serviceAccount" (dict "root" . "name" $name) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
{{ include "container-exporter.metadata" (dict "root" . "name" $name "annotations" (dict "kubernetes.io/service-account.name" $name)) }}
type: kubernetes.io/service-account-token
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "container-exporter.metadata" $role }}
rules:
  - apiGroups: [""]
    resources: [nodes/metrics]
    verbs: [get]
---
{{ include "container-exporter.binding" $role }}
{{- end }}
{{- end }}
