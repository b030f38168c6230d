# For the Prometheus Operator, whose CRDs must be installed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - servicemonitor.yaml
  - prometheusrule.yaml
