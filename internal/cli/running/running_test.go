package running

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"container_exporter/relabel"
)

const envPose = "POSE_AS_EXPORTER"

// TestMain lets the test binary be started as a process with any command line.
func TestMain(m *testing.M) {
	if os.Getenv(envPose) == "" {
		os.Exit(m.Run())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
	listener.Close()
}

// start runs this binary with args until the test ends, and returns where it listens.
func start(t *testing.T, args ...string) (pid int, address string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", args...)
	cmd.Env, cmd.Dir = append(os.Environ(), envPose+"=1"), "/etc"
	_, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if _, err := fmt.Fscan(out, &address); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid, address
}

func TestFind(t *testing.T) {
	modes := relabel.NewRegistry()
	if other, err := Find(modes); !errors.Is(err, ErrNone) {
		t.Skipf("an exporter runs on this machine: %v, %v", other, err)
	}
	start(t, "status")
	start(t, "--no-such-flag")
	if _, err := Find(modes); !errors.Is(err, ErrNone) {
		t.Errorf("with no process that serves: %v", err)
	}

	pid, address := start(t, "-port=9338")
	found, err := Find(modes)
	if err != nil || found.PID() != pid || !found.Confirmed || found.Config.Web.Addresses[0] != ":9338" {
		t.Fatalf("found %+v, %v; want process %d", found, err, pid)
	}
	if got, err := found.Listeners(); err != nil || !slices.Equal(got, []string{address}) {
		t.Errorf("it listens on %v, %v; want %s", got, err, address)
	}
	if got, want := found.Resolve("passwd"), fmt.Sprintf("/proc/%d/root/etc/passwd", pid); got != want {
		t.Errorf("its relative path is %s, want %s", got, want)
	}

	start(t)
	if _, err := Find(modes); err == nil || !strings.Contains(err.Error(), "several exporters") {
		t.Errorf("with two that serve: %v", err)
	}
}
