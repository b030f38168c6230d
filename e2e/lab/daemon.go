package lab

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// The sockets of a node's runtimes.
const (
	ContainerdSocket = "/run/containerd/containerd.sock"
	DockerSocket     = "/run/docker.sock"
)

// Daemon is a runtime or an API server that a test can break and mend. A runtime's
// containers outlive it, until the node ends.
type Daemon struct {
	owner   testing.TB // The daemon lasts as long as this test, whichever subtest restarts it.
	command []string
	probe   []string
	pid     int
}

// StartContainerd starts containerd, without CRI. On a node with a kubelet it returns
// the one that runs.
func StartContainerd(tb testing.TB) *Daemon {
	tb.Helper()
	d := &Daemon{owner: tb, probe: []string{"ctr", "--connect-timeout=1s", "version"}}
	if dial("unix", ContainerdSocket) == nil {
		d.adopt(tb, "containerd")
		return d
	}
	config := WriteFile(tb, "containerd.toml", "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n")
	d.command = []string{"containerd", "--config", config}
	d.Start(tb)
	return d
}

// APIServer returns the API server of a cluster.
func APIServer(tb testing.TB) *Daemon {
	tb.Helper()
	d := &Daemon{owner: tb, probe: []string{"kubectl", "get", "--raw=/readyz"}}
	d.adopt(tb, "kube-apiserver")
	return d
}

// Kubelet returns a node's kubelet.
func Kubelet(tb testing.TB) *Daemon {
	tb.Helper()
	d := &Daemon{owner: tb, probe: []string{"curl", "--fail", "http://127.0.0.1:10255/healthz"}}
	d.adopt(tb, "kubelet")
	return d
}

func (d *Daemon) adopt(tb testing.TB, name string) {
	tb.Helper()
	pid := Command(tb, "pgrep", "--oldest", "--exact", name)
	cmdline, err := os.ReadFile("/proc/" + pid + "/cmdline")
	must(tb, err)
	d.command = strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
	d.pid, err = strconv.Atoi(pid)
	must(tb, err)
}

// PID returns the id of the daemon's latest process.
func (d *Daemon) PID() int { return d.pid }

// Start starts the daemon after Stop or Kill, and waits until it answers.
func (d *Daemon) Start(tb testing.TB) {
	tb.Helper()
	process := Start(d.owner, d.command[0], d.command[1:]...)
	d.pid = process.PID()
	process.AwaitReady(tb, func() error {
		_, err := Try(d.probe[0], d.probe[1:]...)
		return err
	})
}

// Stop ends the daemon with SIGTERM.
func (d *Daemon) Stop(tb testing.TB) {
	tb.Helper()
	d.end(tb, syscall.SIGTERM)
}

// Kill ends the daemon with SIGKILL, which leaves its socket behind.
func (d *Daemon) Kill(tb testing.TB) {
	tb.Helper()
	d.end(tb, syscall.SIGKILL)
}

// Restart is Stop and Start.
func (d *Daemon) Restart(tb testing.TB) {
	tb.Helper()
	d.Stop(tb)
	d.Start(tb)
}

// Freeze makes the daemon hang: its socket accepts, and nothing answers.
func (d *Daemon) Freeze(tb testing.TB) {
	tb.Helper()
	must(tb, syscall.Kill(d.pid, syscall.SIGSTOP))
	awaitStopped(tb, d.pid)
}

// Thaw undoes Freeze.
func (d *Daemon) Thaw(tb testing.TB) {
	tb.Helper()
	must(tb, syscall.Kill(d.pid, syscall.SIGCONT))
}

func (d *Daemon) end(tb testing.TB, signal syscall.Signal) {
	tb.Helper()
	must(tb, syscall.Kill(d.pid, signal))
	Eventually(tb, func() error {
		if errors.Is(syscall.Kill(d.pid, 0), syscall.ESRCH) {
			return nil
		}
		return fmt.Errorf("%s still runs", d.command[0])
	})
}
