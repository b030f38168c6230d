# A pod without a node is seen by no node's exporter. This one replica reports them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - deployment.yaml
  - service.yaml
