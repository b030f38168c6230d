// Package relabel decides the labels of a cgroup's series. A label mode is a pure
// function and one call to [Registry.Register].
package relabel

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Subject describes the cgroup or container to label.
type Subject struct {
	// Cgroup is the cgroup's path. It is empty for a container that never had one, and
	// for a series that must outlive it.
	Cgroup string
	// Name, Image, Labels and Env are a container's. They are empty for other cgroups.
	Name, Image string
	// Labels and Env hold only what the user allows to be exported.
	Labels, Env map[string]string
	// Namespace and Pod are set for a pod's own cgroup and for its containers. Container is set for its
	// containers other than the sandbox.
	Namespace, Pod, Container string
	// Project and Service are set for a container of Compose or Swarm, and for a Quadlet.
	Project, Service string
}

// Label is a name and a value. Both may be any text: the caller of a [Func] sanitizes names, and
// keeps the first of any duplicates.
type Label struct{ Name, Value string }

// Func returns a subject's labels. It is called once for each subject, not for each
// scrape, and must give the same result for the same subject. It runs on the goroutine of a
// scrape or of a request for the page, and one collector never makes two calls at once.
type Func func(Subject) []Label

// Mode is a labelling scheme, which users select by name.
type Mode struct {
	Name   string
	Labels Func
	// Serves picks the cgroups to serve besides the root and the containers. Nil picks all.
	Serves func(cgroup string) bool
	// Groups turns groups of metrics on or off by default. The others keep their own default.
	Groups map[Group]bool
	// AddsAllowed has the exporter add container_label_* and container_env_* for only those that the
	// user names. A container in a pod then has the pod's labels too.
	AddsAllowed bool
}

// Group is the name of a group of metrics. Package collector has a constant for each.
type Group string

// Registry holds the modes that users can choose from.
type Registry struct {
	modes map[string]Mode
	// registered has the names that were given to Register.
	registered map[string]bool
}

// NewRegistry returns a registry with the built-in modes [Raw], [Kubelet] and [Compose].
func NewRegistry() *Registry {
	builtIn := map[string]Mode{
		Raw: {Name: Raw, Labels: rawLabels},
		Kubelet: {
			Name:        Kubelet,
			Labels:      kubeletLabels,
			Serves:      kubeletServes,
			Groups:      map[Group]bool{"percpu": false, "process": true},
			AddsAllowed: true,
		},
		Compose: {Name: Compose, Labels: composeLabels, AddsAllowed: true},
	}
	return &Registry{modes: builtIn, registered: map[string]bool{}}
}

// Register adds a mode. It replaces a built-in mode of the same name, so a new built-in mode breaks
// no program. It refuses a name that was registered before.
func (r *Registry) Register(mode Mode) error {
	if mode.Name == "" || mode.Labels == nil {
		return errors.New("a label mode needs a name and a label function")
	}
	if r.registered[mode.Name] {
		return fmt.Errorf("the label mode %q is registered twice; give each mode a name of its own", mode.Name)
	}
	r.registered[mode.Name] = true
	r.modes[mode.Name] = mode
	return nil
}

// Lookup returns the mode of that name.
func (r *Registry) Lookup(name string) (Mode, error) {
	mode, ok := r.modes[name]
	if !ok {
		return Mode{}, fmt.Errorf("unknown label mode %q; the known ones are %s", name, strings.Join(r.Names(), ", "))
	}
	return mode, nil
}

// Names returns the names of all modes, sorted.
func (r *Registry) Names() []string { return slices.Sorted(maps.Keys(r.modes)) }
