package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"container_exporter/e2e/lab"
)

// expectExit runs the exporter to its end, and returns what it printed. That must hold each of the texts.
func expectExit(t *testing.T, code int, args []string, texts ...string) string {
	t.Helper()
	return expectCmdExit(t, code, exec.Command(lab.Binary(t), args...), texts...)
}

func expectCmdExit(t *testing.T, code int, cmd *exec.Cmd, texts ...string) string {
	t.Helper()
	process := lab.StartCmd(t, cmd)
	if got := process.Wait(t); got != code {
		t.Errorf("%v: exit status %d, want %d", cmd.Args[1:], got, code)
	}
	for _, text := range texts {
		if !strings.Contains(process.Log(), text) {
			t.Errorf("%v: the output lacks %q", cmd.Args[1:], text)
		}
	}
	return process.Log()
}

// exporterAsNobody is a command of the exporter's for a user without privileges.
func exporterAsNobody(t *testing.T, args ...string) *exec.Cmd {
	const reachable = "/run/container_exporter"
	if _, err := os.Stat(reachable); err != nil {
		lab.Command(t, "install", lab.Binary(t), reachable)
	}
	return asNobody(exec.Command(reachable, args...))
}

func asNobody(cmd *exec.Cmd) *exec.Cmd {
	const nobody = 65534
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

// mountedExporter is the flag of docker run that puts the exporter on a container's PATH.
func mountedExporter(t *testing.T) string {
	return "--volume=" + lab.Binary(t) + ":/bin/container_exporter:ro"
}

func TestCadvisorCommandLines(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		lab.StartDocker(t)
		lab.DockerRun(t, "web", []string{"--env=APP_MODE=live", "--env=SECRET=sesame",
			"--label=com.docker.compose.service=web", "--label=com.docker.compose.project=shop", "--label=build=17"})
		web := lab.Labels{"name": "web"}
		start := func(t *testing.T, address string, args ...string) *lab.Exporter {
			return lab.StartExporterCmd(t, address, exec.Command(lab.Binary(t), args...))
		}

		t.Run("containers only, with groups disabled", func(t *testing.T) {
			exporter := start(t, "127.0.0.1:8080", "-docker_only=true", "--housekeeping_interval=30s",
				"--disable_metrics=percpu,sched,tcp,udp,disk,diskIO,accelerator,hugetlb,referenced_memory,cpu_topology,resctrl")
			metrics := exporter.Await(t, "container_cpu_usage_seconds_total", lab.Labels{"name": "web", "cpu": "total"}, lab.Present())
			metrics.Expect(t, "container_threads", web, lab.Is(1))
			if ids := metrics.Select("container_last_seen", nil).LabelValues("id"); len(ids) != 2 || ids[0] != "/" {
				t.Errorf("got the cgroups %v, want the root and one container", ids)
			}
			for _, name := range metrics.Names() {
				if strings.HasPrefix(name, "container_fs_") || strings.HasPrefix(name, "container_blkio_") {
					t.Errorf("%s is of a disabled group", name)
				}
			}
			if log := exporter.Log(); strings.Count(log, "housekeeping_interval") != 1 || strings.Contains(log, "not offered") {
				t.Error("want one line on the flag that is not needed, and none on the disabled groups")
			}
		})

		t.Run("another port, with chosen labels", func(t *testing.T) {
			exporter := start(t, "127.0.0.1:9338", "-port", "9338", "-store_container_labels=false",
				"-whitelisted_container_labels", "com.docker.compose.service, com.docker.compose.project", "-logtostderr")
			exporter.Await(t, "container_last_seen", lab.Labels{
				"name": "web", "container_label_build": "",
				"container_label_com_docker_compose_service": "web", "container_label_com_docker_compose_project": "shop",
			}, lab.Present()).Expect(t, "container_last_seen", lab.Labels{"id": "/init.scope"}, lab.Present())
			expectExit(t, 0, []string{"healthcheck"})
		})

		t.Run("moved routes, beside our flags, from a file with CRLF", func(t *testing.T) {
			exporter := start(t, "127.0.0.1:9339", "\ufeff-listen_ip=127.0.0.1", "-port=9339", "-url_base_prefix=/cadvisor",
				"-prometheus_endpoint=/stats", "-env_metadata_whitelist=APP_,", "-raw_cgroup_prefix_whitelist=/init",
				"-disable_root_cgroup_stats", "-enable_metrics=memory,resctrl", "--no-collector.health", "--collector.cpu=true\r")
			metrics := lab.Target(exporter.URL("/cadvisor/stats")).Await(t, "container_cpu_user_seconds_total",
				lab.Labels{"name": "web", "container_env_app_mode": "live", "container_env_secret": ""}, lab.Present())
			if ids := metrics.Select("container_memory_rss", nil).LabelValues("id"); len(ids) != 2 || ids[1] != "/init.scope" {
				t.Errorf("got the cgroups %v, want one container and /init.scope", ids)
			}
			if !strings.Contains(exporter.Log(), "groups=resctrl") {
				t.Error("no warning names the group that is not offered")
			}
			expectExit(t, 2, []string{"status"}, "web", "--collector.health") // It is found, and has the group off.
		})

		t.Run("mistakes", func(t *testing.T) {
			expectExit(t, 2, []string{"-docker_olny"}, "--help")
			expectExit(t, 2, []string{"--disable_metrics=percpu,diskio"}, "diskIO")
			expectExit(t, 2, []string{"-storage_driver", "influxdb"}, "Prometheus")
			expectExit(t, 1, []string{"-containerd=http://localhost"}, "--containerd.address")
		})
	})
}

func TestHealthcheck(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"systemd-socket-activate"}}, func(t *testing.T) {
		healthcheck := []string{"healthcheck"}

		t.Run("no exporter", func(t *testing.T) {
			expectExit(t, 1, healthcheck, "no exporter is running")
			expectExit(t, 1, []string{"healthcheck", lab.FreeAddress(t)}, "nothing listens")
		})

		t.Run("two exporters, one of which hangs", func(t *testing.T) {
			sound, hung := lab.StartExporter(t), lab.StartExporter(t)
			expectExit(t, 1, healthcheck, "several exporters")
			hung.Signal(t, syscall.SIGSTOP)
			defer hung.Signal(t, syscall.SIGCONT)
			expectExit(t, 0, []string{"healthcheck", "--web.listen-address", sound.Address})
			expectExit(t, 1, []string{"healthcheck", hung.URL("/metrics")}, "no answer in time")
		})

		t.Run("an exporter with mounts of its own, asked by another user", func(t *testing.T) {
			address := lab.FreeAddress(t)
			lab.StartExporterCmd(t, address, exec.Command("unshare", "--mount", lab.Binary(t), "--web.listen-address", address))
			expectExit(t, 0, healthcheck)
			expectCmdExit(t, 0, exporterAsNobody(t, "healthcheck"))
		})

		t.Run("socket activation", func(t *testing.T) {
			address := lab.FreeAddress(t)
			exporter := lab.StartExporterCmd(t, address,
				exec.Command("systemd-socket-activate", "--listen", address, lab.Binary(t), "--web.systemd-socket"))
			exporter.Scrape(t).Expect(t, "container_exporter_build_info", nil, lab.Is(1))
			expectExit(t, 0, healthcheck)
		})

		t.Run("in a container", func(t *testing.T) {
			lab.StartDocker(t)
			neighbour := lab.StartExporter(t) // A check that asked this one would fail.
			neighbour.Signal(t, syscall.SIGSTOP)
			defer neighbour.Signal(t, syscall.SIGCONT)
			for name, flags := range map[string][]string{
				"plain": nil, "init": {"--init"}, "host-pids": {"--pid=host"}, "host-all": {"--pid=host", "--network=host"},
			} {
				lab.DockerRun(t, name, append(flags, mountedExporter(t)), "container_exporter", "-port", "9338", "-url_base_prefix=/"+name)
				lab.Eventually(t, func() error {
					_, err := lab.Try("docker", "exec", name, "container_exporter", "healthcheck")
					return err
				})
			}
		})
	})
}
