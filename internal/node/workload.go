package node

import "time"

// Workload is what a pod is a replica of. It is zero where that is not known.
type Workload struct {
	Name string
	Type WorkloadType
}

// WorkloadType is named as in kubernetes-mixin's rules. Any other owner's is its kind, as Kubernetes spells that.
type WorkloadType string

// The types of Kubernetes' own workloads.
const (
	Deployment  WorkloadType = "deployment"
	ReplicaSet  WorkloadType = "replicaset"
	StatefulSet WorkloadType = "statefulset"
	DaemonSet   WorkloadType = "daemonset"
	Job         WorkloadType = "job"
	StaticPod   WorkloadType = "staticpod"
	BarePod     WorkloadType = "barepod"
)

// HasReplicas is false for a pod that is its own workload, and for one that is not known.
func (w Workload) HasReplicas() bool {
	return w != Workload{} && w.Type != StaticPod && w.Type != BarePod
}

// workloadTimeout is how long a pod waits for the API server to name its workload. A watch is quicker
// by far, so it is spent only on a pod that the server lacks, or while the server hangs.
const workloadTimeout = 30 * time.Second

// awaitsWorkload tells whether a source is still likely to name the pod's workload.
func (n *Node) awaitsWorkload(pod *Pod, v *validity) bool {
	if pod.Workload != (Workload{}) {
		return false
	}
	for _, f := range n.feeds {
		switch {
		case !f.endpoint.NamesWorkloads:
		case f.endpoint.IsConnecting() && !v.hasPassed(f.addedAt.Add(workloadTimeout)):
			return true
		case pod.createdAt.Before(f.recoveredAt): // It was served during the outage.
		case f.endpoint.Up && !v.hasPassed(pod.createdAt.Add(workloadTimeout)):
			return true
		}
	}
	return false
}
