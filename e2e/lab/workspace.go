package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// The variables by which the host's side of a test instructs the node's.
const (
	envPlace    = "LAB_PLACE"
	envWork     = "LAB_WORK"
	envRepo     = "LAB_REPO"
	envExporter = "LAB_EXPORTER"
	envPeer     = "PEER"
	envCRIO     = "CRIO_BIN"
	envSuite    = "GUEST_SUITE"
)

// The variables of make test-docker.
const (
	envDocker      = "DOCKER_BIN"
	envGraphDriver = "DOCKER_GRAPH_DRIVER"
)

// Main is the TestMain of a package that uses the lab.
func Main(m *testing.M) {
	if Inside() {
		os.Exit(m.Run())
	}
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
	code := m.Run()
	theGuest.shutDown()
	if err := os.RemoveAll(os.Getenv(envWork)); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
	}
	os.Exit(code)
}

// prepare makes the work folder and sets the environment that nodes inherit.
func prepare() error {
	repo, err := findRepo()
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "e2e.")
	if err != nil {
		return err
	}
	for _, dir := range []string{work, work + "/bin", work + "/shared"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.Chmod(work, 0o755); err != nil { // Tests also run the exporter as nobody.
		return err
	}
	for name, value := range map[string]string{envRepo: repo, envWork: work, "PATH": searchPath(repo)} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// searchPath puts the lab's programs after the user's own folders and before the
// system's, whose docker or kubectl may not suit the lab's servers.
func searchPath(repo string) string {
	dirs := []string{filepath.Join(repo, "lab")}
	if docker := os.Getenv(envDocker); docker != "" {
		dirs = append(dirs, docker)
	}
	var system []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if isSystemDir(dir) {
			system = append(system, dir)
		} else {
			dirs = append(dirs, dir)
		}
	}
	if cache, err := os.UserCacheDir(); err == nil {
		dirs = append(dirs, filepath.Join(cache, "container-exporter-lab/kubernetes/bin"))
	}
	return strings.Join(append(append(dirs, system...), "/usr/sbin", "/sbin"), ":")
}

func isSystemDir(dir string) bool {
	return strings.HasPrefix(dir, "/usr/") || dir == "/bin" || dir == "/sbin"
}

func findRepo() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "lab/sandbox")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not in the checkout: run the tests from e2e/", start)
}

// Repo returns a path in the checkout, which the guest can read but not write.
func Repo(elem ...string) string {
	return filepath.Join(append([]string{os.Getenv(envRepo)}, elem...)...)
}

// SharedDir is a folder that the host and all nodes can write, at the same path.
func SharedDir() string { return filepath.Join(os.Getenv(envWork), "shared") }

func binDir() string { return filepath.Join(os.Getenv(envWork), "bin") }

// Binary returns the path of the exporter under test, which is built once.
func Binary(tb testing.TB) string {
	tb.Helper()
	if !Inside() {
		if err := stageBinaries(); err != nil {
			tb.Fatal(err)
		}
	}
	return filepath.Join(binDir(), "container_exporter")
}

// Peer returns the path of the cAdvisor binary that PEER names, on the host or a node.
func Peer(tb testing.TB) string {
	tb.Helper()
	if os.Getenv(envPeer) == "" {
		tb.Skip("needs a cAdvisor binary: make parity PEER=path/to/cadvisor")
	}
	return filepath.Join(filepath.Dir(Binary(tb)), "cadvisor")
}

func testBinary() string { return filepath.Join(binDir(), "e2e.test") }

// stageBinaries gathers what nodes run in one folder, which the guest mounts.
var stageBinaries = sync.OnceValue(func() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	exporter := filepath.Join(binDir(), "container_exporter")
	for to, from := range map[string]string{
		testBinary():                        self,
		exporter:                            os.Getenv(envExporter),
		filepath.Join(binDir(), "cadvisor"): os.Getenv(envPeer),
	} {
		if from == "" {
			continue
		}
		if _, err := Try("install", from, to); err != nil {
			return err
		}
	}
	if os.Getenv(envExporter) != "" {
		return nil
	}
	build := exec.Command("go", "build", "-o", exporter, ".")
	build.Dir = Repo()
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err = output(build)
	return err
})
