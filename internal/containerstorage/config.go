package containerstorage

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// The directories of root's store, unless storage.conf names others.
const (
	DefaultRoot    = "/var/lib/containers/storage"
	DefaultRunRoot = "/run/containers/storage"
)

const maxConfig = 1 << 20

// configFiles has the places of storage.conf. Only the first that exists counts.
var configFiles = []string{"/etc/containers/storage.conf", "/usr/share/containers/storage.conf"}

// pathSetting matches a line of TOML that sets a key to an absolute path. Only the table "storage" has the keys that we use.
var pathSetting = regexp.MustCompile(`^\s*(\w+)\s*=\s*["'](/[^"']*)["']`)

// Configured returns the store that root's storage.conf describes. It need not exist.
func Configured(runtime node.Runtime, rootfs string) node.Store {
	settings := readConfig(rootfs)
	return node.Store{
		Runtime:   runtime,
		Root:      Resolve(rootfs, cmp.Or(settings["graphroot"], DefaultRoot)),
		RunRoot:   cmp.Or(settings["runroot"], DefaultRunRoot),
		ImageRoot: Resolve(rootfs, settings["imagestore"]),
	}
}

func readConfig(rootfs string) map[string]string {
	for _, file := range configFiles {
		if content, _, err := host.UID(0).ReadFile(rootfs, file, maxConfig); err == nil {
			return parseConfig(string(content))
		}
	}
	return nil
}

func parseConfig(content string) map[string]string {
	settings := map[string]string{}
	for line := range strings.Lines(content) {
		if strings.HasPrefix(line, "#") { // Nearly all lines are, and this runs every few seconds.
			continue
		}
		if match := pathSetting.FindStringSubmatch(line); match != nil {
			settings[match[1]] = match[2]
		}
	}
	return settings
}

// Resolve follows the symbolic links in a path of the host, as the runtimes do for their stores. It keeps "".
func Resolve(rootfs, dir string) string {
	rootfs = path.Join("/", rootfs)
	ours, err := securejoin.SecureJoin(rootfs, dir)
	if dir == "" || err != nil {
		return dir
	}
	return path.Join("/", strings.TrimPrefix(ours, rootfs))
}
