package doctor

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"container_exporter/internal/report"
	"container_exporter/internal/source"
	"container_exporter/inventory"
)

func unsupportedRemedy() string {
	return "only " + runtimeTitles(" and ") + " can be asked for names; select these containers by their id label"
}

func runtimeTitles(separator string) string {
	var titles []string
	for _, runtime := range source.Runtimes() {
		titles = append(titles, runtime.Title)
	}
	return strings.Join(titles, separator)
}

func (f *findings) checkRuntimes(view *inventory.View, sources source.Config, rootfs string) {
	for _, endpoint := range view.Endpoints() {
		who := fmt.Sprintf("%s at %s", endpoint.Runtime, endpoint.Address)
		switch {
		case endpoint.Up:
			f.ok("%s answers", who)
		case endpoint.Err != nil:
			f.problem(fmt.Sprintf("%s: %v", who, endpoint.Err), "")
		default:
			f.problem(fmt.Sprintf("%s gave no answer in %s", who, listTimeout), "it may hang; look at its log, and restart it")
		}
	}
	switch {
	case slices.ContainsFunc(view.Endpoints(), inventory.Endpoint.IsRuntime):
	case len(sources.Enabled()) > 0:
		f.problem("no socket of "+runtimeTitles(" or ")+" was found, so no container has a name",
			"start the runtime; in a container, mount its socket, as with -v /var/run:/var/run; if it is in an unusual place, give "+source.FlagNames("--", ".address"))
	default:
		f.note("every runtime is turned off, so no container has a name", "take out "+source.FlagNames("--no-", ".enabled"))
	}
	for _, other := range source.Unsupported(rootfs) {
		f.problem(fmt.Sprintf("%s at %s is not supported, so its containers have no names", other.Title, other.Sockets[0]), unsupportedRemedy())
	}
	f.checkNamespaces(view, sources)
}

func (f *findings) checkNamespaces(view *inventory.View, sources source.Config) {
	counts := map[string]int{}
	for _, c := range view.Containers() {
		if c.Runtime == inventory.Containerd {
			counts[c.Namespace]++
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(counts)) {
		f.ok("containerd's namespace %s has %s", namespace, report.Count(counts[namespace], "container"))
	}
	for _, namespace := range sources.Of(inventory.Containerd).Namespaces {
		if counts[namespace] == 0 {
			f.note("only some of containerd's namespaces are followed, and "+namespace+" adds no container",
				"check its spelling, or take out --containerd.namespace to follow all")
		}
	}
	knowsDocker := slices.ContainsFunc(view.Endpoints(), func(e inventory.Endpoint) bool { return e.Runtime == inventory.Docker })
	if counts[inventory.DockerNamespace] > 0 && sources.Of(inventory.Docker).Enabled && !knowsDocker {
		f.problem("Docker runs containers here and its socket was not found, so they have ids for names, and no images or labels",
			"mount docker.sock, or give --docker.address")
	}
}

// checkContainers matches containers with the cgroups listed before and after the runtimes were queried.
func (f *findings) checkContainers(view *inventory.View, before, after []string) {
	matched := map[inventory.Key]bool{}
	timesListed := map[string]int{}
	for _, cgroup := range slices.Concat(before, after) {
		timesListed[cgroup]++
		if c := view.ByCgroup(cgroup); c != nil {
			matched[c.Key()] = true
		}
	}
	f.ok("%s matched with a cgroup", report.Count(len(matched), "container"))

	var missing []string
	for _, c := range view.Containers() {
		if c.State == inventory.Running && !matched[c.Key()] {
			missing = append(missing, c.LastingName())
		}
	}
	if len(missing) > 0 {
		f.problem(fmt.Sprintf("no cgroup was found for %s: %s", report.Count(len(missing), "running container"), examples(missing)),
			"the cgroup tree must be that of the runtime's own machine, from its root; check the mount, or give --path.cgroupfs")
	}

	nameless := map[string][]string{} // by remedy
	for _, cgroup := range after {
		if remedy, ok := namelessRemedy(cgroup); ok && timesListed[cgroup] == 2 && !isWithinContainer(view, cgroup) {
			nameless[remedy] = append(nameless[remedy], cgroup)
		}
	}
	for _, remedy := range slices.Sorted(maps.Keys(nameless)) {
		cgroups := nameless[remedy]
		f.problem(fmt.Sprintf("no runtime has a name for %s: %s", report.Count(len(cgroups), "container cgroup"), examples(cgroups)), remedy)
	}
}

// containerCgroup matches the last element of a container's cgroup, and captures the runtime's prefix.
var containerCgroup = regexp.MustCompile(`^(?:(.*)[-:])?[0-9a-f]{64}(?:\.scope)?$`)

// namelessRemedy returns the remedy for a cgroup that looks like a container's but has no name.
func namelessRemedy(cgroup string) (remedy string, isContainer bool) {
	match := containerCgroup.FindStringSubmatch(path.Base(cgroup))
	switch {
	case match == nil || strings.HasSuffix(match[1], "conmon"):
		return "", false
	case match[1] == "crio":
		return "CRI-O runs them, and " + unsupportedRemedy(), true
	case match[1] == "libpod":
		return "Podman runs them, and " + unsupportedRemedy(), true
	}
	return "fix any problem with a runtime above; give the socket of a runtime that was not found, such as a rootless Docker, " +
		"with " + source.FlagNames("--", ".address") + "; remove a cgroup that was left behind with rmdir", true
}

func isWithinContainer(view *inventory.View, cgroup string) bool {
	for ; cgroup != "/"; cgroup = path.Dir(cgroup) {
		if view.ByCgroup(cgroup) != nil {
			return true
		}
	}
	return false
}
