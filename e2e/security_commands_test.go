package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"container_exporter/e2e/lab"
)

// pluginKubeconfig writes a kubeconfig whose credential plugin makes a file where only root may.
func pluginKubeconfig(t *testing.T, name string) (kubeconfig string, ranAsRoot func() bool) {
	kubeconfig, marker := "/run/"+name+".kubeconfig", t.TempDir()+"/ran"
	text := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": "https://%s"}}],
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"users": [{"name": "u", "user": {"exec": {"apiVersion": "client.authentication.k8s.io/v1",
			"interactiveMode": "Never", "command": "/bin/touch", "args": [%q]}}}]}`, lab.FreeAddress(t), marker)
	if err := os.WriteFile(kubeconfig, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return kubeconfig, func() bool { return os.Remove(marker) == nil }
}

func TestCommandsTrustOnlyRootAndTheirOwnUser(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		doctor := []string{"doctor"}
		password := []string{"status", "--username=ann", "--password-file", lab.WriteFile(t, "password", "sesame")}

		t.Run("doctor runs the credential plugin of root's exporter", func(t *testing.T) {
			kubeconfig, ranAsRoot := pluginKubeconfig(t, "root")
			exporter := lab.StartExporter(t, "--kubeconfig="+kubeconfig, "--node-name=node01")
			exporter.Signal(t, syscall.SIGSTOP) // It would run the plugin too.
			defer exporter.Signal(t, syscall.SIGCONT)
			ranAsRoot()
			expectExit(t, 1, doctor, "its flags are used here")
			if !ranAsRoot() {
				t.Error("the plugin did not run, so the cases below prove nothing")
			}
		})

		t.Run("and not that of another user's", func(t *testing.T) {
			kubeconfig, ranAsRoot := pluginKubeconfig(t, "nobody")
			address := lab.FreeAddress(t)
			lab.StartExporterCmd(t, address, exporterAsNobody(t, "--web.listen-address="+address, "--kubeconfig="+kubeconfig, "--node-name=node01"))
			expectExit(t, 1, doctor, "belongs to uid 65534")
			if ranAsRoot() {
				t.Error("the plugin ran as root")
			}
			expectExit(t, 1, []string{"healthcheck"}, "belongs to uid 65534")
			expectCmdExit(t, 0, exporterAsNobody(t, "healthcheck"))
		})

		t.Run("nor that of another program of root's under the exporter's name", func(t *testing.T) {
			// It stands for sudo, which any user can start through such a link.
			kubeconfig, ranAsRoot := pluginKubeconfig(t, "namesake")
			dir := t.TempDir()
			lab.Command(t, "ln", "-s", "/bin/sh", dir+"/container_exporter")
			lab.Command(t, "mkfifo", dir+"/serve") // The shell waits to read this script.
			address := lab.FreeAddress(t)
			namesake := exec.Command(dir+"/container_exporter", "serve", "--kubeconfig="+kubeconfig, "--node-name=node01", "--web.listen-address="+address)
			namesake.Dir = dir
			lab.StartCmd(t, namesake)
			if said := expectExit(t, 1, doctor); ranAsRoot() || strings.Contains(said, "its flags are used") {
				t.Errorf("its flags were used:\n%s", said)
			}

			// Another user cannot see the executable, and must not take a third user's server for root's.
			lab.Start(t, "setpriv", "--reuid=1234", "busybox", "httpd", "-f", "-p", address, "-h", "/run")
			lab.Eventually(t, func() error {
				_, err := lab.Get("http://" + address + "/namesake.kubeconfig")
				return err
			})
			expectCmdExit(t, 1, exporterAsNobody(t, "healthcheck"), "belongs to uid 1234")
		})

		t.Run("a password does not go to another user who holds the usual port", func(t *testing.T) {
			heard := lab.StartCmd(t, asNobody(exec.Command("busybox", "nc", "-ll", "-p", "8080", "-e", "sh", "-c",
				`while read -r line && [ ${#line} -gt 1 ]; do echo "$line" >&2; done; printf 'HTTP/1.0 401 Unauthorized\r\n\r\n'`)))
			lab.Eventually(t, func() error {
				if _, err := lab.Get("http://127.0.0.1:8080/probe"); !strings.Contains(heard.Log(), "GET /probe") {
					return fmt.Errorf("the server has not heard a request: %w", err)
				}
				return nil
			})
			for _, args := range [][]string{
				password, append(password, "127.0.0.1:8080"), append(password, "--web.listen-address=:8080"),
				append(password, "https://127.0.0.1:8080", "--tls.insecure-skip-verify"), {"status", "ann:sesame@127.0.0.1:8080"},
			} {
				expectExit(t, 2, args, "password or token was not sent", "uid 65534", "--tls.ca-file")
			}
			if strings.Contains(heard.Log(), "Authorization") {
				t.Errorf("the server heard:\n%s", heard.Log())
			}
		})

		t.Run("nor after a redirect", func(t *testing.T) {
			var reached atomic.Bool
			elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
			defer elsewhere.Close()
			redirecting := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
			defer redirecting.Close()
			expectExit(t, 2, append(password, redirecting.URL), "302")
			if reached.Load() {
				t.Error("the redirect was followed")
			}
		})
	})
}
