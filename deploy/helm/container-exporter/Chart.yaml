apiVersion: v2
name: container-exporter
description: Prometheus exporter for containers, in place of the kubelet's cAdvisor
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
