package collector

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/report"
	"container_exporter/internal/resources"
	"container_exporter/inventory"
)

// cpuWindow is the time over which a report measures the use of CPU. It is a whole number
// of the quota's usual periods, so that a throttled container shows its quota.
const cpuWindow = 500 * time.Millisecond

// Report describes the node for the exporter's own page and subcommands; its result is no
// stable API. It takes two readings, between which it waits unless ctx ends.
func (c *Collector) Report(ctx context.Context) report.Node {
	before := c.acquire()
	defer c.release(before)
	select {
	case <-ctx.Done():
	case <-time.After(cpuWindow - time.Since(before.time)):
	}
	now := c.acquire()
	defer c.release(now)

	node := report.Node{Time: now.time, Runtimes: []report.Runtime{}, Containers: []report.Container{}, Resources: []report.Resource{}}
	node.HealthOff = !c.scanner.config.has(Health)
	for _, e := range now.view.Endpoints() {
		node.Runtimes = append(node.Runtimes, reportRuntime(e))
	}
	earlier, later := before.samplesByPath(), now.samplesByPath()
	for i := range now.workloads {
		w := &now.workloads[i]
		container := reportContainer(w)
		if s := later[w.cgroup]; s != nil && s.container.Key() == w.Container.Key() {
			container.MemoryBytes, container.MemoryLimitBytes = optional(s.Memory.WorkingSet().Get()), memoryLimit(s)
			container.CPUCores = cores(earlier[w.cgroup], s, now.time.Sub(before.time))
		}
		node.Containers = append(node.Containers, container)
	}
	slices.SortStableFunc(node.Containers, func(a, b report.Container) int { return strings.Compare(a.Name, b.Name) })
	for i := range now.resources {
		node.Resources = append(node.Resources, reportResource(&now.resources[i]))
	}
	return node
}

func (r *reading) samplesByPath() map[string]*sample {
	samples := map[string]*sample{}
	for i := range r.samples {
		if s := &r.samples[i]; s.container != nil {
			samples[s.cgroup.path] = s
		}
	}
	return samples
}

func reportRuntime(e inventory.Endpoint) report.Runtime {
	runtime := report.Runtime{Name: string(e.Runtime), Address: e.Address, Up: e.Up}
	if e.Err != nil {
		runtime.Error = e.Err.Error()
	}
	return runtime
}

func reportContainer(w *workload) report.Container {
	c := w.Container
	pod, _ := c.KubernetesPod()
	container := report.Container{
		Name: c.LastingName(), Namespace: pod.Namespace, Pod: cmp.Or(pod.Name, c.Labels[inventory.LabelPodmanPod]), User: c.User, Image: c.Image,
		Runtime: string(c.Runtime), State: stateOf(c), Restarts: c.Restarts,
		Labels: map[string]string{}, Conditions: []report.Condition{},
	}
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
		container.LastRun = &report.Run{
			EndedAt: r.EndedAt, DurationSeconds: optional(runSeconds(r)), CPUSeconds: optional(runCPUSeconds(r)),
			MemoryPeakBytes: optional(r.Final.PeakMemory.Get()),
		}
	}
	for _, held := range w.conditions {
		container.Conditions = append(container.Conditions, report.Condition{
			Type: string(held.Type), Reason: string(held.Reason), Device: held.Device, Unwell: held.Unwell(),
			Message: inventory.Redact("", held.Message), // A runtime's error can quote a command line.
		})
	}
	return container
}

func reportDisk(w *workload) *report.Disk {
	d := report.Disk{LayerBytes: optional(w.layer.size.Get()), LogBytes: optional(w.logs.size.Get())}
	d.TotalBytes = w.layer.bytes() + w.logs.bytes()
	for i, v := range w.volumes {
		if v.size.IsKnown() {
			d.Volumes = append(d.Volumes, report.Volume{Name: v.name, Mountpoint: v.mountpoint, Bytes: v.bytes()})
		}
		if !slices.ContainsFunc(w.volumes[:i], func(other volume) bool { return other.Same(v.Directory) }) {
			d.TotalBytes += v.bytes()
		}
	}
	return optional(d, d.LayerBytes != nil || d.LogBytes != nil || d.Volumes != nil)
}

func reportResource(r *resources.Resource) report.Resource {
	counted := report.Resource{
		Name: r.Name, Capacity: r.Capacity, Allocatable: r.Allocatable, Requested: r.Requested, Holders: []report.Holder{},
	}
	for _, h := range r.Holdings {
		counted.Holders = append(counted.Holders, report.Holder{Name: h.Holder, Quantity: h.Quantity})
	}
	return counted
}

func cores(before, after *sample, between time.Duration) *float64 {
	if before == nil || before.cgroup != after.cgroup || between <= 0 {
		return nil
	}
	first, hasFirst := before.CPU.Usage.Get()
	second, hasSecond := after.CPU.Usage.Get()
	if !hasFirst || !hasSecond || second < first {
		return nil
	}
	return new(seconds(second-first) / between.Seconds())
}

func memoryLimit(s *sample) *uint64 {
	if limit, _ := s.Memory.Limit.Get(); limit > 0 {
		return &limit
	}
	return nil
}

func optional[T any](v T, known bool) *T {
	if !known {
		return nil
	}
	return &v
}
