apiVersion: v1
kind: Namespace
metadata:
  name: container-exporter
  labels:
    app.kubernetes.io/name: container-exporter
    # The only Pod Security level that admits hostPID and a hostPath volume.
    pod-security.kubernetes.io/enforce: privileged
