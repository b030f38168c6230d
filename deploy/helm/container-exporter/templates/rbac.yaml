{{- if .Values.enabled }}
{{- $account := include "container-exporter.nodeAccount" . }}
{{- if .Values.serviceAccount.create }}
{{ include "container-exporter.serviceAccount" (dict "root" . "name" $account "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $role := dict "root" . "name" (include "container-exporter.fullname" .) "isClusterWide" true "account" $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "container-exporter.metadata" $role }}
rules:
  # Pods tell conditions and requests; the node tells its counted resources.
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list, watch]
  # A pod's Events tell why it was stopped, or cannot be started.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  {{- include "container-exporter.reviewRules" . | nindent 2 }}
---
{{ include "container-exporter.binding" $role }}
{{- end }}
{{- end }}
