package cadvisorflags

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var offered = []string{"cpu", "disk", "process"}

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
	for _, flag := range Flags() {
		if want, ok := isBoolean[flag.Name]; !ok || flag.Boolean != want {
			t.Errorf("-%s is doubled, not cAdvisor's, or of the wrong type", flag.Name)
		}
		delete(isBoolean, flag.Name)
	}
	if len(isBoolean) > 0 {
		t.Errorf("the table lacks %v", slices.Sorted(maps.Keys(isBoolean)))
	}
}

func TestHonouredFlags(t *testing.T) {
	tested := map[string]bool{}
	for _, c := range []struct {
		given Given
		want  string
	}{
		{Given{"port": "9338"}, "--web.listen-address=:9338"},
		{Given{"listen_ip": "10.0.0.1"}, "--web.listen-address=10.0.0.1:8080"},
		{Given{"listen_ip": "[::1]", "port": "1"}, "--web.listen-address=[::1]:1"},
		{Given{"listen_ip": "::1"}, "--web.listen-address=[::1]:8080"},
		{Given{"prometheus_endpoint": "/m", "url_base_prefix": "/p"}, "--web.telemetry-path=/m --web.route-prefix=/p"},
		{Given{"url_base_prefix": ""}, ""},
		{Given{"docker": "unix:///d.sock", "containerd": "/c.sock"}, "--docker.address=unix:///d.sock --containerd.address=/c.sock"},
		{Given{"docker": "", "containerd": `""`}, "--no-docker.enabled --no-containerd.enabled"},
		{Given{"containerd-namespace": "moby"}, "--containerd.namespace=moby"},
		{Given{"docker_only": "true"}, "--cgroups.containers-only"},
		{Given{"docker_only": "false", "raw_cgroup_prefix_whitelist": ""}, ""},
		{Given{"docker_only": "true", "raw_cgroup_prefix_whitelist": "/a,/b"}, "--cgroups.containers-only --cgroups.prefix=/a,/b"},
		{Given{"raw_cgroup_prefix_whitelist": "/a"}, "--cgroups.containers-only --cgroups.prefix=/a"},
		{Given{"disable_root_cgroup_stats": "true"}, "--no-cgroups.root"},
		{Given{"store_container_labels": "false"}, "--labels.allow="},
		{Given{"store_container_labels": "false", "whitelisted_container_labels": "a,b"}, "--labels.allow=a,b"},
		{Given{"store_container_labels": "true", "whitelisted_container_labels": "a"}, ""},
		{Given{"env_metadata_whitelist": "A", "docker_env_metadata_whitelist": "D", "containerd_env_metadata_whitelist": "C"},
			"--env.allow=A --docker.env.allow=D --containerd.env.allow=C"},
		{Given{"enable_metrics": "cpu, tcp,"}, "--collector.disable-defaults --collector.cpu --collector.tcp"},
		{Given{"enable_metrics": "cpu", "disable_metrics": "cpu"}, "--collector.disable-defaults --collector.cpu"},
		{Given{"enable_metrics": ""}, ""},
		{Given{"enable_metrics": "", "disable_metrics": "disk,tcp"}, "--collector.cpu --no-collector.disk --collector.process"},
		{Given{"disable_metrics": ""}, "--collector.cpu --collector.disk --collector.process"},
		{Given{"machine_id_file": "/a,/b", "boot_id_file": "/c"}, "--path.machine-id=/a,/b --path.boot-id=/c"},
		{Given{"v": "2", "max_procs": "-1"}, ""},
		{Given{"v": "4", "max_procs": "3"}, "--log.level=debug --runtime.gomaxprocs=3"},
		{Given{"version": "true"}, "--version"},
	} {
		got, err := Translate(c.given, offered)
		if err != nil || strings.Join(got.Args, " ") != c.want {
			t.Errorf("%v: got %q, %v; want %q", c.given, got.Args, err, c.want)
		}
		for name := range c.given {
			tested[name] = true
		}
	}
	for _, flag := range Flags() {
		if flag.Fate == Honoured && !tested[flag.Name] {
			t.Errorf("-%s has no case", flag.Name)
		}
	}
}

func TestOtherFlags(t *testing.T) {
	for _, flag := range Flags() {
		on, off := "x", ""
		if flag.Boolean {
			on, off = "true", "false"
		}
		got, err := Translate(Given{flag.Name: on}, offered)
		var right bool
		switch flag.Fate {
		case Honoured:
			continue
		case Unneeded:
			right = err == nil && slices.Equal(got.Unneeded, []string{flag.Name})
		case Ineffective:
			right = err == nil && slices.Equal(got.Ineffective, []string{flag.Name})
		case Refused:
			_, errWhenOff := Translate(Given{flag.Name: off}, offered)
			right = err != nil && strings.Contains(err.Error(), flag.Instead) && errWhenOff == nil
		}
		if !right || len(got.Args) > 0 {
			t.Errorf("-%s: got %+v, %v", flag.Name, got, err)
		}
	}
}

func TestOverriddenFlagsAreReported(t *testing.T) {
	got, err := Translate(Given{"whitelisted_container_labels": "a", "enable_metrics": "cpu", "disable_metrics": "disk"}, offered)
	if want := []string{"whitelisted_container_labels", "disable_metrics"}; err != nil || !slices.Equal(got.Ineffective, want) {
		t.Errorf("got %v, %v; want %v", got.Ineffective, err, want)
	}
}

func TestBadValues(t *testing.T) {
	for want, given := range map[string]Given{
		`-port: "http" is not a port`:                              {"port": "http"},
		`-port: "65536" is not a port`:                             {"port": "65536"},
		`-v: "high" is not a whole number`:                         {"v": "high"},
		`-enable_metrics: unknown group "cup"; did you mean cpu?`:  {"enable_metrics": "cup"},
		`-disable_metrics: unknown group "upd"; did you mean udp?`: {"disable_metrics": "tcp,upd"},
	} {
		if _, err := Translate(given, offered); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", given, err, want)
		}
	}
}

// FuzzTranslate gives any values to any two flags.
func FuzzTranslate(f *testing.F) {
	f.Add(uint8(0), "9338", uint8(1), "[::1]")
	f.Add(uint8(15), "cpu, tcp,", uint8(16), "dsik")
	flags := Flags()
	f.Fuzz(func(t *testing.T, first uint8, firstValue string, second uint8, secondValue string) {
		given := Given{flags[int(first)%len(flags)].Name: firstValue, flags[int(second)%len(flags)].Name: secondValue}
		got, err := Translate(given, offered)
		if err != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(given)), func(name string) bool { return strings.Contains(err.Error(), "-"+name) }) {
			t.Errorf("%q: the error names no flag: %v", given, err)
		}
		for _, arg := range got.Args {
			name, _, _ := strings.Cut(arg, "=")
			if !strings.HasPrefix(name, "--") || strings.ContainsAny(name, ", \t\n\"") {
				t.Errorf("%q: a value became part of a flag's name: %q", given, arg)
			}
		}
	})
}
