// Package config parses a command line with the exporter's flags, cAdvisor's or both into a
// validated [Config].
package config

import (
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/prometheus/common/promslog"

	"container_exporter/collector"
	"container_exporter/internal/host"
	"container_exporter/internal/source"
	"container_exporter/internal/status"
	"container_exporter/internal/web"
	"container_exporter/relabel"
)

// Program is the exporter's name.
const Program = "container_exporter"

// Command is the subcommand to run.
type Command string

// The commands.
const (
	Serve          Command = "serve"
	Healthcheck    Command = "healthcheck"
	Doctor         Command = "doctor"
	Status         Command = "status"
	ResourceSet    Command = "resource set"
	ResourceRemove Command = "resource remove"
	ResourceList   Command = "resource list"
	// Answered means that [Parse] has printed the help or the version, and there is nothing to run.
	Answered Command = ""
)

// Config is a parsed command line.
type Config struct {
	Command  Command
	Log      promslog.Config
	MaxProcs int
	Web      web.Config
	// KubeAuth asks for Web to be given an authorizer.
	KubeAuth bool
	// Paths holds those that were given; [host.FindPaths] finds the rest.
	Paths host.Paths
	// Collector lacks what is found at run time: the cgroups, the node, the paths and the counts of errors.
	Collector collector.Config
	// Modes holds the available label modes.
	Modes *relabel.Registry

	Sources source.Config

	Client Client
	// JSON asks a command for JSON in place of a table.
	JSON bool
	// These are for status.
	View  status.View
	Watch bool
	// These are for the resource commands.
	Selector, KubeContext string
	ResourceArgs          []string
	DryRun                bool

	given                             []string // the names of our flags that were set
	unneeded, ineffective, notOffered []string
	filteredOut                       []string // groups turned on by a flag, of which no family is kept
}

// Client says how to reach a running exporter.
type Client struct {
	// URL is empty for the exporter on this machine.
	URL                               string
	Username, PasswordFile, TokenFile string
	CAFile, CertFile, KeyFile         string
	InsecureSkipVerify                bool
}

// Parse reads a command line without the program's name. Help and the version go to out.
func Parse(args []string, modes *relabel.Registry, out io.Writer) (*Config, error) {
	p := newParser(modes, out)
	if err := p.parse(args); err != nil {
		return nil, err
	}
	return &p.config, nil
}

// Gave reports whether the command line set a flag whose name has one of the prefixes.
func (c *Config) Gave(prefixes ...string) bool {
	return slices.ContainsFunc(c.given, func(name string) bool { return hasAnyPrefix(name, prefixes) })
}

// ServesCgroups is false for a replica that reports only data from the API server.
func (c *Config) ServesCgroups() bool {
	return len(c.Sources.Enabled()) > 0 || !c.Collector.ContainersOnly || !c.Collector.OmitRoot || len(c.Collector.Prefixes) > 0
}

// LogIgnored logs the flags and groups that have no effect. It omits values, since some are passwords.
func (c *Config) LogIgnored(logger *slog.Logger) {
	if len(c.unneeded) > 0 {
		logger.Info("These flags of cAdvisor are not needed", "flags", strings.Join(c.unneeded, ","))
	}
	if len(c.ineffective) > 0 {
		logger.Warn("These flags of cAdvisor have no effect", "flags", strings.Join(c.ineffective, ","))
	}
	if len(c.notOffered) > 0 {
		logger.Warn("These groups of metrics are not offered", "groups", strings.Join(c.notOffered, ","))
	}
	if len(c.filteredOut) > 0 {
		logger.Warn("These groups are turned on, but --metrics.allow or --metrics.deny leaves out all their families", "groups", strings.Join(c.filteredOut, ","))
	}
}

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
