package e2e

// What the tests of deploy/ share.

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"container_exporter/e2e/lab"
)

// releaseDir is where a release for this machine's platform is built, outside the checkout.
func releaseDir(elem ...string) string {
	return filepath.Join(append([]string{lab.SharedDir(), "release"}, elem...)...)
}

func releaseMake(targets ...string) error {
	_, err := lab.Try("make", append(targets, "--directory", lab.Repo(), "PLATFORMS=linux/"+runtime.GOARCH,
		"BUILD_DIR="+releaseDir(), "DIST_DIR="+releaseDir("dist"))...)
	return err
}

var makeReleaseOnce = sync.OnceValue(func() error {
	if err := releaseMake("dist", "packages", "image-archive", releaseDir("Dockerfile")); err != nil {
		return err
	}
	// It is a copy, as make image writes the root anew while the guest may be reading.
	_, err := lab.Try("cp", "--archive", releaseDir("image-"+runtime.GOARCH), releaseDir("guest-image"))
	return err
})

// needRelease makes the tarball, the packages and the OCI archive on the host, before a node needs them.
// Without root there is no node, and the test is about to be skipped.
func needRelease(t *testing.T) {
	t.Helper()
	if lab.Inside() || os.Geteuid() != 0 {
		return
	}
	if err := makeReleaseOnce(); err != nil {
		t.Fatal(err)
	}
}

func releasedFile(t *testing.T, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(releaseDir("dist", pattern))
	if err != nil || len(files) != 1 {
		t.Fatalf("want one file %s in dist, got %v (%v)", pattern, files, err)
	}
	return files[0]
}

func unpackTarball(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	lab.Command(t, "tar", "--extract", "--strip-components=1", "--directory", dir, "--file", releasedFile(t, "*.tar.gz"))
	return dir
}

// buildShippedImage runs make image. The guest has no Go, and takes the root that the host made.
func buildShippedImage(t *testing.T) {
	t.Helper()
	if lab.InGuest() {
		lab.Docker(t, "build", "--tag=container_exporter", "--file", releaseDir("Dockerfile"), releaseDir("guest-image"))
	} else if err := releaseMake("image"); err != nil {
		t.Fatal(err)
	}
}

func shippedFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(lab.Repo(path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func shippedVersion(t *testing.T) string {
	t.Helper()
	return strings.TrimSpace(shippedFile(t, "VERSION"))
}

func decodeShipped[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// shippedPrometheusConfig copies a configuration and its rules, with a scrape each second
// and with each old text replaced by the new one that follows it.
func shippedPrometheusConfig(t *testing.T, name string, oldNew ...string) string {
	t.Helper()
	text := shippedFile(t, "deploy/prometheus/"+name)
	for pair := range slices.Chunk(append(oldNew, "_interval: 15s", "_interval: 1s"), 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("%s lacks %q", name, pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	config := lab.WriteFile(t, name, text)
	lab.Command(t, "cp", lab.Repo("deploy/prometheus/rules.yml"), filepath.Dir(config))
	return config
}

// awaitSameFamilies waits until a confined exporter says of the selected cgroups all that
// a bare one run by root says, but for the families that it is allowed to lack.
func awaitSameFamilies(t *testing.T, confined, bare lab.Target, selector lab.Labels, mayLack ...string) {
	t.Helper()
	families := func(target lab.Target) []string {
		return slices.DeleteFunc(target.Scrape(t).Select("", selector).Names(), func(name string) bool { return slices.Contains(mayLack, name) })
	}
	lab.Eventually(t, func() error {
		got, want := families(confined), families(bare)
		if len(want) > 0 && slices.Equal(got, want) {
			return nil
		}
		return fmt.Errorf("of %v, only the bare binary serves %v, and only the confined one %v", selector, namesOnlyIn(want, got), namesOnlyIn(got, want))
	})
}

func namesOnlyIn(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// awaitListening waits for an exporter that another program starts.
func awaitListening(t *testing.T, address string) lab.Target {
	t.Helper()
	target := lab.Target("http://" + address + "/metrics")
	lab.Eventually(t, func() error {
		_, err := target.TryScrape()
		return err
	})
	return target
}

// awaitOutput waits until a command prints exactly what is wanted.
func awaitOutput(t *testing.T, want, name string, args ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		got, err := lab.Try(name, args...)
		if err == nil && got != want {
			err = fmt.Errorf("%s %v prints %q, want %q", name, args, got, want)
		}
		return err
	})
}

// privateApp writes where only its user may look, and holds a socket. Run as another user
// than root, it can be measured only with the capabilities that deploy/ grants.
const privateApp = `umask 077; mkdir /tmp/own; dd if=/dev/zero of=/tmp/own/file bs=1M count=2; exec nc -l -p 7000`

// awaitPrivateAppWritten must come before the first scrape that sees the node's one
// privateApp, since a layer is measured at most once a minute.
func awaitPrivateAppWritten(t *testing.T) {
	t.Helper()
	awaitOutput(t, "1", "pgrep", "--count", "--exact", "nc")
}

// awaitPrivateApp waits for the figures of a privateApp that the capabilities give.
func awaitPrivateApp(t *testing.T, exporter lab.Target, app lab.Labels) {
	t.Helper()
	exporter.Await(t, "container_fs_usage_bytes", app, lab.AtLeast(2<<20))
	exporter.Await(t, "container_sockets", app, lab.AtLeast(1))
}

// expectCauseFromKernelsLog shows that an installation may read that log. It needs Docker.
func expectCauseFromKernelsLog(t *testing.T, exporter lab.Target) {
	t.Helper()
	parent := plainDocker().startControlled(t, "logged")
	installed := &lab.Exporter{Target: exporter, Address: strings.TrimSuffix(strings.TrimPrefix(string(exporter), "http://"), "/metrics")}
	awaitRunning(t, installed, parent.labels)
	parent.send(t, oomHog)
	expectMessage(t, installed, parent.labels["name"], "ProcessKilled", "at its own limit")
}
