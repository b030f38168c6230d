package config

import (
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/dustin/go-humanize/english"
	promslogflag "github.com/prometheus/common/promslog/flag"

	"container_exporter/collector"
	"container_exporter/internal/source"
	"container_exporter/relabel"
)

const description = `Serves Prometheus metrics of this node's containers and other cgroups.

cAdvisor's flags are accepted too. A list takes commas, spaces and repeats. A switch is turned off by --no-NAME or --NAME=false.`

// groupChoice is the state of one --collector.GROUP flag.
type groupChoice struct{ set, on bool }

func (p *parser) defineWebFlags() {
	web := &p.config.Web
	p.app.Flag("web.listen-address", "Addresses to listen on, such as :8080, [::1]:8080 or vsock://:8080.").
		Default(":8080").SetValue((*list)(&web.Addresses))
	p.app.Flag("web.config.file", "exporter-toolkit's web configuration, which puts TLS and basic auth on every route.").
		PlaceHolder("FILE").StringVar(&web.File)
	p.app.Flag("web.tls", "Serve TLS without a web configuration: with --web.tls.cert-file, or else with a certificate that is self-signed at the start.").
		BoolVar(&web.TLS.Enabled)
	p.app.Flag("web.tls.cert-file", "The certificate for --web.tls, which it implies. It is read again for each connection.").
		PlaceHolder("FILE").StringVar(&web.TLS.CertFile)
	p.app.Flag("web.tls.key-file", "That certificate's key.").
		PlaceHolder("FILE").StringVar(&web.TLS.KeyFile)
	p.app.Flag("web.kube-auth", "As the kubelet does, ask for a bearer token that may get nodes/metrics. Requests over loopback, and for /healthz, need none.").
		BoolVar(&p.config.KubeAuth)
	p.app.Flag("web.systemd-socket", "Listen on the sockets that systemd passes, in place of --web.listen-address.").
		BoolVar(&web.SystemdSocket)
	p.app.Flag("web.telemetry-path", "Path of the metrics.").
		Default("/metrics").StringVar(&web.TelemetryPath)
	p.app.Flag("web.route-prefix", "Path under which every route is served.").
		PlaceHolder("PATH").StringVar(&web.RoutePrefix)
	p.app.Flag("web.max-requests", "Most requests in flight for the metrics, and as many again for the page and the status; 0 for no limit.").
		Default("40").SetValue((*count)(&web.MaxRequests))
}

func (p *parser) defineProcessFlags() {
	promslogflag.AddFlags(p.app, &p.config.Log)
	p.app.Flag("runtime.gomaxprocs", "Most CPUs to run on at once; 0 leaves it to Go.").
		Default("2").SetValue((*count)(&p.config.MaxProcs))
	p.app.Flag("version", "Print the version and exit.").Bool()
}

func (p *parser) definePathFlags() {
	paths := &p.config.Paths
	collect := &p.config.Collector
	p.app.Flag("path.rootfs", "The host's root directory. Found if not given: /rootfs is tried.").
		PlaceHolder("DIR").StringVar(&paths.Rootfs)
	p.app.Flag("path.procfs", "The host's /proc. Found if not given.").
		PlaceHolder("DIR").StringVar(&paths.Procfs)
	p.app.Flag("path.sysfs", "The host's /sys. Found if not given.").
		PlaceHolder("DIR").StringVar(&paths.Sysfs)
	p.app.Flag("path.cgroupfs", "The host's /sys/fs/cgroup. Found if not given.").
		PlaceHolder("DIR").StringVar(&paths.Cgroupfs)
	p.app.Flag("path.machine-id", "Files to try for the machine's id, in place of the usual ones.").
		PlaceHolder("FILES").SetValue((*list)(&collect.MachineIDFiles))
	p.app.Flag("path.boot-id", "Files to try for the boot's id, in place of the usual one.").
		PlaceHolder("FILES").SetValue((*list)(&collect.BootIDFiles))
}

func (p *parser) defineLabelFlags() {
	p.app.Flag("label-mode", "How series are labelled: "+english.WordSeries(p.config.Modes.Names(), "or")+".").
		Default(relabel.Raw).StringVar(&p.labelMode)
	p.app.Flag("labels.allow", "Keys of the container labels to export. A key that ends in * is a prefix; an empty list exports none. The default is all in raw mode, and none in the others. A secret's value is served only if its whole key is listed.").
		PlaceHolder("KEYS").SetValue((*list)(&p.labelKeys))
	p.app.Flag("env.allow", "Prefixes of the environment variables to export; * for all. No others are kept in memory. A secret's value is served only if its whole name is listed.").
		PlaceHolder("PREFIXES").SetValue((*list)(&p.env))
}

func (p *parser) defineCgroupFlags() {
	collect := &p.config.Collector
	p.app.Flag("cgroups.containers-only", "Serve only containers, the root and what --cgroups.prefix adds.").
		BoolVar(&collect.ContainersOnly)
	p.app.Flag("cgroups.prefix", "Also serve the cgroups whose paths begin with these, where the label mode or --cgroups.containers-only would leave them out.").
		PlaceHolder("PATHS").SetValue((*list)(&collect.Prefixes))
	p.app.Flag("cgroups.root", `Serve the root cgroup, id="/".`).
		Default("true").BoolVar(&p.root)
	p.app.Flag("cgroups.pods", "Serve each Kubernetes pod's own cgroup and its sandbox. Without them it still has its containers and its network. On by default, except with --metrics.allow=lean.").
		BoolVar(&p.pods)
	p.app.Flag("cgroups.max-open-files", "Most cgroup files to hold open between scrapes, which saves CPU and costs kernel memory; 0 for none.").
		Default("8192").SetValue((*count)(&collect.MaxOpenFiles))
}

func (p *parser) defineRuntimeFlags() {
	runtimes := source.Runtimes()
	p.config.Sources.Runtimes = make([]source.Settings, len(runtimes))
	for i, runtime := range runtimes {
		name := string(runtime.Name)
		title := runtime.Title
		settings := &p.config.Sources.Runtimes[i]
		settings.Runtime = runtime
		if !runtime.HasSocket() {
			p.app.Flag(name+".enabled", "Name "+title+"'s containers from their cgroups.").
				Default("true").BoolVar(&settings.Enabled)
			continue
		}
		p.app.Flag(name+".enabled", "Ask "+title+" who is running.").
			Default("true").BoolVar(&settings.Enabled)
		p.app.Flag(name+".address", title+"'s sockets. Found if not given.").
			PlaceHolder("PATHS").SetValue((*list)(&settings.Addresses))
		p.app.Flag(name+".env.allow", "As --env.allow, and added to it, for "+title+"'s containers alone.").
			PlaceHolder("PREFIXES").SetValue((*list)(&settings.Env))
		for _, flag := range runtime.Flags {
			p.app.Flag(name+"."+flag.Name, flag.Help).PlaceHolder(flag.Placeholder).SetValue((*list)(flag.Value(&settings.Options)))
		}
	}
	p.app.Flag("systemd.units", "systemd services to serve as containers: names, or patterns such as postgresql*; * for all.").
		PlaceHolder("UNITS").SetValue((*list)(&p.config.Sources.Units))
}

func (p *parser) defineCollectorFlags() {
	choose := func(group, help string) *kingpin.FlagClause {
		choice := &groupChoice{}
		p.groups[group] = choice
		flag := p.app.Flag("collector."+group, help).IsSetByUser(&choice.set)
		flag.BoolVar(&choice.on)
		return flag
	}
	p.app.Flag("peaks.interval", "How often the group peaks samples each container. It turns that group on.").Default("1s").DurationVar(&p.config.Collector.PeakInterval)
	p.app.Flag("peaks.window", "How long a peak shows. Keep it above the time between two scrapes. It turns the group peaks on.").Default("1m").DurationVar(&p.config.Collector.PeakWindow)
	p.app.Flag("collector.disable-defaults", "Turn off every group of metrics that no flag turns on.").BoolVar(&p.noDefaults)
	for _, group := range collector.Groups() {
		choose(string(group), "Serve the group "+string(group)+". "+p.defaultOf(group))
	}
	for _, group := range groupsNotOffered() {
		choose(group, "Not offered.").Hidden()
	}
	p.app.Flag("metrics.allow", "Serve only these families: names, patterns such as container_fs_*, regular expressions, or "+leanList+" for those that Kubernetes' usual dashboards and our alerts need. What only the others need is not read.").
		PlaceHolder("FAMILIES").SetValue((*list)(&p.allow))
	p.app.Flag("metrics.deny", "Leave these families out, even if --metrics.allow has them.").
		PlaceHolder("FAMILIES").SetValue((*list)(&p.deny))
	p.app.Flag("network.exclude", "Patterns of the host's interfaces to leave out, such as cali*, besides veth*, docker* and nerdctl*.").
		PlaceHolder("PATTERNS").SetValue((*list)(&p.config.Collector.ExcludedInterfaces))
	p.app.Flag("disk.measure-bind-mounts", "Directories of the host, or patterns such as /srv/*/data, in which bind mounts are measured like volumes; / for all.").
		PlaceHolder("DIRS").SetValue((*list)(&p.config.Collector.MeasuredBindMounts))
	p.app.Flag("disk.watermark-low", "How full a file system is when DiskWatermarkLow holds.").
		Default("85%").SetValue((*ratio)(&p.config.Collector.LowWatermark))
	p.app.Flag("disk.watermark-high", "How full a file system is when DiskWatermarkHigh holds.").
		Default("90%").SetValue((*ratio)(&p.config.Collector.HighWatermark))
	p.app.Flag("resource", "Counted resources of a node without Kubernetes. A container holds some by a label of the same name.").
		PlaceHolder("NAME=QUANTITY").SetValue((*capacities)(&p.config.Collector.Resources))
}

func (p *parser) defaultOf(group collector.Group) string {
	all := p.config.Modes.Names()
	modes := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		mode, _ := p.config.Modes.Lookup(name)
		return !slices.Contains(collector.GroupsOf(mode), group)
	})
	switch len(modes) {
	case len(all):
		return "On by default."
	case 0:
		return "Off by default."
	}
	return "On by default in " + strings.Join(modes, " and ") + " mode."
}

func (p *parser) defineKubeFlags() {
	kube := &p.config.Sources.APIServer
	p.app.Flag("kubeconfig", "Ask the API server that this file names.").
		PlaceHolder("FILE").StringVar(&kube.Kubeconfig)
	p.app.Flag("kube.in-cluster", "Ask the API server as this pod's service account.").
		BoolVar(&kube.InCluster)
	p.app.Flag("node-name", "This node's name in Kubernetes.").
		PlaceHolder("NAME").StringVar(&kube.NodeName)
	p.app.Flag("kube.unscheduled-pods", "Report the pods that have no node. It is for one replica per cluster.").
		BoolVar(&kube.UnscheduledPods)
	p.app.Flag("kube.workload-labels", "Add the labels workload and workload_type to a pod's series.").
		BoolVar(&kube.Workloads)
}
