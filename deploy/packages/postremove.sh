#!/bin/sh
# Until dpkg purges the package the unit stays enabled, so that a reinstallation starts it.
set -e
case "$1" in
purge | 0) rm -f /etc/systemd/system/multi-user.target.wants/container_exporter.service ;;
esac
[ ! -d /run/systemd/system ] || systemctl daemon-reload
