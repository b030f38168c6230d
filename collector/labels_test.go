package collector

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"container_exporter/internal/node"
	"container_exporter/relabel"
)

func labelled(t *testing.T, config Config, labels map[string]string) series {
	t.Helper()
	n := newNode(t)
	n.cgroup("/default/web", nil)
	web := running("web", 10)
	web.Labels = labels
	n.start(relabel.Raw, config, web)
	return n.scrape()
}

func TestKeysThatBecomeOneName(t *testing.T) {
	labelled(t, Config{}, map[string]string{"a_b": "second", "a.b": "first", "né": "x"}).expect(t, series{
		`container_memory_usage_bytes{container_label_a_b="first",container_label_n_="x",id="/default/web",name="web"}`: 4096,
	})
}

func TestModeCannotTakeAFamilysLabel(t *testing.T) {
	bare := relabel.Mode{Name: "bare", Labels: func(s relabel.Subject) (labels []relabel.Label) {
		for key, value := range s.Labels {
			labels = append(labels, relabel.Label{Name: key, Value: value})
		}
		return labels
	}}
	labelled(t, Config{Mode: bare}, map[string]string{"id": "mine", "device": "phone", "__name__": "x", "9": "y"}).expect(t, series{
		`container_fs_reads_total{device="8:0",exported_device="phone",id="/default/web",label_9="y",label___name__="x"}`: 3,
	})
	// No family that is on has the label.
	labelled(t, Config{Mode: bare, Groups: []Group{Memory}}, map[string]string{"device": "phone"}).expect(t, series{
		`container_memory_usage_bytes{device="phone",id="/default/web"}`: 4096,
	})
}

func TestLongValueIsCutBetweenCharacters(t *testing.T) {
	scrape := labelled(t, Config{Groups: []Group{Memory}}, map[string]string{"manifest": strings.Repeat("€", 40_000)})
	scrape.expect(t, series{
		`container_memory_usage_bytes{container_label_manifest="` + strings.Repeat("€", maxValueLength/3) + `",id="/default/web",name="web"}`: 4096,
	})
	if scrape[`container_exporter_errors_total{cause="label_limit"}`] == 0 {
		t.Error("the cut was not counted")
	}
}

func TestLabelsPastTheLimitAreLeftOut(t *testing.T) {
	labels := map[string]string{}
	for i := range maxLabels + 1 {
		labels[fmt.Sprintf("l%04d", i)] = "x"
	}
	scrape := labelled(t, Config{}, labels)
	scrape.expectNone(t, fmt.Sprintf("l%04d", maxLabels))
	if len(scrape.with("container_last_seen", fmt.Sprintf("l%04d", maxLabels-1))) != 1 || scrape[`container_exporter_errors_total{cause="label_limit"}`] == 0 {
		t.Error("want the labels up to the limit, and the rest counted")
	}
}

func TestKubeletModeNeedsNoExportedLabels(t *testing.T) {
	const pod = "/kubepods/burstable/pod12-34"
	n := newNode(t)
	n.cgroup(pod+"/app", nil)
	n.cgroup(pod, nil)
	app := running("app", 10)
	app.Cgroups, app.Restarts = []string{pod + "/app"}, 4
	app.Labels = map[string]string{
		node.LabelPodName: "db-0", node.LabelPodNamespace: "shop", node.LabelPodUID: "12-34", node.LabelContainerName: "db",
	}
	n.start(relabel.Kubelet, Config{KeepLabel: func(string) bool { return false }}, app)
	n.scrape().expect(t, series{
		`container_memory_usage_bytes{id="` + pod + `",namespace="shop",pod="db-0"}`:                               4096,
		`container_memory_usage_bytes{container="db",id="` + pod + `/app",name="app",namespace="shop",pod="db-0"}`: 4096,
		`container_restarts_total{container="db",name="shop/db-0/db",namespace="shop",pod="db-0"}`:                 4,
	})
}

// awkward draws text from few pieces, so that it collides often.
var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a", "b", ".", "_", "\"", "\\", "\n", " ", ",", "{", "}", "=", "🙂", "\xff", "\xfe", "\ufffd", "ff", "\x1b", "id", "device"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 3).Draw(t, "pieces"), "")
})

func TestAnyTextGivesValidOutput(t *testing.T) {
	keys := rapid.OneOf(awkward, rapid.SampledFrom([]string{
		node.LabelPodName, node.LabelPodNamespace, node.LabelPodUID, node.LabelContainerName, node.LabelRestartCount,
	}))
	for _, mode := range []string{relabel.Raw, relabel.Kubelet} {
		t.Run(mode, func(t *testing.T) {
			n := newNode(t)
			n.start(mode, Config{Resources: map[string]int64{"a": 1, "\xff": 2}})
			rapid.Check(t, func(rt *rapid.T) {
				n.removeCgroup("/default")
				n.runtime.Replace(nil)
				names := rapid.SliceOfNDistinct(awkward, 1, 4, rapid.ID).Draw(rt, "cgroups")
				var containers []*fakeContainer
				live := 0
				for i, name := range names {
					c := running("c"+name, 10+i)
					c.Name, c.Image = awkward.Draw(rt, "name"), awkward.Draw(rt, "image")
					c.Labels, c.Env = rapid.MapOf(keys, awkward).Draw(rt, "labels"), rapid.MapOf(awkward, awkward).Draw(rt, "env")
					if rapid.Bool().Draw(rt, "runs") {
						n.cgroup(c.Cgroups[0], nil)
						live++
					} else {
						c = exited(c, 1)
					}
					containers = append(containers, c)
				}
				n.runtime.Replace(containers)

				scrape, err := parse(n.text())
				if err != nil {
					rt.Fatal(err)
				}
				if got := scrape.with("container_health_state"); len(got) != live {
					rt.Fatalf("%d containers run, and are served as %v", live, got)
				}
				if scrape["container_scrape_error{}"] != 0 {
					rt.Fatal("the scrape is incomplete")
				}
			})
		})
	}
}

func TestRunsThatDifferInAnEmptyLabelAreOneSeries(t *testing.T) {
	n := newNode(t)
	n.cgroup("/default/job", nil)
	first, second := running("job", 10), running("job", 11)
	first.Env, second.ID = map[string]string{"NOTE": ""}, "another"
	n.start(relabel.Kubelet, Config{}, first)
	n.scrape()
	n.runtime.Replace([]*fakeContainer{exited(first, 0)})
	n.scrape()
	n.runtime.Replace(nil)
	n.runtime.Replace([]*fakeContainer{second})
	if got := n.scrape().with("container_last_seen", `name="job"`); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}
