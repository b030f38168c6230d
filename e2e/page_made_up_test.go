package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
	"container_exporter/internal/status"
)

// madeUpNode is the real page and the real status subcommand, with containers that a test chooses.
type madeUpNode struct {
	url     string
	browser tab

	mu   sync.Mutex
	node status.Node
}

func testMadeUpNodes(t *testing.T, exporter *lab.Exporter) {
	n := &madeUpNode{browser: openTab(t), node: status.Node{Time: time.Now(), Runtimes: []status.Runtime{{Name: "docker", Up: true}}, Resources: []status.Resource{}}}
	n.url = servePage(t, exporter, func(w http.ResponseWriter, _ *http.Request) {
		n.mu.Lock()
		defer n.mu.Unlock()
		_ = status.WriteJSON(w, n.node)
	})
	t.Run("the cases that status passes", n.testSharedCases)
	t.Run("one click finds trouble and limits, and Back undoes it", n.testTiles)
	t.Run("an open row stays", n.testOpenRowStays)
	t.Run("a phone", n.testPhone)
	t.Run("status in 120 columns", n.testTerminal)
}

// set makes an answer that is one refresh later than the last.
func (n *madeUpNode) set(containers []status.Container) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.node.Time = n.node.Time.Add(2 * time.Second)
	n.node.Containers = containers
}

func (n *madeUpNode) open(t *testing.T, containers []status.Container, hash string, width, height int64) tab {
	n.set(containers)
	b := n.browser.in(t)
	inTab(b, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.EmulateViewport(width, height), chromedp.Navigate(n.url+"/#"+hash)))
	b.await(`lastNode`)
	return b
}

// show returns once the page has the containers.
func (n *madeUpNode) show(b tab, containers []status.Container) {
	n.set(containers)
	b.await(fmt.Sprintf(`Date.parse(lastNode.time) == %d || (refresh(), false)`, n.node.Time.UnixMilli()))
}

// crowd is 309 containers: a project of 25 with an old failure, 194 that were only created, a fresh OOM kill
// whose name comes last, and a small one that is near its limit.
func crowd() (containers []status.Container) {
	add := func(group, name, state string, conditions ...status.Condition) *status.Container {
		i := len(containers)
		c := status.Container{
			Name: name, ID: fmt.Sprint(i), Group: group, Image: "example.test/" + group + ":1", Runtime: "docker", State: state,
			ChangedAt: time.Unix(int64(i), 0), Labels: map[string]string{}, Conditions: append([]status.Condition{}, conditions...),
		}
		if state == "running" {
			c.CPUCores = new(float64(i) / 1000)
			c.MemoryBytes = new(uint64(200 << 20))
			c.MemoryLimitBytes = new(uint64(1000 << 20))
			c.NearestLimit = &status.Limit{Kind: status.MemoryLimit, Ratio: 0.2}
			c.PIDs = new(uint64(4))
		}
		containers = append(containers, c)
		return &containers[i]
	}
	add("shop", "shop-import", "exited", status.Condition{Type: "Terminated", Reason: "Error", Message: "failed 3h ago, with exit code 3", Unwell: true})
	for i := range 24 {
		add("shop", fmt.Sprint("shop-web-", i), "running")
	}
	add("video", "zip", "exited", status.Condition{
		Type: "Terminated", Reason: "OOMKilled", Cause: "OwnLimit", Unwell: true,
		Message: `killed for lack of memory 4s ago, with exit code 137; ran for 2.1s; at its own limit, 32 MiB, the kernel killed a process of 32 MiB, "zip"`,
	})
	for i := range 194 {
		add("batch", fmt.Sprint("batch-", i), "created", status.Condition{Type: "Waiting", Reason: "Created", Message: "created, and not started", Unwell: true})
	}
	for i := range 88 {
		add("video", fmt.Sprint("encode-", i), "running")
	}
	small := add("tools", "small", "running")
	small.MemoryBytes = new(uint64(93 << 20))
	small.MemoryLimitBytes = new(uint64(100 << 20))
	small.NearestLimit.Ratio = 0.93
	status.RankTrouble(containers)
	return containers
}

// linesOfTable spells the page's table as the shared cases do.
const linesOfTable = `[...document.querySelectorAll(".group, .container")].map((row) => {
	if (row.row) return row.row.container.name;
	const [name, number] = [...row.cells[0].children].map((part) => part.textContent);
	const part = number.match(/^(.*), filtered$/);
	const figures = [...row.querySelectorAll(".number:not([data-key=limit]) > div")].map((line) => line.textContent.replace(/^[a-z]+ /, "").replace("–", "-"));
	return ["[" + name.toLowerCase() + (part ? ": " + part[1] : "") + "]", ...figures.filter(Boolean)].join(" ");
})`

func (n *madeUpNode) testSharedCases(t *testing.T) {
	var cases struct {
		Units      map[string]map[string]string
		Containers []status.Container
		Views      map[string]struct {
			Filter, Sort string
			Unwell, Flat bool
			Want         []string
		}
	}
	text, err := os.ReadFile(lab.Repo("internal/status/testdata/views.json"))
	if err := cmp.Or(err, json.Unmarshal(text, &cases)); err != nil || len(cases.Views) == 0 || len(cases.Units) == 0 {
		t.Fatalf("no cases were read: %v", err)
	}
	b := n.open(t, cases.Containers, "", 1400, 900)
	for unit, numbers := range cases.Units {
		for number, want := range numbers {
			if got := inTab(b, chromedp.Evaluate[string](unit+"("+number+")")); got != want {
				t.Errorf("%s of %s is %q, want %q", unit, number, got, want)
			}
		}
	}
	for name, c := range cases.Views {
		choices := url.Values{"filter": {c.Filter}, "sort": {c.Sort}}
		for choice, isChosen := range map[string]bool{"unwell": c.Unwell, "flat": c.Flat} {
			if isChosen {
				choices.Set(choice, "1")
			}
		}
		b.goTo(choices.Encode())
		if got := inTab(b, chromedp.Evaluate[[]string](linesOfTable)); !slices.Equal(got, c.Want) {
			t.Errorf("%s: got %q, want %q", name, got, c.Want)
		}
	}
	b.goTo("filter=trio/b&open=band/trio/b")
	b.expect(".container [data-key=network], figcaption", `^in 2\.0 KiB/s out 1\.0 KiB/s whole pod \|.* Network of the whole pod `)
}

func (n *madeUpNode) testTiles(t *testing.T) {
	const view = "#containers-title, #shown, [aria-sort], " + rowNames
	b := n.open(t, crowd(), "", 1400, 900)
	b.expect("#show-unwell, #show-limits", `^Unwell 196 worst: zip \| Nearest limit 93% memory: small$`)
	b.click("#show-unwell")
	const trouble = `^Unwell containers \| 196 of 309 \| State \| zip \| shop-import \| batch-193 \| batch-192 `
	b.expect(view, trouble)
	b.photograph("unwell")
	b.click("#show-limits")
	b.expect(view, `^Containers \|  \| Limit \| small \| encode-0 `)

	inTab(b, chromedp.Evaluate[bool](`history.back(), true`))
	b.expect(view, trouble)
	b.goTo("filter=web-2&sort=name&order=descending&flat=1")
	b.expect(view, `^Containers \| 5 of 309 \| Name \| shop-web-23 `)
	b.await(`byId("filter").value == "web-2" && !byId("grouped").checked`)
}

func (n *madeUpNode) testOpenRowStays(t *testing.T) {
	const row = `document.querySelector(".container.open")`
	containers := crowd()
	i := slices.IndexFunc(containers, func(c status.Container) bool { return c.Name == "encode-70" })
	b := n.open(t, containers, "sort=cpu&open=encode-70", 1400, 900)
	b.await(`(` + row + `.scrollIntoView({block: "center"}), scrollY > 0)`)
	b.await(`(` + row + `.scrollIntoView({block: "center"}), ` + row + `.innerText)`)
	b.await(`(window.graph = document.querySelector(".uplot"), window.place = ` + row + `.getBoundingClientRect().top)`)
	const isInPlace = `Math.abs(` + row + `.getBoundingClientRect().top - place) < 2 && graph.isConnected`

	containers = slices.Clone(containers)
	containers[i].CPUCores = new(9.0)
	n.show(b, containers)
	b.await(isInPlace)
	b.expect(".open [data-key=cpu], #held", `^9\.00 \| The order is held`)

	n.show(b, slices.Delete(slices.Clone(containers), i, i+3)) // Two of them were above it.
	b.expect(".open [data-key=status]", `^gone$`)
	b.await(isInPlace)
	n.show(b, containers)
	b.await(isInPlace)
	b.await(row + `.row.timeline.times.length == 3`)

	b.click(".open button")
	b.await(`document.querySelector(".container .name").textContent == "encode-70"`)
}

func (n *madeUpNode) testPhone(t *testing.T) {
	b := n.open(t, crowd(), "", 390, 664)
	const isOnScreen = `((row) => row.innerText.includes(%q) && row.getBoundingClientRect().bottom <= innerHeight)(document.querySelectorAll(".container")[%d])`
	b.await(fmt.Sprintf(isOnScreen, "OOMKilled", 0))
	b.photograph("phone")
	b.click("#show-unwell")
	b.await(fmt.Sprintf(isOnScreen, "shop-import", 1))
	b.await(`document.documentElement.scrollWidth <= innerWidth`)
	b.await(`[...document.querySelectorAll("button, a, #filter, label")].filter((e) => e.checkVisibility({contentVisibilityAuto: true})).every((e) => e.offsetHeight >= 44)`)
	b.photograph("phone-unwell")
}

func (n *madeUpNode) testTerminal(t *testing.T) {
	n.set(crowd())
	run := func(flags ...string) terminal {
		return openTerminal(t, 120, 400, strings.Join(append([]string{lab.Binary(t), "status", n.url}, flags...), " "))
	}
	screen := run("--unwell").await(`^NAME +STATE +RESTARTS +CONDITION +REASON +MESSAGE\n` +
		`zip +exited +0 +Terminated +OOMKilled/OwnLimit +killed for lack of memory 4s ago, with exit code 137.*\nshop-import .*\nbatch-193 ` +
		`(?s:.*)196 of 309 containers shown, 196 unwell\.\nended with 1`)
	t.Log("\n" + screen[:500])
	screen = run("--sort=limit").await(`^NAME .* LIMIT .* MESSAGE\nsmall .* 93% memory (?s:.*)\nzip .* killed for lack of memory 4s ago(?s:.*)ended with 1`)
	t.Log("\n" + screen[:500])
}
