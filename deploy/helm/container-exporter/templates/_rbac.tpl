{{/* The account of the DaemonSet's pods. */}}
{{- define "container-exporter.nodeAccount" -}}
{{- .Values.serviceAccount.name | default (include "container-exporter.fullname" .) }}
{{- end }}

{{/* The account of the replica for unscheduled pods. An account that already exists serves both. */}}
{{- define "container-exporter.replicaAccount" -}}
{{- include "container-exporter.nodeAccount" . }}{{ if .Values.serviceAccount.create }}-unscheduled-pods{{ end }}
{{- end }}

{{/* It takes root, name, and optionally annotations. */}}
{{- define "container-exporter.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "container-exporter.metadata" . }}
{{- end }}

{{/* Binds a role to an account. It takes root, the role's name, isClusterWide, account, and optionally accountNamespace. */}}
{{- define "container-exporter.binding" -}}
{{- $kind := ternary "ClusterRole" "Role" .isClusterWide -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "container-exporter.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ toYaml .name }}
subjects:
  - kind: ServiceAccount
    name: {{ toYaml .account }}
    namespace: {{ .accountNamespace | default (include "container-exporter.namespace" .root) | toYaml }}
{{- end }}

{{- define "container-exporter.reviewRules" -}}
# Its own clients' tokens are checked as the kubelet checks them.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
