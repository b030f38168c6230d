package host

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs"
)

const (
	// A count of the open files is cached only if it is of over manyFiles and took over slowCount,
	// so that neither a quick count nor a thread that was merely preempted gives an old value.
	manyFiles = 1000
	slowCount = time.Millisecond
	// countLifetime is how long it is cached: as long as the counts of the containers' files.
	countLifetime = time.Minute
)

var (
	cpuDesc      = prometheus.NewDesc("process_cpu_seconds_total", "CPU time that the exporter has used.", nil, nil)
	residentDesc = prometheus.NewDesc("process_resident_memory_bytes", "Memory of the exporter that is resident.", nil, nil)
	virtualDesc  = prometheus.NewDesc("process_virtual_memory_bytes", "Address space that the exporter has mapped.", nil, nil)
	startDesc    = prometheus.NewDesc("process_start_time_seconds", "Unix time at which the exporter started.", nil, nil)
	maxFilesDesc = prometheus.NewDesc("process_max_fds", "Limit on the exporter's open files.", nil, nil)
	filesDesc    = prometheus.NewDesc("process_open_fds",
		"Files that the exporter has open. Before Linux 6.2, thousands are counted only once a minute.", nil, nil)
)

// ProcessCollector serves the usual process_* metrics. It replaces client_golang's, which before
// Linux 6.2 lists every open file in each scrape; see BenchmarkListOpenFiles. The zero value is
// ready to use.
type ProcessCollector struct {
	mu          sync.Mutex
	files       int
	cachedUntil time.Time
}

// Describe implements [prometheus.Collector].
func (c *ProcessCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{cpuDesc, residentDesc, virtualDesc, startDesc, maxFilesDesc, filesDesc} {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector]. What cannot be read is left out.
func (c *ProcessCollector) Collect(metrics chan<- prometheus.Metric) {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	if stat, err := self.Stat(); err == nil {
		metrics <- prometheus.MustNewConstMetric(cpuDesc, prometheus.CounterValue, stat.CPUTime())
		gauge(residentDesc, float64(stat.ResidentMemory()))
		gauge(virtualDesc, float64(stat.VirtualMemory()))
		if started, err := stat.StartTime(); err == nil {
			gauge(startDesc, started)
		}
	}
	if limits, err := self.Limits(); err == nil {
		gauge(maxFilesDesc, float64(limits.OpenFiles))
	}
	if files, err := c.openFiles(self.FileDescriptorsLen); err == nil {
		gauge(filesDesc, float64(files))
	}
}

// openFiles calls count. If there are many files and counting is slow, it caches the result for a minute.
func (c *ProcessCollector) openFiles(count func() (int, error)) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	if began.Before(c.cachedUntil) {
		return c.files, nil
	}
	files, err := count()
	c.files = files
	if files > manyFiles && time.Since(began) > slowCount {
		c.cachedUntil = began.Add(countLifetime)
	}
	return files, err
}
