package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

type panels = []cog.Builder[dashboard.Panel]

//nolint:staticcheck // The SDK prefers its second schema, which Grafana before 12 cannot read.
func build() (dashboard.Dashboard, error) {
	builder := dashboard.NewDashboardBuilder("Containers").Uid("container-exporter").
		Description("What container_exporter serves, in any label mode.").
		Tags([]string{"container_exporter"}).Time("now-1h", "now").Refresh("30s").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(choice("instance", "Node", "container_exporter_build_info").AllValue(".+")).
		WithVariable(choice("namespace", "Namespace", "container_last_seen{"+node+"}").AllValue(".*").
			Description("Kubernetes' namespace, in kubelet mode.")).
		WithVariable(choice("project", "Project", "").AllValue(".*").
			Query(dashboard.StringOrMap{String: new("query_result(" + byProject("container_last_seen{"+node+"}") + ")")}).Regex(`/project="([^"]+)"/`).
			Description("Compose's project or Swarm's stack, in raw and compose modes."))
	for _, row := range []struct {
		title  string
		panels panels
	}{
		{"Health", health()},
		{"Projects", projects()},
		{"Last runs", lastRuns()},
		{"CPU and memory", cpuAndMemory()},
		{"Network and disks", networkAndDisks()},
		{"Disk space", diskSpace()},
		{"Groups that are off by default", optionalGroups()},
		{"Counted resources", countedResources()},
		{"Nodes", nodes()},
	} {
		builder.WithRow(dashboard.NewRowBuilder(row.title))
		for _, panel := range row.panels {
			builder.WithPanel(panel)
		}
	}
	built, err := builder.Build()
	number(built.Panels)
	return built, err
}

// number gives each panel the id by which links point to it.
func number(items []dashboard.PanelOrRowPanel) {
	var id uint32
	for _, item := range items {
		if id++; item.RowPanel != nil {
			item.RowPanel.Id = id
		} else {
			item.Panel.Id = new(id)
		}
	}
}

// choice lets the user pick among the values of a label, with all picked at first.
func choice(label, title, selector string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(label).Label(title).Datasource(datasource()).
		Query(dashboard.StringOrMap{String: new("label_values(" + selector + ", " + label + ")")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).IncludeAll(true).
		Current(dashboard.VariableOption{
			Text:  dashboard.StringOrArrayOfString{String: new("All")},
			Value: dashboard.StringOrArrayOfString{String: new("$__all")},
		})
}

func health() panels {
	running := gauge("container_start_time_seconds", `container_label_io_cri_containerd_kind!="sandbox"`) +
		` unless container_start_time_seconds{pod!="", container=""}`
	unwell := gauge("container_condition", `condition!="UpgradePending"`, `reason!~"Completed|Stopped|Unknown"`, `exempt=""`)
	return panels{
		singleStat("Running containers", units.NoUnit, "count("+running+")"),
		faults("Unwell containers", "group by (instance, name) ("+unwell+")"),
		faults("Containers with OOM kills", gauge("container_oom_events_total")+" > 0"),
		faults("Runtimes down", "container_exporter_runtime_up{"+node+"} == 0"),
		singleStat("CPU, in cores", units.Short, "sum("+rate("container_cpu_usage_seconds_total")+")"),
		singleStat("Memory", units.BytesIEC, "sum("+gauge("container_memory_working_set_bytes")+")"),
		list("Conditions", "", "group by (instance, name, condition, reason, device) ("+named(gauge("container_condition"))+")"),
		graph("Restarts in the last hour", units.NoUnit, byContainer,
			top("sum", "round("+inProjects("increase(container_restarts_total{%s}[1h])")+") > 0")).Span(half).NoValue("none"),
	}
}

func projects() panels {
	const legend = "{{project}}"
	// Containers in no project are left out: vector(0) matches an empty label.
	ofProjects := func(expr string) string { return byProject(expr) + ` unless on (project) vector(0)` }
	return panels{
		graph("CPU by project, in cores", units.Short, legend, ofProjects(rate("container_cpu_usage_seconds_total"))).NoValue("none"),
		graph("Memory by project", units.BytesIEC, legend, ofProjects(gauge("container_memory_working_set_bytes"))).NoValue("none"),
		graph("Received by project", units.BytesPerSecondIEC, legend, ofProjects(rate("container_network_receive_bytes_total"))).NoValue("none"),
	}
}

func optionalGroups() panels {
	peak := func(metric string) string {
		return top("max", inProjects("max_over_time("+metric+"{%s}[$__rate_interval])"))
	}
	sockets := gauge("container_network_tcp_usage_total") + " or " +
		`label_replace(` + gauge("container_network_tcp6_usage_total") + `, "version", "6", "", "")`
	return panels{
		graph("Peak working set", units.BytesIEC, byContainer, peak("container_memory_working_set_peak_bytes")).Span(half).NoValue("needs --collector.peaks"),
		graph("Peak CPU, in cores", units.Short, byContainer, peak("container_cpu_peak_cores")).Span(half).NoValue("needs --collector.peaks"),
		graph("TCP sockets by state", units.NoUnit, "{{tcp_state}}", "sum by (tcp_state) ("+sockets+")").Span(half).NoValue("needs --collector.tcp"),
		graph("Threads by state", units.NoUnit, "{{state}}", "sum by (state) ("+gauge("container_tasks_state")+")").Span(half).NoValue("needs --collector.cpuLoad"),
	}
}

func lastRuns() panels {
	latest := func(expr string) string { return "max by (instance, name) (" + named(expr) + ")" }
	return panels{
		graph("Containers by state", units.NoUnit, "{{state}}", "count by (state) ("+gauge("container_state")+")").Span(half),
		list("Time since the last exit", "seconds ago", "round(time() - "+latest(gauge("container_exit_time_seconds"))+")"),
		graph("Duration of the last run", units.Seconds, byContainer, top("max", gauge("container_exit_duration_seconds"))).NoValue("none"),
		graph("CPU time of the last run", units.Seconds, byContainer, top("max", gauge("container_exit_cpu_usage_seconds"))).NoValue("none"),
		graph("Peak memory of the last run", units.BytesIEC, byContainer, top("max", gauge("container_exit_memory_peak_bytes"))).NoValue("none"),
	}
}

func cpuAndMemory() panels {
	workingSet := gauge("container_memory_working_set_bytes")
	return panels{
		graph("CPU, in cores", units.Short, byContainer, top("sum", rate("container_cpu_usage_seconds_total"))),
		graph("Periods throttled", units.PercentUnit, byContainer,
			top("max", rate("container_cpu_cfs_throttled_periods_total")+" / ("+rate("container_cpu_cfs_periods_total")+" > 0)")),
		graph("Time spent waiting for a CPU", units.PercentUnit, byContainer,
			top("max", rate("container_pressure_cpu_waiting_seconds_total"))).
			Description("Needs pressure stall information, which cgroup v1 lacks."),
		graph("Memory working set", units.BytesIEC, byContainer, top("sum", workingSet)),
		graph("Memory without caches, against its limit", units.PercentUnit, byContainer,
			top("max", gauge("container_memory_unreclaimable_bytes")+" / ("+gauge("container_spec_memory_limit_bytes")+" > 0)")),
		graph("OOM kills so far", units.NoUnit, byContainer, top("sum", gauge("container_oom_events_total")+" > 0")).NoValue("none"),
	}
}

func networkAndDisks() panels {
	used := gauge("container_volume_used_bytes")
	return panels{
		graph("Received", units.BytesPerSecondIEC, byContainer, top("sum", rate("container_network_receive_bytes_total"))),
		graph("Read", units.BytesPerSecondIEC, byContainer, top("sum", rate("container_fs_reads_bytes_total"))),
		graph("Writable layer", units.BytesIEC, byContainer, top("sum", gauge("container_fs_usage_bytes"))).
			Description("Outside containerd, with the logs if they are on the layer's device."),
		graph("Sent", units.BytesPerSecondIEC, byContainer, top("sum", rate("container_network_transmit_bytes_total"))),
		graph("Written", units.BytesPerSecondIEC, byContainer, top("sum", rate("container_fs_writes_bytes_total"))),
		graph("Fullest volume", units.PercentUnit, byContainer,
			top("max", used+" / ("+used+" + "+gauge("container_volume_available_bytes")+" > 0)")).
			Description("How full the file system or the quota is that holds it."),
		graph("Logs", units.BytesIEC, byContainer, top("sum", gauge("container_log_size_bytes"))).Span(half).NoValue("none"),
		graph("Volumes' own files", units.BytesIEC, "{{volume}} of "+byContainer,
			fmt.Sprintf("topk(%d, max by (instance, name, volume) (%s))", shownContainers, named(gauge("container_volume_content_bytes")))).Span(half).NoValue("none"),
	}
}

func diskSpace() panels {
	const (
		stored = "machine_container_storage_bytes{" + node + "}"
		unused = "machine_container_storage_bytes{" + node + `, in_use="false"}`
		// A runtime has a series for each of five kinds, in use and unused, once that is measured.
		missing = "(10 - count by (instance, runtime) (" + stored + "))"
		rest    = "sum by (instance) (container_fs_usage_bytes{" + root + "}) - sum by (instance) (" + stored + ") unless on (instance) " + missing + " > 0"
		uses    = "sum by (instance, runtime, kind, in_use) (" + stored + ") or label_replace(" + rest + `, "kind", "all else", "", "")`
	)
	return panels{
		list("What fills the disks", "size", "sort_desc(("+uses+") > 0)").Unit(units.BytesIEC).NoValue("-").
			Description(`What root's runtimes keep, with shared layers and volumes counted once. "all else" is what is used on all of a node's ` +
				`file systems together, less that. It includes a runtime of which nothing is measured yet. ` +
				`"container_exporter status --sort=disk" shows each file system apart, and names the largest unused volumes.`),
		graph("Unused, by kind", units.BytesIEC, "{{runtime}} {{kind}} ({{instance}})",
			fmt.Sprintf("topk(%d, sum by (instance, runtime, kind) (%s) > 0)", shownContainers, unused)).NoValue("none measured").
			Description("What no container has, and the layers and logs of those that have stopped."),
		singleStat("Sizes not yet measured", "none", "sum"+missing).Height(8).NoValue("all").
			Description(`Each is missing from this row, and so is its node's "all else".`),
	}
}

func countedResources() panels {
	const legend = "{{resource}} ({{instance}})"
	return panels{
		graph("Held and allocatable", units.NoUnit, legend+" held", "machine_resource_requested{"+node+"}").
			WithTarget(query("machine_resource_allocatable{" + node + "}").RefId("B").Range().LegendFormat(legend + " allocatable")).
			Span(half).NoValue("none"),
		list("Holders", "holds", "sum by (instance, resource, name) ("+named(gauge("container_resource_requests"))+")"),
	}
}

func nodes() panels {
	const legend = "{{instance}}"
	share := func(used, total string) string {
		return "sum by (instance) (" + used + ") / max by (instance) (" + total + "{" + node + "})"
	}
	return panels{
		graph("CPU in use", units.PercentUnit, legend,
			share("rate(container_cpu_usage_seconds_total{"+root+"}[$__rate_interval])", "machine_cpu_cores")),
		graph("Memory in use", units.PercentUnit, legend, share("container_memory_working_set_bytes{"+root+"}", "machine_memory_bytes")),
		graph("File systems in use", units.PercentUnit, "{{device}} ({{instance}})",
			"container_fs_usage_bytes{"+root+"} / (container_fs_limit_bytes{"+root+"} > 0)"),
	}
}
