package kube

import (
	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// unscheduledPods translates the pods that the scheduler failed to place.
type unscheduledPods struct{}

func (unscheduledPods) replace(all []api.Pod) []node.Event {
	var statuses []*node.PodStatus
	for _, pod := range all {
		if status := unschedulableStatus(pod); status != nil {
			statuses = append(statuses, status)
		}
	}
	return []node.Event{node.PodsReplaced{All: statuses}}
}

func (u unscheduledPods) put(pod api.Pod) []node.Event {
	status := unschedulableStatus(pod)
	if status == nil {
		return u.remove(pod)
	}
	return []node.Event{node.PodDescribed{Status: status}}
}

func (unscheduledPods) remove(pod api.Pod) []node.Event {
	return []node.Event{node.PodRemoved{ID: pod.Metadata.UID}}
}

// unschedulableStatus returns nil unless the scheduler has failed to place the pod, and it is still wanted.
func unschedulableStatus(pod api.Pod) *node.PodStatus {
	var why *node.Reason
	for _, c := range pod.Status.Conditions {
		// A gated pod is held back on purpose, and the scheduler has not looked at it.
		if c.Type == "PodScheduled" && c.Status == "False" && c.Reason != "SchedulingGated" {
			why = reasonOf(&c.Explanation)
		}
	}
	if why == nil || isDeleting(pod) {
		return nil
	}
	status := newStatus(pod)
	status.Unschedulable = why
	return status
}
