{{- $account := .Values.serviceMonitor.prometheusServiceAccount }}
{{- if and .Values.enabled .Values.rbac.create .Values.serviceMonitor.enabled $account.name }}
{{- $role := dict "root" . "name" (print (include "container-exporter.fullname" .) "-discovery") "isClusterWide" false "account" $account.name "accountNamespace" $account.namespace }}
# kube-prometheus' server may discover targets only in the namespaces that let it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "container-exporter.metadata" $role }}
rules:
  - apiGroups: [""]
    resources: [services, endpoints, pods]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
---
{{ include "container-exporter.binding" $role }}
{{- end }}
