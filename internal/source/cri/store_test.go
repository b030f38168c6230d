package cri

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/containerstorage"
	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

// serveWithInfo moves the fake to a socket that has both gRPC and HTTP, as CRI-O's does.
func (f *fake) serveWithInfo(info string) {
	cri := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(cri, f)
	runtimeapi.RegisterImageServiceServer(cri, f)
	routes := http.NewServeMux()
	routes.Handle("/", cri)
	routes.HandleFunc("GET /info", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, info) })
	server := &httptest.Server{
		Listener: sourcetest.ListenAt(f.t, sourcetest.ShortDir(f.t)+"/socket"),
		Config:   &http.Server{Handler: routes, Protocols: &http.Protocols{}},
	}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	f.t.Cleanup(server.Close)
	f.socket.Address = server.Listener.Addr().String()
}

func TestStoreIsTakenFromInfo(t *testing.T) {
	const root = "/var/lib/crio-node/storage"
	f := newFake(t)
	f.serveWithInfo(`{"storage_driver": "overlay", "storage_image": "/images", "storage_root": "` + root + `", "cgroup_driver": "systemd"}`)
	run := f.follow(t)
	sourcetest.Eventually(t, func() error {
		isWanted := func(s node.Store) bool { return s.Runtime == node.CRIO && s.Root == root && s.ImageRoot == "/images" }
		if got := run.Snapshot().Stores(); !slices.ContainsFunc(got, isWanted) {
			return fmt.Errorf("the stores are %+v", got)
		}
		return nil
	})

	// A layer counts once only if the store's listing and its container have the same path for it.
	layers := 0
	for _, c := range run.Containers() {
		if c.IsSandbox() {
			continue
		}
		layers++
		if want := containerstorage.LayerDir(root+"/overlay", path.Dir(c.Layer)); c.Layer != want {
			t.Errorf("%s writes to %s, want %s", c.Name, c.Layer, want)
		}
	}
	if layers == 0 {
		t.Error("the recording has no container")
	}
}
