package node

import (
	"regexp"
	"slices"
	"time"
)

// Workload is a container as its owner thinks of it: the latest of the attempts that
// had its name, with what the API server adds. A pod's sandbox is none.
type Workload struct {
	// Container is a record of [Kubernetes] if no runtime has created it.
	Container *Container
	// LastEnded is the container or earlier attempt that has the last exit, or nil.
	LastEnded *Container
	// EarlierExit is that of the attempt before LastEnded, under Kubernetes.
	EarlierExit *Exit
	// Status is nil without the API server.
	Status *PodStatus
	// PodRuns is true while its pod's sandbox runs.
	PodRuns bool
	// PodEnding is true if its pod was deleted: the API server says so, or the kubelet has removed
	// the last attempt, which it keeps for as long as the pod exists.
	PodEnding bool
	// InJob is true in a pod of a Job, and IsDebug of an ephemeral container.
	InJob, IsDebug bool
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
	return lineage{Key{Runtime: c.Runtime, Namespace: c.Namespace}, c.LastingName()}
}

// workloadsOf takes the runtimes' records and the API server's, the newest first.
func workloadsOf(records, statuses []*Container, deletedPods map[string]time.Time) []Workload {
	var workloads []Workload
	latest := map[lineage]int{}
	sandboxRuns, inJob := map[string]bool{}, map[string]bool{}
	for _, c := range records {
		if c.IsSandbox() {
			uid := c.Labels[LabelPodUID]
			sandboxRuns[uid] = sandboxRuns[uid] || c.State == Running
			inJob[uid] = hasJobLabel(c)
		} else {
			workloads = addAttempt(workloads, latest, c)
		}
	}
	for i := range workloads {
		w := &workloads[i]
		if pod, ok := w.Container.KubernetesPod(); ok {
			w.PodRuns, w.InJob = sandboxRuns[pod.UID], inJob[pod.UID]
			w.PodEnding = !deletedPods[pod.UID].IsZero() || !w.PodRuns && !w.Container.RemovedAt.IsZero()
			w.IsDebug = debugName.MatchString(w.Container.Labels[LabelContainerName])
		}
	}
	for _, failed := range []bool{false, true} { // A pod that has failed may have a successor of its name.
		for _, c := range statuses {
			if (c.Pod.Failure != nil) == failed {
				workloads = addPodStatus(workloads, latest, c)
			}
		}
	}
	return withoutOldestEnded(workloads)
}

// debugName is what kubectl debug names a container. Only the API server knows for certain.
var debugName = regexp.MustCompile(`^debugger-[a-z0-9]{5}$`)

// hasJobLabel takes a record with its pod's labels. The second is the only one before Kubernetes 1.27.
func hasJobLabel(c *Container) bool {
	return c.Labels["batch.kubernetes.io/job-name"] != "" || c.Labels["job-name"] != "" && c.Labels["controller-uid"] != ""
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
	_, inSwarm := c.SwarmSlot()
	isAttempt := inPod || inSwarm || c.Unit != ""
	switch {
	case !isAttempt && c.RemovedAt.IsZero(): // It took the name of a newer one that was removed.
		*newer = own
	case c.State == Running:
		return append(workloads, own)
	case !isAttempt, inPod && newer.Container.Labels[LabelPodUID] != pod.UID:
	case newer.LastEnded == nil:
		newer.LastEnded = own.LastEnded
	case newer.EarlierExit == nil:
		newer.EarlierExit = c.Exit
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
		w.Status, w.IsDebug = record.Pod, record.Pod.Ephemeral
		w.PodEnding = w.PodEnding || record.Pod.Deleting
	case w.Container.State == Running, record.Pod.Failure != nil: // Both pods of that name show.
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
	tooOld := pastMaxEnded(ended)
	return slices.DeleteFunc(workloads, func(w Workload) bool { return tooOld[w.Container] })
}

// pastMaxEnded returns all but the last MaxEnded to end. Each user's are counted apart, so that
// none can push out another's.
func pastMaxEnded(ended []*Container) map[*Container]bool {
	if len(ended) <= MaxEnded {
		return nil
	}
	slices.SortStableFunc(ended, func(a, b *Container) int { return a.Exit.At.Compare(b.Exit.At) })
	tooOld, counts := map[*Container]bool{}, map[string]int{}
	for _, c := range slices.Backward(ended) {
		counts[c.User]++
		tooOld[c] = counts[c.User] > MaxEnded
	}
	return tooOld
}
