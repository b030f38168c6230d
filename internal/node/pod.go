package node

import (
	"maps"
	"path"
	"slices"
	"time"
)

// Pod is a Kubernetes pod, as its sandbox and the API server show it.
type Pod struct {
	PodName
	// Sandbox has the pod's own labels. It is nil until a runtime has described one, and then stays
	// for as long as any of the pod's containers does.
	Sandbox *Record
	// Runs is true while a sandbox of it runs.
	Runs bool
	// Status is nil without the API server.
	Status *PodStatus
	// Deleted is true if the API server has said that it is being deleted, or is gone.
	Deleted bool
	// Workload is zero unless a source [Endpoint.NamesWorkloads]. It never changes once it is known.
	Workload Workload
	// RunsInSandbox is true if its containers share the sandbox's process, as under gVisor and Kata.
	// Only the sandbox's cgroup or the pod's own then shows what they use.
	RunsInSandbox bool

	// intent is the API server's last word, which holds while it is down.
	intent Intent
	// awaitsWorkload is true while that is about to be known.
	awaitsWorkload bool
	// createdAt is that of its earliest container.
	createdAt time.Time
	// containers has those that stand for its services.
	containers []*Container
}

// IsJobs tells whether the pod is a Job's. The second pair of labels is the only sign before Kubernetes 1.27.
func (p *Pod) IsJobs() bool {
	if p.Sandbox == nil {
		return false
	}
	labels := p.Sandbox.Labels
	return labels["batch.kubernetes.io/job-name"] != "" || labels["job-name"] != "" && labels["controller-uid"] != ""
}

func (p *Pod) hasFailed() bool { return p.Status != nil && p.Status.hasFailed() }

// IsWithheld is true while its labels are about to change: served meanwhile, it would leave a second set of
// series in Prometheus. It is false for nil.
func (p *Pod) IsWithheld() bool { return p != nil && p.awaitsWorkload }

// EarlierInPod returns the containers that its pod's spec has before it. It must have a Status.
func (c *Container) EarlierInPod() (earlier []*Container) {
	statuses := c.Pod.Status.Containers
	place := func(of *Container) int {
		return slices.IndexFunc(statuses, func(s ContainerStatus) bool { return s.Name == of.Status.Name })
	}
	for _, other := range c.Pod.containers {
		if other.Status != nil && place(other) < place(c) {
			earlier = append(earlier, other)
		}
	}
	return earlier
}

// describedPod is a pod's status, and the containers that its spec asks for.
type describedPod struct {
	status *PodStatus
	wanted []wantedContainer
}

// wantedContainer has a record that names a container until a runtime has created it.
type wantedContainer struct {
	record *Record
	status *ContainerStatus
}

// podMemory is what the API server has said of a pod that holds while it is down, and after the pod's deletion.
type podMemory struct {
	intent   Intent
	workload Workload
}

// deletedPod is a pod that the API server no longer has.
type deletedPod struct {
	at time.Time
	// failed is set for a while if it had failed. A controller deletes some such pods at once.
	failed *describedPod
}

func describePod(status *PodStatus) *describedPod {
	containers := status.Containers
	if status.Unschedulable != nil { // One container without a name stands for the whole pod.
		containers = []ContainerStatus{{}}
	}
	pod := &describedPod{status: status}
	for i := range containers {
		c := &containers[i]
		pod.wanted = append(pod.wanted, wantedContainer{record: wantedRecord(status, c), status: c})
	}
	return pod
}

// wantedRecord labels a container as the kubelet would.
func wantedRecord(pod *PodStatus, c *ContainerStatus) *Record {
	labels := map[string]string{}
	maps.Copy(labels, pod.Labels)
	labels[LabelPodNamespace] = pod.Namespace
	labels[LabelPodName] = pod.Name
	labels[LabelPodUID] = pod.UID
	labels[LabelContainerName] = c.Name
	if c.Name == "" {
		delete(labels, LabelContainerName)
	}
	return &Record{
		Runtime:         Kubernetes,
		ID:              path.Join(pod.ID, c.Name),
		Name:            path.Join(pod.Namespace, pod.Name, c.Name),
		Image:           c.Image,
		Labels:          labels,
		RestartsUnknown: true, // The runtime counts them.
	}
}

func (n *Node) noteSandbox(record *Record) {
	if !record.IsSandbox() {
		return
	}
	pod, _ := record.KubernetesPod()
	if n.sandboxes[pod] == nil || record.State == Running {
		n.sandboxes[pod] = record
	}
}

// describedPods returns those that the API server has, and those whose failure outlasts their deletion.
func (n *Node) describedPods() []*describedPod {
	var all []*describedPod
	for _, f := range n.feeds {
		if !f.endpoint.Up {
			continue
		}
		for _, pod := range f.pods {
			all = append(all, pod)
		}
	}
	for _, deleted := range n.deletedPods {
		if deleted.failed != nil {
			all = append(all, deleted.failed)
		}
	}
	return all
}

// podIn returns a snapshot's pod, which it adds if need be.
func (n *Node) podIn(s *Snapshot, name PodName) *Pod {
	pod := s.pods[name]
	if pod == nil {
		memory := n.podMemories[name]
		pod = &Pod{PodName: name, Sandbox: n.sandboxes[name], Deleted: n.deletedPods[name] != nil, Workload: memory.workload, intent: memory.intent}
		s.pods[name] = pod
		s.podsByUID[name.UID] = pod
	}
	return pod
}

// markPodsThatRunInSandbox goes by the runs' processes: such a runtime gives the sandbox's for each container.
func markPodsThatRunInSandbox(all []*Container) {
	type podsProcess struct {
		pod *Pod
		pid int
	}
	ofSandbox := map[podsProcess]bool{}
	for _, c := range all {
		if r := c.LastRun(); r != nil && r.PID != 0 && c.IsSandbox() {
			ofSandbox[podsProcess{pod: c.Pod, pid: r.PID}] = true
		}
	}
	for _, c := range all {
		if r := c.LastRun(); r != nil && !c.IsSandbox() && ofSandbox[podsProcess{pod: c.Pod, pid: r.PID}] {
			c.Pod.RunsInSandbox = true
		}
	}
}
