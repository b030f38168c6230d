package collector

import "container_exporter/internal/resources"

// Resources is the group of counted resources.
const Resources Group = "resources"

var resourceGroup = group{name: Resources, onByDefault: true, reports: true, newReader: newResourceReader, families: []family{
	gauge("machine_resource_capacity", "How many of a counted resource the node has.",
		noFiles, eachResource(func(r *resources.Resource) (int64, bool) { return r.Capacity, true }), "resource"),
	gauge("machine_resource_allocatable", "How many of a counted resource the node offers to containers.",
		noFiles, eachResource(func(r *resources.Resource) (int64, bool) { return r.Allocatable, true }), "resource"),
	gauge("machine_resource_requested", "How many of a counted resource are held.",
		noFiles, eachResource(func(r *resources.Resource) (int64, bool) { return r.Requested, r.HasRequested }), "resource"),
	gauge("container_resource_requests", "How many of a counted resource the container asks for.",
		noFiles, eachContainer(resourceRequests), "resource"),
}}

func eachResource(get func(*resources.Resource) (int64, bool)) seriesFunc {
	return func(r *reading, out *emitter) {
		for i := range r.resources {
			if n, ok := get(&r.resources[i]); ok {
				out.add(r.machineLabels, float64(n), r.resources[i].Name)
			}
		}
	}
}

func resourceRequests(c *containerSample, out *emitter) {
	for _, request := range c.requests {
		out.add(c.labels, float64(request.Quantity), request.Resource)
	}
}

type resourceReader struct{ *resources.Accountant }

func newResourceReader(s setup) reader {
	return resourceReader{Accountant: resources.NewAccountant(s.config.Resources, s.faults)}
}

func (a resourceReader) read(r *reading) {
	account := a.Account(r.Snapshot)
	r.resources = account.Resources
	for i := range r.containers {
		r.containers[i].requests = account.Requests[r.containers[i].Container]
	}
}
