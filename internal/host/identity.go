package host

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Identity holds the machine's properties that are fixed until a reboot. Unknown ones are empty.
type Identity struct {
	MachineID, BootID, SystemUUID string
	Kernel, OS                    string
	Booted                        time.Time
}

// Identity reads the machine's identity. Each of the two ids comes from the first readable of its
// files, tried under Rootfs and then as given. With no files, the default ones are read.
func (p Paths) Identity(machineIDFiles, bootIDFiles []string) Identity {
	machineID := firstLine(p.withRootfs([]string{"/etc/machine-id", "/var/lib/dbus/machine-id"})...)
	id := Identity{
		MachineID:  machineID,
		BootID:     firstLine(filepath.Join(p.Procfs, "sys/kernel/random/boot_id")),
		SystemUUID: firstLine(filepath.Join(p.Sysfs, "class/dmi/id/product_uuid")),
		Kernel:     firstLine(filepath.Join(p.Procfs, "sys/kernel/osrelease")),
		OS:         p.prettyName(),
	}
	if id.SystemUUID == "" {
		id.SystemUUID = machineID
	}
	if len(machineIDFiles) > 0 {
		id.MachineID = firstLine(append(p.withRootfs(machineIDFiles), machineIDFiles...)...)
	}
	if len(bootIDFiles) > 0 {
		id.BootID = firstLine(append(p.withRootfs(bootIDFiles), bootIDFiles...)...)
	}
	if proc, err := procfs.NewFS(p.Procfs); err == nil {
		if stat, err := proc.Stat(); err == nil {
			id.Booted = time.Unix(int64(stat.BootTime), 0)
		}
	}
	return id
}

func (p Paths) withRootfs(files []string) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = filepath.Join(p.Rootfs, file)
	}
	return paths
}

func (p Paths) prettyName() string {
	for _, path := range p.withRootfs([]string{"/etc/os-release", "/usr/lib/os-release"}) {
		content, _ := os.ReadFile(path)
		for line := range strings.Lines(string(content)) {
			if name, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
				return strings.Trim(name, "\"'\r\n")
			}
		}
	}
	return ""
}
