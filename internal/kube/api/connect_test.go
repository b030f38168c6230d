package api

import (
	"encoding/binary"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

const (
	server         = "https://cluster.example.test:6443"
	yamlKubeconfig = `apiVersion: v1
kind: Config
current-context: a
clusters: [{name: a, cluster: {server: "` + server + `"}}]
contexts: [{name: a, context: {cluster: a}}]
`
	jsonKubeconfig = `{"current-context": "a", "clusters": [{"name": "a", "cluster": {"server": "` + server + `"}}],
"contexts": [{"name": "a", "context": {"cluster": "a"}}]}`
)

// emptyHome hides the real credentials, and returns a function that writes a file in their place.
func emptyHome(t *testing.T) func(name, content string) string {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", filepath.Join(home, "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	return func(name, content string) string {
		path := filepath.Join(home, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
}

func TestKubeconfigsAsPeopleSaveThem(t *testing.T) {
	write := emptyHome(t)
	windows := "\ufeff" + strings.ReplaceAll(yamlKubeconfig, "\n", "\r\n")
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", os.Getenv("KUBECONFIG")+":"+write("plain", yamlKubeconfig))
	for _, path := range []string{"", "~/plain", write("bom", windows), write("utf16", string(wide)), write("json", "\ufeff"+jsonKubeconfig)} {
		client, err := NewClient(Credentials{Kubeconfig: path}, slog.New(slog.DiscardHandler))
		if err != nil || client.Server() != server {
			t.Errorf("%q: %v, %v", path, client, err)
		}
	}
}

func TestUnusableCredentialsNameTheCause(t *testing.T) {
	write := emptyHome(t)
	for want, credentials := range map[string]Credentials{
		"give --kubeconfig or set KUBECONFIG": {},
		"works only in a pod":                 {InCluster: true},
		"exclude each other":                  {InCluster: true, Kubeconfig: write("good", yamlKubeconfig)},
		"no such file":                        {Kubeconfig: "~/absent"},
		"is a directory":                      {Kubeconfig: t.TempDir()},
		"no current-context":                  {Kubeconfig: write("empty", "")},
		"yaml":                                {Kubeconfig: write("broken", "a: [\n")},
		"context was not found":               {Kubeconfig: write("stray", strings.Replace(yamlKubeconfig, "context: a", "context: b", 1))},
	} {
		_, err := NewClient(credentials, slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%+v: got %v, want one line with %q", credentials, err, want)
		}
	}
}

func TestParseNodeName(t *testing.T) {
	if name, err := ParseNodeName(" Node01.example.test\r\n"); name != "node01.example.test" || err != nil {
		t.Errorf("got %q, %v", name, err)
	}
	for _, typed := range []string{"", "$(NODE_NAME)", "node/a", "..", "a,b"} {
		if _, err := ParseNodeName(typed); err == nil || !strings.Contains(err.Error(), "--node-name") {
			t.Errorf("%q: %v", typed, err)
		}
	}
}
