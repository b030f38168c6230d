apiVersion: v1
kind: Service
metadata:
  name: container-exporter
  namespace: container-exporter
  labels: &labels
    app.kubernetes.io/name: container-exporter
    app.kubernetes.io/component: node
spec:
  # Headless: each pod is scraped, and none stands in for another.
  clusterIP: None
  selector: *labels
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
