package e2e

import (
	"fmt"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// nodeWithoutKubelet has pods whose status nobody rewrites.
const nodeWithoutKubelet = "node02"

func evictedLongAgo(t *testing.T) {
	exporter := lab.StartExporter(t, "--label-mode=kubelet", "--no-containerd.enabled", clusterFlags()[0], "--node-name="+nodeWithoutKubelet)
	evicted := func(pod string) lab.Labels {
		return inKubeletMode(pod, lab.Labels{"condition": "Terminated", "reason": "Evicted"})
	}
	storeEvictedPod(t, "evicted-earlier", 10*time.Minute)
	exporter.Await(t, "container_condition", evicted("evicted-earlier"), lab.Is(1))
	lab.Kubectl(t, "delete", "pod", "evicted-earlier")

	// A watch is in order, so an exporter that shows this pod has seen the deletion.
	storeEvictedPod(t, "evicted-later", 0)
	defer lab.Kubectl(t, "delete", "pod", "evicted-later")
	metrics := exporter.Await(t, "container_condition", evicted("evicted-later"), lab.Is(1))
	metrics.Expect(t, "container_condition", evicted("evicted-earlier"), lab.Is(1))
}

// storeEvictedPod writes to etcd, because the API server would set the time of creation itself.
func storeEvictedPod(t *testing.T, name string, age time.Duration) {
	t.Helper()
	pod := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod",
		"metadata": {"name": %[1]q, "namespace": "default", "uid": %[1]q, "creationTimestamp": %[2]q},
		"spec": {"nodeName": %[3]q, "containers": [{"name": "app", "image": %[4]q}]},
		"status": {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory.", "startTime": %[2]q}}`,
		name, time.Now().Add(-age).UTC().Format(time.RFC3339), nodeWithoutKubelet, lab.Image)
	lab.Command(t, "etcdctl", "put", "/registry/pods/default/"+name, pod)
}
