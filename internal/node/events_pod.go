package node

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// PodDescribed adds a pod's status, or replaces it.
type PodDescribed struct {
	Status *PodStatus
}

// PodRemoved says that the API server no longer has a pod.
type PodRemoved struct {
	// ID is the [PodStatus.ID].
	ID string
}

// PodsReplaced gives all of the source's pods. Any other has been removed.
type PodsReplaced struct {
	All []*PodStatus
}

// ResourcesChanged replaces the counted resources that the node has.
type ResourcesChanged struct {
	All []Resource
	// Unknown is true if the API server has no such node.
	Unknown bool
}

// HoldingsChanged replaces what the node's pods hold of the counted resources.
type HoldingsChanged struct {
	All []Holding
}

// Resource is a counted resource of the node, such as example.com/dongle.
type Resource struct {
	Name                  string
	Capacity, Allocatable int64
}

// Holding is how much of a counted resource one pod or container holds.
type Holding struct {
	Resource, Holder string
	Quantity         int64
}

func (e PodDescribed) apply(b *batch) {
	b.pods[e.Status.ID] = describePod(e.Status)
	maps.Copy(b.node.terminations, e.Status.Terminations)
	memory := b.node.podMemories[e.Status.PodName]
	memory.intent = e.Status.Intent
	if b.endpoint.NamesWorkloads { // The first one stays, so a pod that is orphaned or adopted keeps its series.
		memory.workload = cmp.Or(memory.workload, e.Status.Workload)
	}
	b.node.podMemories[e.Status.PodName] = memory
	delete(b.node.deletedPods, e.Status.PodName) // The kubelet has made a static pod's mirror again.
}

func (e PodRemoved) apply(b *batch) {
	pod := b.pods[e.ID]
	if pod == nil {
		return
	}
	delete(b.pods, e.ID)
	if left := pod.status.afterDeletion(); left.hasFailed() {
		b.node.deletedPods[pod.status.PodName] = &deletedPod{at: time.Now(), failed: describePod(left)}
	} else if pod.status.Deleting {
		b.node.deletedPods[pod.status.PodName] = &deletedPod{at: time.Now()}
	}
}

func (e PodsReplaced) apply(b *batch) {
	gone := maps.Clone(b.pods)
	for _, status := range e.All {
		delete(gone, status.ID)
		PodDescribed{Status: status}.apply(b)
	}
	for id := range gone {
		PodRemoved{ID: id}.apply(b)
	}
}

func (e ResourcesChanged) apply(b *batch) {
	b.resources = nil
	if !e.Unknown {
		b.resources = append([]Resource{}, e.All...)
	}
	for _, r := range e.All {
		if !slices.Contains(b.node.offered, r.Name) {
			b.node.offered = append(b.node.offered, r.Name)
		}
	}
}

func (e HoldingsChanged) apply(b *batch) {
	b.holdings = append([]Holding{}, e.All...)
}
