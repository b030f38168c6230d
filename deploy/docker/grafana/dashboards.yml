apiVersion: 1
providers:
  - name: container_exporter
    type: file
    options:
      path: /etc/grafana/dashboards
