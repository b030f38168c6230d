package web

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	buildinfo "github.com/prometheus/client_golang/prometheus/collectors/version"
	dto "github.com/prometheus/client_model/go"

	"container_exporter/internal/host"
	"container_exporter/internal/kube"
)

// ownCollectors describe the exporter's process.
func ownCollectors(program string) []prometheus.Collector {
	return []prometheus.Collector{buildinfo.NewCollector(program), collectors.NewGoCollector(), new(host.ProcessCollector)}
}

// NewRegistry returns one for [Serve], with those of the process's collectors that have a family to keep.
func NewRegistry(program string, config Config) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	for _, c := range ownCollectors(program) {
		if config.KeepFamily == nil || slices.ContainsFunc(familiesOf(c), config.KeepFamily) {
			registry.MustRegister(c)
		}
	}
	return registry
}

// OwnFamilies lists those that are served besides the node's.
func OwnFamilies(program string) []string {
	return append(familiesOf(ownCollectors(program)...), refusalsFamily, kube.ReviewsFamily)
}

func familiesOf(all ...prometheus.Collector) (names []string) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all...)
	families, _ := registry.Gather() // A scrape reports the error.
	for _, family := range families {
		names = append(names, family.GetName())
	}
	return names
}

func keeping(keep func(family string) bool, all prometheus.Gatherer) prometheus.Gatherer {
	if keep == nil {
		return all
	}
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := all.Gather()
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return !keep(family.GetName()) }), err
	})
}
