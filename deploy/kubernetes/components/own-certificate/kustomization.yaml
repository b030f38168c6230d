# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
# Serves the certificate in the Secret container-exporter-tls, and has the ServiceMonitors
# verify it. List this component last.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet|Deployment, labelSelector: app.kubernetes.io/name=container-exporter}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --web.tls.cert-file=/tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --web.tls.key-file=/tls/tls.key}
  - target: {kind: DaemonSet|Deployment, labelSelector: app.kubernetes.io/name=container-exporter}
    patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: exporter
                volumeMounts: [{"mountPath":"/tls","name":"tls","readOnly":true}]
            volumes: [{"name":"tls","secret":{"secretName":"container-exporter-tls"}}]
  - target: {kind: ServiceMonitor, labelSelector: app.kubernetes.io/name=container-exporter}
    patch: |
      - op: replace
        path: /spec/endpoints/0/tlsConfig
        value: {"ca":{"secret":{"key":"ca.crt","name":"container-exporter-tls"}},"serverName":"container-exporter.container-exporter.svc"}
