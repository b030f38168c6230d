// Command container_exporter serves Prometheus metrics of a node's containers.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	buildinfo "github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/common/promslog"
	"github.com/prometheus/common/version"

	"container_exporter/cgroupfs"
	"container_exporter/collector"
	"container_exporter/internal/config"
	"container_exporter/internal/doctor"
	"container_exporter/internal/footprint"
	"container_exporter/internal/healthcheck"
	"container_exporter/internal/host"
	"container_exporter/internal/resource"
	"container_exporter/internal/runtimes"
	"container_exporter/internal/status"
	"container_exporter/internal/termtext"
	"container_exporter/internal/web"
	"container_exporter/inventory"
	"container_exporter/relabel"
)

// settleTimeout is how long the first scrape may be kept waiting, so that it has every name.
const settleTimeout = 2 * time.Second

// The exit codes. As with diff and grep, 1 can be an answer, and 2 never is.
const (
	exitFine = iota
	exitFailed
	exitTrouble
)

func main() {
	code, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: %s\n", config.Program, termtext.Safe(err.Error()))
	}
	os.Exit(code)
}

func run(args []string) (exitCode int, err error) {
	modes := relabel.NewRegistry() // Register further label modes here.
	settings, err := config.Parse(args, modes, os.Stdout)
	if err != nil {
		return exitTrouble, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	resources := resource.Options{
		Kubeconfig: settings.Kube.Kubeconfig, InCluster: settings.Kube.InCluster, NodeName: settings.Kube.NodeName,
		DryRun: settings.DryRun, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	fine := true
	switch settings.Command {
	case config.Serve:
		err = serve(ctx, settings)
	case config.Healthcheck:
		err = healthcheck.Run(ctx, *settings)
	case config.Doctor:
		fine, err = doctor.Run(ctx, settings, os.Stdout)
	case config.Status:
		if fine, err = status.Run(ctx, settings, os.Stdout); err != nil {
			return exitTrouble, err
		}
	case config.ResourceSet:
		err = resource.Set(ctx, resources, settings.ResourceArgs)
	case config.ResourceRemove:
		err = resource.Remove(ctx, resources, settings.ResourceArgs)
	case config.ResourceList:
		err = resource.List(ctx, resources, settings.ResourceArgs)
	case config.Answered:
	}
	if err != nil || !fine {
		return exitFailed, err
	}
	return exitFine, nil
}

func serve(ctx context.Context, settings *config.Config) error {
	runtime.GOMAXPROCS(settings.MaxProcs)
	footprint.LimitHeapGrowth()
	logger := promslog.New(&settings.Log)
	if err := settings.Paths.Check(); err != nil {
		return err
	}
	paths := host.Find(settings.Paths)
	cgroups, err := cgroupfs.Open(paths.Cgroupfs)
	if err != nil {
		return err
	}
	logger.Info("Starting "+config.Program, "version", version.Version, "cgroups", cgroups.Layout(), "path", paths.Cgroupfs)
	settings.LogIgnored(logger)
	footprint.FollowMemoryLimit(ctx, paths.Cgroupfs)
	if settings.ServesCgroups() {
		doctor.LogFaults(logger, cgroups, paths)
	}

	inv := inventory.New(logger)
	collect := settings.Collector
	collect.Cgroups, collect.Inventory, collect.Logger = cgroups, inv, logger
	collect.Rootfs, collect.Procfs, collect.Sysfs = paths.Rootfs, paths.Procfs, paths.Sysfs
	node, err := collector.New(collect)
	if err != nil {
		return err
	}
	defer node.Close()

	following, stopFollowing := context.WithCancel(ctx)
	defer inv.Wait()
	defer stopFollowing()
	if err := runtimes.Follow(following, inv, settings, paths.Rootfs, logger); err != nil {
		return err
	}
	settling, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	inv.Settle(settling)
	footprint.ReleaseStartup()

	own := prometheus.NewRegistry()
	own.MustRegister(
		buildinfo.NewCollector(config.Program),
		collectors.NewGoCollector(),
		new(footprint.ProcessCollector),
	)
	return web.Serve(ctx, settings.Web, node, own, logger)
}
