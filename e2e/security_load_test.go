package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"container_exporter/e2e/lab"
)

// keepRequesting has some clients repeat a request until the test ends. The result waits
// until they have made so many in all.
func keepRequesting(t *testing.T, clients int, request func(ctx context.Context, number int64)) (await func(requests int64)) {
	var begun, done atomic.Int64
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for range clients {
		running.Go(func() {
			for t.Context().Err() == nil {
				request(t.Context(), begun.Add(1))
				done.Add(1)
			}
		})
	}
	return func(requests int64) {
		lab.Eventually(t, func() error {
			if made := done.Load(); made < requests {
				return fmt.Errorf("only %d requests of %d were made", made, requests)
			}
			return nil
		})
	}
}

func TestReadersOfALargeReport(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const containers, limit = 150, 256 << 20
		lab.StartDocker(t)
		create := []string{"-c", fmt.Sprintf(`seq %d | xargs -P 4 -I N docker create --name=appN "$@"`, containers), "-"}
		for i := range 12 {
			create = append(create, fmt.Sprintf("--label=text%d=%s", i, strings.Repeat("<p>", 4000/3)))
		}
		lab.Command(t, "sh", append(create, lab.Image)...)
		lab.DockerRun(t, "exporter", []string{
			fmt.Sprint("--memory=", limit), fmt.Sprint("--memory-swap=", limit), "--cgroupns=private", mountedExporter(t),
			"--volume=/:/rootfs:ro", "--volume=/var/run:/var/run", "--volume=/sys:/sys:ro",
		}, "container_exporter")
		address := net.JoinHostPort(dockerAddressOf(t, "exporter"), "8080")
		exporter := awaitListening(t, address)
		exporter.Await(t, "container_condition", lab.Labels{"name": fmt.Sprint("app", containers)}, lab.Is(1)).
			Expect(t, "go_gc_gomemlimit_bytes", nil, lab.Between(limit/2, limit*0.9))

		var readers sync.WaitGroup
		for range 24 {
			readers.Go(func() {
				var status struct{ Containers []struct{ Name string } }
				body, err := lab.Get("http://" + address + "/status")
				if err == nil {
					err = json.Unmarshal([]byte(body), &status)
				}
				if err != nil || len(status.Containers) != containers+1 {
					t.Errorf("got %d containers, and the error %v", len(status.Containers), err)
				}
			})
		}
		readers.Wait()
		if state := lab.Docker(t, "inspect", "--format={{.State.Status}}", "exporter"); state != "running" {
			t.Fatalf("the exporter has %s", state)
		}
		t.Log(exporter.Scrape(t).Select("container_memory_max_usage_bytes", lab.Labels{"name": "exporter"}))
	})
}

func TestOtherClientsCostNoScrape(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		for _, route := range []string{"/", "/status"} {
			t.Run("48 who reload "+route, func(t *testing.T) {
				exporter := lab.StartExporter(t)
				await := keepRequesting(t, 48, func(context.Context, int64) { _, _ = lab.Get(exporter.URL(route)) })
				for round := range int64(12) {
					await(48 * round)
					exporter.Scrape(t)
				}
			})
		}

		t.Run("who hold every connection with a request that never ends", func(t *testing.T) {
			exporter := lab.StartExporter(t)
			for range 600 {
				connection, err := net.Dial("tcp", exporter.Address)
				if err != nil {
					t.Fatal(err)
				}
				defer connection.Close()
				fmt.Fprint(connection, "GET /healthz HTTP/1.1\r\nHost: node\r\nContent-Length: 9\r\n\r\n")
			}
			exporter.Scrape(t).Expect(t, "container_exporter_scrapes_refused_total", lab.Labels{"cause": "too_many_connections"}, lab.AtLeast(1))
		})

		t.Run("who send new wrong passwords and hang up", func(t *testing.T) {
			hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.DefaultCost)
			if err != nil {
				t.Fatal(err)
			}
			address := lab.StartExporter(t, "--web.config.file", lab.WriteFile(t, "web.yml", "basic_auth_users:\n  ann: "+string(hash))).Address
			const clients, requests = 8, 800
			await := keepRequesting(t, clients, func(ctx context.Context, number int64) {
				ctx, hangUp := context.WithTimeout(ctx, 50*time.Millisecond)
				defer hangUp()
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://ann:wrong%d@%s/metrics", number, address), nil)
				if response, err := http.DefaultClient.Do(request); err == nil {
					response.Body.Close()
				}
			})
			var goroutines []float64
			for round := range int64(14) {
				await(requests * (round + 1) / 14)
				http.DefaultClient.CloseIdleConnections()
				goroutines = append(goroutines, lab.Target("http://ann:sesame@"+address+"/metrics").Scrape(t).Value(t, "go_goroutines", nil))
			}
			if slices.Max(goroutines) > requests/8 {
				t.Errorf("abandoned requests pile up: the goroutines were %v", goroutines)
			}
		})
	})
}
