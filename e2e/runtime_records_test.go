package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	containersapi "github.com/containerd/containerd/api/services/containers/v1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/anypb"

	"container_exporter/e2e/lab"
	"container_exporter/internal/node"
)

func TestRuntimeRecords(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		startBothRuntimes(t)
		exporter := lab.StartExporter(t, "--env.allow=APP_", "--log.level=debug")

		t.Run("one id in two namespaces", func(t *testing.T) {
			for _, namespace := range []string{"red", "blue"} {
				lab.Ctr{Namespace: namespace}.Run(t, "twin", []string{"--label=team=" + namespace})
				awaitRunning(t, exporter, lab.Labels{"name": "twin", "id": "/" + namespace + "/twin", "container_label_team": namespace})
			}
			lab.Ctr{Namespace: "red"}.Remove(t, "twin")
			exporter.AwaitAbsent(t, "container_memory_usage_bytes", lab.Labels{"id": "/red/twin"})
			awaitRunning(t, exporter, lab.Labels{"name": "twin", "container_label_team": "blue"})
		})
		t.Run("a run keeps its labels", func(t *testing.T) { runKeepsLabels(t, exporter) })
		t.Run("a rebuild that changes nothing", func(t *testing.T) {
			sameRebuild(t, plainContainerd(), exporter, "ctr", "images", "import")
			if lab.DockerOnContainerdStore(t) { // Of Docker's image stores, only containerd's keeps an index.
				sameRebuild(t, plainDocker(), exporter, "docker", "load", "--input")
			}
		})
		t.Run("a name and limits change", func(t *testing.T) {
			container := plainDocker().start(t, "before", nil, "sleep 600")
			awaitRunning(t, exporter, container)
			lab.Docker(t, "rename", container["name"], "after")
			lab.Docker(t, "update", "--cpu-shares=300", "--memory=64m", "--memory-swap=64m", "after")
			exporter.Await(t, "container_spec_cpu_shares", lab.Labels{"name": "after"}, lab.Is(300))
			exporter.Await(t, "container_spec_memory_limit_bytes", lab.Labels{"name": "after"}, lab.Is(64<<20))
			exporter.AwaitAbsent(t, "", container)
		})
		onBothRuntimes(t, "no nameless twin", func(t *testing.T, r bareRuntime) { noNamelessTwin(t, r, exporter) })
		onBothRuntimes(t, "secrets stay secret", func(t *testing.T, r bareRuntime) { secretsStaySecret(t, r, exporter) })
		t.Run("thousands, and very large ones", manyLargeRecords)
		t.Run("a label that is not UTF-8", func(t *testing.T) {
			// Only containerd 1.6 takes one. It comes last, as it breaks the listings of later clients.
			if _, err := (lab.Ctr{}).Try("run", "--detach", "--null-io", "--label=note=caf\xe9", lab.Image, "latin1"); err != nil {
				if !strings.Contains(err.Error(), "invalid UTF-8") {
					t.Fatal(err)
				}
				return
			}
			awaitRunning(t, exporter, lab.Labels{"name": "latin1"})
			awaitRunning(t, lab.StartExporter(t), lab.Labels{"name": "latin1"})
		})
	})
}

// noNamelessTwin scrapes without pause while containers are born.
func noNamelessTwin(t *testing.T, r bareRuntime, exporter *lab.Exporter) {
	const births = 5
	names := map[string]map[string]bool{} // By id.
	done := make(chan struct{})
	var scraping sync.WaitGroup
	stop := sync.OnceFunc(func() {
		close(done)
		scraping.Wait()
	})
	defer stop()
	scraping.Go(func() {
		for {
			metrics, err := exporter.TryScrape()
			if err != nil {
				t.Error(err)
			}
			for _, series := range metrics.Select("container_last_seen", nil) {
				id := series.Labels["id"]
				if names[id] == nil {
					names[id] = map[string]bool{}
				}
				names[id][series.Labels["name"]] = true
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	var ids []string
	for i := range births {
		container := r.start(t, fmt.Sprint("newborn", i), nil, "sleep 600")
		ids = append(ids, awaitRunning(t, exporter, container).Select("container_last_seen", container).LabelValues("id")...)
	}
	stop()
	for _, id := range ids {
		if len(names[id]) > 1 || names[id][""] {
			t.Errorf("%s was served under the names %v", id, names[id])
		}
	}
}

func secretsStaySecret(t *testing.T, r bareRuntime, exporter *lab.Exporter) {
	const secret = "hunter2-hunter2"
	env := []string{"--env=APP_MODE=fast", "--env=TOKEN=" + secret, "--env=MY_APP_KEY=" + secret}
	container := r.start(t, "secretive", env, "sleep 600")
	container[map[string]string{"containerd": "container_env_APP_MODE", "docker": "container_env_app_mode"}[r.name]] = "fast"
	awaitRunning(t, exporter, container)
	failed, err := r.runToEnd("secretive-and-failed", env, "exit 3", 3)
	if err != nil {
		t.Fatal(err)
	}
	exporter.Await(t, "container_exit_code", failed, lab.Is(3))

	status, _ := lab.Try(lab.Binary(t), "status", "--output=json", "--web.listen-address="+exporter.Address) // It exits 1 for the failure.
	outputs := map[string]string{"status": status}
	for _, route := range []string{"/metrics", "/metrics/cadvisor", "/status"} {
		if outputs[route], err = lab.Get(exporter.URL(route)); err != nil {
			t.Error(err)
		}
	}
	for name, output := range outputs {
		if strings.Contains(output, secret) || !strings.Contains(output, container["name"]) {
			t.Errorf("%s should show the container and not its secret:\n%s", name, output)
		}
	}
	expectLogLines(t, exporter, 0, secret)
}

// manyLargeRecords makes more than fit in any one message of containerd.
func manyLargeRecords(t *testing.T) {
	const records, large, largeSize = 2000, 20, 1 << 20
	conn, err := grpc.NewClient("unix://"+lab.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "containerd-namespace", "crowd")
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range records {
		padding := 1
		if i < large {
			padding = largeSize
		}
		creating.Go(func() error {
			_, err := containersapi.NewContainersClient(conn).Create(ctx, &containersapi.CreateContainerRequest{Container: &containersapi.Container{
				ID: fmt.Sprint("record", i), Runtime: &containersapi.Container_Runtime{Name: "io.containerd.runc.v2"},
				Spec: &anypb.Any{TypeUrl: "spec", Value: fmt.Appendf(nil, `{"process": {"env": ["PADDING=%s"]}}`, strings.Repeat("x", padding))},
			}})
			return err
		})
	}
	if err := creating.Wait(); err != nil {
		t.Fatal(err)
	}
	lab.Ctr{Namespace: "crowd"}.Run(t, "the-last", nil)

	exporter := lab.StartExporter(t, "--containerd.namespace=crowd")
	awaitRunning(t, exporter, lab.Labels{"name": "the-last"})
	expectLogLines(t, exporter, 1, "Runtime is up", fmt.Sprint("containers=", node.MaxEnded+1))
	expectLogLines(t, exporter, 1, "too many stopped containers", fmt.Sprint("left_out=", records-node.MaxEnded))
}
