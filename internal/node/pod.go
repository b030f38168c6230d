package node

import (
	"strings"
	"time"
)

// The labels by which the kubelet ties a container to its pod.
const (
	LabelPodName       = "io.kubernetes.pod.name"
	LabelPodNamespace  = "io.kubernetes.pod.namespace"
	LabelPodUID        = "io.kubernetes.pod.uid"
	LabelContainerName = "io.kubernetes.container.name"
)

// LabelRestartCount is the label that holds a container's restarts outside containerd, once it has any.
const LabelRestartCount = "restartcount"

// IsRunLabel tells whether a runtime gives a label another value for each run of a container.
func IsRunLabel(key string) bool {
	switch key {
	case LabelRestartCount, LabelSwarmTaskID, LabelSwarmTaskName, "nerdctl/error":
		return true
	}
	state, ok := strings.CutPrefix(key, "containerd.io/restart.")
	return ok && (state == "count" || state == "status" || state == "explicitly-stopped")
}

// LabelPodmanPod is the label that the exporter gives the members of a Podman pod.
const LabelPodmanPod = "io.podman.pod.name"

// Pod identifies a Kubernetes pod. UID is the one that the node knows it by, which
// for a static pod is not its mirror's.
type Pod struct {
	Namespace, Name, UID string
}

// PodStatus is what the API server knows of a container, and no runtime does.
type PodStatus struct {
	// Unschedulable is set on the one record of a pod that no node has room for.
	Unschedulable *Reason
	// Waiting is why the kubelet does not run the container.
	Waiting *Reason
	// NotReady is true if the container runs and is held not ready.
	NotReady bool
	// Deleting is true if the pod's removal was asked for.
	Deleting bool
	// GraceEndsAt is then when the pod should be gone.
	GraceEndsAt time.Time
	// Gated is set if the container is ready, and its pod's readiness gates are not.
	Gated *Reason
	// Failure is set if the kubelet has evicted, timed out or refused the pod.
	Failure *PodFailure
	// Ephemeral is true of a container that was added to debug the pod.
	Ephemeral bool
	// WantedImage is the image in the pod's spec, if that is not the one that runs.
	WantedImage string
	// Requests holds the counted resources that the container asks for, by full name.
	Requests map[string]int64
	// Volumes has the container's emptyDirs and claims, by their paths inside it.
	Volumes map[string]PodVolume
	// StorageLimit is its limit of ephemeral storage in bytes, and PodStorageLimit its pod's. 0 is none.
	StorageLimit, PodStorageLimit int64
}

// PodFailure is why and when a whole pod failed.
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

// KubernetesPod returns the pod that the container's labels name, if they do. A rootless
// container is in none: its user could name anybody's pod.
func (c *Container) KubernetesPod() (Pod, bool) {
	if c.User != "" {
		return Pod{}, false
	}
	pod := Pod{c.Labels[LabelPodNamespace], c.Labels[LabelPodName], c.Labels[LabelPodUID]}
	return pod, pod.Name != ""
}

// IsSandbox tells whether the container only holds a pod's namespaces.
func (c *Container) IsSandbox() bool {
	if _, ok := c.KubernetesPod(); !ok || c.Pod != nil {
		return false
	}
	name := c.Labels[LabelContainerName]
	return name == "" || name == "POD" // The latter under Docker and CRI-O.
}

// LastingName is the name that outlives a restart: "namespace/pod/container" under
// Kubernetes and "service.slot" under Swarm, where each attempt is a new container, and Name elsewhere.
// A rootless container's is "name@user", because two users can choose the same name.
func (c *Container) LastingName() string {
	if c.User != "" {
		return c.Name + "@" + c.User
	}
	if slot, ok := c.SwarmSlot(); ok {
		return slot
	}
	pod, ok := c.KubernetesPod()
	if !ok {
		return c.Name
	}
	name := pod.Namespace + "/" + pod.Name
	if container := c.Labels[LabelContainerName]; container != "" {
		name += "/" + container
	}
	return name
}
