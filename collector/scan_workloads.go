package collector

import (
	"container_exporter/internal/health"
	"container_exporter/inventory"
)

// readWorkloads adds what the groups health and resources serve of each container.
func (s *scanner) readWorkloads(r *reading) {
	for _, w := range r.view.Workloads() {
		survive(r, s.faults, w.Container.Name, func() { s.readWorkload(r, w) })
	}
}

func (s *scanner) readWorkload(r *reading, of inventory.Workload) {
	c := of.Container
	w := r.nextWorkload()
	w.Workload, w.requests = of, s.resources.requests[c]
	if s.config.has(Health) {
		s.readConditions(r, w)
	}
	if c.State != inventory.Running && len(w.conditions) == 0 && len(w.requests) == 0 {
		return
	}

	// Without a cgroup, namesakes in two of containerd's namespaces can be labelled alike.
	// The newer is then served.
	w.cgroup = s.ledger.Cgroup(c)
	w.labels = s.labeler.labels(subject{container: c, cgroup: w.cgroup})
	if !s.claim(w.labels.String(), workloadSeries) {
		return
	}
	if c.Runtime != inventory.Kubernetes && !c.RestartsUnknown {
		if lasting := s.labeler.labels(subject{container: c, lasting: true}); s.claim(lasting.String(), lastingSeries) {
			w.lastingLabels = lasting
		}
	}
	r.keepWorkload()
}

func (s *scanner) readConditions(r *reading, w *workload) {
	disks := s.diskFacts[:0]
	if storage := s.disks.storageOf(w.Container); storage != nil {
		add := func(f filesystem, mountpoint string) bool {
			if f.usage != nil {
				disks = append(disks, health.Disk{Device: f.device, Mountpoint: mountpoint, Used: f.usage.Used, Available: f.usage.Available})
			}
			return f.usage != nil
		}
		if storage.Layer != nil && !storage.Layer.ReadOnly {
			add(filesystemOf(storage.Layer.Filesystem), "")
		}
		for _, v := range storage.Volumes {
			if f := filesystemOf(v.Filesystem); add(f, v.Mountpoint) {
				w.volumes = append(w.volumes, volume{f, v.Mountpoint})
			}
		}
	}
	s.diskFacts = disks
	w.conditions = health.Conditions(
		health.Facts{Workload: w.Workload, OOMKilled: s.ledger.EndedByKill(w.Container), Disks: disks},
		health.Watermarks{Low: s.config.LowWatermark, High: s.config.HighWatermark}, r.time)
}
