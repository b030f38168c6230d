package e2e

import (
	"net"
	"path/filepath"
	"slices"
	"testing"

	"container_exporter/e2e/lab"
)

// needHostPIDs are the families that a container outside the host's PID namespace lacks.
var needHostPIDs = []string{"container_processes", "container_file_descriptors", "container_sockets"}

func TestImage(t *testing.T) {
	needRelease(t)
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		lab.StartDocker(t)
		lab.DockerRun(t, "app", []string{"--user=1000", "--memory=64m", "--cpus=1", "--volume=/tmp"}, "sleep", "3600")
		buildShippedImage(t)

		for _, mode := range []string{"raw", "kubelet"} {
			t.Run(mode, func(t *testing.T) {
				bare := lab.StartExporter(t, "--label-mode="+mode).Target
				exporter := awaitListening(t, net.JoinHostPort(runShippedImage(t, nil, "--label-mode="+mode), "8080"))
				app := lab.Labels{"name": "app", "image": lab.Image}
				bare.Await(t, "container_fs_usage_bytes", app, lab.Present())
				bare.Await(t, "container_volume_size_bytes", app, lab.Present())
				for _, selector := range []lab.Labels{app, {"id": "/"}, nil} {
					awaitSameFamilies(t, exporter, bare, selector, needHostPIDs...)
				}
				exporter.Scrape(t).Expect(t, "container_scrape_error", nil, lab.Is(0))
			})
		}
		if lab.InGuest() {
			return
		}
		t.Run("healthy on another port, with TLS and client certificates", func(t *testing.T) {
			dir := filepath.Dir(lab.WriteFile(t, "web.yml",
				"tls_server_config: {cert_file: crt, key_file: key, client_ca_file: crt, client_auth_type: RequireAndVerifyClientCert}"))
			lab.Command(t, "openssl", "req", "-x509", "-newkey=ed25519", "-nodes", "-subj=/CN=test", "-keyout", dir+"/key", "-out", dir+"/crt")
			runShippedImage(t, []string{"--volume", dir + ":/tls:ro"}, "-port", "9338", "--web.config.file=/tls/web.yml")
		})
		t.Run("compose", testCompose)
	})
}

// runShippedImage runs the image with cAdvisor's usual mounts until the test ends, waits
// until Docker finds it healthy, and returns its address.
func runShippedImage(t *testing.T, dockerFlags []string, flags ...string) string {
	t.Helper()
	id := lab.Docker(t, slices.Concat([]string{
		"run", "--detach", "--health-interval=2s", "--volume=/:/rootfs:ro", "--volume=/var/run:/var/run",
		"--volume=/sys:/sys:ro", "--volume=/var/lib/docker:/var/lib/docker:ro",
	}, dockerFlags, []string{"container_exporter"}, flags)...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(lab.Command(t, "sh", "-c", `docker logs "$0" 2>&1; docker inspect --format='{{json .State}}' "$0"`, id))
		}
		lab.Docker(t, "rm", "--force", id)
	})
	awaitOutput(t, "healthy", "docker", "inspect", "--format={{.State.Health.Status}}", id)
	return dockerAddressOf(t, id)
}

func dockerAddressOf(t *testing.T, container string) string {
	t.Helper()
	return lab.Docker(t, "inspect", "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container)
}

// Prometheus' and Grafana's images cannot be pulled here, so only the exporter's service runs.
func testCompose(t *testing.T) {
	lab.Need(t, "docker-compose")
	compose := func(args ...string) string {
		return lab.Command(t, "docker-compose", append([]string{"--file", lab.Repo("deploy/docker/compose.yml")}, args...)...)
	}
	project := decodeShipped[struct {
		Services map[string]struct {
			Volumes []struct{ Type, Source string }
		}
	}](t, compose("config"))
	for _, service := range project.Services {
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				lab.Command(t, "ls", volume.Source)
			}
		}
	}

	compose("up", "--detach", "exporter")
	exporter := awaitListening(t, "127.0.0.1:8080")
	lab.DockerRun(t, "private", []string{"--user=1000", "--tmpfs=/scratch:size=4m"}, "sh", "-c", privateApp)
	awaitPrivateAppWritten(t)
	exporter.Await(t, "container_volume_size_bytes", lab.Labels{"name": "private", "mountpoint": "/scratch"}, lab.Is(4<<20))
	exporter.Await(t, "container_fs_usage_bytes", lab.Labels{"name": "private"}, lab.AtLeast(2<<20))
	compose("down")
}
