package health

import (
	"slices"

	"container_exporter/internal/node"
)

// Alert is the name of a shipped rule. The exporter judges when it holds, and the rule only waits.
type Alert string

// The alerts of an outage. A service has at most one.
const (
	PodTerminatedAlert Alert = "PodTerminated"
	CronJobFailedAlert Alert = "CronJobFailed"
	OOMKilledAlert     Alert = "ContainerOOMKilled"
	CrashLoopingAlert  Alert = "ContainerCrashLooping"
	FailedAlert        Alert = "ContainerFailed"
	UnschedulableAlert Alert = "PodUnschedulable"
	WaitingAlert       Alert = "ContainerWaiting"
	UnhealthyAlert     Alert = "ContainerUnhealthy"
)

// outages has first the one that says most.
var outages = []Alert{PodTerminatedAlert, CronJobFailedAlert, OOMKilledAlert, CrashLoopingAlert, FailedAlert, UnschedulableAlert, WaitingAlert, UnhealthyAlert}

func isOutage(told Condition) bool { return slices.Contains(outages, told.Alert) }

// The other alerts.
const (
	DiskWatermarkLowAlert  Alert = "ContainerDiskWatermarkLow"
	DiskWatermarkHighAlert Alert = "ContainerDiskWatermarkHigh"
	DiskNearLimitAlert     Alert = "ContainerDiskNearLimit"
	UpgradePendingAlert    Alert = "ContainerUpgradePending"
	MemoryNearLimitAlert   Alert = "ContainerMemoryNearLimit"
	PIDsNearLimitAlert     Alert = "ContainerPIDsNearLimit"
	ParentNearLimitAlert   Alert = "ParentCgroupNearLimit"
	CPUThrottledAlert      Alert = "ContainerCPUThrottled"
)

// Owner is the subject of an alert that several containers may have: a cgroup above them, or a CronJob.
type Owner struct {
	// Name is "namespace/name", or else a cgroup's path.
	Name string
	// Pod has what is known of that.
	Pod      node.PodName
	Workload node.Workload
}

func ownerOf(g *node.Cgroup) Owner {
	if g.Pod == nil {
		return Owner{Name: g.LastingName()}
	}
	return Owner{Name: g.LastingName(), Pod: g.Pod.PodName, Workload: g.Pod.Workload}
}

// Alerting returns those of a container's conditions that are to be told. No two have the same alert, reason and device.
func Alerting(conditions []Condition) []Condition {
	var told []Condition
	var outage *Condition
	for i, c := range conditions {
		rank := slices.Index(outages, c.Alert)
		isRepeat := func(other Condition) bool {
			return other.Alert == c.Alert && other.Reason == c.Reason && other.Device == c.Device
		}
		switch {
		case c.Alert == "" || c.Exempt != "":
		case rank < 0 && !slices.ContainsFunc(told, isRepeat):
			told = append(told, c)
		case rank >= 0 && (outage == nil || rank < slices.Index(outages, outage.Alert)):
			outage = &conditions[i]
		}
	}
	if outage == nil {
		return told
	}
	if outage.Alert == OOMKilledAlert { // The warning has come true.
		told = slices.DeleteFunc(told, Condition.warnsOfOOMKill)
	}
	return append(told, *outage)
}

func (c Condition) warnsOfOOMKill() bool {
	return c.Type == NearLimit && slices.Contains([]Reason{Memory, Swap, ParentMemory, ParentSwap}, c.Reason)
}

// alert is that of a single ending.
func (r Reason) alert() Alert {
	switch r {
	case OOMKilled:
		return OOMKilledAlert
	case Error:
		return FailedAlert
	default:
		return ""
	}
}

func (r Reason) isFailure() bool { return r == Error || r == OOMKilled }
