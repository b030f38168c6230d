package lab

import (
	"flag"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Place is a kind of node. Places are joined with |.
type Place uint8

// The kinds of node.
const (
	Sandbox Place = 1 << iota // namespaces on this kernel, with its cgroup layout
	Guest                     // an emulated machine with cgroup v2 and systemd
	Latest                    // the guest, but only when it is Debian testing, as in make test-latest
)

// latestSuite is the Debian release that make test-latest boots.
const latestSuite = "forky"

func (p Place) String() string {
	if p == Sandbox {
		return "sandbox"
	}
	return "guest"
}

// Node says where a test runs, and what runs there before it starts.
type Node struct {
	// On is Sandbox unless set.
	On Place
	// Kubelet starts containerd and a kubelet, as lab/kube-node does. Pods and Cluster imply it.
	Kubelet bool
	// KubeletFlags are further flags for the kubelet, with spaces between them.
	KubeletFlags string
	// Pods is the number of static pods, app-N in the namespace team-N.
	Pods int
	// CRIO has the kubelet run on the CRI-O in the folder that CRIO_BIN names, as lab/crio-node does.
	CRIO bool
	// Cluster starts a control plane, in a sandbox only, and sets KUBECONFIG.
	Cluster bool
	// Needs lists further programs that the test cannot do without.
	Needs []string
}

// Inside tells whether this process runs on a node.
func Inside() bool { return os.Getenv(envPlace) != "" }

// InGuest tells whether this process runs in the guest.
func InGuest() bool { return os.Getenv(envPlace) == Guest.String() }

// InLatest tells whether this process runs in the guest of make test-latest.
func InLatest() bool { return InGuest() && os.Getenv(envSuite) == latestSuite }

// Run runs body on each of the node's places, as a subtest named after the place.
func Run(t *testing.T, node Node, body func(t *testing.T)) {
	t.Helper()
	if node.On == 0 {
		node.On = Sandbox
	}
	if node.On&Latest != 0 && os.Getenv(envSuite) == latestSuite {
		node.On |= Guest
	}
	if node.On == Latest {
		t.Skip("needs Debian testing: make test-latest")
	}
	if node.CRIO && os.Getenv(envCRIO) == "" {
		t.Skip("needs CRI-O's programs: make test-crio CRIO_BIN=DIR")
	}
	sideBySide := !Inside() && os.Getenv(envSideBySide) == "1"
	if _, again := hasRun.LoadOrStore(t, true); sideBySide && !again {
		t.Parallel()
	}
	for _, place := range []Place{Sandbox, Guest} {
		if node.On&place == 0 {
			continue
		}
		if Inside() {
			t.Run(place.String(), body)
			continue
		}
		t.Run(place.String(), func(t *testing.T) {
			if sideBySide {
				t.Parallel()
			}
			lanes[place].Lock()
			defer lanes[place].Unlock()
			node.enter(t, place)
		})
	}
}

// envSideBySide, set to 1 with a large -parallel, has the guest's tests run beside the sandbox's.
const envSideBySide = "LAB_SIDE_BY_SIDE"

// hasRun holds the tests that have called Run, which may be made parallel only once.
var hasRun sync.Map

// lanes lets one test at a time run in each place.
var lanes = map[Place]*sync.Mutex{Sandbox: {}, Guest: {}}

// enter runs the current test again on the node, and takes over its verdict.
func (n Node) enter(t *testing.T, place Place) {
	t.Helper()
	if os.Geteuid() != 0 {
		Unavailable(t, "needs root: run lab/setup and then make test, as root")
	}
	Need(t, n.programs(place)...)
	if err := probeSandbox(); err != nil {
		Unavailable(t, "needs to make namespaces and cgroups, as root in a container may not: "+err.Error())
	}
	if place == Guest && runtime.GOARCH != "amd64" {
		Unavailable(t, "needs an amd64 machine, whose programs the guest can run")
	}
	Binary(t)

	command := append(n.wrappers(), testCommand(t)...)
	report := newRelay(t.Output(), t.Name())
	var err error
	if place == Guest {
		err = theGuest.run(command, report)
	} else {
		err = runInSandbox(command, report)
	}
	report.flush()
	switch {
	case err != nil:
		t.Fatalf("in the %s: %v\n%s", place, err, report.failures())
	case report.verdict == "SKIP":
		t.SkipNow()
	case report.verdict != "PASS":
		t.Fatalf("the test did not run in the %s", place)
	}
}

var probeSandbox = sync.OnceValue(func() error {
	_, err := Try("sandbox", "true")
	return err
})

func (n Node) hasKubelet() bool { return n.Kubelet || n.Cluster || n.Pods > 0 }

func (n Node) wrappers() []string {
	command := []string{"env", "KUBELET_ARGS=" + n.KubeletFlags}
	if n.Cluster {
		command = append(command, "kube-control-plane")
	}
	if n.CRIO {
		return append(command, envCRIO+"="+os.Getenv(envCRIO), "crio-node", strconv.Itoa(n.Pods))
	}
	if n.hasKubelet() {
		command = append(command, "kube-node", strconv.Itoa(n.Pods))
	}
	return command
}

func (n Node) programs(place Place) []string {
	programs := append([]string{"unshare", "ip", "containerd", "ctr", "runc", "busybox"}, n.Needs...)
	if place == Guest {
		programs = append(programs, "qemu-system-x86_64", "debootstrap")
	}
	if n.hasKubelet() {
		programs = append(programs, "kubelet", "iptables", "curl")
	}
	if n.Cluster {
		programs = append(programs, "etcd", "kube-apiserver", "kubectl", "openssl")
	}
	return programs
}

// Need skips the test unless all the programs are installed.
func Need(tb testing.TB, programs ...string) {
	tb.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Unavailable(tb, "needs "+program+": run lab/setup as root")
		}
	}
}

// Unavailable skips a test that this machine cannot run, but fails it in CI, where
// a skip would go unseen. The reason names what is missing and how to get it.
func Unavailable(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// testCommand runs this one test, and those of its subtests that the user picked.
func testCommand(t *testing.T) []string {
	t.Helper()
	command := []string{
		testBinary(), "-test.v", "-test.run=" + narrow(flag.Lookup("test.run").Value.String(), t.Name()),
		"-test.skip=" + flag.Lookup("test.skip").Value.String(),
	}
	if deadline, ok := t.Deadline(); ok {
		// The node's side times out first, as its stack is the one that tells.
		command = append(command, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	return command
}

func runInSandbox(command []string, out io.Writer) error {
	cmd := exec.Command("sandbox", command...)
	cmd.Env = append(os.Environ(), envPlace+"="+Sandbox.String())
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return cmd.Run()
}
