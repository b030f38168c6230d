# For compose.yml, where the exporter is found by its service's name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: container_exporter
    static_configs:
      - targets: ["exporter:8080"]
