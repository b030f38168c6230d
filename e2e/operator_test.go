//go:build bench

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

const (
	denyFiles    = "arbitraryFSAccessThroughSMs: {deny: true}"
	podTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

func TestRealOperator(t *testing.T) {
	lab.Run(t, lab.Node{Cluster: true, Needs: []string{"helm", "prometheus", "prometheus-kubernetes"}}, func(t *testing.T) {
		t.Setenv("HOME", t.TempDir())
		importProgram(t, shippedImageName+":"+shippedVersion(t), lab.Binary(t), "bin/container_exporter")
		lab.KubectlApply(t, shippedFile(t, "deploy/kubernetes/namespace.yaml"))
		lab.KubectlApply(t, kustomizationPods)
		token := actAsPrometheusPod(t)
		useGivenPrometheus(t)
		lab.Kubectl(t, "create", "secret", "generic", "own-token", shippedNamespace, "--from-literal=token="+token)
		startOperator(t)

		// Each name is that of a Prometheus object too.
		for _, way := range []struct{ name, spec, values, tokenFile string }{
			{name: "default", tokenFile: podTokenFile},
			{name: "endpoint-slices", spec: "serviceDiscoveryRole: EndpointSlice", tokenFile: podTokenFile},
			{name: "token-secret", values: "tokenSecret: {create: true}"},
			{name: "token-secret-with-files-denied", spec: denyFiles, values: "tokenSecret: {create: true}"},
			{name: "authorization", spec: denyFiles, values: "authorization: {credentials: {name: own-token, key: token}}"},
			{name: "scrape-class", spec: denyFiles + ", scrapeClasses: [{name: nodes, authorization: {credentialsFile: " + podTokenFile + "}}]", values: "scrapeClass: nodes"},
			{name: "scrape-class-with-token-secret", spec: "scrapeClasses: [{name: plain}]", values: "scrapeClass: plain, tokenSecret: {create: true}"},
			{name: "default-scrape-class", spec: "scrapeClasses: [{name: all, default: true, authorization: {credentialsFile: " + podTokenFile + "}}]", values: `bearerTokenFile: ""`},
		} {
			t.Run(way.name, func(t *testing.T) {
				p := createManagedPrometheus(t, way.spec)
				installChartFor(t, p, "serviceMonitor: {"+way.values+"}")
				expectScrapesAndRules(t, p.start(t))
				for _, job := range p.jobs(t) {
					if job.BearerTokenFile != way.tokenFile {
						t.Errorf("%s has the bearer_token_file %q, want %q", job.Name, job.BearerTokenFile, way.tokenFile)
					}
				}
			})
		}
		t.Run("default-with-files-denied", testOperatorRefusesFile)
		t.Run("relabelings-and-limits", testOperatorRelabelings)
		t.Run("rules", testOperatorRules)
		t.Run("own-certificate", testOperatorOwnCertificate)
		t.Run("kustomization", testOperatorKustomization)
	})
}

// installChartFor comes after the Prometheus, as in a cluster that already has one.
func installChartFor(t *testing.T, p managedPrometheus, values string) {
	t.Helper()
	helm(t, "upgrade", "--install", withComponents, "--values="+lab.WriteFile(t, "values.yaml", values),
		"--set=serviceMonitor.labels.prometheus="+string(p), "--set=rules.labels.prometheus="+string(p),
		"--wait", "--timeout="+lab.Patience.String())
}

func expectScrapesAndRules(t *testing.T, prometheus *lab.Prometheus) {
	t.Helper()
	prometheus.Await(t, "count(up == 1) == 2 unless count(up == 0)")
	testKubernetesLabels(t, prometheus)
	lab.Eventually(t, func() error { return checkRulesHealthy(t, prometheus) })
}

func testOperatorRefusesFile(t *testing.T) {
	p := createManagedPrometheus(t, denyFiles)
	installChartFor(t, p, "{}")
	lab.Eventually(t, func() error {
		events := lab.Kubectl(t, "get", "events", shippedNamespace, "--field-selector=involvedObject.kind=ServiceMonitor")
		if !strings.Contains(events, "bearer token file") {
			return fmt.Errorf("no event names the file:\n%s", events)
		}
		return nil
	})
	if jobs := p.jobs(t); len(jobs) > 0 {
		t.Errorf("want no job, got %+v", jobs)
	}
}

func testOperatorRelabelings(t *testing.T) {
	p := createManagedPrometheus(t, "")
	installChartFor(t, p, `serviceMonitor:
  scrapeTimeout: 4s
  sampleLimit: 50000
  relabelings: [{sourceLabels: [instance], targetLabel: origin, replacement: at-$1}]
  metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: container_exporter_build_info|container_memory_rss}]`)
	prometheus := p.start(t)
	expectScrapesAndRules(t, prometheus)
	if got := prometheus.Query(t, "up").LabelValues("origin"); !slices.Equal(got, []string{"at-node01", "at-unscheduled-pods"}) {
		t.Errorf("the targets have the origins %v", got)
	}
	if kept := prometheus.Query(t, "container_exporter_build_info or container_memory_rss"); len(kept) > 0 {
		t.Errorf("these were not dropped:\n%v", kept)
	}
	for _, job := range p.jobs(t) {
		if job.ScrapeTimeout != "4s" || job.SampleLimit != 50000 {
			t.Errorf("the limits did not reach %+v", job)
		}
	}
}

type loadedRule struct {
	Name, Type, Health string
	Labels             map[string]string
}

func loadedRules(t *testing.T, prometheus *lab.Prometheus) (rules []loadedRule) {
	t.Helper()
	body, err := lab.Get(prometheus.URL + "/api/v1/rules")
	noError(t, err)
	type answer struct {
		Data struct {
			Groups []struct{ Rules []loadedRule }
		}
	}
	for _, group := range decodeShipped[answer](t, body).Data.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

func testOperatorRules(t *testing.T) {
	p := createManagedPrometheus(t, "")
	// The last two are a whole group.
	installChartFor(t, p, `rules:
  disabled: {ContainerOOMKilled: true, CountedResourceExhausted: true, CountedResourceOvercommitted: true}
  additionalRuleLabels: {team: platform}`)
	prometheus := p.start(t)
	prometheus.Await(t, `ALERTS{alertname="PodUnschedulable", pod="huge", severity="warning", team="platform"}`)
	var rules []loadedRule
	lab.Eventually(t, func() error {
		rules = loadedRules(t, prometheus)
		if i := slices.IndexFunc(rules, func(rule loadedRule) bool { return rule.Health != "ok" }); i >= 0 {
			return fmt.Errorf("%+v is not healthy", rules[i])
		}
		return nil
	})
	if want := strings.Count(shippedFile(t, "deploy/prometheus/rules.yml"), " expr: ") - 3; len(rules) != want {
		t.Errorf("%d rules are loaded, want %d", len(rules), want)
	}
	for _, rule := range rules {
		if rule.Name == "ContainerOOMKilled" || strings.HasPrefix(rule.Name, "CountedResource") {
			t.Errorf("%s is loaded", rule.Name)
		}
		if rule.Type == "alerting" && rule.Labels["team"] != "platform" {
			t.Errorf("%s has the labels %v", rule.Name, rule.Labels)
		}
	}
}

func testOperatorOwnCertificate(t *testing.T) {
	dir := t.TempDir()
	lab.Command(t, "openssl", "req", "-x509", "-newkey=ed25519", "-nodes", "-subj=/CN=test", "-keyout", dir+"/tls.key", "-out", dir+"/tls.crt",
		"-addext", "subjectAltName=DNS:container-exporter.container-exporter.svc")
	lab.Kubectl(t, "create", "secret", "generic", "own", shippedNamespace, "--from-file="+dir, "--from-file=ca.crt="+dir+"/tls.crt")
	p := createManagedPrometheus(t, "")
	installChartFor(t, p, "tls: {secretName: own}")
	expectScrapesAndRules(t, p.start(t))
	if config := p.config(t); strings.Contains(config, "insecure_skip_verify: true") {
		t.Errorf("the certificate is not verified:\n%s", config)
	}
}

func testOperatorKustomization(t *testing.T) {
	lab.Command(t, "helm", "uninstall", "container-exporter", shippedNamespace, "--ignore-not-found", "--cascade=foreground", "--wait")
	p := createManagedPrometheus(t, "")
	applyShippedManifests(t)
	apply := []string{"apply", "--validate=strict", "--kustomize", lab.Repo("deploy/kubernetes/components/prometheus-operator")}
	lab.Kubectl(t, apply...)
	// A default of the real CRDs that the manifests do not spell out would show here.
	for line := range strings.Lines(lab.Kubectl(t, apply...)) {
		if !strings.HasSuffix(strings.TrimSpace(line), " unchanged") {
			t.Errorf("a second apply says: %s", line)
		}
	}
	lab.Kubectl(t, "label", "servicemonitors,prometheusrules", "--all", shippedNamespace, "prometheus="+string(p))
	expectScrapesAndRules(t, p.start(t))
}
