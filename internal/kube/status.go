package kube

import (
	"cmp"
	"path"
	"slices"

	"github.com/distribution/reference"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// newStatus has what a pod's metadata tells.
func newStatus(pod api.Pod) *node.PodStatus {
	meta := pod.Metadata
	status := &node.PodStatus{
		PodName: node.PodName{Namespace: meta.Namespace, Name: meta.Name, UID: cmp.Or(meta.Annotations.StaticPodUID, meta.UID)},
		ID:      meta.UID,
		Labels:  meta.Labels,
		Intent:  intentOf(pod),

		ControllerID: pod.Controller().UID,
		Workload:     workloadOf(pod),
	}
	if isDeleting(pod) {
		status.Deleting = true
		status.GraceEndsAt = meta.DeletedAt
	}
	return status
}

// intentOf goes by the user's word, and then by whether the pod is meant to end.
func intentOf(pod api.Pod) node.Intent {
	given := cmp.Or(node.ParseIntent(pod.Metadata.Labels[node.LabelKind]), node.ParseIntent(pod.Metadata.Annotations.Kind))
	if policy := pod.Spec.RestartPolicy; given == node.NoIntent && (policy == "Never" || policy == "OnFailure") {
		return node.JobIntent
	}
	return given
}

// isDeleting is false of a static pod, which runs on when its mirror is deleted.
func isDeleting(pod api.Pod) bool {
	return !pod.Metadata.DeletedAt.IsZero() && pod.Metadata.Annotations.StaticPodUID == ""
}

// member is a container of a pod that has a node.
type member struct {
	spec   api.Container
	status api.ContainerStatus // Zero until the kubelet reports.
	// runsOnce is true of an ephemeral container, and of an init container that is no sidecar.
	runsOnce, ephemeral, isSidecar bool
}

func membersOf(pod api.Pod) []member {
	statuses := map[string]api.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainers, pod.Status.Containers, pod.Status.Ephemeral) {
		statuses[status.Name] = status
	}
	var members []member
	for _, c := range pod.Spec.InitContainers {
		members = append(members, member{spec: c, status: statuses[c.Name], runsOnce: !c.IsSidecar(), isSidecar: c.IsSidecar()})
	}
	for _, c := range pod.Spec.Containers {
		members = append(members, member{spec: c, status: statuses[c.Name]})
	}
	for _, c := range pod.Spec.Ephemeral {
		members = append(members, member{spec: c, status: statuses[c.Name], runsOnce: true, ephemeral: true})
	}
	return members
}

// describe takes the image that the member's attempt was started from.
func (m member) describe(pod api.Pod, startedFrom string) node.ContainerStatus {
	state := m.status.State
	status := node.ContainerStatus{
		Name:         m.spec.Name,
		Image:        m.spec.Image,
		Ephemeral:    m.ephemeral,
		Sidecar:      m.isSidecar,
		Done:         m.runsOnce && state.Terminated != nil && state.Terminated.ExitCode == 0,
		Volumes:      m.volumes(pod),
		StorageLimit: m.spec.Resources.Limits.Storage.Value(),
	}
	// A finished pod's containers keep the state they last had, and will never leave it.
	if pod.Finished() {
		return status
	}
	if !status.Done {
		status.Requests = m.spec.Resources.Requests.Whole()
	}
	if isDeleting(pod) {
		return status
	}
	status.Waiting = reasonOf(state.Waiting)
	if state.Running == nil {
		return status
	}
	if !m.runsOnce { // An init container is "ready" only when it has ended.
		isStarting := m.spec.StartupProbe != nil && !m.status.Started // That probe says how long it may take.
		status.NotReady = !m.status.Ready && !isStarting
		status.Gated = closedGates(pod)
		status.Resize = pendingResize(pod)
	}
	if !sameImage(m.spec.Image, startedFrom) && !sameImage(m.spec.Image, m.status.Image) {
		status.WantedImage = m.spec.Image
	}
	return status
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

// pendingResize returns nil unless the kubelet holds back a resize.
func pendingResize(pod api.Pod) *node.Reason {
	why := api.Explanation{Reason: pod.Status.Resize}
	for _, c := range pod.Status.Conditions {
		if c.Type == "PodResizePending" && c.Status == "True" {
			why = c.Explanation
		}
	}
	if why.Reason != "Infeasible" && why.Reason != "Deferred" {
		return nil
	}
	return reasonOf(&why)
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
				volume.IsEphemeral = true
				volume.SizeLimit = v.EmptyDir.SizeLimit.Value()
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
