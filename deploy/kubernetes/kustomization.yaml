apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: container-exporter

resources:
  - namespace.yaml
  - rbac.yaml
  - daemonset.yaml
  - service.yaml

# components:
#   - components/prometheus-operator # ServiceMonitors and alert rules
#   - components/unscheduled-pods    # one replica that reports pods without a node
#   - components/dashboard           # a ConfigMap for Grafana's sidecar
#   - components/own-certificate     # your certificate, in place of a self-signed one

# Set newName to where you pushed the image.
images:
  - name: container_exporter
    newName: container_exporter
    newTag: 0.3.0

# The ConfigMap's name holds a hash of these, so a change rolls the DaemonSet.
configMapGenerator:
  - name: container-exporter
    options:
      labels:
        app.kubernetes.io/name: container-exporter
    literals:
      - LABEL_MODE=kubelet
      - LOG_LEVEL=info
      - DISK_WATERMARK_LOW=85%
      - DISK_WATERMARK_HIGH=90%
