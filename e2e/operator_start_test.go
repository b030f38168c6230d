//go:build bench

package e2e

// The Operator runs as a process. The lab has no image for its pods, so this does the part of their
// volumes and of the config reloader.

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"container_exporter/e2e/lab"
)

const monitoringNamespace = "--namespace=monitoring"

func startOperator(t *testing.T) {
	t.Helper()
	lab.Kubectl(t, "create", "--filename", lab.Given(t, "OPERATOR_CRDS"))
	lab.Kubectl(t, "wait", "customresourcedefinitions", "--all", "--for=condition=Established", "--timeout="+lab.Patience.String())
	lab.Start(t, lab.Given(t, "OPERATOR"), "--web.listen-address="+lab.FreeAddress(t))
}

// useGivenPrometheus replaces the lab's, which is older than any that the Operator supports.
func useGivenPrometheus(t *testing.T) {
	t.Helper()
	bin := t.TempDir()
	noError(t, os.Symlink(lab.Given(t, "PROMETHEUS"), bin+"/prometheus"))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
}

// managedPrometheus is the name of a Prometheus object. It selects the objects that have its label.
type managedPrometheus string

// createManagedPrometheus takes further fields of the spec, in YAML's flow style.
func createManagedPrometheus(t *testing.T, spec string) managedPrometheus {
	t.Helper()
	p := managedPrometheus(path.Base(t.Name()))
	lab.KubectlApply(t, fmt.Sprintf(`
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: %[1]s, namespace: monitoring}
spec: {
  version: v%[2]s, replicas: 0, serviceAccountName: prometheus-k8s, scrapeInterval: 5s, evaluationInterval: 1s,
  serviceMonitorNamespaceSelector: {}, serviceMonitorSelector: {matchLabels: {prometheus: %[1]s}},
  ruleNamespaceSelector: {}, ruleSelector: {matchLabels: {prometheus: %[1]s}},
  %[3]s}
`, p, prometheusVersion(t), spec))
	t.Cleanup(func() { lab.Kubectl(t, "delete", "prometheus", string(p), monitoringNamespace) })
	lab.Kubectl(t, "wait", "statefulset/"+p.object(""), monitoringNamespace, "--for=create", "--timeout="+lab.Patience.String())
	return p
}

// prometheusVersion decides which fields the Operator writes.
func prometheusVersion(t *testing.T) string {
	t.Helper()
	banner := lab.Command(t, "prometheus", "--version")
	match := regexp.MustCompile(`^prometheus, version (\S+)`).FindStringSubmatch(banner)
	if match == nil {
		t.Fatalf("this Prometheus does not tell its version: %s", banner)
	}
	return match[1]
}

// object names one that the Operator makes for this Prometheus.
func (p managedPrometheus) object(suffix string) string { return "prometheus-" + string(p) + suffix }

func (p managedPrometheus) secret(t *testing.T, suffix string) map[string][]byte {
	t.Helper()
	object := lab.Kubectl(t, "get", "secret", p.object(suffix), monitoringNamespace, "--output=json")
	return decodeShipped[struct{ Data map[string][]byte }](t, object).Data
}

func (p managedPrometheus) certificates(t *testing.T) map[string][]byte {
	t.Helper()
	return p.secret(t, "-tls-assets-0")
}

func (p managedPrometheus) ruleFiles(t *testing.T) map[string]string {
	t.Helper()
	object := lab.Kubectl(t, "get", "configmap", p.object("-rulefiles-0"), monitoringNamespace, "--output=json")
	return decodeShipped[struct{ Data map[string]string }](t, object).Data
}

func (p managedPrometheus) config(t *testing.T) string {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(p.secret(t, "")["prometheus.yaml.gz"]))
	noError(t, err)
	text, err := io.ReadAll(reader)
	noError(t, err)
	return strings.NewReplacer("$(SHARD)", "0", "$(POD_NAME)", p.object("-0")).Replace(string(text))
}

type generatedJob struct {
	Name            string `json:"job_name"`
	BearerTokenFile string `json:"bearer_token_file"`
	ScrapeTimeout   string `json:"scrape_timeout"`
	SampleLimit     int    `json:"sample_limit"`
}

func (p managedPrometheus) jobs(t *testing.T) []generatedJob {
	t.Helper()
	type config struct {
		Jobs []generatedJob `json:"scrape_configs"`
	}
	return decodeShipped[config](t, p.config(t)).Jobs
}

// checkGenerated tells whether the Operator has taken both ServiceMonitors and the rules.
func (p managedPrometheus) checkGenerated(t *testing.T) error {
	t.Helper()
	if jobs := p.jobs(t); len(jobs) != 2 {
		return fmt.Errorf("want 2 jobs, got %+v", jobs)
	}
	if len(p.ruleFiles(t)) == 0 {
		return errors.New("there are no rules")
	}
	if strings.Contains(p.config(t), "/certs/") && len(p.certificates(t)) == 0 {
		return errors.New("there are no certificates")
	}
	return nil
}

// start runs Prometheus on what the Operator generates.
func (p managedPrometheus) start(t *testing.T) *lab.Prometheus {
	t.Helper()
	lab.Eventually(t, func() error { return p.checkGenerated(t) })

	// The configuration names files in this folder. Only the sandbox sees the mount.
	const root = "/etc/prometheus"
	noError(t, syscall.Mount("tmpfs", root, "tmpfs", 0, ""))
	t.Cleanup(func() { noError(t, syscall.Unmount(root, syscall.MNT_DETACH)) })
	writeVolume(t, root+"/rules/"+p.object("-rulefiles-0"), p.ruleFiles(t))
	writeVolume(t, root+"/certs", p.certificates(t))
	return lab.StartPrometheus(t, lab.WriteFile(t, "prometheus.yml", p.config(t)))
}

func writeVolume[Content string | []byte](t *testing.T, dir string, files map[string]Content) {
	t.Helper()
	noError(t, os.MkdirAll(dir, 0o755))
	for name, content := range files {
		noError(t, os.WriteFile(path.Join(dir, name), []byte(content), 0o644))
	}
}
