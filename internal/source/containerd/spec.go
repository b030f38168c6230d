package containerd

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"container_exporter/inventory"
)

// spec is what is kept of a container's OCI runtime spec.
type spec struct {
	env       map[string]string
	cgroups   []string
	cpuShares uint64
	oomGroup  bool
	volumes   []inventory.Volume
	// remapped is true if the container has a user namespace.
	remapped bool
}

type mount struct {
	Destination, Type, Source string
	Options                   []string
}

func (s *spec) decodeSpec(encoded []byte, env inventory.EnvPrefixes) error {
	if len(encoded) == 0 {
		return nil
	}
	var oci struct {
		Process struct{ Env []string }
		Mounts  []mount
		Linux   struct {
			CgroupsPath string
			UIDMappings []struct{}
			Resources   struct {
				CPU     struct{ Shares uint64 }
				Unified map[string]string
			}
		}
	}
	err := json.Unmarshal(encoded, &oci)
	*s = spec{
		env:       env.Select(oci.Process.Env),
		cgroups:   inventory.CgroupPaths(oci.Linux.CgroupsPath),
		cpuShares: oci.Linux.Resources.CPU.Shares,
		oomGroup:  oci.Linux.Resources.Unified["memory.oom.group"] == "1",
		volumes:   volumes(oci.Mounts),
		remapped:  len(oci.Linux.UIDMappings) > 0,
	}
	if err != nil {
		return fmt.Errorf("the spec: %w", err)
	}
	return nil
}

// volumes returns the bind mounts and tmpfs that a container was given to write to.
func volumes(mounts []mount) []inventory.Volume {
	var found []inventory.Volume
	for _, m := range mounts {
		m.Destination = path.Join("/", m.Destination)
		// A later mount hides an earlier one.
		found = slices.DeleteFunc(found, func(v inventory.Volume) bool { return v.Destination == m.Destination })
		switch {
		case m.readOnly() || m.standard():
		case m.Type == "bind" || slices.Contains(m.Options, "bind") || slices.Contains(m.Options, "rbind"):
			found = append(found, inventory.Volume{Source: m.Source, Destination: m.Destination})
		case m.Type == "tmpfs":
			found = append(found, inventory.Volume{Destination: m.Destination})
		}
	}
	return found
}

func (m mount) readOnly() bool {
	for _, option := range slices.Backward(m.Options) {
		switch option {
		case "ro", "rro":
			return true
		case "rw", "rrw":
			return false
		}
	}
	return false
}

// standard tells whether the mount is one that containers get without asking.
func (m mount) standard() bool {
	switch top, _, _ := strings.Cut(m.Destination[1:], "/"); top {
	case "dev", "proc", "sys":
		return true
	}
	return m.Destination == "/run" && slices.Equal(m.Options, []string{"nosuid", "strictatime", "mode=755", "size=65536k"})
}
