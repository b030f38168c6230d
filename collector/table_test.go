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

A series of a cgroup or container has the labels of the [label mode](label-modes.md), and those listed here.
The ~machine_*~ series but ~machine_scrape_error~ have ~boot_id~, ~machine_id~ and ~system_uuid~. No sample has a
timestamp. A value that cannot be read is absent, never 0.

~--collector.GROUP~ and ~--no-collector.GROUP~ turn a group on and off. A group that is off reads nothing.
The group ~percpu~ (default: %s) has no families of its own: on cgroup v1 it splits
~container_cpu_usage_seconds_total~ into ~cpu="cpu00"~, ~cpu="cpu01"~… in place of ~cpu="total"~.

Besides these, the exporter serves ~container_exporter_build_info~, ~container_exporter_scrapes_refused_total~,
~go_*~ and ~process_*~, and with ~--web.kube-auth~ [~container_exporter_token_reviews_total~](kubernetes.md#who-may-read-it).
[Reliability](reliability.md) lists the causes of errors.

## Choosing families

~--metrics.allow~ keeps only the families that it names, and ~--metrics.deny~ then leaves some out. Each takes a list with commas,
and may be repeated.

| an entry | example |
|---|---|
| a whole name | ~container_memory_rss~ |
| a pattern with ~*~ | ~container_fs_*~ |
| a regular expression, without commas, which must match the whole name | ~container_network_.+_errors_total~ |
| the [list for Kubernetes](series.md#the-lean-list) | ~lean~ |

An entry that matches no family is an error, and so is one in ~--metrics.allow~ whose families' groups are all off. A group that
a flag turns on adds nothing to ~--metrics.allow~; the log warns if none of its families is kept.

A scrape reads no file that only the other families need. The page and ~status~ still have states, conditions, CPU and memory.
They lack network traffic and the sizes of directories if no chosen family has those.
`

// groupNotes holds what a table's rows do not say.
var groupNotes = map[Group]string{
	CPU:      "The `cfs` families are served where there is a quota.",
	OOMEvent: "[Reliability](reliability.md#oom-kills) says how kills are counted.",
	Pressure: "It needs cgroup v2 or a hybrid tree, and a kernel with pressure stall information.",
	Network: "A network namespace is counted once: the host's on `id=\"/\"`, a pod's on its sandbox, any other on its oldest\n" +
		"container. `lo` is left out, and so are the host's `veth*`, `docker*` and `nerdctl*`.",
	DiskIO: "`device` is a path under `/dev`, or else `major:minor`. The root is `id=\"/\"`. A disk is listed once the kernel has\n" +
		"counted I/O on it. On cgroup v1, recent kernels count only where a limit such as `--device-write-bps` is set. There a parent's counters lose\n" +
		"the part of a cgroup that is removed. The exporter adds that back, for as long as it runs.",
	Disk:      "The root lists each file system on a block device, ZFS or NFS once. See [Disks](disks.md).",
	Health:    "See [Health](health.md).",
	Resources: "See [Counted resources](resources.md).",
	Peaks: "The exporter samples each running container every `--peaks.interval` (1 s), also while nobody scrapes. A peak shows for\n" +
		"`--peaks.window` (1 min), and up to a twelfth longer. A scrape resets nothing, and neither does a restart in place. Query it with\n" +
		"`max_over_time`. It holds three more files open for each container.",
	TCP: "This and the next two groups are served once for each network namespace, as `network` is. The kernel lists every\n" +
		"socket at each scrape.",
	Sched: "It needs the host's PID namespace, and reads a file for each thread. A cgroup includes those below it. What a thread\n" +
		"has used stays counted when it ends, up to the last scrape that saw it. So a thread that lives between two scrapes is missed.\n" +
		"`container_pressure_cpu_waiting_seconds_total` and `container_cpu_usage_seconds_total` count those too.",
	CPULoad: "It needs the host's PID namespace, and reads a file for each thread. A thread that waits for I/O is `uninterruptible`.",
}

func defaultOf(group Group) string {
	raw, kubelet := slices.Contains(builtInGroups(relabel.Raw), group), slices.Contains(builtInGroups(relabel.Kubelet), group)
	switch {
	case raw && kubelet:
		return "on"
	case raw:
		return "on in raw mode"
	case kubelet:
		return "on in kubelet mode"
	}
	return "off"
}

func TestReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	fmt.Fprintf(&page, strings.ReplaceAll(referenceHead, "~", "`"), defaultOf(PerCPU))
	for _, section := range table {
		if len(section.families) == 0 {
			continue
		}
		if section.name == always {
			page.WriteString("\n## In no group\n\n")
		} else {
			fmt.Fprintf(&page, "\n## %s\n\n%s\n\n", section.name,
				strings.TrimSpace("Default: "+defaultOf(section.name)+". "+groupNotes[section.name]))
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
