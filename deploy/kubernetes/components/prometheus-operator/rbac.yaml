# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
# kube-prometheus' server may discover targets only in the namespaces that let it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: container-exporter-discovery
  namespace: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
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
  name: container-exporter-discovery
  namespace: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: container-exporter-discovery
subjects:
  - kind: ServiceAccount
    name: prometheus-k8s
    namespace: monitoring
