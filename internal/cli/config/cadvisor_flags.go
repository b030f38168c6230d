package config

import (
	"slices"

	"container_exporter/collector"
)

// handling is how the exporter treats one of cAdvisor's flags.
type handling int

const (
	// flagHonoured flags are translated.
	flagHonoured handling = iota
	// flagUnneeded flags tune polling, history and log files, which the exporter does not have.
	flagUnneeded
	// flagIneffective flags belong to features that are not offered.
	flagIneffective
	// flagRefused flags are unsafe to ignore, so setting one is an error.
	flagRefused
)

// cadvisorFlag is one of cAdvisor's flags.
type cadvisorFlag struct {
	name     string
	boolean  bool
	handling handling
	// instead is what an honoured flag becomes, or what to use in place of a refused one.
	instead string

	translate rule
}

const (
	valued  = false
	boolean = true
)

const useWebConfig = "basic auth in `--web.config.file`, which guards every route"

// cadvisorFlags returns every flag of cAdvisor v0.60.
func cadvisorFlags() []cadvisorFlag {
	return slices.Concat(
		[]cadvisorFlag{
			honoured("port", valued, "`--web.listen-address=:PORT`", listenAddress),
			honoured("listen_ip", valued, "`--web.listen-address=IP:PORT`", listenAddress),
			renamed("prometheus_endpoint", "web.telemetry-path"),
			renamed("url_base_prefix", "web.route-prefix"),
			honoured("docker", valued, "`--docker.address`; if empty, `--no-docker.enabled`", runtimeAddress("docker")),
			honoured("containerd", valued, "`--containerd.address`; if empty, `--no-containerd.enabled`", runtimeAddress("containerd")),
			honoured("podman", valued, "`--podman.address`; if empty, `--no-podman.enabled`", runtimeAddress("podman")),
			renamed("containerd-namespace", "containerd.namespace"),
			honoured("docker_only", boolean, "`--cgroups.containers-only`", whenTrue("--cgroups.containers-only")),
			honoured("raw_cgroup_prefix_whitelist", valued, "`--cgroups.prefix` with `--cgroups.containers-only`: as in cAdvisor, it leaves out all other cgroups even without `-docker_only`", cgroupPrefixes),
			honoured("disable_root_cgroup_stats", boolean, "`--no-cgroups.root`", whenTrue("--no-cgroups.root")),
			honoured("store_container_labels", boolean, "if false, `--labels.allow=` with the keys of `-whitelisted_container_labels`", storedLabels),
			honoured("whitelisted_container_labels", valued, "`--labels.allow`; as in cAdvisor, only with `-store_container_labels=false`. A key that it lists is not [redacted](label-modes.md#secrets), and neither is a variable whose whole name is in one of the next three", whitelistedLabels),
			renamed("env_metadata_whitelist", "env.allow"),
			renamed("docker_env_metadata_whitelist", "docker.env.allow"),
			renamed("containerd_env_metadata_whitelist", "containerd.env.allow"),
			honoured("enable_metrics", valued, "`--collector.GROUP` for each, and `--no-collector.GROUP` for cAdvisor's other groups; unless empty, it wins over `-disable_metrics`", enabledGroups),
			honoured("disable_metrics", valued, "`--no-collector.GROUP` for each, and `--collector.GROUP` for cAdvisor's other groups, `process` and `tcp` too", disabledGroups),
			honoured("enable_load_reader", boolean, "`--collector.cpuLoad`, unless those two lists turn that off. Without this flag, they do not turn it on", loadReader),
			renamed("machine_id_file", "path.machine-id"),
			renamed("boot_id_file", "path.boot-id"),
			honoured("v", valued, "`--log.level=debug` from 4 up", verbosity),
			honoured("max_procs", valued, "`--runtime.gomaxprocs`, if above 0", maxProcs),
			honoured("version", boolean, "`--version`", whenTrue("--version")),

			refused("storage_driver", valued, "a Prometheus that scrapes the exporter, and its remote write for other stores"),
			refused("http_auth_file", valued, useWebConfig),
			refused("http_digest_file", valued, useWebConfig),
			refused("docker-tls", boolean, "Docker's local socket, in `--docker.address`: cgroups can be read only on the daemon's own machine"),
		},
		flagsWith(flagUnneeded, valued,
			"housekeeping_interval", "global_housekeeping_interval", "max_housekeeping_interval",
			"initial_splay_factor", "jitter_factor", "update_machine_info_interval",
			"storage_duration", "event_storage_age_limit", "event_storage_event_limit",
			"application_metrics_count_limit", "docker_root",
			"log_dir", "log_file", "log_file_max_size", "log_backtrace_at", "stderrthreshold", "vmodule"),
		flagsWith(flagUnneeded, boolean,
			"allow_dynamic_housekeeping", "log_cadvisor_usage",
			"logtostderr", "alsologtostderr", "add_dir_header", "one_output", "skip_headers", "skip_log_headers"),
		flagsWith(flagIneffective, valued,
			"bq_account", "bq_credentials_file", "bq_id", "bq_project_id", "bq_secret",
			"collector_cert", "collector_key", "container_hints", "crio_client_timeout",
			"docker-tls-ca", "docker-tls-cert", "docker-tls-key", "http_auth_realm", "http_digest_realm",
			"perf_events_config", "referenced_reset_interval", "resctrl_interval",
			"storage_driver_buffer_duration", "storage_driver_db", "storage_driver_host",
			"storage_driver_password", "storage_driver_table", "storage_driver_user",
			"storage_driver_es_host", "storage_driver_es_index", "storage_driver_es_type",
			"storage_driver_influxdb_retention_policy", "storage_driver_kafka_broker_list",
			"storage_driver_kafka_ssl_ca", "storage_driver_kafka_ssl_cert", "storage_driver_kafka_ssl_key",
			"storage_driver_kafka_topic"),
		flagsWith(flagIneffective, boolean,
			"profiling", "storage_driver_secure", "storage_driver_es_enable_sniffer", "storage_driver_kafka_ssl_verify"),
	)
}

// cadvisorGroups returns cAdvisor's groups of metrics, and the one that its older versions had too.
func cadvisorGroups() []string {
	return []string{
		"accelerator", "advtcp", "app", "cpu", "cpuLoad", "cpu_topology", "cpuset", "disk", "diskIO", "hugetlb", "memory", "memory_numa",
		"network", "oom_event", "percpu", "perf_event", "pressure", "process", "referenced_memory", "resctrl", "sched", "tcp", "udp",
	}
}

// groupsNotOffered returns those that the exporter lacks.
func groupsNotOffered() []string {
	return slices.DeleteFunc(cadvisorGroups(), func(group string) bool { return slices.Contains(collector.Groups(), collector.Group(group)) })
}

// isInertByDefault is true of the groups that cAdvisor has on unasked, and that give nothing without further set-up.
func isInertByDefault(group string) bool {
	return group == "accelerator" || group == "app" || group == "perf_event"
}

// honoured returns a flag that translate turns into ours, which becomes describes for the manual.
func honoured(name string, isBoolean bool, becomes string, translate rule) cadvisorFlag {
	return cadvisorFlag{name: name, boolean: isBoolean, handling: flagHonoured, instead: becomes, translate: translate}
}

// refused returns a flag that is an error, with what to use instead.
func refused(name string, isBoolean bool, instead string) cadvisorFlag {
	return cadvisorFlag{name: name, boolean: isBoolean, handling: flagRefused, instead: instead}
}

// renamed returns a flag whose value is passed unchanged to one of ours.
func renamed(theirs, ours string) cadvisorFlag {
	return honoured(theirs, valued, "`--"+ours+"`", func(t *translator, value string) error {
		if value != "" {
			t.emit("--" + ours + "=" + value)
		}
		return nil
	})
}

func flagsWith(h handling, isBoolean bool, names ...string) []cadvisorFlag {
	flags := make([]cadvisorFlag, len(names))
	for i, name := range names {
		flags[i] = cadvisorFlag{name: name, boolean: isBoolean, handling: h}
	}
	return flags
}
