package config

import (
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"container_exporter/relabel"
)

func TestChosenFamilies(t *testing.T) {
	some := []string{"container_fs_reads_total", "container_fs_usage_bytes", "container_memory_rss", "container_memory_usage_bytes", "go_goroutines"}
	for line, want := range map[string][]string{
		"--metrics.allow=container_memory_rss":                               some[2:3],
		"--metrics.allow=container_fs_*":                                     some[:2],
		"--metrics.allow=container_fs_.*":                                    some[:2],
		"--metrics.allow=*_usage_bytes --metrics.allow=go_*":                 {some[1], some[3], some[4]},
		"--metrics.allow=^container_(fs|memory)_.+$":                         some[:4],
		"--metrics.allow=container_fs_*|*_rss":                               some[:3],
		"--metrics.allow=lean":                                               some[:3],
		"--metrics.allow='lean,·go_goroutines' --metrics.deny=*_fs_*":        {some[2], some[4]},
		"--metrics.deny=go_*,container_memory_rss":                           {some[0], some[1], some[3]},
		"--metrics.deny=container_network_tcp_usage_total":                   some,
		"--metrics.allow=container_network_tcp* --collector.tcp":             nil,
		"--metrics.allow=container_exporter_scrapes_refused_total,process_*": nil,
	} {
		config := mustParse(t, line)
		for _, keep := range []func(string) bool{config.Collector.KeepFamily, config.Web.KeepFamily} {
			if got := slices.DeleteFunc(slices.Clone(some), func(name string) bool { return !keep(name) }); !slices.Equal(got, want) {
				t.Errorf("%s keeps %v, want %v", line, got, want)
			}
		}
	}
	if mustParse(t, "--metrics.allow= --metrics.deny=").Collector.KeepFamily != nil {
		t.Error("empty lists leave families out")
	}
}

func TestChoicesThatAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"--metrics.allow=container_memory":                    `--metrics.allow: "container_memory" matches no family`,
		"--metrics.deny=go_*,containers_*":                    `--metrics.deny: "containers_*" matches no family`,
		"--metrics.allow=container_(cpu":                      "nor a regular expression",
		"--metrics.allow=go_info)|(x":                         "nor a regular expression",
		"--metrics.allow=container_network_tcp_usage_total":   "add --collector.tcp",
		"--metrics.allow=*_rss --no-collector.memory":         "add --collector.memory",
		"--metrics.allow=container_{cpu,memory}_*":            "write (a|b)",
		"--metrics.deny=memory":                               "--no-collector.memory",
		"--metrics.deny=*":                                    "leaves no family",
		"--metrics.allow=*_rss --metrics.deny=container_mem*": "leaves no family",
	} {
		if _, err := Parse(split(line), relabel.NewRegistry(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestGroupWithoutAChosenFamilyIsLogged(t *testing.T) {
	for line, want := range map[string]string{
		"--metrics.allow=container_cpu_* --collector.tcp --collector.udp --collector.cpu": "tcp,udp\n",
		"--metrics.deny=*_tcp* --collector.tcp --collector.udp":                           "tcp\n",
		"--metrics.allow=container_network_udp6_* --collector.udp":                        "",
		"--metrics.allow=container_cpu_* --collector.percpu":                              "",
		"--metrics.allow=container_memory_rss --no-collector.tcp":                         "",
	} {
		var log strings.Builder
		mustParse(t, line).LogIgnored(slog.New(slog.NewTextHandler(&log, nil)))
		if _, got, _ := strings.Cut(log.String(), "groups="); got != want {
			t.Errorf("%s logs %q, want the groups %q", line, log.String(), want)
		}
	}
}

func TestLeanLeavesOutPodsUnlessTheyAreAskedFor(t *testing.T) {
	for line, want := range map[string]bool{
		"--label-mode=kubelet":                false,
		"--no-cgroups.pods":                   true,
		"--metrics.allow=go_*,lean":           true,
		"--metrics.allow=lean --cgroups.pods": false,
		"--metrics.deny=lean":                 false,
	} {
		if got := mustParse(t, line).Collector.OmitPods; got != want {
			t.Errorf("%s leaves out pods: %v, want %v", line, got, want)
		}
	}
}
