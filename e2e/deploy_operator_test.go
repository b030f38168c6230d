package e2e

// The real Prometheus Operator is in `make test-operator`. For CI, this does its part for the fields
// that the shipped objects use, so that a real Prometheus can try them.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"container_exporter/e2e/lab"
)

type operatorObject struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Spec     json.RawMessage
}

type serviceMonitorSpec struct {
	Selector  struct{ MatchLabels map[string]string }
	Endpoints []struct {
		Port, Path, Scheme, BearerTokenFile string
		TLSConfig                           struct {
			InsecureSkipVerify bool
			ServerName         string
			CA                 struct{ Secret struct{ Name, Key string } }
		}
		Relabelings, MetricRelabelings json.RawMessage
	}
}

// operatorRelabelings are the target labels that the Operator sets before a monitor's own.
const operatorRelabelings = `
  - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
  - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
  - {source_labels: [__meta_kubernetes_pod_container_name], target_label: container}
  - {source_labels: [__meta_kubernetes_service_name], target_label: service}
  - {source_labels: [__meta_kubernetes_service_name], target_label: job}
  - {source_labels: [__meta_kubernetes_endpoint_port_name], target_label: endpoint}`

// configOfOperator writes Prometheus' configuration for the ServiceMonitors and the
// PrometheusRule among the manifests, and returns its path. No alert waits for more than 2 s.
func configOfOperator(t *testing.T, manifests string) string {
	t.Helper()
	var rules, jobs string
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		switch object := decodeShipped[operatorObject](t, document); object.Kind {
		case "PrometheusRule":
			rules = lab.WriteFile(t, "rules.yml", regexp.MustCompile(`"for":"\w+"`).ReplaceAllString(string(object.Spec), `"for":"2s"`))
		case "ServiceMonitor":
			jobs += jobOfServiceMonitor(t, object)
		}
	}
	return lab.WriteFile(t, "prometheus.yml",
		"global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: ["+rules+"]\nscrape_configs:"+jobs)
}

func jobOfServiceMonitor(t *testing.T, monitor operatorObject) string {
	t.Helper()
	var spec serviceMonitorSpec
	if err := yaml.UnmarshalStrict(monitor.Spec, &spec); err != nil || len(spec.Endpoints) != 1 {
		t.Fatalf("the ServiceMonitor %s is more than this test can translate: %v", monitor.Metadata.Name, err)
	}
	endpoint := spec.Endpoints[0]
	var authority string
	if secret := endpoint.TLSConfig.CA.Secret; secret.Name != "" {
		authority = lab.WriteFile(t, "ca.crt", lab.Kubectl(t, "get", "secret", secret.Name, "--namespace", monitor.Metadata.Namespace,
			fmt.Sprintf("--output=go-template={{index .data %q | base64decode}}", secret.Key)))
	}
	job := fmt.Sprintf(`
- job_name: %s
  metrics_path: %s
  scheme: %s
  bearer_token_file: %s
  tls_config: {insecure_skip_verify: %t, server_name: %q, ca_file: %q}
  kubernetes_sd_configs: [{role: endpoints, namespaces: {names: [%s]}}]
  metric_relabel_configs: [%s]
  relabel_configs:`, monitor.Metadata.Name, cmp.Or(endpoint.Path, "/metrics"), endpoint.Scheme, endpoint.BearerTokenFile,
		endpoint.TLSConfig.InsecureSkipVerify, endpoint.TLSConfig.ServerName, authority, monitor.Metadata.Namespace, relabelConfigsOf(endpoint.MetricRelabelings))
	const keep = "\n  - {action: keep, source_labels: [__meta_kubernetes_%s], regex: %s}"
	job += fmt.Sprintf(keep, "endpoint_port_name", endpoint.Port)
	for label, value := range spec.Selector.MatchLabels {
		job += fmt.Sprintf(keep, "service_label_"+regexp.MustCompile(`\W`).ReplaceAllString(label, "_"), value)
	}
	return job + operatorRelabelings + "\n  - " + strings.ReplaceAll(relabelConfigsOf(endpoint.Relabelings), "},{", "}\n  - {")
}

// relabelConfigsOf returns the items of a list of relabelings, in Prometheus' spelling.
func relabelConfigsOf(list json.RawMessage) string {
	return strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(strings.Trim(string(list), "[]"))
}
