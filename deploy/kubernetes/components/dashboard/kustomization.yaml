# For Grafana's sidecar, which must search this namespace for the label grafana_dashboard.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - configmap.yaml
