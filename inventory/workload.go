package inventory

import "slices"

// Workload is a container as its owner thinks of it: the latest of the attempts that
// had its name, with what the API server adds. A pod's sandbox is none.
type Workload struct {
	// Container is a record of [Kubernetes] if no runtime has created it.
	Container *Container
	// LastEnded is the container or earlier attempt that has the last exit, or nil.
	LastEnded *Container
	// Status is nil without the API server.
	Status *PodStatus
	// PodEnding tells that the container's pod is being taken down, or has been.
	PodEnding bool
}

// lineage is what the attempts of one container have in common.
type lineage struct {
	scope Key // Zero under Kubernetes, where the name says it all.
	name  string
}

func lineageOf(c *Container) lineage {
	if _, ok := c.KubernetesPod(); ok {
		return lineage{name: c.LastingName()}
	}
	return lineage{Key{Runtime: c.Runtime, Namespace: c.Namespace}, c.Name}
}

// workloadsOf takes the runtimes' records and the API server's, the newest first.
func workloadsOf(records, statuses []*Container) []Workload {
	var workloads []Workload
	latest := map[lineage]int{}
	sandboxRuns := map[string]bool{}
	for _, c := range records {
		if c.IsSandbox() {
			uid := c.Labels[LabelPodUID]
			sandboxRuns[uid] = sandboxRuns[uid] || c.State == Running
		} else {
			workloads = addAttempt(workloads, latest, c)
		}
	}
	for i := range workloads {
		if pod, ok := workloads[i].Container.KubernetesPod(); ok {
			workloads[i].PodEnding = !sandboxRuns[pod.UID]
		}
	}
	for _, c := range statuses {
		workloads = addPodStatus(workloads, latest, c)
	}
	return withoutOldestEnded(workloads)
}

func addAttempt(workloads []Workload, latest map[lineage]int, c *Container) []Workload {
	own := Workload{Container: c}
	if c.Exit != nil {
		own.LastEnded = c
	}
	i, superseded := latest[lineageOf(c)]
	if !superseded {
		latest[lineageOf(c)] = len(workloads)
		return append(workloads, own)
	}
	newer := &workloads[i]
	pod, inPod := c.KubernetesPod()
	switch {
	case !inPod && c.RemovedAt.IsZero(): // It took the name of a newer one that was removed.
		*newer = own
	case c.State == Running:
		return append(workloads, own)
	case inPod && newer.LastEnded == nil && newer.Container.Labels[LabelPodUID] == pod.UID:
		newer.LastEnded = own.LastEnded
	}
	return workloads
}

func addPodStatus(workloads []Workload, latest map[lineage]int, record *Container) []Workload {
	notCreated := Workload{Container: record, Status: record.Pod}
	i, created := latest[lineageOf(record)]
	if !created {
		return append(workloads, notCreated)
	}
	w := &workloads[i]
	switch {
	case w.Container.Labels[LabelPodUID] == record.Labels[LabelPodUID]:
		w.Status = record.Pod
		w.PodEnding = w.PodEnding || record.Pod.Deleting
	case w.Container.State == Running: // An earlier pod of that name is not yet gone.
		return append(workloads, notCreated)
	default:
		*w = notCreated
	}
	return workloads
}

// withoutOldestEnded holds the exited workloads to MaxEnded.
func withoutOldestEnded(workloads []Workload) []Workload {
	var ended []*Container
	for _, w := range workloads {
		if w.Container.State == Exited && w.Container.Exit != nil {
			ended = append(ended, w.Container)
		}
	}
	if len(ended) <= MaxEnded {
		return workloads
	}
	slices.SortStableFunc(ended, byExitTime)
	tooOld := map[*Container]bool{}
	for _, c := range ended[:len(ended)-MaxEnded] {
		tooOld[c] = true
	}
	return slices.DeleteFunc(workloads, func(w Workload) bool { return tooOld[w.Container] })
}
