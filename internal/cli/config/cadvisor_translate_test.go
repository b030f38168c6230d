package config

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var offered = []string{"cpu", "disk", "cpuLoad", "health"}

// testdata/flags.txt has the name and type of each flag in the help of cAdvisor v0.60.
func TestTableHasEveryFlagOnce(t *testing.T) {
	listing, err := os.ReadFile("testdata/flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	isBoolean := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		isBoolean[strings.TrimPrefix(fields[0], "-")] = len(fields) == 1
	}
	for _, flag := range cadvisorFlags() {
		if want, ok := isBoolean[flag.name]; !ok || flag.boolean != want {
			t.Errorf("-%s is doubled, not cAdvisor's, or of the wrong type", flag.name)
		}
		delete(isBoolean, flag.name)
	}
	if len(isBoolean) > 0 {
		t.Errorf("the table lacks %v", slices.Sorted(maps.Keys(isBoolean)))
	}
}

func TestHonouredFlags(t *testing.T) {
	tested := map[string]bool{}
	for _, c := range []struct {
		given cadvisorArgs
		want  string
	}{
		{cadvisorArgs{"port": "9338"}, "--web.listen-address=:9338"},
		{cadvisorArgs{"listen_ip": "10.0.0.1"}, "--web.listen-address=10.0.0.1:8080"},
		{cadvisorArgs{"listen_ip": "[::1]", "port": "1"}, "--web.listen-address=[::1]:1"},
		{cadvisorArgs{"listen_ip": "::1"}, "--web.listen-address=[::1]:8080"},
		{cadvisorArgs{"prometheus_endpoint": "/m", "url_base_prefix": "/p"}, "--web.telemetry-path=/m --web.route-prefix=/p"},
		{cadvisorArgs{"url_base_prefix": ""}, ""},
		{cadvisorArgs{"docker": "unix:///d.sock", "containerd": "/c.sock"}, "--docker.address=unix:///d.sock --containerd.address=/c.sock"},
		{cadvisorArgs{"docker": "", "containerd": `""`}, "--no-docker.enabled --no-containerd.enabled"},
		{cadvisorArgs{"podman": "unix:///p.sock"}, "--podman.address=unix:///p.sock"},
		{cadvisorArgs{"containerd-namespace": "moby"}, "--containerd.namespace=moby"},
		{cadvisorArgs{"docker_only": "true"}, "--cgroups.containers-only"},
		{cadvisorArgs{"docker_only": "false", "raw_cgroup_prefix_whitelist": ""}, ""},
		{cadvisorArgs{"docker_only": "true", "raw_cgroup_prefix_whitelist": "/a,/b"}, "--cgroups.containers-only --cgroups.prefix=/a,/b"},
		{cadvisorArgs{"raw_cgroup_prefix_whitelist": "/a"}, "--cgroups.containers-only --cgroups.prefix=/a"},
		{cadvisorArgs{"disable_root_cgroup_stats": "true"}, "--no-cgroups.root"},
		{cadvisorArgs{"store_container_labels": "false"}, "--labels.allow="},
		{cadvisorArgs{"store_container_labels": "false", "whitelisted_container_labels": "a,b"}, "--labels.allow=a,b"},
		{cadvisorArgs{"store_container_labels": "true", "whitelisted_container_labels": "a"}, ""},
		{cadvisorArgs{"env_metadata_whitelist": "A", "docker_env_metadata_whitelist": "D", "containerd_env_metadata_whitelist": "C"},
			"--env.allow=A --docker.env.allow=D --containerd.env.allow=C"},
		{cadvisorArgs{"enable_metrics": "cpu, app,"}, "--collector.cpu --no-collector.disk --no-collector.cpuLoad --collector.app"},
		{cadvisorArgs{"enable_metrics": "cpu,cpuLoad,health", "disable_metrics": "cpu"}, "--collector.cpu --no-collector.disk --collector.health"},
		{cadvisorArgs{"enable_metrics": ""}, ""},
		{cadvisorArgs{"enable_metrics": "", "disable_metrics": "disk,resctrl,health"}, "--collector.cpu --no-collector.disk --no-collector.health --collector.referenced_memory"},
		{cadvisorArgs{"disable_metrics": ""}, "--collector.cpu --collector.disk --collector.referenced_memory --collector.resctrl"},
		{cadvisorArgs{"enable_load_reader": "true"}, "--collector.cpuLoad"},
		{cadvisorArgs{"enable_load_reader": "true", "enable_metrics": "cpuLoad"}, "--no-collector.cpu --no-collector.disk --collector.cpuLoad"},
		{cadvisorArgs{"enable_load_reader": "true", "enable_metrics": "cpu"}, "--collector.cpu --no-collector.disk --no-collector.cpuLoad"},
		{cadvisorArgs{"machine_id_file": "/a,/b", "boot_id_file": "/c"}, "--path.machine-id=/a,/b --path.boot-id=/c"},
		{cadvisorArgs{"v": "2", "max_procs": "-1"}, ""},
		{cadvisorArgs{"v": "4", "max_procs": "3"}, "--log.level=debug --runtime.gomaxprocs=3"},
		{cadvisorArgs{"version": "true"}, "--version"},
	} {
		got, err := translateCadvisor(c.given, offered)
		if err != nil || strings.Join(got.args, " ") != c.want {
			t.Errorf("%v: got %q, %v; want %q", c.given, got.args, err, c.want)
		}
		for name := range c.given {
			tested[name] = true
		}
	}
	for _, flag := range cadvisorFlags() {
		if flag.handling == flagHonoured && !tested[flag.name] {
			t.Errorf("-%s has no case", flag.name)
		}
	}
}

func TestOtherFlags(t *testing.T) {
	for _, flag := range cadvisorFlags() {
		on, off := "x", ""
		if flag.boolean {
			on, off = "true", "false"
		}
		got, err := translateCadvisor(cadvisorArgs{flag.name: on}, offered)
		var right bool
		switch flag.handling {
		case flagHonoured:
			continue
		case flagUnneeded:
			right = err == nil && slices.Equal(got.unneeded, []string{flag.name})
		case flagIneffective:
			right = err == nil && slices.Equal(got.ineffective, []string{flag.name})
		case flagRefused:
			_, errWhenOff := translateCadvisor(cadvisorArgs{flag.name: off}, offered)
			right = err != nil && strings.Contains(err.Error(), flag.instead) && errWhenOff == nil
		}
		if !right || len(got.args) > 0 {
			t.Errorf("-%s: got %+v, %v", flag.name, got, err)
		}
	}
}

func TestOverriddenFlagsAreReported(t *testing.T) {
	got, err := translateCadvisor(cadvisorArgs{"whitelisted_container_labels": "a", "enable_metrics": "cpu", "disable_metrics": "disk"}, offered)
	if want := []string{"whitelisted_container_labels", "disable_metrics"}; err != nil || !slices.Equal(got.ineffective, want) {
		t.Errorf("got %v, %v; want %v", got.ineffective, err, want)
	}
}

func TestBadValues(t *testing.T) {
	for want, given := range map[string]cadvisorArgs{
		`-port: "http" is not a port`:      {"port": "http"},
		`-port: "65536" is not a port`:     {"port": "65536"},
		`-v: "high" is not a whole number`: {"v": "high"},
		`-enable_metrics: unknown group "cup"; the groups are cpu, disk, cpuLoad, health`:  {"enable_metrics": "cup"},
		`-disable_metrics: unknown group "upd"; the groups are cpu, disk, cpuLoad, health`: {"disable_metrics": "cpu,upd"},
	} {
		if _, err := translateCadvisor(given, offered); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", given, err, want)
		}
	}
}

// FuzzTranslate gives any values to any two flags.
func FuzzTranslate(f *testing.F) {
	f.Add(uint8(0), "9338", uint8(1), "[::1]")
	f.Add(uint8(15), "cpu, tcp,", uint8(16), "dsik")
	flags := cadvisorFlags()
	f.Fuzz(func(t *testing.T, first uint8, firstValue string, second uint8, secondValue string) {
		given := cadvisorArgs{flags[int(first)%len(flags)].name: firstValue, flags[int(second)%len(flags)].name: secondValue}
		got, err := translateCadvisor(given, offered)
		if err != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(given)), func(name string) bool { return strings.Contains(err.Error(), "-"+name) }) {
			t.Errorf("%q: the error names no flag: %v", given, err)
		}
		for _, arg := range got.args {
			name, _, _ := strings.Cut(arg, "=")
			if !strings.HasPrefix(name, "--") || strings.ContainsAny(name, ", \t\n\"") {
				t.Errorf("%q: a value became part of a flag's name: %q", given, arg)
			}
		}
	})
}
