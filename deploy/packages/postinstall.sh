#!/bin/sh
# On a first installation dpkg passes "configure" and no old version, and rpm passes 1.
set -e
unit=container_exporter.service
command -v systemctl >/dev/null || exit 0

case "$1:${2:-}" in
configure: | 1:) systemctl --quiet enable $unit || true ;;
esac

[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload
if systemctl --quiet is-enabled $unit || systemctl --quiet is-active $unit; then
  # A port in use must not leave the package half installed.
  systemctl restart $unit || echo "$unit did not start: see journalctl -u $unit" >&2
fi
