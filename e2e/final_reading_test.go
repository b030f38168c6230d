package e2e

// The exporter's final reading of a cgroup races with the cgroup's removal. These force each order.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"container_exporter/e2e/lab"
)

// exitReader is the id of an exporter's process.
type exitReader int

// watches tells whether the exporter holds the container's pidfd, or its cgroup.events. It opens
// one after its first reading, and closes it after the final one.
func (r exitReader) watches(t *testing.T, c controlled) bool {
	t.Helper()
	dir := fmt.Sprint("/proc/", int(r))
	descriptors, err := os.ReadDir(dir + "/fd")
	noError(t, err)
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		// An error means that it has been closed since.
		target, _ := os.Readlink(filepath.Join(dir, "fd", fd.Name()))
		if !strings.Contains(target, "pidfd") {
			return strings.HasSuffix(target, string(c.cgroup)+"/cgroup.events")
		}
		info, _ := os.ReadFile(filepath.Join(dir, "fdinfo", fd.Name()))
		return strings.Contains(string(info), fmt.Sprintf("\nPid:\t%d\n", c.pid))
	})
}

func (r exitReader) awaitWatching(t *testing.T, c controlled, want bool) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := r.watches(t, c); got != want {
			return fmt.Errorf("that the exporter watches %v is %t, want %t", c.labels, got, want)
		}
		return nil
	})
}

// heldExit keeps a container's cgroup after its exit, and keeps its runtime from learning of that.
type heldExit struct {
	cgroup                   cgroupPath
	thawMonitor, thawSystemd func()
}

func holdExit(t *testing.T, c controlled) heldExit {
	t.Helper()
	return heldExit{cgroup: c.cgroup, thawMonitor: lab.Freeze(t, c.monitor), thawSystemd: freezeSystemd(t, c.cgroup)}
}

func (h heldExit) release() {
	h.thawMonitor()
	h.thawSystemd()
}

// releaseWithoutCgroup leaves nothing for the runtime or for a later reading to find, so that all
// evidence is from the readings so far.
func (h heldExit) releaseWithoutCgroup(t *testing.T) {
	t.Helper()
	h.cgroup.remove(t)
	h.release()
}

// freezeSystemd freezes the systemd, if any, that would remove the cgroup as soon as it is empty.
// It uses the cgroup freezer, as process 1 ignores SIGSTOP.
func freezeSystemd(t *testing.T, cgroup cgroupPath) (thaw func()) {
	t.Helper()
	if !strings.HasSuffix(string(cgroup), ".scope") {
		return func() {}
	}
	scope := "/sys/fs/cgroup/init.scope"
	if strings.HasPrefix(string(cgroup), appManager) {
		scope = "/sys/fs/cgroup" + appManager + "/init.scope"
	}
	noError(t, os.WriteFile(scope+"/cgroup.freeze", []byte("1"), 0))
	thaw = sync.OnceFunc(func() { noError(t, os.WriteFile(scope+"/cgroup.freeze", []byte("0"), 0)) })
	t.Cleanup(thaw)
	lab.Eventually(t, func() error {
		events, err := os.ReadFile(scope + "/cgroup.events")
		if err == nil && !strings.Contains(string(events), "frozen 1") {
			return fmt.Errorf("%s is not frozen", scope)
		}
		return err
	})
	return thaw
}

// appManager is the cgroup of the systemd of the guest's user.
const appManager = "/user.slice/user-1000.slice/user@1000.service"

// endAndHold sends a command that ends the container, and returns once each exporter has taken its
// final reading. The cgroup is still there.
func (c controlled) endAndHold(t *testing.T, command string, readers ...exitReader) heldExit {
	t.Helper()
	for _, reader := range readers {
		reader.awaitWatching(t, c, true)
	}
	held := holdExit(t, c)
	c.send(t, command)
	c.awaitExit(t)
	for _, reader := range readers {
		reader.awaitWatching(t, c, false)
	}
	return held
}

// oomKillInTime has the container OOM-killed, and the exporter read its cgroup before that is removed.
func (c controlled) oomKillInTime(t *testing.T, exporter *lab.Exporter) {
	t.Helper()
	awaitRunning(t, exporter, c.labels)
	c.endAndHold(t, "exec "+oomHog, exitReader(exporter.PID())).releaseWithoutCgroup(t)
}
