# The .deb and the .rpm. `make packages` sets BINARY, SHARE, ARCH and VERSION.
name: container-exporter # Debian allows no underscore
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: container_exporter maintainers
description: |-
  Prometheus exporter for containers
  Serves the CPU, memory, network, disk and health of the containers of
  containerd, CRI-O, Docker and Podman, under cAdvisor's metric names.
contents:
  - src: ${BINARY}
    dst: /usr/bin/container_exporter
    expand: true
    file_info: {mode: 0755}
  - src: deploy/systemd/container_exporter.service
    dst: /usr/lib/systemd/system/container_exporter.service
    file_info: {mode: 0644}
  - src: ${SHARE}/data
    dst: /usr/share/container_exporter
    type: tree
    expand: true
  - src: ${SHARE}/manual
    dst: /usr/share/doc/container-exporter
    type: tree
    expand: true
  - src: deploy/systemd/container_exporter.default
    dst: /etc/default/container_exporter
    type: config|noreplace
    file_info: {mode: 0644}
scripts:
  postinstall: deploy/packages/postinstall.sh
  preremove: deploy/packages/preremove.sh
  postremove: deploy/packages/postremove.sh
