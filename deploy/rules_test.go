package deploy

import (
	"path/filepath"
	"strings"
	"testing"
)

const rulesFile = "prometheus/rules.yml"

func TestEachAlertIsDocumentedAndTestedBothWays(t *testing.T) {
	firing, quiet := testedAlerts(t)
	manual := read(t, "../docs/alerts.md")
	var rules struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations struct{ Description string }
			}
		}
	}
	decode(t, rulesFile, &rules)
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			if rule.Alert == "" { // It records.
				continue
			}
			if rule.Annotations.Description == "" {
				t.Errorf("%s has no description", rule.Alert)
			}
			if !firing[rule.Alert] || !quiet[rule.Alert] {
				t.Errorf("%s needs a case in prometheus/tests in which it fires, and one in which it does not", rule.Alert)
			}
			if !strings.Contains(manual, "\n### "+rule.Alert+"\n") {
				t.Errorf("docs/alerts.md has no section on %s", rule.Alert)
			}
		}
	}
}

// testedAlerts tells which alerts some case of promtool's expects to fire, and which to be quiet.
func testedAlerts(t *testing.T) (firing, quiet map[string]bool) {
	t.Helper()
	files, err := filepath.Glob("prometheus/tests/*.yml")
	if err != nil {
		t.Fatal(err)
	}
	firing, quiet = map[string]bool{}, map[string]bool{}
	for _, file := range files {
		var suite struct {
			Tests []struct {
				Cases []struct {
					Alert    string     `json:"alertname"`
					Expected []struct{} `json:"exp_alerts"`
				} `json:"alert_rule_test"`
			}
		}
		decode(t, file, &suite)
		for _, test := range suite.Tests {
			for _, c := range test.Cases {
				if len(c.Expected) > 0 {
					firing[c.Alert] = true
				} else {
					quiet[c.Alert] = true
				}
			}
		}
	}
	return firing, quiet
}
