package collector

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/redact"
	"container_exporter/internal/resources"
	"container_exporter/internal/status"
)

// A report measures rates over a time between these. The shorter is a whole number of the quota's
// usual periods, so that a throttled container shows its quota.
const (
	shortestWindow = 500 * time.Millisecond
	longestWindow  = 5 * time.Second
)

// Report describes the node for the exporter's own page and subcommands; its result is no stable
// API. Its rates are since the last report. If that is too old, it takes a first reading, and waits
// unless ctx ends.
func (c *Collector) Report(ctx context.Context) status.Node {
	parts := c.scanner.parts | c.scanner.walked&reportedParts
	c.mu.Lock()
	before := c.lastReport
	c.mu.Unlock()
	if time.Since(before.time) > longestWindow {
		first := c.acquire(parts)
		before = first.baseline()
		c.release(first)
	}
	select {
	case <-ctx.Done():
	case <-time.After(shortestWindow - time.Since(before.time)):
	}
	now := c.acquire(parts)
	defer c.release(now)

	node := status.Node{Time: now.time, Runtimes: []status.Runtime{}, Containers: []status.Container{}, Resources: []status.Resource{}}
	node.HealthOff = !c.scanner.config.has(Health)
	for _, e := range now.view.Endpoints() {
		node.Runtimes = append(node.Runtimes, reportRuntime(e))
	}
	use := newUsage(c.scanner.config.Cgroups, before, now)
	c.mu.Lock()
	c.lastReport = use.now
	c.mu.Unlock()
	workloads := slices.Clone(now.workloads)
	slices.SortStableFunc(workloads, func(a, b workload) int { return strings.Compare(a.Container.LastingName(), b.Container.LastingName()) })
	for i := range workloads {
		container := reportContainer(&workloads[i])
		use.addTo(&container, &workloads[i])
		node.Containers = append(node.Containers, container)
	}
	for i := range now.resources {
		node.Resources = append(node.Resources, reportResource(&now.resources[i]))
	}
	return node
}

func reportRuntime(e node.Endpoint) status.Runtime {
	runtime := status.Runtime{Name: string(e.Runtime), Address: e.Address, Up: e.Up}
	if e.Err != nil {
		runtime.Error = redact.Message(e.Err.Error())
	}
	return runtime
}

func reportContainer(w *workload) status.Container {
	c := w.Container
	pod, _ := c.KubernetesPod()
	container := status.Container{
		Name: c.LastingName(), Namespace: pod.Namespace, Pod: cmp.Or(pod.Name, c.Labels[node.LabelPodmanPod]), User: c.User, Image: c.Image,
		Runtime: string(c.Runtime), State: stateOf(c), Restarts: c.Restarts,
		Labels: map[string]string{}, Conditions: []status.Condition{},
	}
	container.Project, container.Service = c.Project()
	container.Group = cmp.Or(pod.Namespace, container.Project)
	if !c.RemovedAt.IsZero() {
		container.State = "removed"
	}
	for _, label := range w.labels.All() {
		if label.Value != "" {
			container.Labels[label.Name] = label.Value
		}
	}
	container.ExitCode, container.Disk = optional(w.exitCode()), reportDisk(w)
	if r := w.lastRun; r != nil {
		container.LastRun = &status.Run{
			EndedAt: r.EndedAt, DurationSeconds: optional(runSeconds(r)), CPUSeconds: optional(runCPUSeconds(r)),
			MemoryPeakBytes: optional(r.Final.PeakMemory.Get()),
		}
	}
	for _, held := range w.conditions {
		container.Conditions = append(container.Conditions, status.Condition{
			Type: string(held.Type), Reason: string(held.Reason), Device: held.Device, Unwell: held.Unwell(),
			Message: redact.Message(held.Message),
		})
	}
	return container
}

func reportDisk(w *workload) *status.Disk {
	d := status.Disk{LayerBytes: optional(w.layer.size.Get()), LogBytes: optional(w.logs.size.Get())}
	d.TotalBytes = w.layer.bytes() + w.logs.bytes()
	for i, v := range w.volumes {
		if v.size.IsKnown() {
			d.Volumes = append(d.Volumes, status.Volume{Name: v.name, Mountpoint: v.mountpoint, Bytes: v.bytes()})
		}
		if !slices.ContainsFunc(w.volumes[:i], func(other volume) bool { return other.Same(v.Directory) }) {
			d.TotalBytes += v.bytes()
		}
	}
	return optional(d, d.LayerBytes != nil || d.LogBytes != nil || d.Volumes != nil)
}

func reportResource(r *resources.Resource) status.Resource {
	counted := status.Resource{
		Name: r.Name, Capacity: r.Capacity, Allocatable: r.Allocatable, Requested: r.Requested, Holders: []status.Holder{},
	}
	for _, h := range r.Holdings {
		counted.Holders = append(counted.Holders, status.Holder{Name: h.Holder, Quantity: h.Quantity})
	}
	return counted
}

func optional[T any](v T, known bool) *T {
	if !known {
		return nil
	}
	return &v
}
