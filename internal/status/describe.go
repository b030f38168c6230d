package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/health"
	"container_exporter/internal/node"
	"container_exporter/internal/redact"
	"container_exporter/internal/resources"
)

func describe(r *Reading, use *usage) Node {
	report := Node{Time: r.Time, Runtimes: []Runtime{}, Containers: []Container{}, Resources: []Resource{}, HealthOff: r.HealthOff}
	report.Storage = describeStorage(r.Storage)
	if report.Storage != nil {
		report.Storage.MeasuredAt = r.OldestSize.UTC()
		report.Storage.nameOthers(r.Storage, r.Containers)
	}
	for _, e := range r.Endpoints {
		report.Runtimes = append(report.Runtimes, describeRuntime(e))
	}
	shared := findSharedVolumes(r.Containers)
	byName := func(a, b ContainerReading) int { return strings.Compare(a.LastingName(), b.LastingName()) }
	for _, c := range slices.SortedStableFunc(slices.Values(r.Containers), byName) {
		container := describeContainer(c)
		container.Disk = describeSpace(c.Space, shared)
		container.Stale = isStale(&container, report.Runtimes)
		container.Endings = recentEndings(c.Container, r.Time)
		use.addTo(&container, c.Container)
		container.Details = detailsOf(&container, c.Container)
		report.Containers = append(report.Containers, container)
	}
	RankTrouble(report.Containers)
	for i := range r.Resources {
		report.Resources = append(report.Resources, describeResource(&r.Resources[i]))
	}
	return report
}

func describeRuntime(e node.Endpoint) Runtime {
	runtime := Runtime{Name: string(e.Runtime), Address: e.Address, User: e.User, Up: e.Up, Connecting: e.IsConnecting()}
	if e.Err != nil {
		runtime.Error = redact.Message(e.Err.Error())
	}
	return runtime
}

func isStale(c *Container, runtimes []Runtime) bool {
	return c.State != StateRemoved && slices.ContainsFunc(runtimes, func(r Runtime) bool {
		return r.IsDown() && r.Name == c.Runtime && r.User == c.User
	})
}

func describeContainer(c ContainerReading) Container {
	pod, _ := c.KubernetesPod()
	container := Container{
		Name:       c.LastingName(),
		ID:         c.ID,
		Namespace:  pod.Namespace,
		Pod:        cmp.Or(pod.Name, c.Record.Labels[node.LabelPodmanPod]),
		User:       c.User,
		Image:      c.Image,
		Runtime:    string(c.Runtime),
		State:      c.ShownState(),
		Labels:     map[string]string{},
		Restarts:   c.RestartCount(),
		ExitCode:   optional(c.ExitCode()),
		LastRun:    describeRun(c.LastCompleteRun()),
		Conditions: describeConditions(c.Conditions),
		ChangedAt:  changedAt(c.Container),
	}
	if ending, ok := health.Ending(c.Container); ok {
		container.ExitReason = string(ending.Reason)
		container.ExitCause = string(ending.Cause)
	}
	container.Project, container.Service = c.Project()
	container.Group = cmp.Or(pod.Namespace, container.Project)
	if c.Pod != nil {
		container.setWorkload(c.Pod.Workload)
	}
	if c.IsRemoved() {
		container.State = StateRemoved
	}
	for _, label := range c.Labels.All() {
		if label.Value != "" {
			container.Labels[label.Name] = label.Value
		}
	}
	return container
}

func describeConditions(all []health.Condition) []Condition {
	conditions := []Condition{}
	alerting := health.Alerting(all)
	for _, held := range all {
		condition := Condition{
			Type:    string(held.Type),
			Reason:  string(held.Reason),
			Cause:   string(held.Cause),
			Message: redact.Message(held.Message),
			Device:  held.Device,
			Unwell:  held.Unwell(),
			Exempt:  string(held.Exempt),
		}
		if slices.Contains(alerting, held) {
			condition.Alert = string(held.Alert)
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// setWorkload leaves a pod that is its own workload in its namespace's group.
func (c *Container) setWorkload(workload node.Workload) {
	c.Workload = workload.Name
	c.WorkloadType = string(workload.Type)
	if workload.HasReplicas() {
		c.Group = c.Namespace + "/" + c.WorkloadType + "/" + c.Workload
	}
}

func describeRun(r *node.Run) *Run {
	if r == nil {
		return nil
	}
	duration, hasDuration := r.Duration()
	cpu, hasCPU := r.Final.CPU.Get()
	return &Run{
		EndedAt:         r.EndedAt.UTC(),
		DurationSeconds: optional(duration.Seconds(), hasDuration),
		CPUSeconds:      optional(time.Duration(cpu).Seconds(), hasCPU),
		MemoryPeakBytes: optional(r.Final.PeakMemory.Get()),
	}
}

func describeResource(r *resources.Resource) Resource {
	counted := Resource{Name: r.Name, Capacity: r.Capacity, Allocatable: r.Allocatable, Requested: r.Requested, Holders: []Holder{}}
	for _, h := range r.Holdings {
		counted.Holders = append(counted.Holders, Holder{Name: h.Holder, Quantity: h.Quantity})
	}
	return counted
}

func optional[T any](v T, known bool) *T {
	if !known {
		return nil
	}
	return &v
}
