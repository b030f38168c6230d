package kube

import (
	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// unscheduledPods translates each pod that the scheduler failed to place into one record.
type unscheduledPods struct{}

func (unscheduledPods) replace(sink node.Sink, all []api.Pod) {
	var records []*node.Container
	for _, pod := range all {
		if record := unscheduledRecord(pod); record.Pod.Unschedulable != nil {
			records = append(records, record)
		}
	}
	sink.Replace(records)
}

func (unscheduledPods) put(sink node.Sink, pod api.Pod) {
	if record := unscheduledRecord(pod); record.Pod.Unschedulable != nil {
		sink.Put(record)
	} else {
		sink.Remove(record.Key())
	}
}

func (unscheduledPods) remove(sink node.Sink, pod api.Pod) {
	sink.Remove(unscheduledRecord(pod).Key())
}

func unscheduledRecord(pod api.Pod) *node.Container {
	record := newRecord(pod, api.Container{})
	if record.Pod.Deleting {
		return record
	}
	for _, c := range pod.Status.Conditions {
		// A gated pod is held back on purpose, and the scheduler has not looked at it.
		if c.Type == "PodScheduled" && c.Status == "False" && c.Reason != "SchedulingGated" {
			record.Pod.Unschedulable = reasonOf(&c.Explanation)
		}
	}
	return record
}
