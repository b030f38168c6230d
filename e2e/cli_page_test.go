package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
	"container_exporter/internal/report"
)

const labelOfHTML = `</dd><img src=x onerror="document.title='run'"><script>document.title='run'</script>`

// startShop runs the containers of a small site: one is busy, one near its memory limit, one unhealthy and one has failed.
func startShop(t *testing.T) {
	lab.StartDocker(t)
	run := func(name, script string, flags ...string) {
		image := "example.test/shop/" + name + ":2.4"
		lab.Docker(t, "tag", lab.Image, image)
		lab.Docker(t, slices.Concat([]string{"run", "--detach", "--name=shop-" + name}, flags, []string{image, "sh", "-c", script})...)
	}
	hold := func(mebibytes int) string { return fmt.Sprintf("head -c %dm /dev/zero >/dev/shm/held; ", mebibytes) }
	run("web", hold(21)+"while :; do :; done", "--memory=128m", "--cpus=0.3",
		"--label=note="+labelOfHTML, "--label=title=\x1b]0;x\a\u009b", "--label=hidden=sesame", "--env=PASSWORD=sesame")
	run("db", hold(51)+"sleep 600", "--memory=64m", "--label=licences=2")
	run("search", hold(38)+"sleep 600", "--memory=96m", "--label=licences=1", "--health-cmd=false", "--health-interval=1s", "--health-retries=1")
	run("import", "test -e /tmp/tried || { touch /tmp/tried; exit 3; }")
}

func awaitShop(t *testing.T, exporter *lab.Exporter) {
	exporter.Await(t, "container_condition", lab.Labels{"name": "shop-search", "condition": "Unhealthy"}, lab.Is(1))
	exporter.Await(t, "container_condition", lab.Labels{"name": "shop-import", "condition": "Terminated"}, lab.Is(1))
	for name, mebibytes := range map[string]float64{"shop-web": 21, "shop-db": 51, "shop-search": 38} {
		exporter.Await(t, "container_memory_working_set_bytes", lab.Labels{"name": name}, lab.AtLeast(mebibytes*(1<<20)))
	}
}

// With LAB_SCREENSHOT=$PWD/../docs/page.png, this test also renews the manual's picture.
func TestPageAndStatus(t *testing.T) {
	lab.Run(t, lab.Node{Pods: 2, Needs: []string{"chromium"}}, func(t *testing.T) {
		startShop(t)
		exporter := lab.StartExporter(t, "--resource=licences=5", "--labels.allow=note,title,io.kubernetes.*")
		awaitShop(t, exporter)

		t.Run("only allowed labels and variables", func(t *testing.T) {
			for _, route := range everyRoute {
				if body, err := lab.Get(exporter.URL(route)); err != nil || strings.Contains(body, "sesame") {
					t.Errorf("%s shows what was not allowed, or fails: %v", route, err)
				}
			}
		})
		t.Run("page", func(t *testing.T) { testPageInChromium(t, exporter.URL("/")) })
		t.Run("status", testStatusCommand)
	})
}

func testStatusCommand(t *testing.T) {
	table := expectExit(t, 1, []string{"status"}, "2 unwell")
	t.Log("\n" + table)
	for _, line := range []string{
		`shop-import +exited +0 +- +- +\S+ KiB +Terminated +Error +\S`,
		`shop-search +running .* Unhealthy +HealthCheck +\S`,
		`shop-db +running +0 +0\.\d\d +5\d MiB / 64 MiB +\S+ KiB +- +- +-$`,
		`team-\d/app-\d\S*/\S+ +running `,
	} {
		if !regexp.MustCompile(`(?m)^` + line).MatchString(table) {
			t.Errorf("no line is like %s", line)
		}
	}

	text := expectExit(t, 1, []string{"status", "--output=json"})
	var node report.Node
	if err := json.Unmarshal([]byte(text), &node); err != nil || strings.ContainsAny(text, "\x1b\a\u009b") {
		t.Fatalf("the JSON is malformed or holds control characters: %v", err)
	}
	containers, unwell := report.UnwellFirst(node.Containers)
	if unwell != 2 || containers[0].Name != "shop-import" || *containers[0].ExitCode != 3 {
		t.Errorf("got %d unwell, the first of them %+v", unwell, containers[0])
	}

	lab.Docker(t, "start", "shop-import") // This time it completes.
	lab.Docker(t, "stop", "--time=0", "shop-search")
	lab.Eventually(t, func() error {
		_, err := lab.Try(lab.Binary(t), "status")
		return err
	})
}

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T) tab {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:],
		[]chromedp.ExecAllocatorOption{chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.WSURLReadTimeout(lab.Patience)})
	ctx, cancel := context.WithTimeout(context.Background(), 2*lab.Patience)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
	})
	return tab{t, ctx}
}

func inTab[Result any](b tab, action chromedp.Action[Result]) Result {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// texts returns the text of each element that the selector finds and that is on show.
func (b tab) texts(selector string) []string {
	b.t.Helper()
	return inTab(b, chromedp.Evaluate[[]string](fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText.replace(/\s+/g, " ").trim())`, selector)))
}

func (b tab) expect(selector, pattern string) {
	b.t.Helper()
	if got := strings.Join(b.texts(selector), " | "); !regexp.MustCompile(pattern).MatchString(got) {
		b.t.Errorf("%s shows %q, want %s", selector, got, pattern)
	}
}

func (b tab) click(selector string) { inTab(b, chromedp.Click(chromedp.CSS(selector))) }

func (b tab) prefer(scheme string) (background string) {
	feature := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: scheme}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{feature}}); err != nil {
		b.t.Fatal(err)
	}
	return inTab(b, chromedp.Evaluate[string](`getComputedStyle(document.body).backgroundColor`))
}

func testPageInChromium(t *testing.T, url string) {
	const names = "#containers .name"
	b := openTab(t)
	console := chromedp.Console(b.ctx)
	inTab(b, chromedp.Steps(chromedp.EmulateViewport(1280, 600), chromedp.Navigate(url)))
	if b.prefer("dark") == b.prefer("light") {
		t.Error("the dark page looks like the light one")
	}
	if file := os.Getenv("LAB_SCREENSHOT"); file != "" {
		if err := os.WriteFile(file, inTab(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			t.Error(err)
		}
	}

	b.expect("#runtimes .badge", `containerd is up \| docker is up`)
	b.expect(names, `^shop-import \| shop-search \|`)
	b.expect(".unwell .state", `^Terminated · Error .* \| Unhealthy · HealthCheck`)
	b.expect("#containers tbody tr", `app-\d\S* team-\d running`)
	b.expect("#containers tbody tr", `shop-db \S+ running 0 0\.\d\d 5\d MiB [78]\d% of 64 MiB`)
	b.expect("#containers tbody tr", `shop-web \S+ running 0 0\.(0[1-9]|[1-9]\d) `)
	b.expect("#resources tbody tr", `^licences 5 5 3 2 60% shop-\w+ × \d shop-\w+ × \d$`)

	b.click("[data-key=name] button")
	b.expect(names, `^app \| app \| shop-db \| shop-import \| shop-search \| shop-web$`)
	b.click("[data-key=memory] button")
	b.expect(names, `^shop-db \| shop-search \| shop-web \|.* shop-import$`)
	b.click("[data-key=memory] button")
	b.expect("[aria-sort=ascending]", `^Memory$`)
	b.expect(names, `shop-web \| shop-search \| shop-db \| shop-import$`)

	inTab(b, chromedp.SendKeys(chromedp.CSS("#filter"), "SHOP onerror"))
	b.expect(names, `^shop-web$`)
	inTab(b, chromedp.Reload())
	b.expect(names+", #shown", `^1 of 6 \| shop-web$`)

	b.click("#containers tr:not([hidden]) summary")
	if labels := b.texts(".labels dd"); !slices.Contains(labels, labelOfHTML) || !slices.Contains(labels, `\x1b]0;x\a\u009b`) {
		t.Errorf("the labels are not shown as text: %q", labels)
	}
	if got := inTab(b, chromedp.Evaluate[string](
		`[document.title, document.images.length, document.scripts.length, performance.getEntriesByType("resource").length].join()`,
	)); got != "2 unwell · container_exporter,0,1,0" {
		t.Errorf("the title, and the counts of images, scripts and requests, are %s", got)
	}

	// An error of the script or a breach of the page's own policy would come before this.
	inTab(b, chromedp.Evaluate[bool](`console.log("end"), true`))
	for message, err := range console {
		if err != nil || message.Text != "end" {
			t.Errorf("the console says %v, %v", message, err)
		}
		break
	}
}
