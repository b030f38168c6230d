package kube

import (
	"cmp"
	"reflect"
	"slices"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// nodePods translates the pods of one node into their statuses, and
// into what they hold of its counted resources.
type nodePods struct {
	byUID map[string]knownPod
}

// knownPod is all that is kept of a pod.
type knownPod struct {
	status   *node.PodStatus
	holdings []node.Holding
	// startedFrom holds, by container ID, the image that the spec named when that attempt
	// was first seen. The status cannot tell it: of an image with several names, it gives any.
	startedFrom map[string]string
}

func newNodePods() *nodePods { return &nodePods{byUID: map[string]knownPod{}} }

func (n *nodePods) replace(all []api.Pod) []node.Event {
	listed := make(map[string]knownPod, len(all))
	var statuses []*node.PodStatus
	for _, pod := range all {
		known := n.digest(pod)
		listed[pod.Metadata.UID] = known
		statuses = append(statuses, known.status)
	}
	n.byUID = listed
	return []node.Event{node.PodsReplaced{All: statuses}, n.holdings()}
}

func (n *nodePods) put(pod api.Pod) []node.Event {
	before := n.byUID[pod.Metadata.UID]
	now := n.digest(pod)
	n.byUID[pod.Metadata.UID] = now
	// Most updates change nothing that is kept, and each event costs the node a new snapshot.
	var events []node.Event
	if !reflect.DeepEqual(before.status, now.status) {
		events = append(events, node.PodDescribed{Status: now.status})
	}
	if !slices.Equal(before.holdings, now.holdings) {
		events = append(events, n.holdings())
	}
	return events
}

func (n *nodePods) remove(pod api.Pod) []node.Event {
	var events []node.Event
	if failureOf(pod) != nil { // The last state can be the only one that has the failure.
		events = n.put(pod)
	}
	gone := n.byUID[pod.Metadata.UID]
	delete(n.byUID, pod.Metadata.UID)
	events = append(events, node.PodRemoved{ID: pod.Metadata.UID})
	if len(gone.holdings) > 0 {
		events = append(events, n.holdings())
	}
	return events
}

func (n *nodePods) digest(pod api.Pod) knownPod {
	status := newStatus(pod)
	status.Failure = failureOf(pod)
	status.StorageLimit = pod.StorageLimit()
	earlier := n.byUID[pod.Metadata.UID].startedFrom
	startedFrom := map[string]string{}
	for _, m := range membersOf(pod) {
		image := cmp.Or(earlier[m.status.ID], m.spec.Image)
		if m.status.ID != "" {
			startedFrom[m.status.ID] = image
		}
		status.Containers = append(status.Containers, m.describe(pod, image))
	}
	return knownPod{status: status, holdings: pod.Holdings(), startedFrom: startedFrom}
}

func (n *nodePods) holdings() node.HoldingsChanged {
	var all []node.Holding
	for _, pod := range n.byUID {
		all = append(all, pod.holdings...)
	}
	slices.SortStableFunc(all, func(a, b node.Holding) int { return cmp.Compare(a.Holder, b.Holder) })
	return node.HoldingsChanged{All: all}
}
