# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: container-exporter-unscheduled-pods
  namespace: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: container-exporter-unscheduled-pods
  labels:
    app.kubernetes.io/name: container-exporter
rules:
  # A pod's status tells why the scheduler found no node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Its own clients' tokens are checked as the kubelet checks them.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: container-exporter-unscheduled-pods
  labels:
    app.kubernetes.io/name: container-exporter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: container-exporter-unscheduled-pods
subjects:
  - kind: ServiceAccount
    name: container-exporter-unscheduled-pods
    namespace: container-exporter
