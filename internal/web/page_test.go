package web

import (
	"strings"
	"testing"

	"container_exporter/internal/report"
)

func render(t *testing.T, node report.Node) string {
	t.Helper()
	var page strings.Builder
	if err := renderPage(&page, node, Links{}); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestUsersTextStaysTextInEveryField(t *testing.T) {
	const text = "\"'><b onclick=x>\u202e\xff"
	page := render(t, report.Node{
		Runtimes: []report.Runtime{{Name: text, Address: text, Error: text}},
		Containers: []report.Container{
			{Name: text, Namespace: text, Pod: text, Image: text, Runtime: text, State: text, Labels: map[string]string{text: text}},
			{Conditions: []report.Condition{{Type: text, Reason: text, Message: text}}},
		},
		Resources: []report.Resource{{Name: text, Holders: []report.Holder{{Name: text}}}},
	})
	for _, raw := range []string{"<b ", `"'`, "\u202e", "\xff"} {
		if strings.Contains(page, raw) {
			t.Errorf("the page holds %q as it was given", raw)
		}
	}
	if want := `&#34;&#39;&gt;&lt;b onclick=x&gt;\u202e\xff`; !strings.Contains(page, want) {
		t.Errorf("the page lacks %s", want)
	}
}

func TestFigures(t *testing.T) {
	page := render(t, report.Node{
		Containers: []report.Container{
			{Name: "shop/web-0/nginx", Namespace: "shop", Pod: "web-0", CPUCores: new(0.25), MemoryBytes: new(uint64(95 << 20)), MemoryLimitBytes: new(uint64(100 << 20))},
			{Name: "idle", CPUCores: new(0.0), MemoryBytes: new(uint64(5 << 20))},
			{Name: "worker", Conditions: []report.Condition{{Type: "Terminated", Reason: "Error", Unwell: true}}},
		},
		Resources: []report.Resource{{Name: "licences", Capacity: 2, Allocatable: 2, Requested: 3}, {Name: "none"}},
	})
	rest := page
	for _, want := range []string{
		"<title>1 unwell", "0.25 <span", "<dd>100 MiB</dd>", "no runtime",
		">worker<", "Terminated · Error", `aria-label="unknown"`,
		">idle<", ">0.00<", "no limit",
		">nginx<", ">web-0 ", `class="bad" max="100" value="95"`, "of 100 MiB",
		">licences<", "over-committed",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, page)
		}
	}
}

func TestPolicyAllowsTheStyleAndScriptAsRendered(t *testing.T) {
	page := render(t, report.Node{})
	for _, element := range []string{"style", "script"} {
		_, content, _ := strings.Cut(page, "<"+element+">")
		content, _, _ = strings.Cut(content, "</"+element+">")
		if want := element + "-src " + hash(content); !strings.Contains(contentSecurityPolicy(), want) {
			t.Errorf("the policy lacks %s", want)
		}
	}
}
