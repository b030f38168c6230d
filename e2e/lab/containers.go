package lab

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Image is busybox, which by default sleeps. Its /tmp is open to all users.
const Image = "example.test/busybox:1"

// StaticPodDir is where a node's kubelet looks for manifests.
const StaticPodDir = "/run/node/pods"

// imageMu lets a test start containers from several goroutines.
var imageMu sync.Mutex

// ImageArchive returns a file that holds [Image].
func ImageArchive(tb testing.TB) string {
	tb.Helper()
	const archive = "/run/node/busybox.tar" // Where kube-node leaves it too.
	imageMu.Lock()
	defer imageMu.Unlock()
	if _, err := os.Stat(archive); err != nil {
		must(tb, os.MkdirAll("/run/node", 0o755))
		Command(tb, "busybox-image", archive)
	}
	return archive
}

// Ctr runs ctr in one of containerd's namespaces, "default" unless set.
type Ctr struct{ Namespace string }

// Try runs ctr with arguments that may fail.
func (c Ctr) Try(args ...string) (string, error) {
	if c.Namespace != "" {
		args = append([]string{"--namespace", c.Namespace}, args...)
	}
	return Try("ctr", args...)
}

// Command runs ctr and returns its output.
func (c Ctr) Command(tb testing.TB, args ...string) string {
	tb.Helper()
	out, err := c.Try(args...)
	must(tb, err)
	return out
}

// Import puts [Image] into the namespace, unless it is there.
func (c Ctr) Import(tb testing.TB) {
	tb.Helper()
	if !strings.Contains(c.Command(tb, "images", "list", "--quiet"), Image) {
		c.Command(tb, "images", "import", ImageArchive(tb))
	}
}

// Run starts a container of [Image] in the background, with flags of ctr run.
func (c Ctr) Run(tb testing.TB, id string, flags []string, command ...string) {
	tb.Helper()
	c.Import(tb)
	c.Command(tb, slices.Concat([]string{"run", "--detach", "--null-io"}, flags, []string{Image, id}, command)...)
}

// Remove kills a container if it runs, and deletes it.
func (c Ctr) Remove(tb testing.TB, id string) {
	tb.Helper()
	_, _ = c.Try("tasks", "delete", "--force", id) // It may have no task; any other failure fails the next step.
	c.Command(tb, "containers", "delete", id)
}

// Docker runs the docker client and returns its output.
func Docker(tb testing.TB, args ...string) string {
	tb.Helper()
	return Command(tb, "docker", args...)
}

// DockerRun starts a container of [Image] in the background, with flags of docker run,
// and returns its id.
func DockerRun(tb testing.TB, name string, flags []string, command ...string) string {
	tb.Helper()
	return Docker(tb, slices.Concat([]string{"run", "--detach", "--name", name}, flags, []string{Image}, command)...)
}

// Kubectl runs kubectl as the cluster's administrator and returns its output.
func Kubectl(tb testing.TB, args ...string) string {
	tb.Helper()
	return Command(tb, "kubectl", args...)
}

// KubectlApply applies a manifest.
func KubectlApply(tb testing.TB, manifest string) {
	tb.Helper()
	cmd := exec.Command("kubectl", "apply", "--filename=-")
	cmd.Stdin = strings.NewReader(manifest)
	_, err := output(cmd)
	must(tb, err)
}
