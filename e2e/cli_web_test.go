package e2e

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"container_exporter/e2e/lab"
)

var everyRoute = []string{"/", "/metrics", "/metrics/cadvisor", "/healthz", "/status"}

// statusOf returns 0 if there is no answer.
func statusOf(client *http.Client, url string) int {
	response, err := client.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0
	}
	return response.StatusCode
}

func hashOf(t *testing.T, password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	return string(hash)
}

func TestTLSAndBasicAuth(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"openssl"}}, func(t *testing.T) {
		directory := t.TempDir()
		certificate, key := filepath.Join(directory, "crt"), filepath.Join(directory, "key")
		lab.Command(t, "openssl", "req", "-x509", "-newkey=ed25519", "-nodes", "-subj=/CN=exporter",
			"-addext=subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
		// The exporter is given a relative path, to a file as Notepad saves it.
		start := func(t *testing.T, config string) *lab.Exporter {
			config = "\ufeff" + strings.ReplaceAll("tls_server_config:\n  cert_file: crt\n  key_file: key\n"+config, "\n", "\r\n")
			if err := os.WriteFile(filepath.Join(directory, "web.yml"), []byte(config), 0o600); err != nil {
				t.Fatal(err)
			}
			address := lab.FreeAddress(t)
			cmd := exec.Command(lab.Binary(t), "--web.listen-address", address, "--web.config.file=web.yml")
			cmd.Dir = directory
			return lab.StartExporterCmd(t, address, cmd)
		}
		client := &http.Client{Timeout: lab.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

		t.Run("password", func(t *testing.T) {
			address := start(t, "basic_auth_users:\n  ann: "+hashOf(t, "sesame")+"\n").Address
			for _, route := range append(slices.Clone(everyRoute), "/absent") {
				admitted := http.StatusOK
				if route == "/absent" {
					admitted = http.StatusNotFound
				}
				for prefix, want := range map[string][]int{
					"https://ann:sesame@": {admitted},
					"https://":            {http.StatusUnauthorized},
					"https://ann:wrong@":  {http.StatusUnauthorized},
					"https://bob:sesame@": {http.StatusUnauthorized},
					"http://ann:sesame@":  {http.StatusBadRequest, 0}, // The server may hang up first.
				} {
					if got := statusOf(client, prefix+address+route); !slices.Contains(want, got) {
						t.Errorf("%s…%s: got %d, want %d", prefix, route, got, want)
					}
				}
			}

			credentials := []string{"status", "--username=ann", "--password-file", lab.WriteFile(t, "password", "\ufeffsesame\r\n")}
			expectExit(t, 0, []string{"healthcheck"})
			expectExit(t, 2, []string{"status"}, "--password-file")
			expectExit(t, 0, credentials, "0 unwell")
			expectExit(t, 2, append(credentials, "https://"+address), "--tls.ca-file")
			expectExit(t, 0, append(credentials, "https://"+address, "--tls.ca-file", certificate), "0 unwell")
			expectExit(t, 0, []string{"status", "https://ann:sesame@" + address + "/metrics", "--tls.insecure-skip-verify"}, "0 unwell")
			if said := expectExit(t, 2, []string{"status", "https://ann:sesame@" + address}); strings.Contains(said, "sesame") {
				t.Error("an error shows the password")
			}
		})

		for _, version := range []string{"TLS12", "TLS13"} {
			t.Run("client certificate under "+version, func(t *testing.T) {
				exporter := start(t, "  client_ca_file: crt\n  client_auth_type: RequireAndVerifyClientCert\n  max_version: "+version+"\n")
				for _, route := range everyRoute {
					if got := statusOf(client, "https://"+exporter.Address+route); got != 0 {
						t.Errorf("%s answered %d without a certificate", route, got)
					}
				}
				expectExit(t, 0, []string{"healthcheck"})
				expectExit(t, 2, []string{"status"}, "--tls.cert-file")
				expectExit(t, 0, []string{"status", "--tls.cert-file", certificate, "--tls.key-file", key}, "0 unwell")
				if strings.Contains(exporter.Log(), "provide a certificate") {
					t.Error("health checks are logged")
				}
			})
		}

		t.Run("a guard outlasts damage to the file", func(t *testing.T) {
			pair, err := tls.LoadX509KeyPair(certificate, key)
			if err != nil {
				t.Fatal(err)
			}
			certified := &http.Client{Timeout: lab.Patience, Transport: &http.Transport{
				TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{pair}},
			}}
			const server = "tls_server_config:\n  cert_file: crt\n  key_file: key\n"
			const clients = "  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: crt\n"
			users := "basic_auth_users:\n  ann: " + hashOf(t, "sesame") + "\n"
			exporter := start(t, clients+users)
			// By renaming, or the exporter could see the file empty in between.
			save := func(config string) {
				noError(t, os.WriteFile(filepath.Join(directory, "new.yml"), []byte(config), 0o600))
				noError(t, os.Rename(filepath.Join(directory, "new.yml"), filepath.Join(directory, "web.yml")))
			}
			withPassword := "https://ann:sesame@" + exporter.Address + "/metrics"
			damages := []string{"", server + clients, server + users}
			for i, damaged := range damages {
				if got := statusOf(certified, withPassword); got != http.StatusOK {
					t.Errorf("got %d from a whole file", got)
				}
				save(damaged)
				if statusOf(certified, "https://"+exporter.Address+"/metrics") == http.StatusOK {
					t.Errorf("%q: served without a password", damaged)
				}
				if statusOf(client, withPassword) == http.StatusOK {
					t.Errorf("%q: served without a certificate", damaged)
				}
				expectLogLines(t, exporter, i+1, "it has lost") // A failed handshake is logged after the client has seen it.
				save(server + clients + users)
			}
			statusOf(certified, withPassword)
			exporter.Stop(t)
			for _, line := range []string{"it has lost", "web configuration is mended, and"} {
				if got := strings.Count(exporter.Log(), line); got != len(damages) {
					t.Errorf("%q is logged %d times, want %d", line, got, len(damages))
				}
			}
		})

		t.Run("a faulty file stops the start", func(t *testing.T) {
			file := lab.WriteFile(t, "web.yml", "basic_auth_users: {ann: sesame}")
			expectExit(t, 1, []string{"--web.listen-address", lab.FreeAddress(t), "--web.config.file", file}, file, "bcrypt")
		})
	})
}

func TestDifficultClients(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"prlimit"}}, func(t *testing.T) {
		const cgroups = 150
		lab.Command(t, "sh", "-c", fmt.Sprintf(`cd /sys/fs/cgroup; test -d memory && set -- memory cpuacct || set -- .
			for tree; do seq -f "$tree/busy-%%g" %d | xargs mkdir; done`, cgroups))
		// With small buffers, which are this node's own, an answer that is not read soon blocks its writer.
		lab.Command(t, "sh", "-c", `for f in /proc/sys/net/ipv4/tcp_[rw]mem; do echo 4096 16384 32768 >$f; done`)
		isWhole := func(metrics lab.Metrics) error {
			if got := len(metrics.Select("container_memory_rss", nil)); got < cgroups {
				return fmt.Errorf("got %d cgroups of %d", got, cgroups)
			}
			return metrics.Check("container_scrape_error", nil, lab.Is(0))
		}
		connect := func(t *testing.T, address string, times int, say string) {
			for range times {
				connection, err := net.Dial("tcp", address)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { connection.Close() })
				_, _ = io.WriteString(connection, say) // It may have been closed already, to make room.
			}
		}
		const refused = "container_exporter_scrapes_refused_total"

		// stall returns once the answer has begun, so each such client has a reading of its own.
		stall := func(t *testing.T, address string) {
			connection, err := net.Dial("tcp", address)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { connection.Close() })
			_ = connection.SetDeadline(time.Now().Add(lab.Patience))
			fmt.Fprint(connection, "GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n")
			if status, err := bufio.NewReader(connection).ReadString('\n'); !strings.Contains(status, "200") {
				t.Fatalf("got %q, %v", status, err)
			}
		}

		t.Run("that stop reading, in every place", func(t *testing.T) {
			exporter := lab.StartExporter(t, "--web.max-requests=2")
			stall(t, exporter.Address)
			stall(t, exporter.Address)
			var metrics lab.Metrics
			lab.Eventually(t, func() (err error) { // It is refused until one of them counts as stuck.
				metrics, err = exporter.TryScrape()
				return err
			})
			if err := isWhole(metrics); err != nil {
				t.Error(err)
			}
			metrics.Expect(t, refused, lab.Labels{"cause": "slow_client"}, lab.Is(1))
			exporter.Stop(t) // The other does not hold up a stop either.
		})

		t.Run("that stop reading, each with a reading", func(t *testing.T) {
			const clients, readings = 8, 4
			exporter := lab.StartExporter(t)
			for range clients {
				stall(t, exporter.Address)
			}
			began := time.Now()
			metrics := exporter.Scrape(t)
			if err := isWhole(metrics); err != nil {
				t.Error(err)
			}
			metrics.Expect(t, "container_last_seen", lab.Labels{"id": "/"}, lab.AtLeast(float64(began.Unix())))
			metrics.Expect(t, refused, lab.Labels{"cause": "slow_client"}, lab.AtLeast(clients+1-readings))
		})

		t.Run("that come many at once", func(t *testing.T) {
			exporter := lab.StartExporter(t, "--web.max-requests=4")
			var clients sync.WaitGroup
			var busy, cutOff atomic.Int32
			for range 100 {
				clients.Go(func() {
					metrics, err := exporter.TryScrape()
					switch {
					case err == nil:
						if err := isWhole(metrics); err != nil {
							t.Error(err)
						}
					case strings.Contains(err.Error(), "503 Service Unavailable"):
						busy.Add(1)
					default:
						cutOff.Add(1)
					}
				})
			}
			clients.Wait()
			// How many are served depends on the machine. Each of the others is counted.
			metrics := exporter.Scrape(t)
			metrics.Expect(t, refused, lab.Labels{"cause": "too_many_requests"}, lab.Is(float64(busy.Load())))
			metrics.Expect(t, refused, lab.Labels{"cause": "slow_client"}, lab.AtLeast(float64(cutOff.Load())))
		})

		t.Run("that say nothing, under a low limit on open files", func(t *testing.T) {
			address := lab.FreeAddress(t)
			exporter := lab.StartExporterCmd(t, address, exec.Command("prlimit", "--nofile=64", lab.Binary(t), "--web.listen-address", address))
			for range 3 {
				connect(t, address, 100, "")
				metrics := exporter.Scrape(t)
				if err := isWhole(metrics); err != nil {
					t.Error(err)
				}
				metrics.Expect(t, "process_max_fds", nil, lab.Is(64))
				metrics.Expect(t, refused, lab.Labels{"cause": "too_many_connections"}, lab.AtLeast(1))
			}
			if strings.Contains(exporter.Log(), "too many open files") {
				t.Error("it ran out of files")
			}
		})
	})
}
