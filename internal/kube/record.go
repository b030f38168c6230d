package kube

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/distribution/reference"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// newRecord names a pod's container as the kubelet would, or the pod itself if the
// container has no name.
func newRecord(pod api.Pod, container api.Container) *node.Container {
	meta := pod.Metadata
	staticUID := meta.Annotations.StaticPodUID
	uid := cmp.Or(staticUID, meta.UID)

	labels := map[string]string{}
	maps.Copy(labels, meta.Labels)
	labels[node.LabelPodNamespace] = meta.Namespace
	labels[node.LabelPodName] = meta.Name
	labels[node.LabelPodUID] = uid
	labels[node.LabelContainerName] = container.Name
	if container.Name == "" {
		delete(labels, node.LabelContainerName)
	}
	return &node.Container{
		Runtime: node.Kubernetes,
		ID:      path.Join(meta.UID, container.Name),
		Name:    path.Join(pod.FullName(), container.Name),
		Image:   container.Image,
		Labels:  labels,
		// Restarts are counted by the runtime.
		RestartsUnknown: true,
		// A static pod runs on when its mirror is deleted.
		Pod: &node.PodStatus{Deleting: !meta.DeletedAt.IsZero() && staticUID == ""},
	}
}

// member is a container of a pod that has a node.
type member struct {
	spec   api.Container
	status api.ContainerStatus // Zero until the kubelet reports.
	// runsOnce is true of an ephemeral container, and of an init container that is no sidecar.
	runsOnce, ephemeral bool
}

func membersOf(pod api.Pod) []member {
	statuses := map[string]api.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainers, pod.Status.Containers, pod.Status.Ephemeral) {
		statuses[status.Name] = status
	}
	var members []member
	for _, c := range pod.Spec.InitContainers {
		members = append(members, member{spec: c, status: statuses[c.Name], runsOnce: !c.IsSidecar()})
	}
	for _, c := range pod.Spec.Containers {
		members = append(members, member{spec: c, status: statuses[c.Name]})
	}
	for _, c := range pod.Spec.Ephemeral {
		members = append(members, member{spec: c, status: statuses[c.Name], runsOnce: true, ephemeral: true})
	}
	return members
}

// record describes the member, given the image that its attempt was started from.
func (m member) record(pod api.Pod, startedFrom string) *node.Container {
	record := newRecord(pod, m.spec)
	record.Pod.Ephemeral, record.Pod.Volumes = m.ephemeral, m.volumes(pod)
	record.Pod.StorageLimit, record.Pod.PodStorageLimit = m.spec.Resources.Limits.Storage.Value(), pod.StorageLimit()
	state := m.status.State
	done := m.runsOnce && state.Terminated != nil && state.Terminated.ExitCode == 0
	if !done && !m.ephemeral {
		record.Pod.Failure = failureOf(pod)
		if record.Pod.Deleting {
			record.Pod.GraceEndsAt = pod.Metadata.DeletedAt
		}
	}
	// A finished pod's containers keep the state they last had, and will never leave it.
	if pod.Finished() {
		return record
	}
	if !done {
		record.Pod.Requests = m.spec.Resources.Requests.Whole()
	}
	if record.Pod.Deleting {
		return record
	}
	record.Pod.Waiting = reasonOf(state.Waiting)
	if state.Running != nil {
		// An init container is "ready" only when it has ended.
		record.Pod.NotReady = !m.status.Ready && !m.runsOnce
		if !m.runsOnce {
			record.Pod.Gated = closedGates(pod)
		}
		if !sameImage(m.spec.Image, startedFrom) && !sameImage(m.spec.Image, m.status.Image) {
			record.Pod.WantedImage = m.spec.Image
		}
	}
	return record
}

// failureOf returns nil unless the kubelet has ended or refused the pod as a whole.
func failureOf(pod api.Pod) *node.PodFailure {
	var why *node.Reason
	if pod.Status.Phase == "Failed" {
		why = reasonOf(&pod.Status.Explanation)
	}
	// A pod whose containers then exit with 0 has "Succeeded", and keeps only this condition.
	for _, c := range pod.Status.Conditions {
		if why == nil && pod.Finished() && c.Type == "DisruptionTarget" && c.Reason == "TerminationByKubelet" {
			why = reasonOf(&c.Explanation)
		}
	}
	if why == nil {
		return nil
	}
	return &node.PodFailure{Reason: *why, At: pod.ChangedAt()}
}

// closedGates returns nil unless only the pod's readiness gates keep it from being ready.
func closedGates(pod api.Pod) *node.Reason {
	for _, c := range pod.Status.Conditions {
		if c.Type == "Ready" && c.Reason == "ReadinessGatesNotReady" {
			return reasonOf(&c.Explanation)
		}
	}
	return nil
}

// volumes returns the member's emptyDirs and claims, or nil.
func (m member) volumes(pod api.Pod) (volumes map[string]node.PodVolume) {
	for _, mount := range m.spec.Mounts {
		for _, v := range pod.Spec.Volumes {
			if v.Name != mount.Name || v.EmptyDir == nil && v.Claim == nil && v.EphemeralClaim == nil {
				continue
			}
			volume := node.PodVolume{Name: v.Name}
			if v.EmptyDir != nil && v.EmptyDir.Medium == "" { // One in memory is a tmpfs of that size.
				volume.IsEphemeral, volume.SizeLimit = true, v.EmptyDir.SizeLimit.Value()
			}
			if volumes == nil {
				volumes = map[string]node.PodVolume{}
			}
			volumes[path.Join("/", mount.Path)] = volume
		}
	}
	return volumes
}

// sameImage compares two names with their default registry and tag filled in.
func sameImage(a, b string) bool {
	if a == b {
		return true
	}
	fullA, errA := reference.ParseDockerRef(a)
	fullB, errB := reference.ParseDockerRef(b)
	return errA == nil && errB == nil && fullA.String() == fullB.String()
}

func reasonOf(why *api.Explanation) *node.Reason {
	if why == nil || why.Reason == "" {
		return nil
	}
	return &node.Reason{Word: why.Reason, Message: why.Message}
}
