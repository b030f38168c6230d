package kube

import (
	"cmp"
	"strings"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// labelTemplateHash is set by a Deployment on its pods, and ends the name of their ReplicaSet.
const labelTemplateHash = "pod-template-hash"

// workloadOf goes by the pod alone, so it cannot tell who owns a Job, or a ReplicaSet that is no Deployment's.
func workloadOf(pod api.Pod) node.Workload {
	meta := pod.Metadata
	if len(meta.Owners) == 0 {
		return node.Workload{Name: meta.Name, Type: node.BarePod}
	}
	owner := cmp.Or(pod.Controller(), meta.Owners[0])
	switch owner.Kind {
	case "Node":
		return node.Workload{Name: meta.Name, Type: node.StaticPod}
	case "StatefulSet":
		return node.Workload{Name: owner.Name, Type: node.StatefulSet}
	case "DaemonSet":
		return node.Workload{Name: owner.Name, Type: node.DaemonSet}
	case "Job":
		return node.Workload{Name: owner.Name, Type: node.Job}
	case "ReplicaSet":
		if deployment, ok := strings.CutSuffix(owner.Name, "-"+meta.Labels[labelTemplateHash]); ok {
			return node.Workload{Name: deployment, Type: node.Deployment}
		}
		return node.Workload{Name: owner.Name, Type: node.ReplicaSet}
	}
	return node.Workload{Name: owner.Name, Type: node.WorkloadType(owner.Kind)}
}
