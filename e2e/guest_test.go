package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// TestGuestVersions logs what the guest runs, and fails if a program of the host's would run instead.
func TestGuestVersions(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Guest}, func(t *testing.T) {
		suite := cmp.Or(os.Getenv("GUEST_SUITE"), "trixie")
		if got := lab.Command(t, "sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME"); got != suite {
			t.Fatalf("the guest is %s, want %s", got, suite)
		}
		t.Log(suite, "with Linux", lab.Command(t, "uname", "--kernel-release"))
		programs := []string{"systemctl", "containerd", "ctr", "runc", "dockerd", "docker"}
		if suite != "bookworm" {
			programs = append(programs, "podman", "prometheus", "promtool")
		}
		for _, program := range programs {
			path, err := exec.LookPath(program)
			noError(t, err)
			if !strings.HasPrefix(path, "/usr/") { // No folder of the host's is shared there.
				t.Errorf("%s is not the guest's own", path)
			}
			version, _, _ := strings.Cut(lab.Command(t, path, "--version"), "\n")
			t.Logf("%s: %s", path, version)
		}
	})
}
