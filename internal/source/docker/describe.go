package docker

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// entry is all that is known of one container. Its maps, slices and Exit are shared with
// the sink, so they are replaced and never changed.
type entry struct {
	node.Container
	run
	// imageID and manifest are the digests of its image, and of that image's manifest for its platform.
	imageID, manifest string
	// summary is what the last listing said.
	summary summaryState
	// restartsAlways is true if Docker restarts it after any exit but a requested one.
	restartsAlways, hasRestartPolicy bool
	// Docker counts the restarts of its policy, from 0 again at each start by hand. otherRestarts
	// has those that it has forgotten, and those of "docker restart".
	policyRestarts, otherRestarts int
	// hasState is true once an inspect has given its state, and inspectedAt is when the last began.
	hasState    bool
	inspectedAt time.Time
	// listed and inspected tell where the description is from. With neither it is from
	// the event of the container's creation, if there is one.
	listed, inspected bool
	// inspectFailed is true if an inspect has failed or hangs.
	inspectFailed bool
	// missingSince is when an inspect first found the container gone.
	missingSince time.Time
	// changes counts starts and exits, so that an inspect that is older than the last one is ignored.
	changes int
	// exitInspectedAt is when an inspect told of Exit, if no event had.
	exitInspectedAt time.Time
	seen            seenProcess
}

// described tells whether the entry is worth publishing. A listing's or an event's description
// lacks the variables and the restart count, so its series would be replaced by others. It serves
// only a container that ends before it is inspected, or that cannot be inspected.
func (e *entry) described() bool {
	return e.inspected || e.Name != "" && (e.Exit != nil || e.inspectFailed)
}

// announce takes the attributes of a create event: the labels, the name and the image.
func (e *entry) announce(attributes map[string]string, at time.Time) {
	e.Name, e.Image, e.CreatedAt, e.State = attributes["name"], attributes["image"], at, node.Created
	e.Labels = maps.Clone(attributes)
	delete(e.Labels, "name")
	delete(e.Labels, "image")
}

// setSummary takes what a listing says, which must do for as long as an inspect hangs.
func (e *entry) setSummary(summary summary) {
	e.listed, e.RestartsUnknown = true, !e.inspected
	e.Name = summary.name()
	e.Image, e.Labels, e.CreatedAt = summary.Image, summary.Labels, time.Unix(summary.Created, 0).UTC()
	e.Volumes = volumes(summary.Mounts, nil)
	if summary.isRunning() {
		e.State = node.Running
	}
}

// describe takes all of an inspect but the state.
func (e *entry) describe(c *details, s *connection) {
	host := c.HostConfig
	e.inspected, e.missingSince, e.imageID, e.manifest = true, time.Time{}, c.Image, c.ImageManifestDescriptor.Digest
	e.Name, e.Image, e.CreatedAt = strings.TrimPrefix(c.Name, "/"), c.Config.Image, parseTime(c.Created)
	e.Env = follow.LowerCased(s.Env.Select(c.Config.Env))
	e.Cgroups, e.Handler = s.cgroups(e.ID, host.CgroupParent), host.Runtime
	e.CPUShares = uint64(max(host.CPUShares, 0))
	e.Volumes, e.Logs = volumes(c.Mounts, host.Tmpfs), s.logsOf(e.ID, c)
	policy := host.RestartPolicy.Name
	e.restartsAlways, e.hasRestartPolicy = policy == "always" || policy == "unless-stopped", policy != "no" && policy != ""
	if c.RestartCount < e.policyRestarts {
		e.otherRestarts += e.policyRestarts
	}
	e.policyRestarts, e.RestartsUnknown = c.RestartCount, false
	e.Labels = follow.WithRestartCount(c.Config.Labels, c.RestartCount)
}

// cgroups lists where a container's cgroup may be. The first is only a guess, as the API
// does not tell the daemon's own --cgroup-parent.
func (s *connection) cgroups(id, parent string) []string {
	guess := path.Join("/", cmp.Or(parent, "docker"), id)
	switch uid := s.User.UID; {
	case uid != 0: // It is below the user's own systemd.
		guess = path.Join(uid.Slice(), "user@"+uid.String()+".service", node.CgroupPaths(cmp.Or(parent, "user.slice") + ":docker:" + id)[0])
	case s.systemd:
		guess = node.CgroupPaths(parent + ":docker:" + id)[0]
	}
	return append([]string{guess}, cgroupNames(id)...)
}

// cgroupNames returns the last element of a container's cgroup under each driver.
func cgroupNames(id string) []string { return []string{"docker-" + id + ".scope", id} }

// volumes returns the mounts that a container may write to. Those from --tmpfs are
// listed apart, with their options.
func volumes(mounts []mountPoint, tmpfs map[string]string) []node.Volume {
	var found []node.Volume
	for _, m := range mounts {
		if m.Type == "tmpfs" {
			m.Source = ""
		}
		if m.RW {
			found = append(found, node.Volume{Source: m.Source, Destination: m.Destination, Name: m.Name})
		}
	}
	for destination, options := range tmpfs {
		if !slices.Contains(strings.Split(options, ","), "ro") {
			found = append(found, node.Volume{Destination: path.Clean(destination)})
		}
	}
	slices.SortFunc(found, func(a, b node.Volume) int { return strings.Compare(a.Destination, b.Destination) })
	return slices.Compact(found)
}

// parseTime gives the zero time for what has not happened, as Docker does.
func parseTime(text string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, text)
	return at.UTC()
}
