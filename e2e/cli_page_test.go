package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dustin/go-humanize"

	"container_exporter/e2e/lab"
	"container_exporter/internal/report"
)

// hostileName is a project's, as Docker allows none such for a container.
const hostileName = "<b>\x1b[31m\u202e"

const labelOfHTML = `</dd><img src=x onerror="document.title='run'"><script>document.title='run'</script>`

// startShop runs the containers of a small site: one is busy, one near its memory limit, one unhealthy and one has failed.
func startShop(t *testing.T) {
	lab.StartDocker(t)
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

// With LAB_SCREENSHOTS=DIR, this test also saves pictures of the page. The manual's is wide-light.png.
func TestPageAndStatus(t *testing.T) {
	lab.Run(t, lab.Node{Pods: 2, Needs: []string{"chromium", "tmux"}}, func(t *testing.T) {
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
		t.Run("as docker stats", testAgreesWithDockerStats)
		t.Run("status --watch", func(t *testing.T) { testWatch(t, exporter) })
		t.Run("status", testStatusCommand)
	})
}

func testStatusCommand(t *testing.T) {
	table := expectExit(t, 1, []string{"status"}, "2 unwell")
	t.Log("\n" + table)
	for _, line := range []string{
		`shop-import +exited +0 +- +- +- +- +\S+ KiB +- +Terminated +Error +\S`,
		`shop-search +running .* Unhealthy +HealthCheck +\S`,
		`shop-db +running +0 +0\.\d\d +5\d MiB / 64 MiB +\S+ KiB/s \S+ KiB/s .* \S+ KiB +1 +- +- +-$`,
		`\[shop\] +total +0 +0\.\d\d +1\d\d MiB .*\nshop-import`,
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
	if first := report.ByStatus.Arrange(node.Containers, false)[0].Members[0]; first.Name != "shop-import" || *first.ExitCode != 3 || first.Service != "import" {
		t.Errorf("the first is %+v", first)
	}

	lab.Docker(t, "start", "shop-import") // This time it completes.
	lab.Docker(t, "stop", "--time=0", "shop-search")
	lab.Eventually(t, func() error {
		_, err := lab.Try(lab.Binary(t), "status")
		return err
	})
}

func testAgreesWithDockerStats(t *testing.T) {
	lab.Eventually(t, func() error {
		rows := lab.Docker(t, "stats", "--no-stream", "--format={{.Name}} {{.CPUPerc}} {{.MemPerc}} {{.PIDs}} {{.NetIO}}", "shop-web", "shop-db")
		node := decodeShipped[report.Node](t, expectExit(t, 1, []string{"status", "--output=json"}))
		for row := range strings.Lines(rows) {
			var name string
			var cpu, memory float64
			var pids uint64
			_, err := fmt.Sscanf(row, "%s %f%% %f%% %d", &name, &cpu, &memory, &pids)
			noError(t, err)
			received, err := humanize.ParseBytes(strings.Fields(row)[4])
			noError(t, err)
			c := node.Containers[slices.IndexFunc(node.Containers, func(c report.Container) bool { return c.Name == name })]
			ours := fmt.Sprintf("%.2f%% %.2f%% %d %d", 100**c.CPUCores, 100*float64(*c.MemoryBytes)/float64(*c.MemoryLimitBytes), *c.PIDs, c.Network.InBytes)
			t.Logf("docker stats has %s; we have %s", strings.TrimSpace(row), ours)
			if math.Abs(100**c.CPUCores-cpu) > 3 || math.Abs(100*float64(*c.MemoryBytes)/float64(*c.MemoryLimitBytes)-memory) > 0.5 || *c.PIDs != pids ||
				!lab.Between(0.99*float64(received), 1.01*float64(received)+50_000).Holds(float64(c.Network.InBytes)) {
				return errors.New("they differ")
			}
		}
		return nil
	})
}

func testWatch(t *testing.T, exporter *lab.Exporter) {
	socket := filepath.Join(t.TempDir(), "tmux")
	tmux := func(args ...string) string {
		return lab.Command(t, "tmux", append([]string{"-u", "-S", socket}, args...)...)
	}
	tmux("new-session", "-d", "-x", "200", "-y", "40", "echo before; "+lab.Binary(t)+" status --watch; echo ended with $?; exec sleep 600")
	defer tmux("kill-server")
	await := func(pattern string) (screen string) {
		t.Helper()
		lab.Eventually(t, func() error {
			if screen = tmux("capture-pane", "-p", "-e"); !regexp.MustCompile(pattern).MatchString(screen) {
				return fmt.Errorf("want %s on:\n%s", pattern, screen)
			}
			return nil
		})
		return screen
	}

	first := await(`(?s)^7 containers, 2 unwell.*PIDS.*MESSAGE.*\[<b>\\x1b\[31m\\u202e\] .*team-1/app`)
	if strings.Contains(first, "\x1b") || strings.Count(first, "NAME") != 1 {
		t.Errorf("a name has coloured the screen, or the table is doubled:\n%q", first)
	}
	lab.DockerRun(t, "later", nil)
	await(`(?m)^later +running`)
	lab.Docker(t, "rm", "--force", "later")

	tmux("resize-window", "-x", "70", "-y", "8")
	t.Log("\n" + await(`^\d containers.*\n\nNAME .*REASON\n(.*\n){4}… and \d+ more lines$`))
	exporter.Signal(t, syscall.SIGSTOP)
	await(`(?s)The exporter does not answer.*shop-import`)
	exporter.Signal(t, syscall.SIGCONT)
	await(`Ctrl-C ends.\n\nNAME`)
	tmux("send-keys", "C-c")
	await(`^before\n(\^C)?ended with 0$`)
}
