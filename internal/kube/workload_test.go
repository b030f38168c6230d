package kube

import (
	"fmt"
	"testing"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

func TestAPodsWorkload(t *testing.T) {
	controller := func(kind, name string) string {
		return fmt.Sprintf(`{"kind": %q, "name": %q, "controller": true}`, kind, name)
	}
	for _, c := range []struct {
		owners, hash string
		want         node.Workload
	}{
		{controller("ReplicaSet", "web-app-5d8f7c9b64"), "5d8f7c9b64", node.Workload{Name: "web-app", Type: "deployment"}},
		{controller("ReplicaSet", "web-5d8f7c9b64"), "", node.Workload{Name: "web-5d8f7c9b64", Type: "replicaset"}},
		{controller("ReplicaSet", "adopter"), "5d8f7c9b64", node.Workload{Name: "adopter", Type: "replicaset"}},
		{controller("StatefulSet", "db"), "", node.Workload{Name: "db", Type: "statefulset"}},
		{controller("DaemonSet", "agent"), "", node.Workload{Name: "agent", Type: "daemonset"}},
		{controller("Job", "backup-29983680"), "", node.Workload{Name: "backup-29983680", Type: "job"}},
		{controller("Node", "node01"), "", node.Workload{Name: "web-5d8f7c9b64-x2x4z", Type: "staticpod"}},
		{controller("Cluster", "orders"), "", node.Workload{Name: "orders", Type: "Cluster"}},
		{`{"kind": "ConfigMap", "name": "settings"}, ` + controller("Job", "once"), "", node.Workload{Name: "once", Type: "job"}},
		{`{"kind": "Workflow", "name": "nightly"}`, "", node.Workload{Name: "nightly", Type: "Workflow"}},
		{"", "5d8f7c9b64", node.Workload{Name: "web-5d8f7c9b64-x2x4z", Type: "barepod"}},
	} {
		pod := parse[api.Pod](t, fmt.Sprintf(`{"metadata": {"name": "web-5d8f7c9b64-x2x4z", "labels": {"pod-template-hash": %q}, "ownerReferences": [%s]}}`, c.hash, c.owners))
		if got := newStatus(pod).Workload; got != c.want {
			t.Errorf("with the owners %s and the hash %q: got %v, want %v", c.owners, c.hash, got, c.want)
		}
	}
}
