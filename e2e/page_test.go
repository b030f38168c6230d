package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"container_exporter/e2e/lab"
	"container_exporter/internal/status"
)

const (
	rowNames   = ".container .name"
	groupNames = ".group .name"
)

func testPageInChromium(t *testing.T, exporter *lab.Exporter) {
	b := openTab(t)
	console := chromedp.Console(b.ctx)
	inTab(b, chromedp.Steps(chromedp.EmulateViewport(1400, 1100), chromedp.Navigate(exporter.URL("/"))))
	if b.prefer("dark") == b.prefer("light") {
		t.Error("the dark page looks like the light one")
	}

	b.expect("#runtimes .badge", `containerd is up \| docker is up`)
	b.expect(groupNames, `^shop \| <b>\\x1b\[31m\\u202e \| team-0 \| team-1$`)
	b.expect(rowNames, `^shop-import \| shop-search \| shop-db \| shop-web \| uptime \| app-0-node01/app \|`)
	b.expect(".group", `^shop 4 2 unwell 0 0\.\d\d 1\d\d MiB `)
	b.expect(".unwell [data-key=status]", `^Terminated · Error .* \| Unhealthy · HealthCheck`)
	b.expect(".container", `shop-db \S+ running 0 0\.\d\d 5\d MiB [78]\d% of 64 MiB [78]\d% memory in \S+ KiB/s out \S+ KiB/s .* \S+ KiB 1 \|`)
	b.expect(".container", `shop-web [^|]+ 0 0\.[1-3]\d \d+% of 0\.30 `)
	b.expect(".container [data-key=network]", `/s whole pod \| in \S+ \S+ out \S+ \S+ whole pod$`)
	b.expect("#resources tbody tr", `^licences 5 5 3 2 60% shop-\w+ × \d shop-\w+ × \d$`)

	checkSorting(b)
	checkRefreshKeepsTheView(b)

	b.click(".details summary")
	if labels := b.texts(".labels dd"); !slices.Contains(labels, labelOfHTML) || !slices.Contains(labels, `\x1b]0;x\x07\u009b`) {
		t.Errorf("the labels are not shown as text: %q", labels)
	}
	b.await(`[document.title, document.images.length, document.scripts.length, document.querySelectorAll("b").length].join() == "2 unwell · container_exporter,0,1,0"`)
	b.await(`performance.getEntriesByType("resource").every(r => r.name == location.origin + "/status?live")`)

	exporter.Signal(t, syscall.SIGSTOP)
	b.expect("#outage", `^The exporter does not answer .* The figures below are from \d`)
	b.expect(rowNames, "shop-web")
	exporter.Signal(t, syscall.SIGCONT)
	b.expect("#outage", `^$`)

	checkSizesAndSchemes(b)

	// An error of the script or a breach of the page's own policy would come before this.
	inTab(b, chromedp.Evaluate[bool](`console.log("end"), true`))
	for message, err := range console {
		if err != nil || message.Text != "end" {
			t.Errorf("the console says %v, %v", message, err)
		}
		break
	}
}

func checkSorting(b tab) {
	sortBy := func(key string) { b.click("thead [data-key=" + key + "] button") }
	sortBy("name")
	b.expect(rowNames, `^uptime \| shop-db \| shop-import \| shop-search \| shop-web \| app-0`)
	b.click("#grouped")
	b.expect(groupNames, `^$`)
	for key, want := range map[string]string{
		"cpu": `^shop-web .* shop-import$`, "network": `^(shop-db \| uptime|uptime \| shop-db) `, "disk": `^team-\d`, "status": `^shop-import \| shop-search `,
	} {
		sortBy(key)
		b.expect(rowNames, want)
	}
	sortBy("memory")
	b.expect(rowNames, `^shop-db \| shop-search \| shop-web \|.* shop-import$`)
	sortBy("memory")
	b.expect("[aria-sort=ascending]", `^Memory$`)
	b.expect(rowNames, `shop-web \| shop-search \| shop-db \| shop-import$`)
	b.click("#grouped")
}

func checkRefreshKeepsTheView(b tab) {
	inTab(b, chromedp.SendKeys(chromedp.CSS("#filter"), "SHOP web:2"))
	b.expect(rowNames, `^shop-web$`)
	inTab(b, chromedp.SendKeys(chromedp.CSS(".container button"), kb.Enter))
	b.expect(".facts", `throttled in \d+% of its periods`)
	inTab(b, chromedp.Steps(chromedp.EmulateViewport(1400, 600), chromedp.Reload()))
	b.expect("#shown, [aria-sort], "+rowNames+", figcaption", `^1 of 7 \| Memory \| shop-web \| CPU cores \| Memory \| Network \| Disk I/O$`)
	b.expect(".u-legend", `used0\.\d\dlimit0\.30 \|.*limit128 MiB`)

	inTab(b, chromedp.Evaluate[bool](`document.querySelector(".container button").focus(), scrollTo(0, 120), true`))
	b.await(`document.querySelector(".container [data-key=cpu] path").getAttribute("d").split("L").length > 2`)
	b.await(`scrollY == 120 && document.activeElement.ariaExpanded == "true" && document.querySelector("#filter").value == "SHOP web:2"`)
}

func checkSizesAndSchemes(b tab) {
	b.goTo("filter=shop&open=shop-search")
	b.expect(groupNames, `^shop$`)
	for size, pixels := range map[string][2]int64{"wide": {1400, 1000}, "narrow": {390, 1900}} {
		inTab(b, chromedp.EmulateViewport(pixels[0], pixels[1]))
		b.await(`document.documentElement.scrollWidth <= innerWidth && document.querySelector(".uplot").clientWidth == document.querySelector("figure").clientWidth`)
		for _, scheme := range []string{"light", "dark"} {
			b.prefer(scheme)
			b.photograph(size + "-" + scheme)
		}
	}
}

// servePage returns the address of the real page, with another handler of /status.
func servePage(t *testing.T, exporter *lab.Exporter, report http.HandlerFunc) string {
	target, err := url.Parse(exporter.URL("/"))
	noError(t, err)
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(target))
	routes.Handle("/status", report)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

// testLargePage gives the real page a made-up node, and counts its requests.
func testLargePage(t *testing.T) {
	var requests atomic.Int64
	page := servePage(t, lab.StartExporter(t), func(w http.ResponseWriter, _ *http.Request) {
		round, node := requests.Add(1), status.Node{Time: time.Now(), Runtimes: []status.Runtime{}, Resources: []status.Resource{}}
		for i := range int64(500) {
			node.Containers = append(node.Containers, status.Container{
				Name: fmt.Sprint(hostileName, i), Group: fmt.Sprint("team-", i%20), Conditions: []status.Condition{}, Labels: map[string]string{},
				CPUCores: new(float64(i*round%97) / 100), MemoryBytes: new(uint64(i*round) << 20), Restarts: int(round),
			})
		}
		_ = status.WriteJSON(w, node)
	})

	b := openTab(t)
	inTab(b, chromedp.Steps(chromedp.EmulateViewport(1400, 900), chromedp.Navigate(page+"/#sort=cpu&order=descending")))
	b.await(`document.querySelectorAll(".container").length == 500 && !document.querySelector("b")`)
	inTab(b, chromedp.Evaluate[bool](`scrollTo(0, 5000), true`))
	b.await(`document.querySelector(".container [data-key=restarts]").textContent >= 3 && scrollY == 5000`)

	// A refresh is the only request that the page makes.
	inTab(b, chromedp.Evaluate[bool](`Object.defineProperty(document, "hidden", {value: true}), true`))
	b.await(`!isAsking`)
	b.await(`(refresh(), !isAsking)`)
}
