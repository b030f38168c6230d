package node

import (
	"cmp"
	"strings"
)

// LabelKind is the label, or a pod's annotation, by which a user gives an [Intent].
const LabelKind = "container_exporter.kind"

// KindRemedy is for a user who has mistyped [LabelKind].
const KindRemedy = "set it to service, job or ignored"

// Intent says whether a container is meant to keep running.
type Intent string

// The intents.
const (
	// NoIntent is that of a detached container with no other sign. It is taken for a service once it has run.
	NoIntent      Intent = ""
	ServiceIntent Intent = "service"
	JobIntent     Intent = "job"
	// Ignored is for one whose troubles are nobody's to be told of.
	Ignored Intent = "ignored"
)

// Client says how a runtime's client takes part in a container's latest run.
type Client int

// The clients.
const (
	Detached Client = iota
	// Attached waits for the exit, and gets its code.
	Attached
	// Interactive is attached through a terminal, so a person sees the exit.
	Interactive
)

// ParseIntent returns [NoIntent] for any other text.
func ParseIntent(text string) Intent {
	switch intent := Intent(strings.ToLower(strings.TrimSpace(text))); intent {
	case ServiceIntent, JobIntent, Ignored:
		return intent
	default:
		return NoIntent
	}
}

// HasMistypedKind tells whether the container or its pod has [LabelKind] as a label, with a value that is no intent.
func (c *Container) HasMistypedKind() bool {
	isMistyped := func(labels map[string]string) bool {
		return labels[LabelKind] != "" && ParseIntent(labels[LabelKind]) == NoIntent
	}
	return isMistyped(c.Labels) || c.Pod != nil && c.Pod.Sandbox != nil && isMistyped(c.Pod.Sandbox.Labels)
}

// Intent goes by the user's word, then by its controller, and then by its own record.
func (c *Container) Intent() Intent {
	return cmp.Or(ParseIntent(c.Labels[LabelKind]), c.intentOfPod(), intentOfUnit(c.unit), c.ownIntent())
}

func (c *Container) intentOfPod() Intent {
	p := c.Pod
	if p == nil {
		return NoIntent
	}
	var given Intent
	if p.Sandbox != nil {
		given = cmp.Or(ParseIntent(p.Sandbox.Labels[LabelKind]), p.Sandbox.AnnotatedIntent)
	}
	switch {
	case c.IsDebug():
		return Ignored
	case given != NoIntent:
		return given
	case p.intent != NoIntent:
		return p.intent
	case p.IsJobs():
		return JobIntent
	}
	return ServiceIntent
}

func intentOfUnit(unit *Record) Intent {
	switch {
	case unit == nil:
		return NoIntent
	case unit.IsJob:
		return JobIntent
	}
	return ServiceIntent
}

func (c *Record) ownIntent() Intent {
	_, isReplica := c.composeReplica()
	switch {
	case c.Runtime == Systemd:
		return intentOfUnit(c)
	case c.Labels[labelComposeOneOff] == "True" && c.Client != Interactive:
		return JobIntent
	case c.IsRestarted(), isReplica, c.Unit != "":
		return ServiceIntent
	case c.Client == Interactive:
		return Ignored
	case c.Client == Attached:
		return JobIntent
	}
	return NoIntent
}

// IsSwarmTask tells whether Swarm runs it.
func (c *Record) IsSwarmTask() bool { return c.Labels[LabelSwarmTaskID] != "" }

// IsRestarted tells whether its runtime or Swarm may start it again by itself.
func (c *Record) IsRestarted() bool { return c.HasRestartPolicy || c.IsSwarmTask() }

// HasOwner tells whether a unit or a pod's controller decides when to give up on it.
func (c *Container) HasOwner() bool { return c.Pod != nil || c.unit != nil || c.Runtime == Systemd }
