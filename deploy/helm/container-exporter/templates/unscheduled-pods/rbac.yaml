{{- if and .Values.enabled .Values.unscheduledPods.enabled }}
{{- $account := include "container-exporter.replicaAccount" . }}
{{- if .Values.serviceAccount.create }}
{{ include "container-exporter.serviceAccount" (dict "root" . "name" $account "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $role := dict "root" . "name" (include "container-exporter.replica" .) "isClusterWide" true "account" $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "container-exporter.metadata" $role }}
rules:
  # A pod's status tells why the scheduler found no node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- include "container-exporter.reviewRules" . | nindent 2 }}
---
{{ include "container-exporter.binding" $role }}
{{- end }}
{{- end }}
