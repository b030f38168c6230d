# A whole configuration for nodes with fixed addresses. Keep rules.yml in the same folder.
#   prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: container_exporter
    static_configs:
      - targets: ["localhost:8080"]
