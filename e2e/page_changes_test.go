package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
)

const (
	memoryGraph = `document.querySelectorAll(".uplot")[1]`
	// hasEndingMark looks for a column of the canvas that has the colour of a failure for most of its height.
	hasEndingMark = `((canvas) => {
		const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
		const pixels = new Uint32Array(data.buffer);
		const counts = new Array(width).fill(0);
		pixels.forEach((pixel, i) => (counts[i % width] += pixel == 0xff1e26b3));
		return Math.max(...counts) > height / 2;
	})(` + memoryGraph + `.querySelector("canvas"))`
)

// expectFirstLimit points at the start of the graph of memory, whose legend then has its first figures.
func expectFirstLimit(b tab, limit string) {
	b.t.Helper()
	b.await(`((over) => {
		const { left, top } = over.getBoundingClientRect();
		over.dispatchEvent(new MouseEvent("mouseenter"));
		over.dispatchEvent(new MouseEvent("mousemove", { clientX: left + 2, clientY: top + 20, movementX: 1 }));
		return over.closest(".uplot").querySelector(".u-legend").textContent.endsWith("limit` + limit + `");
	})(` + memoryGraph + `.querySelector(".u-over"))`)
}

// testViewsFollowChanges watches one container from its start to its removal. It leaves Docker down.
func testViewsFollowChanges(t *testing.T, exporter *lab.Exporter, docker *lab.Daemon) {
	lab.DockerRun(t, "draft", []string{"--network=none", "--memory=48m", "--memory-swap=48m"},
		"sh", "-c", "until test -e /tmp/go; do sleep 0.1; done; exec "+oomHog)
	awaitRunning(t, exporter, lab.Labels{"name": "draft"})
	browser := openTab(t)
	inTab(browser, chromedp.Steps(chromedp.EmulateViewport(1400, 2600), chromedp.Navigate(exporter.URL("/#sort=name&open=draft"))))
	browser.prefer("light")
	step := func(name string, test func(t *testing.T, b tab)) {
		t.Run(name, func(t *testing.T) { test(t, browser.in(t)) })
	}
	runStatus := func(t *testing.T, flags string) terminal {
		return openTerminal(t, 120, 60, lab.Binary(t)+" status "+exporter.Address+" "+flags)
	}

	step("a new name and a new limit", func(t *testing.T, b tab) {
		b.expect(".open [data-key=memory]", `of 48 MiB$`)
		lab.Docker(t, "rename", "draft", "worker")
		lab.Docker(t, "update", "--memory="+oomLimit, "--memory-swap="+oomLimit, "worker")
		b.expect(".open :is(.name, [data-key=memory])", `^worker \| .* of 32 MiB$`)
		b.await(`location.hash == "#sort=name&open=worker" && !` + hasEndingMark)
		expectFirstLimit(b, "48 MiB")
	})
	step("an OOM kill", func(t *testing.T, b tab) {
		lab.Docker(t, "exec", "--detach", "worker", "touch", "/tmp/go")
		b.expect("#worst, .endings", `^worst: worker \| .*OOMKilled at \d`)
		b.await(hasEndingMark)
		b.expect(".open [data-key=status]", `alert: ContainerOOMKilled$`)
		expectFirstLimit(b, "48 MiB")
		b.photograph("oom-kill")
	})
	step("status for one container", func(t *testing.T, b tab) {
		openTerminal(t, 200, 10, lab.Binary(t)+" status worker").await(`give --filter=worker(?s:.*)ended with 2`)
		t.Log("\n" + runStatus(t, "--filter=worker").await(`(?s)\nworker .* killed for lack of memory.*\nname: worker\n.*\nalert: ContainerOOMKilled\n.*`+
			`\nlast run: ended .* UTC, OOMKilled, .*exit code 137.*\nlabel: id=/docker/.*\n1 of \d+ containers shown, 1 unwell\.\nended with 1`))
		b.expect(".facts", `last run ended .* UTC, OOMKilled, .*exit code 137`)
	})
	step("a removal", func(t *testing.T, b tab) {
		lab.Docker(t, "rm", "worker")
		b.expect(".open.absent [data-key=status]", `^removed Terminated · OOMKilled`)
	})
	step("Docker is down", func(t *testing.T, b tab) {
		docker.Kill(t)
		b.expect("#down", `^docker is down, so its containers may be stale or missing\. \S`)
		b.expect(".stale .name", `^uptime \| blog-db \| blog-web \| shop-db \| shop-import \| shop-search \| shop-web \| files$`)
		b.expect(".stale .marks", `running may be stale`)
		b.photograph("docker-down")
		t.Log("\n" + runStatus(t, "--sort=name").await(`(?s)\nshop-web +running \(stale\) .*\nteam-0/\S+ +running  .*\nworker +removed .*while docker is down.*ended with 2`))
		expectExit(t, 0, []string{"healthcheck", exporter.Address})
	})
}
