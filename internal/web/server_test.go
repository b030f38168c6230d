package web

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/text/encoding/unicode"
)

// systemd is a fake of the service manager's notification socket.
type systemd struct{ *net.UnixConn }

func listenAsSystemd(t *testing.T) systemd {
	path := filepath.Join(t.TempDir(), "n")
	connection, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	t.Setenv("NOTIFY_SOCKET", path)
	return systemd{connection}
}

// next returns "" if no message arrives in time.
func (s systemd) next() string {
	_ = s.SetReadDeadline(time.Now().Add(testTimeout))
	message := make([]byte, 100)
	n, _ := s.Read(message)
	return string(message[:max(n, 0)])
}

func occupyPort(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// serveUntilReady returns the server's URL, and a function that stops it.
func serveUntilReady(t *testing.T, manager systemd, file string) (url string, stop func() error) {
	free := occupyPort(t)
	free.Close()
	config := Config{Addresses: []string{free.Addr().String()}, TelemetryPath: "/metrics", File: file}
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- Serve(ctx, config, fakeNode(writeOneSeries), prometheus.NewRegistry(), silent) }()
	stop = func() error {
		cancel()
		return <-stopped
	}
	if got := manager.next(); got != "READY=1" {
		t.Fatalf("systemd was told %q; Serve: %v", got, stop())
	}
	return "http://" + config.Addresses[0], stop
}

func TestReadyOnceListeningAndCleanStop(t *testing.T) {
	manager := listenAsSystemd(t)
	url, stop := serveUntilReady(t, manager, "")
	if got := ask(t, "GET", url+"/healthz", nil); got.status != 200 {
		t.Errorf("got %d at the first try", got.status)
	}
	if err := stop(); err != nil {
		t.Error(err)
	}
	if got := manager.next(); got != "STOPPING=1" {
		t.Errorf("systemd was told %q", got)
	}
}

func TestNeverReadyIfAPortIsTaken(t *testing.T) {
	manager := listenAsSystemd(t)
	config := Config{Addresses: []string{"127.0.0.1:0", occupyPort(t).Addr().String()}}
	err := Serve(t.Context(), config, fakeNode(writeOneSeries), prometheus.NewRegistry(), silent)
	if err == nil || !strings.Contains(err.Error(), "--web.listen-address") {
		t.Errorf("got %v, want the remedy", err)
	}
	notify("STATUS=over", silent)
	if got := manager.next(); got != "STATUS=over" {
		t.Errorf("systemd was told %q", got)
	}
}

func save(t *testing.T, directory, name, content string) string {
	path := filepath.Join(directory, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func inUTF16(t *testing.T, text string, mark unicode.BOMPolicy) string {
	encoded, err := unicode.UTF16(unicode.LittleEndian, mark).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestConfigFileAsEditorsSaveIt(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	crlf := "basic_auth_users:\r\n  ann: " + string(hash) + "\r\n"
	for name, content := range map[string]string{
		"CRLF":                 crlf,
		"a mark":               "\ufeff" + crlf,
		"a mark and a comment": "\ufeff# Who may scrape\r\n" + crlf,
		"UTF-16":               inUTF16(t, crlf, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			url, stop := serveUntilReady(t, listenAsSystemd(t), save(t, t.TempDir(), "web.yml", content))
			without := ask(t, "GET", url+"/metrics", nil).status
			with := ask(t, "GET", url+"/metrics", map[string][]string{"Authorization": {"Basic YW5uOnNlc2FtZQ=="}}).status
			if err := stop(); err != nil || without != 401 || with != 200 {
				t.Errorf("got %d without the password and %d with it; stop: %v", without, with, err)
			}
		})
	}
}

func TestFaultyConfigFileIsExplained(t *testing.T) {
	directory := t.TempDir()
	save(t, directory, "marked.pem", "\ufeff"+strings.Repeat("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n", 2))
	for content, want := range map[string]string{
		"basic_auth_users:\n  ann: sesame\n":    `the password of "ann" is not a bcrypt hash`,
		"":                                      "it is empty",
		"# Who may scrape\nbasic_auth_users:\n": "it is empty",
		"basic_auth_users: {}\n":                "it is empty",
		withoutGuards + "basic_auth_users:\n#  ann: x\n":     "it is empty",
		"basic_auth_user:\n  ann: x\n":                       "line 1: field basic_auth_user not found",
		"basic_auth_users:\n\tann: x\n":                      "indented with plain spaces",
		"basic_auth_users:\n  ann:\u00a0x\n":                 "plain spaces",
		"tls_server_config:\n  cert_file: absent.pem\n":      "absent.pem: no such file",
		"tls_server_config:\n  client_ca_file: marked.pem\n": "marked.pem is not valid PEM",
		inUTF16(t, "basic_auth_users:\n", unicode.IgnoreBOM): "in UTF-8",
	} {
		_, err := openConfigFile(save(t, directory, "web.yml", content), silent)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

// withoutGuards is a valid web configuration that keeps nobody out.
const withoutGuards = "http_server_config: {http2: false}\n"

func TestTokensNeedTLSInTheConfigFile(t *testing.T) {
	config := Config{Addresses: []string{"127.0.0.1:0"}, File: save(t, t.TempDir(), "web.yml", withoutGuards), Authorizer: tokens{Collector: prometheus.NewRegistry()}}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	err := Serve(stopped, config, fakeNode(writeOneSeries), prometheus.NewRegistry(), silent)
	if err == nil || !strings.Contains(err.Error(), "add tls_server_config") {
		t.Errorf("got %v, want the remedy", err)
	}
}

func TestConfigFileWithoutTLSOrUsersLogsAWarning(t *testing.T) {
	var log strings.Builder
	_, err := openConfigFile(save(t, t.TempDir(), "web.yml", withoutGuards), slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil || !strings.Contains(log.String(), "every route is open") {
		t.Errorf("got %v, and the log %q", err, log.String())
	}
}
