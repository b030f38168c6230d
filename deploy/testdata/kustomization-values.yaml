# The values with which deploy/kubernetes is rendered from the chart.
serviceMonitor:
  enabled: true
rules:
  enabled: true
unscheduledPods:
  enabled: true
dashboard:
  enabled: true
envFrom:
  - configMapRef:
      name: container-exporter
