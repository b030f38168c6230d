package podman

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"container_exporter/internal/containerstorage"
	"container_exporter/internal/host"
	"container_exporter/internal/monotonic"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/oci"
)

// The limits on a file's size: that of one with a number, and of any other but a list.
const (
	maxNumberFile = 32
	maxFile       = 1 << 20
)

// maxCachedLists is enough for a store's two lists of containers and its images, and a transient store's list.
const maxCachedLists = 4

// files reads one user's plain files. It is safe for concurrent use.
type files struct {
	rootfs string
	user   host.User

	// mu also keeps a user to one list in memory at a time.
	mu    sync.Mutex
	lists []*list
}

// list is a store's file of containers or of images, as it was last read.
type list struct {
	path    string
	info    fs.FileInfo
	records []stored
}

// stored is a container or an image in a store of containers/storage.
type stored struct {
	ID      string
	Names   []string
	Created time.Time
	// Image is a container's image's id, and Metadata is JSON with that image's name.
	Image, Metadata, Layer string
}

func newFiles(options follow.Options) *files {
	return &files{rootfs: options.Paths.Rootfs, user: options.User}
}

// defaultStores is as [conmonArgs.stores], for a Podman that was told no directories.
func (f *files) defaultStores() []string {
	if f.user.UID == 0 {
		return []string{containerstorage.DefaultRoot + "/overlay-containers", containerstorage.DefaultRunRoot + "/overlay-containers"}
	}
	return []string{
		path.Join(f.user.Home, ".local/share/containers/storage/overlay-containers"),
		path.Join("/run/user", f.user.UID.String(), "containers/overlay-containers"),
	}
}

// storeOf takes a container's STORE/ID/userdata.
func storeOf(userdata string) string { return path.Dir(path.Dir(userdata)) }

// storesState differs whenever a container was created, renamed or removed.
type storesState string

func (f *files) stateOf(stores []string) storesState {
	state := []byte("stores")
	for _, store := range stores {
		for _, name := range containerstorage.ContainerLists {
			if info, err := f.user.UID.Stat(f.rootfs, path.Join(store, name)); err == nil {
				state = fmt.Append(state, " ", info.ModTime().UnixNano(), info.Size())
			}
		}
	}
	return storesState(state)
}

// readList returns a list's records, sorted by id.
func (f *files) readList(file string) ([]stored, error) {
	info, err := f.user.UID.Stat(f.rootfs, file)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lists {
		if l.path == file && os.SameFile(l.info, info) && l.info.ModTime().Equal(info.ModTime()) && l.info.Size() == info.Size() {
			return l.records, nil
		}
	}
	l := &list{path: file}
	l.info, err = containerstorage.ReadList(f.user.UID, f.rootfs, file, func(s stored) { l.records = append(l.records, s) })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(l.records, func(a, b stored) int { return strings.Compare(a.ID, b.ID) })
	f.lists = slices.DeleteFunc(f.lists, func(old *list) bool { return old.path == file })
	f.lists = append(f.lists[max(len(f.lists)+1-maxCachedLists, 0):], l)
	return l.records, nil
}

// errNotStored means that every list could be read, and none has the container.
var errNotStored = errors.New("no store has it")

// record is what a store says of a container.
type record struct {
	name, image, layer string
	createdAt          time.Time
	imageChanged       bool
}

func (f *files) readRecord(id string, stores []string) (record, error) {
	failure := errNotStored
	for _, store := range stores {
		for _, name := range containerstorage.ContainerLists {
			all, err := f.readList(path.Join(store, name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				failure = err
			}
			i, found := slices.BinarySearchFunc(all, id, func(c stored, id string) int { return strings.Compare(c.ID, id) })
			if found && len(all[i].Names) > 0 {
				return f.describe(&all[i], stores[0]), nil
			}
		}
	}
	return record{}, failure
}

func (f *files) describe(c *stored, store string) record {
	var metadata struct {
		ImageName string `json:"image-name"`
	}
	_ = json.Unmarshal([]byte(c.Metadata), &metadata) // A container made from a folder has no image.
	r := record{name: c.Names[0], image: metadata.ImageName, createdAt: c.Created.UTC()}
	home := strings.TrimSuffix(store, "-containers")
	r.layer = containerstorage.LayerDir(home, c.Layer)
	images, _ := f.readList(path.Join(home+"-images", containerstorage.ImageList))
	r.imageChanged = slices.ContainsFunc(images, func(i stored) bool { return i.ID != c.Image && slices.Contains(i.Names, r.image) })
	return r
}

// logsAt takes the path of a log, which is empty for a driver such as journald.
func logsAt(file string) node.Logs {
	if !path.IsAbs(file) {
		return node.Logs{}
	}
	return node.Logs{Dir: path.Dir(file), Prefix: path.Base(file)}
}

const specFile = "config.json"

// specStamp is when the container was last about to start, or zero: Podman writes the spec for each run.
func (f *files) specStamp(id string, stores []string) time.Time {
	for _, store := range stores {
		if info, err := f.user.UID.Stat(f.rootfs, path.Join(store, id, "userdata", specFile)); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

func (f *files) readSpec(bundle string, env node.EnvPrefixes) (oci.Settings, error) {
	content, _, err := f.user.UID.ReadFile(f.rootfs, path.Join(bundle, specFile), maxFile)
	if err != nil {
		return oci.Settings{}, err
	}
	spec, err := follow.Decode[oci.Spec](content, f.user.UID != 0)
	return spec.Settings(env), err
}

// readCgroups returns where a container's last run had its cgroup, by the spec that stays after it.
// Root's has a whole path, which no user can make. A user's has only a name, as the spec lacks the
// path of their systemd.
func (f *files) readCgroups(id, spec string) []string {
	if !path.IsAbs(spec) {
		return nil
	}
	settings, _ := f.readSpec(path.Dir(spec), nil) // Without it, no cgroup is known.
	for _, cgroup := range settings.Cgroups {
		_, named, _ := node.ParseCgroup(cgroup)
		switch {
		case named != id || len(cgroup) >= maxArgument:
		case f.user.UID != 0:
			return []string{path.Base(cgroup)}
		case path.IsAbs(cgroup):
			return []string{cgroup}
		}
	}
	return nil
}

// health is the content of healthcheck.log, and a part of an inspect.
type health struct {
	Status        node.Health
	FailingStreak int
	Log           []struct{ ExitCode int }
}

const healthFile = "healthcheck.log"

// readHealth returns nil if there is no check, or while Podman rewrites the file.
func (f *files) readHealth(runDir string) *health {
	content, _, err := f.user.UID.ReadFile(f.rootfs, path.Join(runDir, healthFile), maxFile)
	if err != nil {
		return nil
	}
	h, _ := follow.Decode[*health](content, f.user.UID != 0)
	return h
}

func (h *health) apply(c *node.Record) {
	switch {
	case h == nil:
	case len(h.Log) == 0:
		c.SetHealth(h.Status, h.FailingStreak, node.NoExitCode)
	default:
		c.SetHealth(h.Status, h.FailingStreak, h.Log[len(h.Log)-1].ExitCode)
	}
}

// readExit reads the file that conmon leaves when a container ends, or returns nil. Podman removes it
// as soon as it has cleaned up.
func (f *files) readExit(c *conmonArgs) *node.Exit {
	code, writtenAt, ok := f.readNumber(path.Join(c.exitDir, c.id))
	if !ok || code > math.MaxUint8 {
		return nil
	}
	return &node.Exit{Code: code, At: notAfterNow(writtenAt)}
}

// oomStamp is the time of the file by which conmon tells of an OOM kill, or zero.
func (f *files) oomStamp(c *conmonArgs) time.Time {
	info, err := f.user.UID.Stat(f.rootfs, path.Join(cmp.Or(c.persistDir, c.bundle), "oom"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// pidFile is written for each run just before its start, and stays after its exit. It is zero if there is none.
type pidFile struct {
	pid       int
	writtenAt time.Time
}

func (f *files) readPIDFile(c *conmonArgs) pidFile {
	pid, writtenAt, _ := f.readNumber(c.pidFile)
	return pidFile{pid: pid, writtenAt: writtenAt}
}

// hasOtherPID tells whether a run has begun since the pid file had pid.
func (f *files) hasOtherPID(c *conmonArgs, pid int) bool {
	now := f.readPIDFile(c).pid
	return now != 0 && now != pid
}

func (f *files) readNumber(file string) (number int, writtenAt time.Time, ok bool) {
	content, info, err := f.user.UID.ReadFile(f.rootfs, file, maxNumberFile)
	if err != nil {
		return 0, time.Time{}, false
	}
	number, err = strconv.Atoi(strings.TrimSpace(string(content)))
	if err != nil || number < 0 {
		return 0, time.Time{}, false
	}
	return number, info.ModTime(), true
}

// notAfterNow bounds a timestamp that a user may have chosen, or that is from before the clock was set back.
func notAfterNow(t time.Time) time.Time { return monotonic.Earlier(t, time.Now()).UTC() }
