package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/dustin/go-humanize"

	"container_exporter/e2e/lab"
	"container_exporter/internal/status"
)

// hostileName is a project's, as Docker allows none such for a container.
const hostileName = "<b>\x1b[31m\u202e"

const labelOfHTML = `</dd><img src=x onerror="document.title='run'"><script>document.title='run'</script>`

// startShop runs the containers of a small site: one is busy, one near its memory limit, one unhealthy and one has failed.
func startShop(t *testing.T) {
	run := func(name, script string, flags ...string) {
		image := "example.test/shop/" + name + ":2.4"
		lab.Docker(t, "tag", lab.Image, image)
		lab.Docker(t, slices.Concat([]string{"run", "--detach", "--name=shop-" + name, "--label=com.docker.compose.project=shop", "--label=com.docker.compose.service=" + name}, flags, []string{image, "sh", "-c", script})...)
	}
	hold := func(mebibytes int) string { return fmt.Sprintf("head -c %dm /dev/zero >/dev/shm/held; ", mebibytes) }
	run("web", hold(21)+"while :; do :; done", "--memory=128m", "--cpus=0.3",
		"--label=note="+labelOfHTML, "--label=title=\x1b]0;x\a\u009b", "--label=hidden=sesame", "--env=PASSWORD=sesame")
	run("db", hold(51)+"sleep 600", "--memory=64m", "--label=licences=2")
	run("search", hold(38)+"sleep 600", "--memory=96m", "--label=licences=1", "--health-cmd=false", "--health-interval=1s", "--health-retries=1")
	run("import", "test -e /tmp/tried || { touch /tmp/tried; exit 3; }")
	lab.DockerRun(t, "uptime", []string{"--label=com.docker.compose.project=" + hostileName}, "ping", "-q", "-i", "0.1", "-s", "1000", dockerAddressOf(t, "shop-db"))
}

func awaitShop(t *testing.T, exporter *lab.Exporter) {
	exporter.Await(t, "container_condition", lab.Labels{"name": "shop-search", "condition": "Unhealthy"}, lab.Is(1))
	exporter.Await(t, "container_condition", lab.Labels{"name": "shop-import", "condition": "Terminated"}, lab.Is(1))
	for name, mebibytes := range map[string]float64{"shop-web": 21, "shop-db": 51, "shop-search": 38} {
		exporter.Await(t, "container_memory_working_set_bytes", lab.Labels{"name": name}, lab.AtLeast(mebibytes*(1<<20)))
	}
}

// With LAB_SCREENSHOTS=DIR, this test also saves pictures of the page.
func TestPageAndStatus(t *testing.T) {
	lab.Run(t, lab.Node{Pods: 2, Needs: []string{"chromium", "tmux"}}, func(t *testing.T) {
		docker := lab.StartDocker(t)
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
		t.Run("page", func(t *testing.T) { testPageInChromium(t, exporter) })
		t.Run("500 containers", testLargePage)
		t.Run("made-up nodes", func(t *testing.T) { testMadeUpNodes(t, exporter) })
		t.Run("as docker stats", func(t *testing.T) { testAgreesWithDockerStats(t, exporter) })
		t.Run("CPU as the kernel counts it", testRateOfCPU)
		t.Run("status --watch", func(t *testing.T) { testWatch(t, exporter) })
		t.Run("status", testStatusCommand)
		t.Run("a cause", func(t *testing.T) { testCauseIsShown(t, exporter) })
		t.Run("disks", testDiskViews)
		t.Run("changes", func(t *testing.T) { testViewsFollowChanges(t, exporter, docker) })
	})
}

func testStatusCommand(t *testing.T) {
	table := expectExit(t, 1, []string{"status"}, "2 unwell")
	t.Log("\n" + table)
	for _, line := range []string{
		`shop-import +exited +0 +- +- +- +- +- +\S+ KiB +- +ContainerFailed +Terminated +Error +\S`,
		`shop-search +running .* Unhealthy +HealthCheck +\S`,
		`shop-db +running +0 +0\.\d\d +5\d MiB / 64 MiB +[78]\d% memory +\S+ KiB/s \S+ KiB/s .* \S+ KiB +1 +- +- +- +-$`,
		`\[shop\] +total +0 +0\.\d\d +1\d\d MiB .*\nshop-import`,
		`team-\d/app-\d\S*/\S+ +running .* \S+/s \(pod\) `,
	} {
		if !regexp.MustCompile(`(?m)^` + line).MatchString(table) {
			t.Errorf("no line is like %s", line)
		}
	}

	text := expectExit(t, 1, []string{"status", "--output=json"})
	var node status.Node
	if err := json.Unmarshal([]byte(text), &node); err != nil || strings.ContainsAny(text, "\x1b\a\u009b") {
		t.Fatalf("the JSON is malformed or holds control characters: %v", err)
	}
	if first := (status.View{Order: status.ByStatus}).Arrange(node.Containers)[0].Members[0]; first.Name != "shop-import" || *first.ExitCode != 3 || first.Service != "import" {
		t.Errorf("the first is %+v", first)
	}

	lab.Docker(t, "start", "shop-import") // This time it completes.
	lab.Docker(t, "stop", "--time=0", "shop-search")
	lab.Eventually(t, func() error {
		_, err := lab.Try(lab.Binary(t), "status")
		return err
	})
}

func testCauseIsShown(t *testing.T, exporter *lab.Exporter) {
	lab.Docker(t, "stop", "--time=1", "shop-db")
	awaitCause(t, exporter, lab.Labels{"name": "shop-db"}, "Stopped", "GracePeriodExceeded")
	lab.Eventually(t, func() error {
		if table := expectExit(t, 0, []string{"status"}); !strings.Contains(table, " Stopped/GracePeriodExceeded ") {
			return fmt.Errorf("no cause is in:\n%s", table)
		}
		return nil
	})
	b := openTab(t)
	inTab(b, chromedp.Navigate(exporter.URL("/#filter=GracePeriod&open=shop-db")))
	b.expect(".container [data-key=status]", `^Terminated · Stopped · GracePeriodExceeded asked to stop, and killed`)
	b.expect(".facts", `Stopped, GracePeriodExceeded, exit code 137`)
}

// reportedContainer returns a container from a new report, and the report's time.
func reportedContainer(t *testing.T, exporter *lab.Exporter, name string) (status.Container, time.Time) {
	t.Helper()
	body, err := lab.Get(exporter.URL("/status"))
	noError(t, err)
	var node status.Node
	noError(t, json.Unmarshal([]byte(body), &node))
	i := slices.IndexFunc(node.Containers, func(c status.Container) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("the status lacks %s", name)
	}
	return node.Containers[i], node.Time
}

type dockerStats struct {
	memoryPercent  float64
	pids, received uint64
}

func dockerStatsOf(t *testing.T, name string) dockerStats {
	t.Helper()
	var stats dockerStats
	var received string
	row := lab.Docker(t, "stats", "--no-stream", "--format={{.MemPerc}} {{.PIDs}} {{.NetIO}}", name)
	_, err := fmt.Sscanf(row, "%f%% %d %s", &stats.memoryPercent, &stats.pids, &received)
	noError(t, err)
	stats.received, err = humanize.ParseBytes(received)
	noError(t, err)
	return stats
}

// testAgreesWithDockerStats reads the exporter between two readings of Docker's.
func testAgreesWithDockerStats(t *testing.T, exporter *lab.Exporter) {
	const (
		name = "shop-db"
		// Docker prints three digits of a size.
		rounding = 0.01
		// The kernel charges memory in batches, which it may give back at any time.
		batchPercent = 0.5
	)
	// Until then its shell may still be filling its memory.
	awaitOutput(t, "sleep", "cat", "/proc/"+lab.Docker(t, "inspect", "--format={{.State.Pid}}", name)+"/comm")
	before := dockerStatsOf(t, name)
	ours, _ := reportedContainer(t, exporter, name)
	after := dockerStatsOf(t, name)

	memoryPercent := 100 * float64(*ours.MemoryBytes) / float64(*ours.MemoryLimitBytes)
	memory := lab.Between(min(before.memoryPercent, after.memoryPercent)-batchPercent, max(before.memoryPercent, after.memoryPercent)+batchPercent)
	if !memory.Holds(memoryPercent) {
		t.Errorf("it uses %v%% of its memory, want %v", memoryPercent, memory)
	}
	received := lab.Between((1-rounding)*float64(before.received), (1+rounding)*float64(after.received))
	if !received.Holds(float64(ours.Network.InBytes)) {
		t.Errorf("it has received %d bytes, want %v", ours.Network.InBytes, received)
	}
	if *ours.PIDs != after.pids {
		t.Errorf("it has %d processes, want %d", *ours.PIDs, after.pids)
	}
}

// testRateOfCPU holds a busy container's rate to the kernel's counter, read around two reports.
func testRateOfCPU(t *testing.T) {
	const (
		name = "shop-web"
		// A rate is over the time since the last report, if that is in this range.
		shortest, longest = 500 * time.Millisecond, 5 * time.Second
		// The reports' times are of the wall clock, and the rate's of the monotonic one.
		clockError = 0.001
	)
	exporter := lab.StartExporter(t) // Nobody else asks this one.
	awaitRunning(t, exporter, lab.Labels{"name": name})
	cgroup := cgroupPath("/docker/" + lab.Docker(t, "inspect", "--format={{.Id}}", name))
	lab.Eventually(t, func() error {
		reportedContainer(t, exporter, name)
		time.Sleep(shortest) // Else a report would wait that long between our two readings.
		beforeFirst := cgroup.cpuSeconds(t)
		_, firstAt := reportedContainer(t, exporter, name)
		afterFirst := cgroup.cpuSeconds(t)
		time.Sleep(shortest)
		beforeSecond := cgroup.cpuSeconds(t)
		second, secondAt := reportedContainer(t, exporter, name)
		afterSecond := cgroup.cpuSeconds(t)

		elapsed := secondAt.Sub(firstAt)
		if elapsed >= longest {
			return fmt.Errorf("the reports were %v apart", elapsed)
		}
		want := lab.Between(beforeSecond-afterFirst-clockError, afterSecond-beforeFirst+clockError)
		if used := *second.CPUCores * elapsed.Seconds(); !want.Holds(used) {
			t.Errorf("%v cores for %v are %v s of CPU, want %v", *second.CPUCores, elapsed, used, want)
		}
		return nil
	})
}

func testWatch(t *testing.T, exporter *lab.Exporter) {
	term := openTerminal(t, 240, 40, "echo before; "+lab.Binary(t)+" status --watch")
	first := term.await(`(?s)^7 containers, 2 unwell.*PIDS.*MESSAGE.*\[<b>\\x1b\[31m\\u202e\] .*team-1/app`)
	if strings.Contains(first, "\x1b") || strings.Count(first, "\nNAME ") != 1 {
		t.Errorf("a name has coloured the screen, or the table is doubled:\n%q", first)
	}
	lab.DockerRun(t, "later", nil)
	term.await(`(?m)^later +running`)
	lab.Docker(t, "rm", "--force", "later")

	term.tmux("resize-window", "-x", "70", "-y", "8")
	t.Log("\n" + term.await(`^\d containers.*\n\nNAME .*MESSAGE\n(.*\n){4}… and \d+ more lines$`))
	exporter.Signal(t, syscall.SIGSTOP)
	term.await(`(?s)The exporter does not answer.*shop-import`)
	exporter.Signal(t, syscall.SIGCONT)
	term.await(`Ctrl-C ends.\n\nNAME`)
	term.tmux("send-keys", "C-c")
	term.await(`^before\n(\^C)?ended with 0$`)
}
