package health

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/disk"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/node"
)

// containerFiles is one container's layer, logs or volume.
type containerFiles struct {
	of   *node.Container
	kind store.Kind
	// what is "log", "writable layer" or "volume NAME".
	what string
	disk.Measured
}

func (c containerFiles) String() string {
	return fmt.Sprintf("the %s of %s, with %s", c.what, c.of.LastingName(), humanize.IBytes(c.Bytes()))
}

// largestOn says what takes most of a file system, and how to free that. It gives "" if nothing there has a size.
func (f *diskFinder) largestOn(device string) string {
	if _, isKnown := f.largest[device]; !isKnown {
		f.largest[device] = f.describeLargest(device)
	}
	return f.largest[device]
}

func (f *diskFinder) describeLargest(device string) string {
	on := f.storage.On(device)
	if on == nil || !on.Other.IsKnown() {
		if files, ok := f.largestFiles(device, func(containerFiles) bool { return true }); ok {
			return "of the containers' files there, the largest user is " + files.String()
		}
		return ""
	}
	var most disk.Use
	for _, use := range on.Uses {
		if use.Size.OrZero() > most.Size.OrZero() {
			most = use
		}
	}
	if on.Other.OrZero() <= most.Size.OrZero() {
		return "the largest user is " + f.describeUse(on, most)
	}
	// Bind mounts, claims and users' containers are among the other things.
	files, ok := f.largestFiles(device, func(c containerFiles) bool { return !f.storage.Has(c.Directory) })
	if ok && files.Bytes() >= max(on.Other.OrZero()/2, most.Size.OrZero()) {
		return "the largest user is " + files.String()
	}
	text := fmt.Sprintf(`the largest user is all else on it, with %s; "du -x" tells what that is`, humanize.IBytes(on.Other.OrZero()))
	if most.Size.OrZero() > 0 {
		text += "; the next is " + f.describeUse(on, most)
	}
	return text
}

// largestFiles returns the largest on a device of those that match, if any has a size.
func (f *diskFinder) largestFiles(device string, matches func(containerFiles) bool) (largest containerFiles, ok bool) {
	for _, s := range f.subjects {
		all := []containerFiles{
			{of: s.Container, kind: store.Layers, what: "writable layer", Measured: s.Space.Layer},
			{of: s.Container, kind: store.Logs, what: "log", Measured: s.Space.Logs},
		}
		for _, v := range s.Space.Volumes {
			all = append(all, containerFiles{of: s.Container, kind: store.Volumes, what: "volume " + v.Name, Measured: v.Measured})
		}
		for _, files := range all {
			if files.Device == device && files.Bytes() > 0 && (!ok || files.Bytes() > largest.Bytes()) && matches(files) {
				largest, ok = files, true
			}
		}
	}
	return largest, ok
}

// useKind is a [disk.Purpose] of any runtime.
type useKind struct {
	kind  store.Kind
	inUse bool
}

var useNames = map[useKind]string{
	{store.Images, false}:     "unused images",
	{store.Images, true}:      "images in use",
	{store.BuildCache, false}: "build cache",
	{store.BuildCache, true}:  "build cache in use",
	{store.Volumes, false}:    "unused volumes",
	{store.Volumes, true}:     "volumes in use",
	{store.Layers, false}:     "layers of stopped containers",
	{store.Layers, true}:      "layers of running containers",
	{store.Logs, false}:       "logs of stopped containers",
	{store.Logs, true}:        "logs of running containers",
}

// describeUse names a volume or a container in it too, or only that if it is most of it.
func (f *diskFinder) describeUse(on *disk.FilesystemAccount, use disk.Use) string {
	text := fmt.Sprintf("%s's %s, with %s", use.Runtime, useNames[useKind{use.Kind, use.InUse}], humanize.IBytes(use.Size.OrZero()))
	program := f.programOf(use.Runtime)
	files, hasFiles := f.largestFiles(on.Filesystem.Device, func(c containerFiles) bool {
		inUse := c.kind == store.Volumes || c.of.State == node.Running
		return f.storage.Has(c.Directory) && disk.Purpose{Runtime: c.of.Runtime, Kind: c.kind, InUse: inUse} == use.Purpose
	})
	volume := largestVolumeOf(on, use.Purpose)
	remedy := remedyFor(use.Purpose, program)
	switch {
	case volume.Bytes > 0 && !use.InUse: // Only its owner knows whether its data is still needed, so no command for all is given.
		remedy = fmt.Sprintf(`"%s volume rm %s" frees the largest, with %s`, program, volume.Name, humanize.IBytes(volume.Bytes))
	case volume.Bytes > files.Bytes(): // Its containers have it read-only.
		text += fmt.Sprintf(", of which the largest is %s, with %s", volume.Name, humanize.IBytes(volume.Bytes))
	case !hasFiles:
	case files.Bytes() <= use.Size.OrZero()/2:
		text += ", of which the largest is " + files.String()
	case !use.InUse && program != crictl:
		text = files.String()
		remedy = fmt.Sprintf(`"%s rm %s" frees that`, program, files.of.Name)
	default:
		text = files.String()
	}
	if remedy != "" {
		text += "; " + remedy
	}
	return text
}

// largestVolumeOf returns a zero one if there is none.
func largestVolumeOf(on *disk.FilesystemAccount, p disk.Purpose) disk.NamedVolume {
	volumes := on.UnusedVolumes
	if p.InUse {
		volumes = on.UsedVolumes
	}
	for _, v := range volumes {
		if p.Kind == store.Volumes && v.Runtime == p.Runtime {
			return v
		}
	}
	return disk.NamedVolume{}
}

const crictl = "crictl"

// programOf returns the command that manages a runtime's store.
func (f *diskFinder) programOf(runtime node.Runtime) string {
	hasPods := slices.ContainsFunc(f.subjects, func(s Subject) bool { return s.Runtime == runtime && s.Pod != nil })
	if runtime == node.CRIO || runtime == node.Containerd && hasPods {
		return crictl
	}
	if runtime == node.Containerd {
		return "nerdctl"
	}
	return string(runtime)
}

// remedyFor gives "" for what is needed where it is.
func remedyFor(p disk.Purpose, program string) string {
	frees := func(command string) string { return `"` + program + " " + command + `" frees that` }
	switch {
	case p.InUse && p.Kind == store.Logs && program == crictl:
		return "the kubelet's containerLogMaxSize limits that"
	case p.InUse && p.Kind == store.Logs:
		return `creating the container again with "--log-opt max-size=10m" frees that`
	case p.InUse && p.Kind == store.Layers:
		return "creating the container again frees that"
	case p.InUse, p.Kind == store.Volumes:
		return ""
	case p.Kind == store.Images && program == crictl:
		return frees("rmi --prune")
	case p.Kind == store.Images:
		return frees("image prune --all")
	case p.Kind == store.BuildCache && program == crictl:
		return ""
	case p.Kind == store.BuildCache && p.Runtime == node.Podman:
		return `"podman image prune --all" and "buildah rm --all" free that`
	case p.Kind == store.BuildCache:
		return frees("builder prune --all")
	case program == crictl:
		return "deleting the pods that have ended frees that"
	}
	return frees("container prune")
}
