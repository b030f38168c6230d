package doctor

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"container_exporter/internal/node"
	"container_exporter/internal/source"
	"container_exporter/internal/status"
)

// checkContainers matches containers with the cgroups listed before and after the runtimes were queried.
func (f *findings) checkContainers(snapshot *node.Snapshot, before, after []string, isPopulated func(cgroup string) bool) {
	matched := map[node.Key]bool{}
	timesListed := map[string]int{}
	for _, cgroup := range slices.Concat(before, after) {
		timesListed[cgroup]++
		if c := snapshot.ByCgroup(cgroup); c != nil && (isPopulated(cgroup) || !runsOwnKernel(snapshot, c)) {
			matched[c.Key()] = true
		}
	}
	f.ok("%s matched with a cgroup", status.Count(len(matched), "container"))

	var missing, sandboxed []string
	for _, c := range snapshot.Containers() {
		switch {
		case c.State != node.Running || matched[c.Key()]:
		case len(c.Cgroups) == 0 || runsOwnKernel(snapshot, c):
			sandboxed = append(sandboxed, c.LastingName())
		default:
			missing = append(missing, c.LastingName())
		}
	}
	if len(sandboxed) > 0 {
		f.note(fmt.Sprintf("the runtime uses no cgroup for %s, as under gVisor, Kata or --cgroups=disabled: %s", status.Count(len(sandboxed), "running container"), examples(sandboxed)),
			"they have conditions and no usage; under Kubernetes, select their pod's cgroup, which has the usage of all")
	}
	if len(missing) > 0 {
		f.problem(fmt.Sprintf("no cgroup was found for %s: %s", status.Count(len(missing), "running container"), examples(missing)),
			"the cgroup tree must be that of the runtime's own machine, from its root; check the mount, or give --path.cgroupfs")
	}

	f.checkKinds(snapshot)

	nameless := map[string][]string{} // by remedy
	for _, cgroup := range after {
		if prefix, _, ok := node.ParseCgroup(cgroup); ok && timesListed[cgroup] == 2 && !isWithinContainer(snapshot, cgroup) {
			remedy := namelessRemedy(prefix, isPopulated(cgroup))
			nameless[remedy] = append(nameless[remedy], cgroup)
		}
	}
	for _, remedy := range slices.Sorted(maps.Keys(nameless)) {
		cgroups := nameless[remedy]
		f.problem(fmt.Sprintf("no runtime has a name for %s: %s", status.Count(len(cgroups), "container cgroup"), examples(cgroups)), remedy)
	}
}

func (f *findings) checkKinds(snapshot *node.Snapshot) {
	var mistyped []string
	for _, c := range snapshot.Containers() {
		if c.HasMistypedKind() && !c.IsSandbox() {
			mistyped = append(mistyped, c.LastingName())
		}
	}
	if len(mistyped) > 0 {
		f.problem(fmt.Sprintf("the label %s has an unknown value on %s: %s", node.LabelKind, status.Count(len(mistyped), "container"), examples(mistyped)), node.KindRemedy)
	}
}

// runsOwnKernel tells whether a container, or its pod's sandbox, runs under gVisor or Kata. The
// host then sees one process for the whole pod.
func runsOwnKernel(snapshot *node.Snapshot, c *node.Container) bool {
	pod, inPod := c.KubernetesPod()
	return slices.ContainsFunc(snapshot.Containers(), func(other *node.Container) bool {
		otherPod, _ := other.KubernetesPod()
		return (other == c || inPod && otherPod == pod) && ownKernelHandler.MatchString(other.Handler)
	})
}

var ownKernelHandler = regexp.MustCompile(`runsc|gvisor|kata`)

// namelessRemedy returns the remedy for a cgroup that looks like a container's but has no name.
func namelessRemedy(prefix string, isPopulated bool) string {
	if !isPopulated {
		return "nothing runs in them, so they were left behind: remove them with rmdir"
	}
	for _, runtime := range source.Runtimes() {
		switch {
		case runtime.CgroupPrefix == "" || !strings.HasPrefix(prefix+"-", runtime.CgroupPrefix+"-"):
		case runtime.Owns != nil:
			return fmt.Sprintf("%s runs them: leave --%s.enabled on, and let the exporter see the host's /proc and its root, and read other users' files", runtime.Title, runtime.Name)
		default:
			return fmt.Sprintf("%s runs them: fix any problem with it above, leave --%s.enabled on, and mount its socket or give --%[2]s.address", runtime.Title, runtime.Name)
		}
	}
	return "fix any problem with a runtime above, or give the socket of one that was not found with " + source.FlagNames("--", ".address")
}

func isWithinContainer(snapshot *node.Snapshot, cgroup string) bool {
	for ; cgroup != "/"; cgroup = path.Dir(cgroup) {
		if snapshot.ByCgroup(cgroup) != nil {
			return true
		}
	}
	return false
}
