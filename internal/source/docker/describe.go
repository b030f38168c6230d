package docker

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"container_exporter/inventory"
)

// entry is all that is known of one container. Its maps, slices and Exit are shared with
// the sink, so they are replaced and never changed.
type entry struct {
	inventory.Container
	run
	imageID string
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
	// missingSince is when an inspect first found the container gone.
	missingSince time.Time
	// changes counts starts and exits, so that an inspect that is older than the last one is ignored.
	changes int
	// exitInspectedAt is when an inspect told of Exit, if no event had.
	exitInspectedAt time.Time
}

// described tells whether the entry is worth publishing. An event's description lacks
// the variables, so it serves only a container that ends before it is inspected.
func (e *entry) described() bool {
	return e.listed || e.inspected || e.Name != "" && e.Exit != nil
}

// announce takes the attributes of a create event: the labels, the name and the image.
func (e *entry) announce(attributes map[string]string, at time.Time) {
	e.Name, e.Image, e.CreatedAt, e.State = attributes["name"], attributes["image"], at, inventory.Created
	e.Labels = maps.Clone(attributes)
	delete(e.Labels, "name")
	delete(e.Labels, "image")
}

// setSummary takes what a listing says, which must do for as long as an inspect hangs.
func (e *entry) setSummary(summary container.Summary) {
	e.listed, e.RestartsUnknown = true, !e.inspected
	e.Name = e.ID
	for _, name := range summary.Names {
		// The other names are those that linked containers know it by: /web/db.
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			e.Name = name
		}
	}
	e.Image, e.Labels, e.CreatedAt = summary.Image, summary.Labels, time.Unix(summary.Created, 0).UTC()
	e.Volumes = volumes(summary.Mounts, nil)
	if summary.State == container.StateRunning || summary.State == container.StatePaused {
		e.State = inventory.Running
	}
}

// describe takes all of an inspect but the state.
func (e *entry) describe(c *container.InspectResponse, env inventory.EnvPrefixes, systemd bool) {
	host := cmp.Or(c.HostConfig, &container.HostConfig{})
	e.inspected, e.missingSince, e.imageID = true, time.Time{}, c.Image
	e.Name, e.Image, e.CreatedAt = strings.TrimPrefix(c.Name, "/"), c.Config.Image, parseTime(c.Created)
	e.Env = lowerCased(env.Select(c.Config.Env))
	e.Cgroups = cgroups(e.ID, host.CgroupParent, systemd)
	e.CPUShares = uint64(max(host.CPUShares, 0))
	e.Volumes = volumes(c.Mounts, host.Tmpfs)
	e.restartsAlways, e.hasRestartPolicy = host.RestartPolicy.IsAlways() || host.RestartPolicy.IsUnlessStopped(), !host.RestartPolicy.IsNone()
	if c.RestartCount < e.policyRestarts {
		e.otherRestarts += e.policyRestarts
	}
	e.policyRestarts, e.RestartsUnknown, e.Labels = c.RestartCount, false, c.Config.Labels
	if c.RestartCount > 0 {
		e.Labels = map[string]string{}
		maps.Copy(e.Labels, c.Config.Labels)
		e.Labels[inventory.LabelRestartCount] = strconv.Itoa(c.RestartCount)
	}
}

// lowerCased lower-cases names. Of HTTP_PROXY and http_proxy, the latter's value stays.
func lowerCased(env map[string]string) map[string]string {
	if len(env) == 0 {
		return nil
	}
	lower := make(map[string]string, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		lower[strings.ToLower(name)] = env[name]
	}
	return lower
}

// cgroups lists where a container's cgroup may be. The first is only a guess, as the API
// does not tell the daemon's own --cgroup-parent.
func cgroups(id, parent string, systemd bool) []string {
	guess := path.Join("/", cmp.Or(parent, "docker"), id)
	if systemd {
		guess = inventory.CgroupPaths(parent + ":docker:" + id)[0]
	}
	return []string{guess, "docker-" + id + ".scope", id}
}

// volumes returns the mounts that a container may write to. Those from --tmpfs are
// listed apart, with their options.
func volumes(mounts []container.MountPoint, tmpfs map[string]string) []inventory.Volume {
	var found []inventory.Volume
	for _, m := range mounts {
		if m.Type == mount.TypeTmpfs {
			m.Source = ""
		}
		if m.RW {
			found = append(found, inventory.Volume{Source: m.Source, Destination: m.Destination})
		}
	}
	for destination, options := range tmpfs {
		if !slices.Contains(strings.Split(options, ","), "ro") {
			found = append(found, inventory.Volume{Destination: path.Clean(destination)})
		}
	}
	slices.SortFunc(found, func(a, b inventory.Volume) int { return strings.Compare(a.Destination, b.Destination) })
	return slices.Compact(found)
}

// parseTime gives the zero time for what has not happened, as Docker does.
func parseTime(text string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, text)
	return at.UTC()
}
