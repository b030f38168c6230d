package e2e

import (
	"fmt"
	"testing"

	"container_exporter/e2e/lab"
)

// diskLimits fills an emptyDir and a pod's ephemeral storage, and has a claim on a local volume.
func diskLimits(t *testing.T) {
	local := t.TempDir()
	lab.KubectlApply(t, fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-1}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %s}
  claimRef: {namespace: default, name: claim-1}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: claim-1}
spec: {accessModes: [ReadWriteOnce], volumeName: pv-1, storageClassName: "", resources: {requests: {storage: 1Gi}}}
`, local))
	pod := clusterPod{
		name: "fills", script: "echo kept >/db/file; " + fillDisk + "; sleep 600",
		spec:      "volumes: [{name: scratch, emptyDir: {sizeLimit: 2140Ki}}, {name: database, persistentVolumeClaim: {claimName: claim-1}}]",
		container: "volumeMounts: [{name: scratch, mountPath: /data}, {name: database, mountPath: /db}], resources: {limits: {ephemeral-storage: 6950Ki}}",
	}
	pod.create(t)
	awaitOutput(t, "written", "sh", "-c", "tail -n 1 /var/log/pods/default_fills_*/app/0.log | cut -d ' ' -f 4")
	exporter := lab.StartExporter(t, append(clusterFlags(), "--label-mode=kubelet")...)
	await := func(name string, labels lab.Labels, want lab.Range) {
		t.Helper()
		exporter.Await(t, name, inKubeletMode(pod.name, labels), want)
	}
	await(logSize, nil, lab.Is(du(t, "/var/log/pods/default_fills_*/app/*")))
	await(volumeContent, lab.Labels{"volume": "scratch"}, lab.Is(du(t, "/var/lib/kubelet/pods/"+podField(t, pod.name, ".metadata.uid")+"/volumes/*empty-dir/scratch")))
	await(volumeContent, lab.Labels{"volume": "database", "mountpoint": "/db"}, lab.Is(du(t, local)))
	await(layerUsage, nil, lab.Between(1<<20, 1.1*(1<<20)))
	await("container_condition", lab.Labels{"condition": "DiskWatermarkHigh", "reason": "Volume", "device": ""}, lab.Is(1))
	await("container_condition", lab.Labels{"condition": "DiskWatermarkLow", "reason": "EphemeralStorage"}, lab.Is(1))
}
