package e2e

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
)

// nerdctl is the command, with its state in a folder of the test's.
type nerdctl []string

func newNerdctl(t *testing.T) nerdctl {
	t.Helper()
	lab.Ctr{}.Import(t)
	return nerdctl{"nerdctl", "--data-root=" + t.TempDir(), "--cgroup-manager=cgroupfs"}
}

// on returns a step that runs a subcommand on a container.
func (n nerdctl) on(args ...string) func(*testing.T, controlled) {
	return runsOn(slices.Concat(n, args)...)
}

func (n nerdctl) run(t *testing.T, args ...string) string {
	t.Helper()
	return account(n).run(t, args...)
}

func (n nerdctl) with(flag string) nerdctl { return append(slices.Clone(n), flag) }

// start runs a script in the background, and returns the container's id.
func (n nerdctl) start(t *testing.T, name string, flags []string, script string) string {
	t.Helper()
	return n.run(t, slices.Concat([]string{"run", "--detach", "--network=none", "--pull=never", "--name", name}, flags, []string{lab.Image, "sh", "-c", script})...)
}

// startJob leaves the container to end with its node or its user's systemd.
func (n nerdctl) startJob(t *testing.T, name string, flags ...string) controlled {
	t.Helper()
	n.start(t, name, flags, controlledScript(name))
	return findControlled(t, name, lab.Labels{"name": name})
}

func (n nerdctl) startControlled(t *testing.T, tag string, flags ...string) controlled {
	t.Helper()
	c := n.startJob(t, tag, flags...)
	t.Cleanup(func() { n.on("rm", "--force")(t, c) })
	return c
}

func TestNerdctlStops(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"nerdctl"}}, func(t *testing.T) {
		lab.StartContainerd(t)
		n := newNerdctl(t)
		exporter := lab.StartExporter(t)

		// A sandbox has no clock of its own, so this exit must wait for the grace period and 10 s more.
		signalled := n.startControlled(t, "signalled", "--stop-timeout=1")
		n.on("kill", "--signal=HUP")(t, signalled)
		signalIsOld := time.After(11 * time.Second)

		crashAgain := func(tag string, command ...string) func(*testing.T, controlled) {
			return func(t *testing.T, c controlled) {
				for _, subcommand := range command {
					n.on(subcommand)(t, c)
					awaitCause(t, exporter, c.labels, "Stopped", "")
				}
				findControlled(t, tag, c.labels).send(t, "exit 3")
			}
		}
		patient := []string{"--stop-timeout=600"}
		cases := map[string]stopCase{
			"stopped":       {flags: patient, onTERM: "exit 1", end: n.on("stop"), reason: "Stopped"},
			"killed":        {flags: patient, end: n.on("kill"), reason: "Stopped"},
			"stopped-late":  {flags: []string{"--stop-timeout=1"}, end: n.on("stop"), reason: "Stopped", cause: "GracePeriodExceeded"},
			"started-again": {flags: patient, onTERM: "exit 1", end: crashAgain("started-again", "stop", "start"), reason: "Error"},
			"restarted":     {flags: patient, onTERM: "exit 1", end: crashAgain("restarted", "restart"), reason: "Error"},
		}
		containers := map[string]controlled{}
		for name, c := range cases {
			containers[name] = n.startControlled(t, name, c.flags...)
			t.Run(name, func(t *testing.T) { c.run(t, exporter, containers[name]) })
		}
		<-signalIsOld
		signalled.send(t, "exit 3")
		awaitCause(t, exporter, signalled.labels, "Error", "")

		exporter.Stop(t)
		exporter = lab.StartExporter(t)
		awaitCause(t, exporter, signalled.labels, "Error", "")
		for name, c := range cases {
			awaitCause(t, exporter, containers[name].labels, c.reason, c.cause)
		}
	})
}

func TestNerdctlNames(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"nerdctl", "chromium"}}, func(t *testing.T) {
		lab.StartContainerd(t)
		n := newNerdctl(t)
		staging := n.with("--namespace=staging")
		lab.Ctr{Namespace: "staging"}.Import(t)
		billing := lab.Labels{"name": "billing", "id": "/default/" + n.start(t, "billing", nil, "sleep 600")}
		exporter := lab.StartExporter(t, "--label-mode=compose") // It serves no label that has the namespace.
		awaitRunning(t, exporter, billing)

		staged := lab.Labels{"name": "billing", "id": "/staging/" + staging.start(t, "billing", nil, "sleep 600")}
		awaitRunning(t, exporter, staged)
		staging.run(t, "restart", "--time=0", "billing")
		exporter.Await(t, "container_restarts_total", lab.Labels{"name": "staging/billing"}, lab.Is(1)).
			Expect(t, "container_restarts_total", lab.Labels{"name": "billing"}, lab.Is(0))

		n.run(t, "rename", "billing", "invoices")
		metrics := awaitRunning(t, exporter, lab.Labels{"name": "invoices", "id": billing["id"]})
		noError(t, metrics.CheckAbsent("", billing))

		file := lab.WriteFile(t, "compose.yaml", "services:\n  web: {image: "+lab.Image+", network_mode: none, pull_policy: never}\n")
		n.run(t, "compose", "--file", file, "--project-name=shop", "up", "--detach")
		awaitRunning(t, exporter, lab.Labels{"name": "shop-web-1", "project": "shop", "service": "web"})

		expectExit(t, 0, []string{"status"}, "\ninvoices ", "\nstaging/billing ", "\nshop-web-1 ")
		b := openTab(t)
		// The browser renders no row that is out of view.
		inTab(b, chromedp.Steps(chromedp.EmulateViewport(1400, 900), chromedp.Navigate(exporter.URL("/"))))
		b.expect(rowNames, `^shop-web-1 \| invoices \| staging/billing$`)
	})
}

var rootlessNerdctlNode = lab.Node{On: lab.Guest, Needs: []string{"nerdctl", "containerd-rootless.sh"}}

func TestRootlessNerdctl(t *testing.T) {
	lab.Run(t, rootlessNerdctlNode, func(t *testing.T) {
		exporter := lab.StartExporter(t, "--collector.process")
		job := startRootlessContainerd(t).startJob(t, "billing")
		// That family is read from its process, so the exporter has accepted its PID.
		exporter.Await(t, "container_ulimits_soft", job.labels, lab.Present()).
			Expect(t, "container_restarts_total", lab.Labels{"name": "billing@app"}, lab.Is(0))
		job.send(t, "exit 3")
		awaitExitCode(t, exporter, job.labels, "Error", 3)
		expectExit(t, 1, []string{"status"}, "\nbilling@app ")
	})
}

// startRootlessContainerd starts the user's, until the test ends. The user may not run the lab's own copies of the programs.
func startRootlessContainerd(t *testing.T) nerdctl {
	t.Helper()
	logInApp(t)
	for _, program := range rootlessNerdctlNode.Needs {
		path, err := exec.LookPath(program)
		noError(t, err)
		lab.Command(t, "install", path, "/usr/local/bin")
		t.Cleanup(func() { noError(t, os.Remove("/usr/local/bin/"+program)) })
	}
	const path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin"
	asApp.run(t, "systemd-run", "--user", "--unit=containerd", "--property=Delegate=yes", "--setenv="+path, "/usr/local/bin/containerd-rootless.sh")
	n := nerdctl(slices.Concat(asApp, account{path, "nerdctl"}))
	lab.Eventually(t, func() error {
		_, err := account(n).try("load", "--input", lab.ImageArchive(t))
		return err
	})
	return n
}
