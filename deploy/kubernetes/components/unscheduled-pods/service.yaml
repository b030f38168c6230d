# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
apiVersion: v1
kind: Service
metadata:
  name: container-exporter-unscheduled-pods
  namespace: container-exporter
  labels:
    app.kubernetes.io/component: unscheduled-pods
    app.kubernetes.io/name: container-exporter
spec:
  # Headless: each pod is scraped, and none stands in for another.
  clusterIP: None
  selector:
    app.kubernetes.io/name: container-exporter
    app.kubernetes.io/component: unscheduled-pods
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
