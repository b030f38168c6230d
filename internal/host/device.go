package host

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// DeviceName returns a block device's path under /dev, or else "major:minor". One of the device
// mapper has its name under /dev/mapper, which unlike dm-N is the same after a reboot.
func (p Paths) DeviceName(major, minor uint32) string {
	number := fmt.Sprintf("%d:%d", major, minor)
	if name := firstLine(filepath.Join(p.Sysfs, "dev/block", number, "dm/name")); name != "" {
		return "/dev/mapper/" + name
	}
	uevent, _ := os.ReadFile(filepath.Join(p.Sysfs, "dev/block", number, "uevent"))
	for line := range strings.Lines(string(uevent)) {
		if name, ok := strings.CutPrefix(line, "DEVNAME="); ok {
			return "/dev/" + strings.TrimSpace(name)
		}
	}
	return number
}
