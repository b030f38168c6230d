package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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
		const containers = 150
		limit := lab.MemoryFor(t, 256<<20)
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
			Expect(t, "go_gc_gomemlimit_bytes", nil, lab.Between(0.5*float64(limit), 0.9*float64(limit)))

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
			// At the highest cost, one check of bob's password would keep all others waiting for days.
			endless := strings.Replace(hashOf(t, "unknown"), "$04$", "$31$", 1)
			users := "basic_auth_users:\n  ann: " + hashOf(t, "sesame") + "\n  bob: " + endless
			exporter := lab.StartExporter(t, "--web.config.file", lab.WriteFile(t, "web.yml", users))
			thaw := lab.Freeze(t, exporter.PID())
			var connections []*net.TCPConn
			for i := range 8 {
				connection, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(exporter.Address)))
				if err != nil {
					t.Fatal(err)
				}
				defer connection.Close()
				login := base64.StdEncoding.EncodeToString(fmt.Append(nil, "bob:wrong", i))
				fmt.Fprintf(connection, "GET /metrics HTTP/1.1\r\nHost: node\r\nAuthorization: Basic %s\r\n\r\n", login)
				_ = connection.CloseWrite()
				connections = append(connections, connection)
			}
			thaw()
			for _, connection := range connections {
				_ = connection.SetDeadline(time.Now().Add(lab.Patience))
				if answer, err := io.ReadAll(connection); err != nil || len(answer) > 0 {
					t.Fatalf("an abandoned request was not dropped: got %q, %v", answer, err)
				}
			}
			lab.Target("http://ann:sesame@" + exporter.Address + "/metrics").Scrape(t)
		})
	})
}
