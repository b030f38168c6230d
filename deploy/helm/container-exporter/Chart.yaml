apiVersion: v2
name: container-exporter
description: Prometheus exporter for containers, in place of the kubelet's cAdvisor
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
