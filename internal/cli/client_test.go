package cli

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"container_exporter/internal/cli/config"
)

func TestFilesAsEditorsSaveThem(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		_, _ = io.WriteString(w, password)
	}))
	defer server.Close()
	save := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	settings := &config.Config{Client: config.Client{
		URL: server.URL, Username: "ann", PasswordFile: save("sésame\n"),
		CAFile: save(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
	}}
	if got, err := getRoute(t.Context(), settings, "/"); err != nil || string(got) != "sésame" {
		t.Errorf("the server got the password %q; %v", got, err)
	}
	settings.Client.CAFile = save("no certificate")
	if _, err := getRoute(t.Context(), settings, "/"); err == nil || !strings.Contains(err.Error(), settings.Client.CAFile) {
		t.Errorf("got %v, want the file's name", err)
	}
}
