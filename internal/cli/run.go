// Package cli runs a command line. It implements status and healthcheck, which query a running
// exporter. The other subcommands are in its subpackages.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/cli/doctor"
	"container_exporter/internal/cli/resource"
	"container_exporter/internal/status"
	"container_exporter/relabel"
)

// Exit codes follow grep: 1 can be a negative result, and 2 is always an error.
const (
	exitOK = iota
	exitFailed
	exitError
)

// Server runs the command serve until ctx ends.
type Server func(context.Context, *config.Config) error

// Run runs a command line without the program's name, and returns the exit code.
func Run(args []string, modes *relabel.Registry, serve Server) int {
	code, err := run(args, modes, serve)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: %s\n", config.Program, status.SafeText(err.Error()))
	}
	return code
}

func run(args []string, modes *relabel.Registry, serve Server) (exitCode int, err error) {
	settings, err := config.Parse(args, modes, os.Stdout)
	if err != nil {
		return exitError, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	server := settings.Sources.APIServer
	resources := resource.Options{
		Kubeconfig: server.Kubeconfig, InCluster: server.InCluster, NodeName: server.NodeName,
		Context: settings.KubeContext, Selector: settings.Selector, JSON: settings.JSON, DryRun: settings.DryRun, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	ok := true
	switch settings.Command {
	case config.Serve:
		err = serve(ctx, settings)
	case config.Healthcheck:
		err = runHealthcheck(ctx, *settings)
	case config.Doctor:
		ok, err = doctor.Run(ctx, settings, os.Stdout)
	case config.Status:
		ok, err = runStatus(ctx, settings, os.Stdout)
		if err != nil {
			return exitError, err
		}
	case config.ResourceSet:
		err = resource.Set(ctx, resources, settings.ResourceArgs)
	case config.ResourceRemove:
		err = resource.Remove(ctx, resources, settings.ResourceArgs)
	case config.ResourceList:
		err = resource.List(ctx, resources, settings.ResourceArgs)
	case config.Answered:
	}
	if err != nil || !ok {
		return exitFailed, err
	}
	return exitOK, nil
}
