package e2e

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"container_exporter/e2e/lab"
)

// testLateSandbox needs the static pod app-0. It uses the CRI source, which asks for a sandbox and
// for a container by different calls.
func testLateSandbox(t *testing.T) {
	known := make(chan struct{})
	exporter := lab.StartExporter(t, "--label-mode=kubelet", "--labels.allow=tier", "--no-containerd.enabled", "--crio.address="+proxyToCRI(t, known))
	app := lab.Labels{"pod": "app-0-node01", "container": "app"}
	awaitRunning(t, exporter, app)
	awaitState(t, exporter, app, "running")

	close(known)
	// The sandbox's own series show that it is known.
	metrics := exporter.Await(t, "container_last_seen", lab.Labels{"pod": "app-0-node01", "container": "POD", "container_label_tier": "backend"}, lab.Present())
	for _, family := range []string{"container_memory_usage_bytes", "container_last_seen", "container_state", "container_restarts_total"} {
		if got := metrics.Select(family, app); len(got) != 1 || got[0].Labels["container_label_tier"] != "backend" {
			t.Errorf("want one series of %s, with its pod's label tier; got\n%v", family, got)
		}
	}
}

// proxyToCRI serves containerd's CRI on a socket of its own. It gives no sandbox's status until
// sandboxesKnown is closed.
func proxyToCRI(t *testing.T, sandboxesKnown <-chan struct{}) (socket string) {
	t.Helper()
	conn, err := grpc.NewClient("unix://"+lab.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	noError(t, err)
	t.Cleanup(func() { conn.Close() })
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		if strings.HasSuffix(method, "/PodSandboxStatus") {
			select {
			case <-sandboxesKnown:
			case <-stream.Context().Done():
				return stream.Context().Err()
			}
		}
		var request, reply emptypb.Empty // It keeps the fields of any message, as unknown ones.
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		if err := conn.Invoke(stream.Context(), method, &request, &reply); err != nil {
			return err
		}
		return stream.SendMsg(&reply)
	}))
	socket = filepath.Join(t.TempDir(), "cri.sock")
	listener, err := net.Listen("unix", socket)
	noError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return socket
}
