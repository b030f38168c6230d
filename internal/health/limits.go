package health

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// The parts of a [Cgroup] that are judged. UsageParts are needed only where there is a limit.
const (
	LimitParts = cgroupfs.MemoryLimit | cgroupfs.SwapLimit | cgroupfs.ThreadLimit
	UsageParts = cgroupfs.MemoryTotal | cgroupfs.MemoryBreakdown | cgroupfs.SwapUsage | cgroupfs.LimitedThreadCount
	Parts      = LimitParts | UsageParts | cgroupfs.CPUThrottling
)

const (
	// nearShare is the part of a limit past which it is near.
	nearShare = 0.9
	// throttledShare is the part of its periods in which a container may reach its CPU quota.
	throttledShare = 0.25
)

// Cgroup is a container's own, or one above it.
type Cgroup struct {
	*cgroupfs.Stats
	Of *node.Cgroup
	// Above is nil below the root, whose limits are the machine's.
	Above      *Cgroup
	Throttling Throttling
}

// Throttling counts the periods of a CPU quota over the last minutes.
type Throttling struct {
	Periods, Throttled uint64
	Window             time.Duration
}

// limitKind is one of the limits that the kernel enforces on a cgroup.
type limitKind struct {
	// own is the reason for a container's cgroup, and parent for one above it.
	own, parent Reason
	alert       Alert
	read        func(*cgroupfs.Stats) (used, limit cgroupfs.Value)
	// describe takes whose limit it is, and the percentage that is used.
	describe func(s *cgroupfs.Stats, whose string, percent float64) string
}

var limitKinds = []*limitKind{
	{own: Memory, parent: ParentMemory, alert: MemoryNearLimitAlert, read: readMemory, describe: describeMemory},
	{own: Swap, parent: ParentSwap, alert: MemoryNearLimitAlert, read: readSwap, describe: describeSwap},
	{own: PIDs, parent: ParentPIDs, alert: PIDsNearLimitAlert, read: readThreads, describe: describeThreads},
}

func readMemory(s *cgroupfs.Stats) (used, limit cgroupfs.Value) {
	return s.Memory.Unreclaimable, s.Memory.Limit
}

func readSwap(s *cgroupfs.Stats) (used, limit cgroupfs.Value) {
	return s.Memory.AgainstSwapLimit(), s.Memory.SwapLimit
}

func readThreads(s *cgroupfs.Stats) (used, limit cgroupfs.Value) { return s.Threads, s.ThreadLimit }

func describeMemory(s *cgroupfs.Stats, whose string, percent float64) string {
	m := &s.Memory
	message := fmt.Sprintf("memory without caches is at %.0f%% of %s, %s", percent, whose, humanize.IBytes(m.Limit.OrZero()))
	isMost := func(part uint64) bool { return part > m.Unreclaimable.OrZero()/2 }
	switch {
	case isMost(m.Shared.OrZero()):
		return message + "; most of it is shared memory or files in a tmpfs"
	case isMost(m.Sockets.OrZero()):
		return message + "; most of it is in the buffers of sockets"
	case m.ReclaimableSlab.IsKnown() && isMost(m.Kernel.OrZero()-min(m.Kernel.OrZero(), m.ReclaimableSlab.OrZero())):
		return message + "; most of it is the kernel's, as for many processes"
	}
	return message
}

func describeSwap(s *cgroupfs.Stats, whose string, percent float64) string {
	what := "swap is"
	if s.Memory.SwapLimitHasMemory {
		what = "memory and swap together are"
	}
	return fmt.Sprintf("%s at %.0f%% of %s, %s", what, percent, whose, humanize.IBytes(s.Memory.SwapLimit.OrZero()))
}

func describeThreads(s *cgroupfs.Stats, whose string, _ float64) string {
	return fmt.Sprintf("processes and threads are at %d of %s, %d", s.Threads.OrZero(), whose, s.ThreadLimit.OrZero())
}

// HasLimit needs only the [LimitParts].
func HasLimit(s *cgroupfs.Stats) bool {
	return slices.ContainsFunc(limitKinds, func(kind *limitKind) bool {
		_, limit := kind.read(s)
		return limit.OrZero() > 0
	})
}

// limit is one limit of one cgroup.
type limit struct {
	*limitKind
	cgroup *Cgroup
}

func (l limit) used() uint64 {
	used, _ := l.read(l.cgroup.Stats)
	return used.OrZero()
}

func (l limit) share() float64 {
	used, limit := l.read(l.cgroup.Stats)
	if limit.OrZero() == 0 {
		return 0
	}
	return float64(used.OrZero()) / float64(limit.OrZero())
}

func (l limit) isNear() bool { return l.share() > nearShare }

// nearAbove returns the closest limit of the same kind that is near.
func (l limit) nearAbove() (above limit, isFound bool) {
	for l.cgroup = l.cgroup.Above; l.cgroup != nil; l.cgroup = l.cgroup.Above {
		if l.isNear() {
			return l, true
		}
	}
	return limit{}, false
}

func (l limit) message(whose string) string {
	return l.describe(l.cgroup.Stats, whose, math.Floor(100*l.share()))
}

// nearLimits has, for each limit that is near, how much of its use is under lower limits that are near too.
type nearLimits map[limit]uint64

func findNearLimits(subjects []Subject) nearLimits {
	near := nearLimits{}
	isCounted := map[limit]bool{}
	for _, s := range subjects {
		for g := s.Cgroup; g != nil; g = g.Above {
			for _, kind := range limitKinds {
				l := limit{kind, g}
				if !l.isNear() || isCounted[l] {
					continue
				}
				isCounted[l] = true
				if above, isFound := l.nearAbove(); isFound {
					near[above] += l.used()
				}
			}
		}
	}
	return near
}

// isToldBelow is true of a pod whose one container has the same limit. To tell of both would say the same twice.
func (n nearLimits) isToldBelow(l limit) bool { return float64(n[l]) > nearShare*float64(l.used()) }

// appendConditions appends those of a container's own limits, and of the closest above it.
func (n nearLimits) appendConditions(all []Condition, s Subject) []Condition {
	if s.State != node.Running || s.Cgroup == nil {
		return all
	}
	first := len(all)
	for _, kind := range limitKinds {
		own := limit{kind, s.Cgroup}
		if own.isNear() {
			all = append(all, Condition{Type: NearLimit, Reason: kind.own, Alert: kind.alert, Message: own.message("its limit")})
		}
		above, isFound := own.nearAbove()
		for isFound && (above.cgroup.Of.Container != nil || n.isToldBelow(above)) {
			above, isFound = above.nearAbove()
		}
		if isFound {
			parent := ownerOf(above.cgroup.Of)
			all = append(all, Condition{
				Type: NearLimit, Reason: kind.parent, Alert: ParentNearLimitAlert, Owner: parent,
				Message: above.message("the limit that it shares in " + parent.Name),
			})
		}
	}
	if t := s.Cgroup.Throttling; float64(t.Throttled) > throttledShare*float64(t.Periods) {
		all = append(all, Condition{Type: Throttled, Reason: CPUQuota, Alert: CPUThrottledAlert, Message: fmt.Sprintf(
			"it reached its CPU quota in %d%% of its periods in the last %s", 100*t.Throttled/t.Periods, rounded(t.Window))})
	}
	for i := first; i < len(all); i++ {
		all[i].Exempt = exemptionOfLimit(s.Container)
	}
	return all
}

func exemptionOfLimit(c *node.Container) Exemption {
	if c.Intent() == node.Ignored {
		return exemptionOfIgnored(c)
	}
	return exemptionOfJob(c)
}
