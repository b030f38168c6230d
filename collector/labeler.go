package collector

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"container_exporter/internal/exposition"
	"container_exporter/internal/faults"
	"container_exporter/internal/node"
	"container_exporter/relabel"
)

// The limits on what a label mode returns.
const (
	// maxLabels is for a container's labels, and again for its variables.
	maxLabels      = 256
	maxValueLength = 4096
)

// subject is a thing that has series.
type subject struct {
	// container is nil for a cgroup that is none, and pod is set for a pod's own cgroup.
	container *node.Container
	pod       node.Pod
	cgroup    string
	// lasting asks for labels that are the same across a container's restarts.
	lasting bool
}

// labeler has the label mode label each subject once, and makes the result valid.
type labeler struct {
	mode      relabel.Mode
	keepLabel func(key string) bool
	revealed  []string
	faults    *faults.Recorder
	// reserved holds the names that an enabled family gives its own series.
	reserved map[string]bool

	rendered map[subject]*rendered
	// view is that of the present reading.
	view *node.View
	// sandboxes keeps, by pod UID, the last that a view had: a container's series outlast it.
	sandboxes map[string]*node.Container
}

type rendered struct {
	labels *exposition.Labels
	used   bool
}

func newLabeler(config Config, reserved map[string]bool, recorder *faults.Recorder) *labeler {
	return &labeler{
		mode: config.Mode, keepLabel: config.KeepLabel, revealed: config.RevealLabels, faults: recorder,
		reserved: reserved, rendered: map[subject]*rendered{}, sandboxes: map[string]*node.Container{},
	}
}

func (l *labeler) labels(s subject) *exposition.Labels {
	r := l.rendered[s]
	if r == nil {
		labels, cut := l.render(s)
		if cut != nil {
			l.faults.Record(faults.LabelLimit, "Labels past a limit are cut short or left out", cut)
		}
		r = &rendered{labels: labels}
		l.rendered[s] = r
	}
	r.used = true
	return r.labels
}

// forgetUnused drops the labels that were not asked for since it was last called.
func (l *labeler) forgetUnused() {
	maps.DeleteFunc(l.rendered, func(_ subject, r *rendered) bool {
		unused := !r.used
		r.used = false
		return unused
	})
	if len(l.sandboxes) > 0 {
		inUse := map[string]bool{}
		for s := range l.rendered {
			if s.container != nil {
				inUse[s.container.Labels[node.LabelPodUID]] = true
			}
		}
		maps.DeleteFunc(l.sandboxes, func(uid string, _ *node.Container) bool { return !inUse[uid] })
	}
}

// render returns a subject's labels, and says what was cut from them, if anything.
func (l *labeler) render(s subject) (labels *exposition.Labels, cut error) {
	described, cut := l.describe(s)
	var valid []exposition.Label
	if s.cgroup != "" { // It comes first, so that it wins. It alone keeps cgroups' series apart.
		valid = append(valid, exposition.Label{Name: "id", Value: exposition.Value(s.cgroup)})
	}
	for _, label := range l.modeLabels(described) {
		name, text := exposition.Name(label.Name), exposition.Value(label.Value)
		if name == "id" {
			continue
		}
		if l.reserved[name] {
			name = "exported_" + name
		}
		if max(len(name), len(text)) > maxValueLength {
			cut = fmt.Errorf("label %.64q of %q is longer than %d bytes", label.Name, described.Name, maxValueLength)
		}
		valid = append(valid, exposition.Label{Name: exposition.Cut(name, maxValueLength), Value: exposition.Cut(text, maxValueLength)})
	}
	return exposition.NewLabels(valid), cut
}

func (l *labeler) modeLabels(described relabel.Subject) []relabel.Label {
	labels := l.mode.Labels(described)
	if !l.mode.AddsAllowed {
		return labels
	}
	if l.keepLabel == nil {
		described.Labels = nil
	}
	return append(slices.Clip(labels), described.Prefixed()...)
}

// withPodLabels returns a copy of a container's labels, with those of its pod if the mode adds them.
func (l *labeler) withPodLabels(c *node.Container) map[string]string {
	pod, inPod := c.KubernetesPod()
	if !inPod || !l.mode.AddsAllowed || l.keepLabel == nil {
		return maps.Clone(c.Labels)
	}
	labels := map[string]string{}
	if sandbox := cmp.Or(l.view.Sandbox(pod.UID), l.sandboxes[pod.UID]); sandbox != nil {
		l.sandboxes[pod.UID] = sandbox
		maps.Copy(labels, sandbox.Labels)
	}
	maps.Copy(labels, c.Labels)
	return labels
}

func (l *labeler) describe(s subject) (described relabel.Subject, cut error) {
	c := s.container
	if c == nil {
		return relabel.Subject{Cgroup: s.cgroup, Namespace: s.pod.Namespace, Pod: s.pod.Name}, nil
	}
	described = relabel.Subject{
		Cgroup: s.cgroup, Name: c.Name, Image: c.Image, Labels: l.withPodLabels(c), Env: maps.Clone(c.Env),
		Pod: c.Labels[node.LabelPodmanPod],
	}
	described.Project, described.Service = c.Project()
	if c.User == "" { // A user could name anybody's pod.
		described.Namespace, described.Container = c.Labels[node.LabelPodNamespace], c.Labels[node.LabelContainerName]
		described.Pod = cmp.Or(c.Labels[node.LabelPodName], described.Pod)
	} else if s.cgroup == "" { // Without an id, only the name keeps users' series apart.
		described.Name = c.LastingName()
	}
	if l.keepLabel != nil {
		maps.DeleteFunc(described.Labels, func(key, _ string) bool { return !l.keepLabel(key) })
	}
	for key, value := range described.Labels {
		if !slices.Contains(l.revealed, key) {
			described.Labels[key] = node.Redact(key, value)
		}
	}
	if s.lasting {
		described.Name = c.LastingName()
		maps.DeleteFunc(described.Labels, func(key, _ string) bool { return node.IsRunLabel(key) })
	}
	if max(len(described.Labels), len(described.Env)) > maxLabels {
		cut = fmt.Errorf("container %q has over %d labels or variables; choose some with --labels.allow and --env.allow", c.Name, maxLabels)
		keepFirst(described.Labels)
		keepFirst(described.Env)
	}
	return described, cut
}

// keepFirst keeps the maxLabels entries whose keys sort first.
func keepFirst(entries map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(entries))[min(len(entries), maxLabels):] {
		delete(entries, key)
	}
}
