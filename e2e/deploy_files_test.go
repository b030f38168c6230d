package e2e

// What an installation holds besides the binary and its unit.

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// expectSharedFiles checks the rules, the dashboard, the scrape configuration and the manual below a prefix.
func expectSharedFiles(t *testing.T, prefix string) {
	t.Helper()
	data, manual := prefix+"/share/container_exporter", prefix+"/share/doc/container-exporter"
	for _, file := range []string{"prometheus/prometheus.yml", "prometheus/rules.yml", "grafana/dashboard.json", "systemd/user-sockets.conf"} {
		lab.Command(t, "cmp", lab.Repo("deploy", file), filepath.Join(data, filepath.Base(file)))
	}
	if report := lab.Command(t, "promtool", "check", "config", data+"/prometheus.yml"); !strings.Contains(report, data+"/rules.yml") {
		t.Errorf("promtool did not read the installed rules:\n%s", report)
	}
	expectManual(t, manual)
	if odd := lab.Command(t, "find", data, manual, "-type", "f", "!", "-perm", "644", "-o", "-type", "d", "!", "-perm", "755"); odd != "" {
		t.Errorf("these have another mode than 644 or 755:\n%s", odd)
	}
}

// relativeLink matches a Markdown link that has a path and no scheme.
var relativeLink = regexp.MustCompile(`\]\(([^):#]+)[)#]`)

// expectManual checks that a folder has every page, and every file that a page links to.
func expectManual(t *testing.T, dir string) {
	t.Helper()
	pages, err := filepath.Glob(lab.Repo("docs/*.md"))
	noError(t, err)
	for _, source := range append(pages, lab.Repo("README.md")) {
		page := strings.TrimPrefix(source, lab.Repo()+"/")
		text, err := os.ReadFile(filepath.Join(dir, page))
		noError(t, err)
		for _, link := range relativeLink.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(dir, filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s, which is not installed: add it to release.mk and .promu.yml", page, link[1])
			}
		}
	}
}

type ruleGroups struct {
	Groups []struct{ Name string }
}

// expectRulesLoaded runs Prometheus on an installed configuration as it is.
func expectRulesLoaded(t *testing.T, config string) {
	t.Helper()
	answer, err := lab.Get(lab.StartPrometheus(t, config).URL + "/api/v1/rules")
	noError(t, err)
	loaded := decodeShipped[struct{ Data ruleGroups }](t, answer).Data.Groups
	shipped := decodeShipped[ruleGroups](t, shippedFile(t, "deploy/prometheus/rules.yml")).Groups
	if len(shipped) == 0 {
		t.Fatal("rules.yml has no group")
	}
	for _, group := range shipped {
		if !slices.Contains(loaded, group) {
			t.Errorf("Prometheus has not loaded the group %s", group.Name)
		}
	}
}
