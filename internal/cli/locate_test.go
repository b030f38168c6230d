package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"container_exporter/internal/cli/config"
	"container_exporter/relabel"
)

func TestLocate(t *testing.T) {
	withTLS := filepath.Join(t.TempDir(), "web.yml")
	if err := os.WriteFile(withTLS, []byte("tls_server_config: {cert_file: crt, key_file: key}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"node7:9338":                              "http://node7:9338",
		"https://node7/metrics":                   "https://node7",
		"http://[::1]:1/cadvisor/#sort=cpu":       "http://[::1]:1/cadvisor",
		"node7:1/a/metrics/cadvisor":              "http://node7:1/a",
		"-port 9338 -url_base_prefix /a":          "http://127.0.0.1:9338/a",
		"--web.listen-address=[::]:1":             "http://127.0.0.1:1",
		"--web.listen-address=vsock://:1,[::1]:2": "http://[::1]:2",
		"--web.config.file=" + withTLS:            "https://127.0.0.1:8080",

		"ftp://node7":                        "the URL is malformed",
		"http://ann:sesame@node7:port":       "the URL is malformed",
		"--web.listen-address=vsock://:1":    "the exporter listens on no TCP address",
		"--web.config.file=" + withTLS + "x": "cannot tell whether the exporter uses TLS",
	} {
		settings, err := config.Parse(strings.Fields("status "+args), relabel.NewRegistry(), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		base, err := locate(settings)
		if err == nil && base.String() != want || err != nil && (!strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "sesame")) {
			t.Errorf("%s: got %v, %v; want %s", args, base, err, want)
		}
	}
}
