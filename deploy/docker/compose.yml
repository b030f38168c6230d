# The exporter beside Prometheus and Grafana:
#   docker compose -f deploy/docker/compose.yml up -d
# That builds the exporter's image if there is none. After a `git pull`, add --build.
# The dashboard is at http://localhost:3000. Ports are published on loopback alone,
# as nothing here asks for a password.
name: container-exporter

services:
  exporter:
    build: ../..
    image: container_exporter
    pull_policy: never
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      # Docker gives a mount of / the host's later mounts too.
      - /:/rootfs:ro
      - /var/run:/var/run:ro
      - /sys:/sys:ro
      - /var/lib/docker:/var/lib/docker:ro
    read_only: true
    cap_drop: [ALL]
    cap_add:
      - DAC_READ_SEARCH # measure other users' writable layers
      - SYS_PTRACE # follow /proc/PID/root to a container's tmpfs
      - SYSLOG # read the OOM kills in the kernel's log
    security_opt:
      - no-new-privileges:true
      - label=type:spc_t # SELinux denies the usual type the runtime's socket
    # This limit includes kernel memory, and is enough for 10,000 cgroups: see docs/performance.md.
    mem_limit: 256m

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/containers.json
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/containers.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/containers.json:ro

volumes:
  prometheus:
