package kube

import (
	"cmp"
	"reflect"
	"slices"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// nodePods translates the pods of one node into a record for each container, and
// into what they hold of its counted resources.
type nodePods struct {
	byUID map[string]knownPod
}

// knownPod is all that is kept of a pod.
type knownPod struct {
	records  []*node.Container
	holdings []node.Holding
	// startedFrom holds, by container ID, the image that the spec named when that attempt
	// was first seen. The status cannot tell it: of an image with several names, it gives any.
	startedFrom map[string]string
}

func newNodePods() *nodePods { return &nodePods{byUID: map[string]knownPod{}} }

func (n *nodePods) replace(sink node.Sink, all []api.Pod) {
	listed := make(map[string]knownPod, len(all))
	var records []*node.Container
	for _, pod := range all {
		known := n.digest(pod)
		listed[pod.Metadata.UID] = known
		records = append(records, known.records...)
	}
	n.byUID = listed
	sink.SetHoldings(n.holdings())
	sink.Replace(records)
}

func (n *nodePods) put(sink node.Sink, pod api.Pod) {
	before, now := n.byUID[pod.Metadata.UID], n.digest(pod)
	n.byUID[pod.Metadata.UID] = now
	// Most events change nothing that is kept, and each Put costs the inventory a new view.
	if !reflect.DeepEqual(before.records, now.records) {
		for _, record := range now.records {
			sink.Put(record)
		}
	}
	if !slices.Equal(before.holdings, now.holdings) {
		sink.SetHoldings(n.holdings())
	}
}

func (n *nodePods) remove(sink node.Sink, pod api.Pod) {
	if failureOf(pod) != nil { // The last state can be the only one that has the failure.
		n.put(sink, pod)
	}
	gone := n.byUID[pod.Metadata.UID]
	delete(n.byUID, pod.Metadata.UID)
	for _, record := range gone.records {
		sink.Remove(record.Key())
	}
	if len(gone.holdings) > 0 {
		sink.SetHoldings(n.holdings())
	}
}

func (n *nodePods) digest(pod api.Pod) knownPod {
	earlier := n.byUID[pod.Metadata.UID].startedFrom
	known := knownPod{holdings: pod.Holdings(), startedFrom: map[string]string{}}
	for _, m := range membersOf(pod) {
		image := cmp.Or(earlier[m.status.ID], m.spec.Image)
		if m.status.ID != "" {
			known.startedFrom[m.status.ID] = image
		}
		known.records = append(known.records, m.record(pod, image))
	}
	return known
}

// holdings is never nil, which would mean that they are not known.
func (n *nodePods) holdings() []node.Holding {
	all := []node.Holding{}
	for _, pod := range n.byUID {
		all = append(all, pod.holdings...)
	}
	slices.SortStableFunc(all, func(a, b node.Holding) int { return cmp.Compare(a.Holder, b.Holder) })
	return all
}
