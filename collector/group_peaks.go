package collector

import (
	"context"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// Peaks is the group of the highest values between scrapes.
const Peaks Group = "peaks"

// MinPeakInterval is the kernel's usual period for a CPU quota. A shorter sample would show a
// throttled container far above its limit.
const MinPeakInterval = 100 * time.Millisecond

var peaksGroup = group{name: Peaks, newReader: newPeakSampler, families: []family{
	gauge("container_memory_working_set_peak_bytes", "Highest working set of the container within the last --peaks.window.",
		cgroupfs.MemoryTotal|cgroupfs.MemoryBreakdown, perCgroup(func(s *sample) value { return s.peak.workingSet })),
	gauge("container_cpu_peak_cores", "Highest CPU usage of the container in one sampling interval, within the last --peaks.window.",
		noFiles, nanoseconds(func(s *sample) value { return s.peak.cpu })),
}}

// peak has its CPU in nanoseconds a second.
type peak struct{ workingSet, cpu value }

func (p *peak) raise(other peak) {
	p.workingSet = higher(p.workingSet, other.workingSet)
	p.cpu = higher(p.cpu, other.cpu)
}

func higher(a, b value) value {
	m, _ := a.Get()
	if n, ok := b.Get(); ok && n >= m {
		return b
	}
	return a
}

// windowSlices is how many parts a window has. Peaks expire a part at a time.
const windowSlices = 12

// peakWindow holds the peaks of the present slice, and of a window of them before it.
type peakWindow [windowSlices + 1]struct {
	slice int64
	peak
}

func (w *peakWindow) in(slice int64) *peak {
	entry := &w[slice%int64(len(w))]
	if entry.slice != slice {
		entry.slice = slice
		entry.peak = peak{}
	}
	return &entry.peak
}

func (w *peakWindow) highest(slice int64) (p peak) {
	for _, entry := range w {
		if slice-entry.slice <= windowSlices {
			p.raise(entry.peak)
		}
	}
	return p
}

// peakSampler samples the running containers in the background.
type peakSampler struct {
	node             *node.Node
	interval, window time.Duration
	began            time.Time
	cancel           context.CancelFunc
	running          sync.WaitGroup
	// meters and metered are for the sampling goroutine alone.
	meters  *cgroupfs.Meters
	metered map[node.Key]*metered

	mu sync.Mutex
	// windows outlast a restart, which a spike may have caused.
	windows map[node.Key]*peakWindow
}

type metered struct {
	*cgroupfs.Meter
	cpu value
	at  time.Time
}

func newPeakSampler(s setup) reader {
	ctx, cancel := context.WithCancel(context.Background())
	p := &peakSampler{
		node:     s.config.Node,
		interval: s.config.PeakInterval,
		window:   s.config.PeakWindow,
		began:    time.Now(),
		cancel:   cancel,
		meters:   s.tree.NewMeters(s.config.Cgroups),
		metered:  map[node.Key]*metered{},
		windows:  map[node.Key]*peakWindow{},
	}
	p.running.Go(func() { p.run(ctx) })
	return p
}

func (p *peakSampler) stop() {
	p.cancel()
	p.running.Wait()
}

func (p *peakSampler) run(ctx context.Context) {
	// Not a ticker: after a late tick the next would come early, and measure a shorter time.
	for timer := time.NewTimer(p.interval); ; timer.Reset(p.interval) {
		select {
		case <-timer.C:
			p.sampleAll()
		case <-ctx.Done():
			p.forget(time.Now())
			return
		}
	}
}

func (p *peakSampler) sliceAt(now time.Time) int64 {
	return int64(now.Sub(p.began) / (p.window / windowSlices))
}

func (p *peakSampler) sampleAll() {
	began := time.Now()
	for _, c := range p.node.Snapshot().Current() {
		if c.State != node.Running || c.Cgroup() == "" {
			continue
		}
		key := c.Key()
		if p.metered[key] == nil {
			p.metered[key] = &metered{Meter: p.meters.Open(c.Cgroup())}
		}
		p.sample(key, p.metered[key], p.sliceAt(began))
	}
	p.forget(began)
}

func (p *peakSampler) sample(key node.Key, m *metered, slice int64) {
	cpu := m.CPU()
	now := time.Now()
	used, exists := cpu.Get()
	if !exists { // Its cgroup is gone. A new one is opened next time.
		return
	}
	var sampled peak
	if before, ok := m.cpu.Get(); ok && used >= before && now.After(m.at) {
		sampled.cpu = cgroupfs.Known(uint64(float64(used-before) / now.Sub(m.at).Seconds()))
	}
	m.cpu = cpu
	m.at = now
	highest, _ := p.raise(key, slice, sampled).workingSet.Get()
	p.raise(key, slice, peak{workingSet: m.WorkingSet(highest + 1)})
}

// raise returns the peaks of the slice.
func (p *peakSampler) raise(key node.Key, slice int64, by peak) peak {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.windows[key] == nil {
		p.windows[key] = new(peakWindow)
	}
	present := p.windows[key].in(slice)
	present.raise(by)
	return *present
}

// forget closes the meters that were not read since then, and drops the windows that have run out.
func (p *peakSampler) forget(since time.Time) {
	for key, m := range p.metered {
		if m.at.Before(since) {
			m.Close()
			delete(p.metered, key)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, window := range p.windows {
		if p.metered[key] == nil && window.highest(p.sliceAt(since)) == (peak{}) {
			delete(p.windows, key)
		}
	}
}

func (p *peakSampler) read(r *reading) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range r.samples {
		s := &r.samples[i]
		if s.container == nil || s.isUnused {
			continue
		}
		if window := p.windows[s.container.Key()]; window != nil {
			// The scrape's own value counts too, so that the peak is never under it.
			s.peak = window.highest(p.sliceAt(r.time))
			s.peak.raise(peak{workingSet: s.Memory.WorkingSet()})
		}
	}
}
