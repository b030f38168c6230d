# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: container-exporter
  namespace: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
rules:
  # Pods tell conditions and requests; the node tells its counted resources.
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list, watch]
  # A pod's Events tell why it was stopped, or cannot be started.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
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
  name: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: container-exporter
subjects:
  - kind: ServiceAccount
    name: container-exporter
    namespace: container-exporter
