package collector

import "container_exporter/cgroupfs"

// OOMEvent is the group of OOM kills.
const OOMEvent Group = "oom_event"

var oomGroup = group{name: OOMEvent, onByDefault: true, families: []family{
	counter("container_oom_events_total",
		"Processes killed for lack of memory. It stays for 5 minutes after a container ends.",
		cgroupfs.OOMKills, oomEvents),
}}

func oomEvents(r *reading, out *emitter) {
	for i := range r.samples {
		out.addKnown(r.samples[i].labels, r.samples[i].Memory.OOMKills)
	}
	for _, ended := range r.ended {
		out.addKnown(ended.labels, ended.kills)
	}
}
