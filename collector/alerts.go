package collector

import (
	"maps"
	"slices"

	"container_exporter/internal/exposition"
	"container_exporter/internal/health"
	"container_exporter/internal/node"
)

// alertLabels keeps a service's labels the same for as long as it has an alert. A new container may have
// others, and to Prometheus that would be a new alert.
type alertLabels map[alertSubject]*heldLabels

type heldLabels struct {
	rendered
	// areFromSpec is true if no runtime had the container. A runtime's labels replace those, since the
	// exporter's next process will know no others.
	areFromSpec bool
	// workload is zero if the API server had not named it. It is added for the same reason.
	workload node.Workload
}

type alertSubject struct {
	service node.ServiceID
	name    string
}

// of returns the labels that the container's service had when its alerts began.
func (a alertLabels) of(c *node.Container, labeler *labeler) *exposition.Labels {
	subject := alertSubject{service: c.Service.ID, name: c.LastingName()}
	isFromSpec := c.Runtime == node.Kubernetes
	workload := workloadOf(c.Pod)
	if held := a[subject]; held == nil || held.areFromSpec && !isFromSpec || held.workload.Name == "" && workload.Name != "" {
		a[subject] = &heldLabels{rendered: rendered{labels: labeler.ofService(c.Record, c.Pod)}, areFromSpec: isFromSpec, workload: workload}
	}
	a[subject].used = true
	return a[subject].labels
}

// forgetEnded is to be called once for each reading.
func (a alertLabels) forgetEnded() {
	maps.DeleteFunc(a, func(_ alertSubject, r *heldLabels) bool { return r.takeUnused() })
}

func alerts(c *containerSample, out *emitter) {
	if c.alertLabels == nil {
		return
	}
	for _, told := range c.alerts {
		out.add(c.alertLabels, 1, string(told.Alert), string(told.Cause), told.Device, string(told.Reason))
	}
}

// ownerAlert is about something that several containers may belong to.
type ownerAlert struct {
	labels *exposition.Labels
	alert  health.Alert
	reason health.Reason
	cause  node.ExitCause
}

func (a ownerAlert) isSameSeries(other ownerAlert) bool {
	return a.labels.String() == other.labels.String() && a.alert == other.alert && a.reason == other.reason && a.cause == other.cause
}

// moveOwnerAlerts takes them from a container, and keeps one of each.
func (s *scanner) moveOwnerAlerts(r *reading, c *containerSample) {
	hasOwner := func(told health.Condition) bool { return told.Owner.Name != "" }
	for _, told := range c.alerts {
		if !hasOwner(told) {
			continue
		}
		moved := ownerAlert{labels: s.labeler.ofOwner(told.Owner), alert: told.Alert, reason: told.Reason, cause: told.Cause}
		if !slices.ContainsFunc(r.ownerAlerts, moved.isSameSeries) {
			r.ownerAlerts = append(r.ownerAlerts, moved)
		}
	}
	c.alerts = slices.DeleteFunc(c.alerts, hasOwner)
}

func ownerAlerts(r *reading, out *emitter) {
	for _, told := range r.ownerAlerts {
		out.add(told.labels, 1, string(told.alert), string(told.cause), "", string(told.reason))
	}
}
