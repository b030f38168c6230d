package node

import "time"

// PodName identifies a Kubernetes pod. UID is the one that the node knows it by, which
// for a static pod is not its mirror's.
type PodName struct {
	Namespace, Name, UID string
}

// PodStatus is what the API server knows of a pod, and no runtime does. Once sent it must not change.
type PodStatus struct {
	PodName
	// ID is the UID that the API server knows it by.
	ID     string
	Labels map[string]string
	// ControllerID is the UID of what replaces it, or empty.
	ControllerID string
	Workload     Workload
	// Intent is what its label, its annotation or its restart policy says, if any does.
	Intent Intent
	// Unschedulable is set if no node has room for it. It then has no Containers.
	Unschedulable *Reason
	// Deleting is true if its removal was asked for, and GraceEndsAt is then when it should be gone.
	Deleting    bool
	GraceEndsAt time.Time
	// Failure is set if the kubelet has evicted, timed out or refused it.
	Failure *PodFailure
	// JobFailure is set on one pod of a Job that has failed.
	JobFailure *JobFailure
	// StorageLimit is its limit of ephemeral storage in bytes, or 0.
	StorageLimit int64
	Containers   []ContainerStatus
	// Terminations is by the id that a runtime gives a container.
	Terminations map[string]Termination
}

// ContainerStatus is what the API server knows of one of a pod's containers.
type ContainerStatus struct {
	Name, Image string
	// Ephemeral is true of a container that was added to debug the pod.
	Ephemeral bool
	// Sidecar is true of an init container that runs until the others have ended.
	Sidecar bool
	// Done is true of one that runs only once, and has completed.
	Done bool
	// Waiting is why the kubelet does not run it.
	Waiting *Reason
	// NotReady is true if it runs and is held not ready.
	NotReady bool
	// Gated is set if it is ready, and its pod's readiness gates are not.
	Gated *Reason
	// WantedImage is the image in the pod's spec, if that is not the one that runs.
	WantedImage string
	// Resize is set if it runs, and the kubelet holds back a resize of its pod. The word is Infeasible or Deferred.
	Resize *Reason
	// Requests holds the counted resources that it asks for, by full name.
	Requests map[string]int64
	// Volumes has its emptyDirs and claims, by their paths inside it.
	Volumes map[string]PodVolume
	// StorageLimit is its limit of ephemeral storage in bytes, or 0.
	StorageLimit int64
}

// SharesPodsFate tells whether the pod's failure, or its late removal, is this container's too.
func (s ContainerStatus) SharesPodsFate() bool { return !s.Done && !s.Ephemeral }

// WaitsForPod tells whether it waits with one of the kubelet's defaults, which say nothing of the container itself.
func (s ContainerStatus) WaitsForPod() bool {
	return s.Waiting != nil && (s.Waiting.Word == "ContainerCreating" || s.Waiting.Word == "PodInitializing")
}

// JobFailure is why a Job's controller has given up.
type JobFailure struct {
	Cause   ExitCause
	Message string
	// Container names the one that stands for the Job.
	Container string
	// CronJob is the name of the one that made the Job, or empty.
	CronJob string
	// OutlastsPod is how long it holds after the pod is gone.
	OutlastsPod time.Duration
}

// PodFailure is why and when a whole pod failed. The time is by the API server's clock.
type PodFailure struct {
	Reason
	At time.Time
}

// PodVolume is an emptyDir or a claim, as its pod's spec has it.
type PodVolume struct {
	Name string
	// IsEphemeral is true of an emptyDir on the node's disk, and SizeLimit is then its own or 0.
	IsEphemeral bool
	SizeLimit   int64
}

// Reason is a cause as Kubernetes gives it: one word, and free text.
type Reason struct {
	Word, Message string
}

func (s *PodStatus) hasFailed() bool { return s.Failure != nil || s.JobFailure != nil }

// afterDeletion returns what stays true of a failed pod once it is gone.
func (s *PodStatus) afterDeletion() *PodStatus {
	left := &PodStatus{PodName: s.PodName, ID: s.ID, Labels: s.Labels, ControllerID: s.ControllerID, Intent: s.Intent, Deleting: true, Failure: s.Failure}
	if s.Deleting { // Otherwise its deletion was missed, and may have been its Job's.
		left.JobFailure = s.JobFailure
	}
	for _, c := range s.Containers {
		if c.SharesPodsFate() {
			left.Containers = append(left.Containers, ContainerStatus{Name: c.Name, Image: c.Image, Sidecar: c.Sidecar})
		}
	}
	return left
}
