package e2e

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

const podmanSocket = "/run/podman/podman.sock"

// This needs the guest: Debian 12's Podman keeps no record of a stop.
func TestPodmanHeals(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Latest}, func(t *testing.T) {
		startPodmanService(t)
		t.Run("a new container takes a stopped one's name", testPodmanNameIsReused)
		t.Run("a request fails after a stop", testPodmanRequestFails)
		t.Run("causes", testPodmanCauses)
	})
}

func testPodmanNameIsReused(t *testing.T) {
	r := plainPodman()
	web := lab.Labels{"name": "podman-web"}
	t.Run("an hour ago", func(t *testing.T) {
		lab.StepClock(t, -time.Hour)
		_, err := r.runToEnd("web", r.label("container_exporter.kind=service"), "exit 3", 3)
		noError(t, err)
	})
	// A new exporter has just listed, so its next listing is as far away as it can be.
	exporter := lab.StartExporter(t)
	awaitExitCode(t, exporter, web, "Error", 3)

	r.do(t, r.remove, web["name"])
	successor := r.startControlled(t, "web", r.label("release=2")...)
	// A scrape that found its cgroup without a name would cause a listing.
	exitReader(exporter.PID()).awaitWatching(t, successor, true)

	metrics := awaitRunning(t, exporter, lab.Labels{"name": web["name"], "container_label_release": "2"})
	if err := errors.Join(checkState(metrics, web, "running"), metrics.CheckAbsent("container_condition", terminated(web))); err != nil {
		t.Error(err)
	}
	table, _ := lab.Try(lab.Binary(t), "status", "--web.listen-address="+exporter.Address) // It exits 1 if the machine's disk is full.
	if !regexp.MustCompile(`(?m)^podman-web +running `).MatchString(table) {
		t.Errorf("status does not show it running:\n%s", table)
	}
}

func testPodmanRequestFails(t *testing.T) {
	proxy := startPodmanProxy(t)
	exporter := lab.StartExporter(t, "--podman.address="+proxy.socket)
	worker := plainPodman().startControlled(t, "worker")
	// Only Podman's socket tells this exit from a failure.
	worker.trapTERM(t, "exit 1")
	awaitState(t, exporter, worker.labels, "running")

	id := lab.Command(t, "podman", "inspect", "--format={{.Id}}", worker.labels["name"])
	proxy.failsAfterExitOf.Store(&podmanProcess{containerID: id, pid: worker.pid})
	lab.Command(t, "podman", "stop", "--time=600", id)
	lab.Eventually(t, func() error {
		exporter.Scrape(t) // It lists only while somebody scrapes.
		if proxy.failsAfterExitOf.Load() != nil {
			return errors.New("the exporter has not asked about the container since its exit")
		}
		return nil
	})
	awaitExitCode(t, exporter, worker.labels, "Stopped", 1)
}

// startPodmanService gives root's Podman the lab's image and a socket.
func startPodmanService(t *testing.T) {
	t.Helper()
	usePodman(t)
	lab.Command(t, "systemctl", "start", "podman.socket")
}

// podmanProxy serves Podman's API on a socket of its own.
type podmanProxy struct {
	socket string
	// failsAfterExitOf has the first request about that container fail once its process is gone.
	// It is then nil again.
	failsAfterExitOf atomic.Pointer[podmanProcess]
}

// podmanProcess is a container's main process.
type podmanProcess struct {
	containerID string
	pid         int
}

func startPodmanProxy(t *testing.T) *podmanProxy {
	t.Helper()
	forward := &httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", podmanSocket)
		}},
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "podman"
		},
	}
	proxy := &podmanProxy{socket: filepath.Join(t.TempDir(), "podman.sock")}
	listener, err := net.Listen("unix", proxy.socket)
	noError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if proxy.takeFailure(r) {
			http.Error(w, "database is locked", http.StatusInternalServerError)
			return
		}
		forward.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return proxy
}

// takeFailure tells whether this is the one request that is to fail.
func (p *podmanProxy) takeFailure(r *http.Request) bool {
	c := p.failsAfterExitOf.Load()
	if c == nil || !strings.Contains(r.URL.String(), c.containerID) {
		return false
	}
	if stat, err := statOf(c.pid); err == nil && stat.State != "Z" {
		return false
	}
	return p.failsAfterExitOf.CompareAndSwap(c, nil)
}
