package collector

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"container_exporter/internal/exposition"
	"container_exporter/internal/faults"
	"container_exporter/internal/health"
	"container_exporter/internal/node"
	"container_exporter/internal/redact"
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
	// record is nil for a cgroup that is no container, and pod is set for a pod's own cgroup.
	record *node.Record
	pod    node.PodName
	// sandbox is set if the pod's labels are added to the container's.
	sandbox  *node.Record
	workload node.Workload
	cgroup   string
	// name is for the subject of an alert that is no container.
	name string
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
}

type rendered struct {
	labels *exposition.Labels
	used   bool
}

func newLabeler(config Config, reserved map[string]bool) *labeler {
	return &labeler{
		mode:      config.Mode,
		keepLabel: config.KeepLabel,
		revealed:  config.RevealLabels,
		faults:    config.Faults,
		reserved:  reserved,
		rendered:  map[subject]*rendered{},
	}
}

func (l *labeler) ofCgroup(g *node.Cgroup) *exposition.Labels {
	if c := g.Container; c != nil {
		return l.ofContainer(c.Record, c.Pod, g.Path())
	}
	if pod := g.Pod; pod != nil {
		return l.labels(subject{pod: pod.PodName, workload: pod.Workload, cgroup: g.Path()})
	}
	return l.labels(subject{cgroup: g.Path()})
}

// ofContainer takes the container's pod, or nil.
func (l *labeler) ofContainer(record *node.Record, pod *node.Pod, cgroup string) *exposition.Labels {
	return l.labels(subject{record: record, sandbox: l.sandboxOf(pod), workload: workloadOf(pod), cgroup: cgroup})
}

// ofService returns labels that are the same across a container's restarts.
func (l *labeler) ofService(record *node.Record, pod *node.Pod) *exposition.Labels {
	return l.labels(subject{record: record, sandbox: l.sandboxOf(pod), workload: workloadOf(pod), lasting: true})
}

// ofOwner has a name and no id, as a service's labels have.
func (l *labeler) ofOwner(owner health.Owner) *exposition.Labels {
	return l.labels(subject{pod: owner.Pod, workload: owner.Workload, name: owner.Name})
}

// sandboxOf returns nil unless the mode adds a pod's labels.
func (l *labeler) sandboxOf(pod *node.Pod) *node.Record {
	if pod == nil || !l.mode.AddsAllowed || l.keepLabel == nil {
		return nil
	}
	return pod.Sandbox
}

func workloadOf(pod *node.Pod) node.Workload {
	if pod == nil {
		return node.Workload{}
	}
	return pod.Workload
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
	maps.DeleteFunc(l.rendered, func(_ subject, r *rendered) bool { return r.takeUnused() })
}

// takeUnused tells whether they were not asked for since it was last called.
func (r *rendered) takeUnused() bool {
	unused := !r.used
	r.used = false
	return unused
}

// render returns a subject's labels, and says what was cut from them, if anything.
func (l *labeler) render(s subject) (labels *exposition.Labels, cut error) {
	described, cut := l.describe(s)
	var valid []exposition.Label
	if s.cgroup != "" { // It comes first, so that it wins. It alone keeps cgroups' series apart.
		valid = append(valid, exposition.Label{Name: "id", Value: exposition.Value(s.cgroup)})
	}
	for _, label := range slices.Concat(l.modeLabels(described), s.workloadLabels()) {
		name := exposition.Name(label.Name)
		text := exposition.Value(label.Value)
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

// workloadLabels are added in every mode.
func (s subject) workloadLabels() []relabel.Label {
	if s.workload == (node.Workload{}) {
		return nil
	}
	return []relabel.Label{{Name: "workload", Value: s.workload.Name}, {Name: "workload_type", Value: string(s.workload.Type)}}
}

// containerLabels returns a copy of the container's labels, with those of its sandbox.
func (s subject) containerLabels() map[string]string {
	if s.sandbox == nil {
		return maps.Clone(s.record.Labels)
	}
	labels := maps.Clone(s.sandbox.Labels)
	if s.record.Runtime == node.Kubernetes { // It has the pod's present labels, and its siblings those of the pod's start.
		labels[node.LabelContainerName] = s.record.Labels[node.LabelContainerName]
		return labels
	}
	maps.Copy(labels, s.record.Labels)
	return labels
}

func (l *labeler) describe(s subject) (described relabel.Subject, cut error) {
	c := s.record
	if c == nil {
		return relabel.Subject{Cgroup: s.cgroup, Name: s.name, Namespace: s.pod.Namespace, Pod: s.pod.Name}, nil
	}
	described = relabel.Subject{
		Cgroup: s.cgroup, Name: c.Name, Image: c.Image, Labels: s.containerLabels(), Env: maps.Clone(c.Env),
		Pod: c.Labels[node.LabelPodmanPod],
	}
	described.Project, described.Service = c.Project()
	if c.User == "" { // A user could name anybody's pod.
		described.Namespace = c.Labels[node.LabelPodNamespace]
		described.Container = c.Labels[node.LabelContainerName]
		described.Pod = cmp.Or(c.Labels[node.LabelPodName], described.Pod)
	}
	if s.cgroup == "" { // Without an id, only the name keeps the series of users and of namespaces apart.
		described.Name = c.Qualify(c.Name)
	}
	if l.keepLabel != nil {
		maps.DeleteFunc(described.Labels, func(key, _ string) bool { return !l.keepLabel(key) })
	}
	for key, value := range described.Labels {
		if !slices.Contains(l.revealed, key) {
			described.Labels[key] = redact.Value(key, value)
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
