package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

func TestSourcesHeal(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		lab.StartDocker(t)
		lab.DockerRun(t, "steady", []string{"--env=APP_MODE=fast"})
		exporter := lab.StartExporter(t)

		t.Run("a range of exposed ports", func(t *testing.T) {
			if lab.DockerMajor(t) >= 29 {
				t.Skip("Docker 29 refuses such a range")
			}
			// Compose sends the range as it is written. The docker command would expand it.
			postToDocker(t, "/containers/create?name=ranged", fmt.Sprintf(`{"Image": %q, "ExposedPorts": {"9000-9010/tcp": {}}}`, lab.Image))
			defer lab.Docker(t, "rm", "--force", "ranged")
			lab.Docker(t, "start", "ranged")
			metrics := exporter.Await(t, "container_network_receive_bytes_total", lab.Labels{"name": "ranged"}, lab.Present())
			metrics.Expect(t, "container_exporter_runtime_errors_total", lab.Labels{"runtime": "docker", "cause": "record"}, lab.Is(0))
		})
		t.Run("no runtime answers", func(t *testing.T) {
			exporter.Scrape(t).Expect(t, "container_exporter_nameless_cgroups", nil, lab.Is(0))
			blind := lab.StartExporter(t, "--no-docker.enabled", "--no-containerd.enabled")
			noError(t, blind.Await(t, "container_exporter_nameless_cgroups", nil, lab.Is(1)).CheckAbsent("container_health_state", nil))
		})
		t.Run("interfaces", testInterfaces)
		t.Run("a name comes late", testSlowDocker)
		t.Run("Docker drops events", testLostEvents)
	})
}

func dockerTransport() *http.Transport {
	return &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", lab.DockerSocket)
	}}
}

var dockerClient = &http.Client{Transport: dockerTransport()}

func postToDocker(t *testing.T, path, body string) {
	t.Helper()
	response, err := dockerClient.Post("http://docker"+path, "application/json", strings.NewReader(body))
	noError(t, err)
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		t.Fatalf("%s: %s", path, response.Status)
	}
}

// proxyToDocker serves Docker's API on loopback, for the requests that admit lets through.
func proxyToDocker(t *testing.T, admit func(*http.Request) bool) (address string) {
	t.Helper()
	proxy := &httputil.ReverseProxy{Transport: dockerTransport(), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker"
	}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(r) {
			proxy.ServeHTTP(w, r)
		} else {
			http.Error(w, "forbidden", http.StatusForbidden)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "tcp://" + listener.Addr().String()
}

func testInterfaces(t *testing.T) {
	const received = "container_network_receive_bytes_total"
	for _, name := range []string{"cali1234", "eth7"} {
		lab.Command(t, "ip", "link", "add", name, "type", "bridge")
	}
	pid := lab.Docker(t, "inspect", "--format={{.State.Pid}}", "steady")
	lab.Command(t, "nsenter", "--net", "--target", pid, "ip", "link", "add", "veth0", "type", "bridge")
	metrics := lab.StartExporter(t, "--network.exclude=cali*,veth?").Await(t, received, lab.Labels{"name": "steady", "interface": "veth0"}, lab.Present())
	if got := metrics.Select(received, lab.Labels{"id": "/"}).LabelValues("interface"); !slices.Contains(got, "eth7") ||
		slices.ContainsFunc(got, func(name string) bool {
			return name == "cali1234" || name == "docker0" || strings.HasPrefix(name, "veth")
		}) {
		t.Errorf("the host has %v", got)
	}
}

// testSlowDocker keeps Docker's answers back for longer than a new cgroup is held back unasked.
func testSlowDocker(t *testing.T) {
	const longerThanHeldBack = 6 * time.Second
	var answering sync.RWMutex
	address := proxyToDocker(t, func(r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/containers/") {
			answering.RLock()
			defer answering.RUnlock()
		}
		return true
	})
	expectOneLabelSet := func(exporter *lab.Exporter, name string, answer func()) {
		t.Helper()
		named := lab.Labels{"name": name, "container_env_app_mode": "fast"}
		id := "/docker/" + lab.Docker(t, "inspect", "--format={{.Id}}", name)
		scrape := func() lab.Metrics {
			served := exporter.Scrape(t).Select("container_memory_usage_bytes", lab.Labels{"id": id})
			if len(served) != len(served.Select("", named)) {
				t.Fatalf("%s was served as\n%v", name, served)
			}
			return served
		}
		scrape()
		time.Sleep(longerThanHeldBack)
		scrape()
		answer()
		lab.Eventually(t, func() error { return scrape().Check("", named, lab.Present()) })
	}
	withhold := func() (answer func()) {
		answering.Lock()
		answer = sync.OnceFunc(answering.Unlock)
		t.Cleanup(answer)
		return answer
	}

	answer := withhold()
	exporter := lab.StartExporter(t, "--docker.address="+address, "--env.allow=APP_")
	expectOneLabelSet(exporter, "steady", answer)

	answer = withhold()
	lab.DockerRun(t, "late", []string{"--env=APP_MODE=fast"})
	expectOneLabelSet(exporter, "late", answer)
	if failures := exporter.Scrape(t).Select("container_exporter_runtime_errors_total", nil).Sum(); failures > 0 {
		t.Errorf("%v failures", failures)
	}
}

// testLostEvents keeps the stream open and drops its events, as Docker does for a subscriber that
// falls behind.
func testLostEvents(t *testing.T) {
	lab.DockerRun(t, "doomed", []string{"--network=none"})
	lab.DockerRun(t, "named", []string{"--network=none"})
	address := proxyToDocker(t, func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/events") {
			query := r.URL.Query()
			query.Set("filters", `{"label": ["that nothing has"]}`)
			r.URL.RawQuery = query.Encode()
		}
		return true
	})
	exporter := lab.StartExporter(t, "--docker.address="+address, "--no-containerd.enabled")
	awaitRunning(t, exporter, lab.Labels{"name": "doomed"})
	awaitRunning(t, exporter, lab.Labels{"name": "named"})

	// The kernel shows nothing of this, so only the periodic listing can.
	lab.Docker(t, "rename", "named", "renamed")
	awaitRunning(t, exporter, lab.Labels{"name": "renamed"})

	lab.Docker(t, "kill", "doomed")
	lab.DockerRun(t, "born", []string{"--network=none"})
	awaitRunning(t, exporter, lab.Labels{"name": "born"})
	metrics := exporter.Await(t, "container_exit_code", lab.Labels{"name": "doomed"}, lab.Is(137))
	metrics.Expect(t, "container_exporter_runtime_errors_total", lab.Labels{"runtime": "docker", "cause": "unavailable"}, lab.Is(0))
}

// TestNodeInAContainer has docker-init as the node's process 1, as k3d does.
func TestNodeInAContainer(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"docker-init"}}, func(t *testing.T) {
		address, pod := lab.FreeAddress(t), plainCgroup(t, "/exporter")
		lab.Start(t, "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "docker-init", "--", "sh", "-ec", `
			containerd --config "$0" &
			until ctr images import "$1"; do sleep 0.1; done
			ctr run --detach --null-io `+lab.Image+` app
			pid=$(ctr tasks list | awk '$1 == "app" {print $2}')
			nsenter --net --target "$pid" ip link add eth0 type bridge
			sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$2" "$3" --web.listen-address="$4"`,
			lab.WriteFile(t, "containerd.toml", "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n"), lab.ImageArchive(t), pod, lab.Binary(t), address)
		exporter := awaitListening(t, address)
		exporter.Await(t, "container_network_receive_bytes_total", lab.Labels{"name": "app"}, lab.Present())
		exporter.Await(t, "container_fs_usage_bytes", lab.Labels{"name": "app"}, lab.Present())
	})
}
