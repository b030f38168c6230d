// Package doctor answers "why are my containers missing or nameless?". It looks at the
// node as the exporter does, and says what it found and what to do about each problem.
package doctor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"container_exporter/internal/config"
	"container_exporter/internal/host"
	"container_exporter/internal/running"
	"container_exporter/internal/runtimes"
	"container_exporter/internal/status"
	"container_exporter/inventory"
)

// answerTimeout is how long the runtimes have to list their containers.
const answerTimeout = 10 * time.Second

// Run prints the findings, and tells whether none of them is a problem.
func Run(ctx context.Context, settings *config.Config, out io.Writer) (fine bool, err error) {
	var f findings
	pid := os.Getpid()
	if !settings.Gave(config.NodeFlags...) {
		if exporter, err := running.Find(settings.Modes); err == nil && exporter.SharesRoot() {
			settings, pid = exporter.Config, exporter.PID()
			settings.Kube.Kubeconfig = exporter.Resolve(settings.Kube.Kubeconfig)
			f.section("Exporter")
			f.checkExporter(ctx, exporter)
		}
	}
	paths := host.Find(settings.Paths)

	f.section("Cgroups")
	if err := settings.Paths.Check(); err != nil {
		f.problem(err.Error(), "")
	}
	cgroups := f.checkCgroups(paths)
	before := f.listCgroups(cgroups)
	f.section("Processes")
	f.checkProcesses(paths)
	f.checkCapabilities(pid)

	view, err := askRuntimes(ctx, settings, paths.Rootfs)
	if err != nil {
		return false, err
	}
	f.section("Runtimes")
	f.checkRuntimes(view, settings, paths.Rootfs)
	if cgroups != nil {
		// Listing on both sides of the asking keeps a container that came or went meanwhile from looking lost.
		after, _ := cgroups.List()
		f.section("Containers")
		f.checkContainers(view, before, after)
	}
	return f.problems == 0, f.print(out)
}

// checkExporter asks the exporter itself about its runtimes if it runs as another
// user, who may be denied a socket that is open to this one.
func (f *findings) checkExporter(ctx context.Context, exporter *running.Exporter) {
	f.ok("process %d is running, and its flags are used here", exporter.PID())
	if exporter.User() == os.Geteuid() {
		return
	}
	node, err := status.Fetch(ctx, &config.Config{Modes: exporter.Config.Modes})
	if err != nil {
		f.note(fmt.Sprintf("it runs as another user, uid %d, and cannot be asked what that user may open", exporter.User()), "run doctor as that user")
	}
	for _, runtime := range node.Runtimes {
		if runtime.Error != "" {
			f.problem(fmt.Sprintf("it cannot reach %s: %s", runtime.Name, runtime.Error), "")
		}
	}
}

func askRuntimes(ctx context.Context, settings *config.Config, rootfs string) (*inventory.View, error) {
	silent := slog.New(slog.DiscardHandler)
	inv := inventory.New(silent)
	following, stop := context.WithCancel(ctx)
	defer inv.Wait()
	defer stop()
	if err := runtimes.Follow(following, inv, settings, rootfs, silent); err != nil {
		return nil, err
	}
	settling, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	inv.Settle(settling)
	return inv.View(), ctx.Err()
}
