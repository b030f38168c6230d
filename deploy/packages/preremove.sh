#!/bin/sh
# On removal dpkg passes "remove", and rpm passes 0. An upgrade leaves the unit running.
set -e
case "$1" in
remove | 0) [ ! -d /run/systemd/system ] || systemctl stop container_exporter.service ;;
esac
