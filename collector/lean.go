package collector

import "slices"

// LeanFamilies returns what a Kubernetes cluster's usual dashboards, rules and autoscaling query, and
// what the exporter's own alerts and dashboard do.
func LeanFamilies() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(mixinFamilies, alertFamilies, dashboardFamilies))))
}

// mixinFamilies are those of kubernetes-mixin 1.5.6. prometheus-adapter's resource metrics need the first two.
var mixinFamilies = []string{
	"container_cpu_usage_seconds_total", "container_memory_working_set_bytes",
	"container_cpu_cfs_periods_total", "container_cpu_cfs_throttled_periods_total",
	"container_memory_cache", "container_memory_rss", "container_memory_swap",
	"container_fs_reads_bytes_total", "container_fs_reads_total", "container_fs_writes_bytes_total", "container_fs_writes_total",
	"container_network_receive_bytes_total", "container_network_receive_packets_total", "container_network_receive_packets_dropped_total",
	"container_network_transmit_bytes_total", "container_network_transmit_packets_total", "container_network_transmit_packets_dropped_total",
}

// A test in deploy holds these two to the shipped files.
var (
	alertFamilies = []string{
		"container_alert", "container_exporter_uptime_seconds", "container_health_state",
		"container_exporter_build_info", "container_exporter_nameless_cgroups", "container_exporter_runtime_up", "container_scrape_error",
		"machine_resource_allocatable", "machine_resource_requested",
	}
	dashboardFamilies = []string{
		"container_condition", "container_last_seen", "container_oom_events_total", "container_restarts_total",
		"container_memory_unreclaimable_bytes", "container_spec_memory_limit_bytes",
		"container_state", "container_start_time_seconds", "container_resource_requests",
		"container_exit_cpu_usage_seconds", "container_exit_duration_seconds", "container_exit_memory_peak_bytes", "container_exit_time_seconds",
		"machine_container_storage_bytes", "container_fs_limit_bytes", "container_fs_usage_bytes", "container_log_size_bytes",
		"container_volume_available_bytes", "container_volume_content_bytes", "container_volume_used_bytes",
		"container_pressure_cpu_waiting_seconds_total", "container_cpu_peak_cores", "container_memory_working_set_peak_bytes",
		"container_network_tcp_usage_total", "container_network_tcp6_usage_total", "container_tasks_state", "machine_cpu_cores", "machine_memory_bytes",
	}
)
