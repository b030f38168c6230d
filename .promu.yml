# The build of release.mk, for those who use promu. A test holds the two together.
go:
  version: "1.26"
  cgo: false
repository:
  path: container_exporter
build:
  binaries:
    - name: container_exporter
  flags: -trimpath -buildvcs=false
  ldflags: |
    -s -w
    -X github.com/prometheus/common/version.Version={{.Version}}
    -X github.com/prometheus/common/version.Revision={{.Revision}}
    -X github.com/prometheus/common/version.Branch={{.Branch}}
    -X github.com/prometheus/common/version.BuildDate={{date "20060102-15:04:05"}}
tarball:
  files:
    - README.md
    - CHANGELOG.md
    - docs
    - fixtures/README.md
    - deploy/docker
    - deploy/grafana/dashboard.json
    - deploy/helm
    - deploy/kubernetes
    - deploy/opentelemetry
    - deploy/prometheus/kubernetes.yml
    - deploy/prometheus/prometheus.yml
    - deploy/prometheus/rules.yml
    - deploy/systemd
crossbuild:
  platforms:
    - linux/amd64
    - linux/arm64
    - linux/armv7
