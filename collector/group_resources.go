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
		noFiles, eachWorkload(resourceRequests), "resource"),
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

func resourceRequests(w *workload, out *emitter) {
	for _, request := range w.requests {
		out.add(w.labels, float64(request.Quantity), request.Resource)
	}
}

type resourceReader struct{ *resources.Accountant }

func newResourceReader(s *scanner) reader {
	return resourceReader{resources.NewAccountant(s.config.Resources, s.faults)}
}

func (a resourceReader) read(r *reading) {
	account := a.Account(r.view)
	r.resources = account.Resources
	for i := range r.workloads {
		r.workloads[i].requests = account.Requests[r.workloads[i].Container]
	}
}
