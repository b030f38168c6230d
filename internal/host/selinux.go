package host

import (
	"path/filepath"
	"slices"
	"strings"
)

// SELinuxRemedy names the type that container-selinux lets read the host.
const SELinuxRemedy = "give its container the type spc_t: --security-opt label=type:spc_t, or seLinuxOptions: {type: spc_t}"

// ConfiningSELinuxType returns this process's SELinux type if it is one that ordinary containers
// get, and else "". root is "/", or a test's folder. A container cannot see whether SELinux enforces.
func ConfiningSELinuxType(root string) string {
	// The context is "user:role:type:level". AppArmor puts its profile in the same file.
	context := strings.Split(firstLine(filepath.Join(root, "proc/self/attr/current")), ":")
	if len(context) < 4 || !slices.Contains([]string{"container_t", "svirt_lxc_net_t", "container_init_t"}, context[2]) {
		return ""
	}
	return context[2]
}
