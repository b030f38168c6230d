package collector

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
	"container_exporter/relabel"
)

func TestTableIsWellFormed(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range newPlan(Config{Groups: Groups()}).families {
		if seen[f.Name] {
			t.Errorf("%s has two rows", f.Name)
		}
		seen[f.Name] = true
		if !slices.IsSorted(f.Labels) {
			t.Errorf("the labels of %s are not sorted", f.Name)
		}
		if strings.ContainsAny(f.Help, "\\\n|") || !strings.HasSuffix(f.Help, ".") {
			t.Errorf("the help of %s is not a plain sentence", f.Name)
		}
	}
}

func TestGroupsOfAMode(t *testing.T) {
	for _, g := range table {
		if got := slices.Contains(GroupsOf(relabel.Mode{}), g.name); got != g.onByDefault {
			t.Errorf("%s is on in a mode that says nothing: %v", g.name, got)
		}
	}
	n := newNode(t)
	cgroups, err := cgroupfs.Open(filepath.Join(n.root, "sys/fs/cgroup"))
	n.check(err)
	mode, _ := relabel.NewRegistry().Lookup(relabel.Raw)
	mode.Groups = map[Group]bool{"cup": true}
	if _, err := New(Config{Cgroups: cgroups, Node: node.New(node.Config{}), Mode: mode}); err == nil || !strings.Contains(err.Error(), `"cup"`) {
		t.Errorf("a mode with an unknown group: %v", err)
	}
}

const referenceHead = `# Metrics

<!-- Generated from the table in collector/ by: go test ./collector -update -->

Metrics come in groups. To turn a group on or off, use a flag such as ~--collector.tcp~ or ~--no-collector.pressure~. A group that is off costs nothing.

- Container and cgroup metrics have the labels of the [label mode](label-modes.md), in addition to those listed here.
- ~machine_*~ metrics have the labels ~boot_id~, ~machine_id~ and ~system_uuid~, except for ~machine_scrape_error~.
- "The root" is the root cgroup, ~id="/"~, which stands for the whole machine.
- A value that cannot be read is left out, and never reported as 0. Samples have no timestamps.

The exporter also exposes ~container_exporter_build_info~, [~container_exporter_scrapes_refused_total~](reliability.md#errors),
~go_*~ and ~process_*~. With ~--web.kube-auth~ it adds ~container_exporter_token_reviews_total~.

## Choosing families

To choose single metric families instead of whole groups, list them:

~~~sh
container_exporter --metrics.deny='container_spec_*,go_*'
container_exporter --metrics.allow='container_memory_rss,container_network_.+_errors_total'
~~~

~--metrics.allow~ keeps only the families that you list, and ~--metrics.deny~ then removes some. An entry is a full name, a pattern with ~*~,
a regular expression without commas that matches the full name, or [~lean~](series.md#the-lean-list).

An entry that matches nothing is an error. ~--metrics.allow~ does not turn groups on, and turning a group on does not add it to ~--metrics.allow~.

The exporter skips the files that only the excluded families need. The web page and ~status~ still show states, conditions, CPU and memory.
They lose network traffic and disk usage if you exclude those metrics.
`

// groupNotes holds what a table's rows do not say.
var groupNotes = map[Group]string{
	CPU: "The `cfs` metrics exist only for cgroups that have a CPU limit.\n\n" +
		"On cgroup v1, the `percpu` group splits `container_cpu_usage_seconds_total` into `cpu=\"cpu00\"`, `cpu=\"cpu01\"` and so on,\n" +
		"instead of `cpu=\"total\"`. That group is " + defaultOf(PerCPU) + ".",
	OOMEvent: "[Reliability](reliability.md#oom-kills) explains how kills are counted.",
	Pressure: "It needs cgroup v2 or a hybrid tree, and a kernel with pressure stall information (PSI).",
	Network: "Each network namespace is counted once. The host's traffic is on the root, and a pod's is on its sandbox. If other containers\n" +
		"share a namespace, it is on the oldest. The exporter leaves out `lo`, and the host's `veth*`, `docker*` and `nerdctl*` interfaces.",
	DiskIO: "`device` is a path under `/dev`, or else `major:minor`. A disk appears once the kernel has counted I/O on it.\n" +
		"On cgroup v1, recent kernels count I/O only where a limit such as `--device-write-bps` is set. They also subtract a removed cgroup's I/O\n" +
		"from its parent, which the exporter corrects for as long as it runs.",
	Disk:      "The root has a series for each file system on a block device, ZFS or NFS. See [Disk usage](disks.md).",
	Health:    "See [Container health](health.md).",
	Resources: "See [Counted resources](resources.md).",
	Peaks: "The exporter samples each running container every second (`--peaks.interval`), even when nothing scrapes it. It exposes the\n" +
		"highest value of about the last minute (`--peaks.window`), so query these with `max_over_time`. Scrapes and in-place restarts do not\n" +
		"reset a peak. Sampling keeps three more files open for each container.",
	TCP: "Like `network`, the `tcp`, `udp` and `advtcp` groups count each network namespace once. Each scrape makes the kernel\n" +
		"list every socket.",
	Sched: "It needs the host's PID namespace, and reads a file for each thread. A cgroup's values include its children.\n" +
		"It misses threads that start and exit between two scrapes. `container_pressure_cpu_waiting_seconds_total` and\n" +
		"`container_cpu_usage_seconds_total` include those.",
	CPULoad: "It needs the host's PID namespace, and reads a file for each thread. A thread that waits for I/O is `uninterruptible`.",
}

func defaultOf(group Group) string {
	raw, kubelet := slices.Contains(builtInGroups(relabel.Raw), group), slices.Contains(builtInGroups(relabel.Kubelet), group)
	switch {
	case raw && kubelet:
		return "on by default"
	case raw:
		return "on by default in the `raw` and `compose` label modes"
	case kubelet:
		return "on by default in the `kubelet` label mode"
	}
	return "off by default"
}

func TestReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceHead, "~", "`"))
	for _, section := range table {
		if len(section.families) == 0 {
			continue
		}
		if section.name == always {
			page.WriteString("\n## Always on\n\n")
		} else {
			fmt.Fprintf(&page, "\n## %s\n\n%s\n\n", section.name,
				strings.TrimSpace("This group is "+defaultOf(section.name)+". "+groupNotes[section.name]))
		}
		page.WriteString("| family | type | labels | meaning |\n|---|---|---|---|\n")
		for _, f := range section.families {
			labels := ""
			if len(f.Labels) > 0 {
				labels = "`" + strings.Join(f.Labels, "`, `") + "`"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", f.Name, f.Type, labels, f.Help)
		}
	}
	expectFile(t, "../docs/metrics.md", page.String())
}
