package collector

import (
	"context"

	"container_exporter/internal/status"
)

// Report describes the node for the exporter's own page and subcommands.
func (c *Collector) Report(ctx context.Context) status.Node { return c.reporter.Report(ctx) }

// readForReport takes a reading, which is valid while use runs.
func (c *Collector) readForReport(use func(*status.Reading)) {
	r := c.acquire(c.scanner.parts | c.scanner.walked&status.Parts)
	defer c.release(r)
	read := &status.Reading{
		Time: r.time, Endpoints: r.endpoints(), Resources: r.resources,
		Storage: r.storage, OldestSize: r.oldestSize, HealthOff: !c.scanner.config.has(Health),
	}
	for s := range r.mayOwnNetwork {
		if s.container != nil {
			read.Cgroups = append(read.Cgroups, status.CgroupReading{Cgroup: s.cgroup.Cgroup, Container: s.container, Stats: &s.Stats, Interfaces: s.interfaces})
		}
	}
	for i := range r.containers {
		s := &r.containers[i]
		read.Containers = append(read.Containers, status.ContainerReading{Container: s.Container, Labels: s.labels, Space: &s.space, Conditions: s.conditions})
	}
	use(read)
}
