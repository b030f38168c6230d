apiVersion: v1
kind: Service
metadata:
  name: container-exporter-unscheduled-pods
  namespace: container-exporter
  labels: &labels
    app.kubernetes.io/name: container-exporter
    app.kubernetes.io/component: unscheduled-pods
spec:
  clusterIP: None
  selector: *labels
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
