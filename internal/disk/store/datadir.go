package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"

	"container_exporter/internal/host"
)

// dataDir reads a runtime's own files. The runtime changes them meanwhile, so one that is missing reads as empty.
type dataDir struct{ rootfs, dir string }

// openDataDir fails for a directory that cannot be seen, which would else pass for an empty store.
func openDataDir(paths host.Paths, dir string) (dataDir, error) {
	d := dataDir{rootfs: filepath.Join("/", paths.Rootfs), dir: dir}
	_, err := host.UID(0).Stat(d.rootfs, dir)
	return d, withReadRemedy(err)
}

func withReadRemedy(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; reading a runtime's data directory takes the host's root with its mounts, and CAP_DAC_READ_SEARCH", err)
}

func (d dataDir) onHost(elements ...string) string {
	return filepath.Join(d.dir, filepath.Join(elements...))
}

// ours returns our own path to a file. A link on the way leads to the host's files.
func (d dataDir) ours(elements []string) (string, error) {
	if d.rootfs == "/" {
		return d.onHost(elements...), nil
	}
	return securejoin.SecureJoin(d.rootfs, d.onHost(elements...))
}

func (d dataDir) read(elements ...string) ([]byte, error) {
	file, err := d.ours(elements)
	if err != nil {
		return nil, withReadRemedy(err)
	}
	content, err := os.ReadFile(file)
	return content, withReadRemedy(unlessMissing(err))
}

func (d dataDir) entries(elements ...string) ([]fs.DirEntry, error) {
	dir, err := d.ours(elements)
	if err != nil {
		return nil, withReadRemedy(err)
	}
	entries, err := os.ReadDir(dir)
	return entries, withReadRemedy(unlessMissing(err))
}

func (d dataDir) subdirs(elements ...string) ([]string, error) {
	entries, err := d.entries(elements...)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
