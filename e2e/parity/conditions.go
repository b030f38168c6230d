package parity

import (
	"maps"
	"math"
	"regexp"
	"strings"

	"container_exporter/e2e/lab"
)

// condition narrows a row of the table to the series that its reason is true of.
type condition func(Difference, Scrapes) bool

func not(holds condition) condition {
	return func(d Difference, s Scrapes) bool { return !holds(d, s) }
}

func onV1(_ Difference, s Scrapes) bool { return !s.V2 }

func onRoot(d Difference, _ Scrapes) bool        { return d.Labels["id"] == "/" }
func onContainer(d Difference, _ Scrapes) bool   { return d.Labels["name"] != "" }
func inPod(d Difference, _ Scrapes) bool         { return d.Labels["pod"] != "" }
func onCRIOSandbox(d Difference, _ Scrapes) bool { return d.Labels["container"] == "POD" }
func ofHierarchy(d Difference, _ Scrapes) bool   { return d.Labels["scope"] == "hierarchy" }

// crun runs a container in the cgroup "container" below its scope. cAdvisor serves that one with the
// container's labels, and the scope's path and a slash as its id.
func onSecondName(d Difference, _ Scrapes) bool { return strings.HasSuffix(d.Labels["id"], ".scope/") }
func onCrunsCgroup(d Difference, _ Scrapes) bool {
	return strings.HasSuffix(d.Labels["id"], ".scope/container")
}

func hasCrunsCgroup(d Difference, s Scrapes) bool {
	return len(s.After.Select("", lab.Labels{"id": d.Labels["id"] + "/container"})) > 0
}

// Linux 4.15 took FACK out.
func ofDroppedStatistic(d Difference, _ Scrapes) bool {
	return d.Labels["tcp_state"] == "tcpfackreorder"
}

// HostNetworkName is the name that a comparison gives its container on the host's network.
const HostNetworkName = "hostnet"

func onHostNetwork(d Difference, _ Scrapes) bool { return d.Labels["name"] == HostNetworkName }

// onOtherDisk holds for the disks that cAdvisor passes over in /proc/diskstats, such as nvme and loop.
func onOtherDisk(d Difference, _ Scrapes) bool {
	return !cadvisorsDisks.MatchString(d.Labels["device"])
}

var cadvisorsDisks = regexp.MustCompile(`^/dev/(sd|vd|xvd|dm-)`)

// notOnDisk holds for a tmpfs or an overlay, which cAdvisor names by its mount point or number.
func notOnDisk(d Difference, _ Scrapes) bool {
	device := d.Labels["device"]
	return device == "/dev" || device == "/dev/shm" || !strings.HasPrefix(device, "/dev/")
}

// namedByUsAlone holds for cAdvisor's series with no device, if we have it with one.
func namedByUsAlone(d Difference, s Scrapes) bool {
	rest := maps.Clone(d.Labels)
	delete(rest, "device")
	return d.Labels["device"] == "" && len(s.After.Select(d.Name, rest)) == 1
}

// unnamedByThem holds for our series of a disk that cAdvisor knows only by its number.
func unnamedByThem(d Difference, s Scrapes) bool {
	const family = "container_blkio_device_usage_total"
	ours := s.After.Select(family, lab.Labels{"device": d.Labels["device"]})
	return len(ours) > 0 &&
		len(s.Theirs.Select(family, lab.Labels{"device": "", "major": ours[0].Labels["major"], "minor": ours[0].Labels["minor"]})) > 0
}

func theirsZero(d Difference, _ Scrapes) bool  { return d.Value == 0 }
func theirsBelow(d Difference, _ Scrapes) bool { return d.Value < d.Ours.Min }

func theirsAbove(atMost float64) condition {
	return func(d Difference, _ Scrapes) bool { return lab.Between(d.Ours.Max, d.Ours.Max+atMost).Holds(d.Value) }
}

func theirsTimes(factor float64) condition {
	return func(d Difference, _ Scrapes) bool { return widen(d.Ours, rounding*d.Ours.Max).Holds(d.Value * factor) }
}

// sameWeight holds if cAdvisor's shares are ours after a round trip through v2's weight,
// of which one step is 26.2 shares.
// Recent versions of runc derive the weight by a quadratic formula, which cAdvisor does not invert.
func sameWeight(d Difference, _ Scrapes) bool {
	const sharesPerWeight = 262142.0 / 9999
	l := math.Log2(d.Ours.Min)
	quadratic := math.Ceil(math.Pow(10, (l-1)*(l+126)/612) - 1e-9)
	return lab.Between(0, 27).Holds(d.Ours.Min-d.Value) || d.Value == 2+math.Floor((quadratic-1)*sharesPerWeight)
}

// sameButVersion holds if both sides have the series, and agree on the kernel and the system.
func sameButVersion(d Difference, s Scrapes) bool {
	shared := maps.Clone(d.Labels)
	delete(shared, "cadvisorVersion")
	delete(shared, "cadvisorRevision")
	return len(s.Theirs.Select(d.Name, shared)) == 1 && len(s.After.Select(d.Name, shared)) == 1
}
