package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
)

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
	// abort ends the browser, and with it any action.
	abort context.CancelFunc
}

func openTab(t *testing.T) tab {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:],
		[]chromedp.ExecAllocatorOption{chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.WSURLReadTimeout(lab.Patience)})
	ctx, cancel := context.WithCancel(context.Background())
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
	})
	return tab{t, ctx, cancel}
}

// in returns the same tab for a subtest.
func (b tab) in(t *testing.T) tab { return tab{t, b.ctx, b.abort} }

func inTab[Result any](b tab, action chromedp.Action[Result]) Result {
	b.t.Helper()
	limit := time.AfterFunc(lab.Patience, b.abort)
	defer limit.Stop()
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

// expect waits for those texts, joined by " | ", to match.
func (b tab) expect(selector, pattern string) {
	b.t.Helper()
	lab.Eventually(b.t, func() error {
		if got := strings.Join(b.texts(selector), " | "); !regexp.MustCompile(pattern).MatchString(got) {
			return fmt.Errorf("%s shows %q, want %s", selector, got, pattern)
		}
		return nil
	})
}

func (b tab) click(selector string) { inTab(b, chromedp.Click(chromedp.CSS(selector))) }

// goTo changes what follows the "#" of the address, and returns once the page has been told.
func (b tab) goTo(hash string) {
	b.t.Helper()
	inTab(b, chromedp.Evaluate[bool](fmt.Sprintf(
		`window.isTold = false, addEventListener("hashchange", () => (isTold = true), {once: true}), location.hash = %q, true`, hash)))
	b.await(`isTold`)
}

func (b tab) prefer(scheme string) (background string) {
	feature := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: scheme}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{feature}}); err != nil {
		b.t.Fatal(err)
	}
	return inTab(b, chromedp.Evaluate[string](`getComputedStyle(document.body).backgroundColor`))
}

// await waits for a JavaScript expression to be true.
func (b tab) await(expression string) {
	b.t.Helper()
	lab.Eventually(b.t, func() error {
		if !inTab(b, chromedp.Evaluate[bool]("Boolean("+expression+")")) {
			return errors.New("it is not true that " + expression)
		}
		return nil
	})
}

// photograph saves a picture of the window in the folder that LAB_SCREENSHOTS names, if it is set.
func (b tab) photograph(name string) {
	if dir := os.Getenv("LAB_SCREENSHOTS"); dir != "" {
		noError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), inTab(b, chromedp.CaptureScreenshot()), 0o644))
	}
}
