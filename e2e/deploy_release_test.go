package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

func TestRelease(t *testing.T) {
	needRelease(t)
	lab.Run(t, lab.Node{Needs: []string{"rpm", "git"}}, func(t *testing.T) {
		t.Run("tarball", func(t *testing.T) {
			dir := unpackTarball(t)
			servesAsReleased(t, filepath.Join(dir, "container_exporter"))
			lab.Command(t, "promtool", "check", "config", filepath.Join(dir, "deploy/prometheus/prometheus.yml"))
			expectManual(t, dir)
		})
		t.Run("deb", func(t *testing.T) {
			root := t.TempDir()
			lab.Command(t, "dpkg-deb", "--extract", releasedFile(t, "*.deb"), root)
			expectSharedFiles(t, root+"/usr")
			expectRulesLoaded(t, root+"/usr/share/container_exporter/prometheus.yml")
		})
		t.Run("rpm", func(t *testing.T) {
			root, file := t.TempDir(), releasedFile(t, "*.rpm")
			lab.Command(t, "rpm", "--root", root, "--install", "--nodeps", "--noscripts", file)
			servesAsReleased(t, filepath.Join(root, "usr/bin/container_exporter"))
			expectSharedFiles(t, root+"/usr")
			if kept := lab.Command(t, "rpm", "--query", "--configfiles", "--package", file); kept != unitFlagsFile {
				t.Errorf("an upgrade keeps %q, want %s", kept, unitFlagsFile)
			}
		})
		t.Run("install", testInstallFromClone)
		t.Run("OCI archive", testImageArchive)
	})
}

type imageConfig struct {
	Entrypoint, Env []string
	Labels          map[string]string
	ExposedPorts    map[string]struct{}
	Healthcheck     struct {
		Test                           []string
		Interval, Timeout, StartPeriod time.Duration
	}
}

// ociDocument is an index, a manifest or a configuration.
type ociDocument struct {
	Manifests, Layers []struct {
		Digest   string
		Platform struct{ Architecture string }
	}
	Config struct {
		Digest string
		imageConfig
	}
}

func testImageArchive(t *testing.T) {
	lab.StartDocker(t)
	buildShippedImage(t)
	want := configOfImage(t, "container_exporter")

	dir := t.TempDir()
	lab.Command(t, "tar", "--extract", "--directory", dir, "--file", releasedFile(t, "*.oci.tar"))
	blob := func(digest string) string { return filepath.Join(dir, "blobs", strings.Replace(digest, ":", "/", 1)) }
	read := func(path string) ociDocument { return decodeShipped[ociDocument](t, lab.Command(t, "cat", path)) }
	var arches []string
	for _, image := range read(blob(read(dir + "/index.json").Manifests[0].Digest)).Manifests {
		manifest, arch, root := read(blob(image.Digest)), image.Platform.Architecture, t.TempDir()
		if got := read(blob(manifest.Config.Digest)).Config.imageConfig; !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %+v, and the Dockerfile gives %+v", arch, got, want)
		}
		lab.Command(t, "tar", "--extract", "--directory", root, "--file", blob(manifest.Layers[0].Digest))
		expectImageRoot(t, root, arch)
		arches = append(arches, arch)
	}
	if want := []string{"amd64", "arm64"}; !slices.Equal(arches, want) {
		t.Errorf("the archive has images for %v, want %v", arches, want)
	}
}

func configOfImage(t *testing.T, image string) imageConfig {
	t.Helper()
	return decodeShipped[imageConfig](t, lab.Docker(t, "inspect", "--format={{json .Config}}", image))
}

// expectImageRoot checks that the exporter and busybox are static programs for an architecture.
func expectImageRoot(t *testing.T, root, arch string) {
	t.Helper()
	machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]
	for _, program := range []string{"container_exporter", "wget"} {
		file, err := elf.Open(filepath.Join(root, "bin", program))
		if err != nil || file.Machine != machine || file.Section(".interp") != nil {
			t.Fatalf("%s in the image for %s is no static program for it: %v", program, arch, err)
		}
		noError(t, file.Close())
	}
}

// cloneRepo returns a clone of the last commit.
func cloneRepo(t *testing.T) string {
	t.Helper()
	clone := t.TempDir()
	lab.Command(t, "git", "clone", "--quiet", "--depth=1", "file://"+lab.Repo(), clone)
	return clone
}

func testInstallFromClone(t *testing.T) {
	clone, prefix := cloneRepo(t), filepath.Join(t.TempDir(), "opt")
	binary, flags := prefix+"/bin/container_exporter", prefix+unitFlagsFile
	unit := prefix + "/lib/systemd/system/container_exporter.service"

	lab.Command(t, "make", "--directory", clone, "install", "PREFIX="+prefix)
	servesAsReleased(t, binary)
	expectSharedFiles(t, prefix)
	lab.Command(t, "grep", "--fixed-strings", "ExecStart="+binary, unit)
	lab.Command(t, "grep", "--fixed-strings", "EnvironmentFile=-"+flags, unit)

	const edited = "ARGS=--label-mode=kubelet"
	if err := os.WriteFile(flags, []byte(edited), 0o644); err != nil {
		t.Fatal(err)
	}
	lab.Command(t, "make", "--directory", clone, "install", "uninstall", "PREFIX="+prefix)
	if left := lab.Command(t, "find", prefix, "-type", "f", "-exec", "cat", "{}", "+"); left != edited {
		t.Errorf("after a second install and an uninstall the files hold %.200q, want the edited flags alone", left)
	}

	stage := t.TempDir()
	lab.Command(t, "make", "--directory", clone, "install", "PREFIX=/usr", "DESTDIR="+stage)
	lab.Command(t, "cmp", clone+"/deploy/systemd/container_exporter.service", stage+"/usr/lib/systemd/system/container_exporter.service")
	lab.Command(t, "ls", stage+"/usr/bin/container_exporter", stage+unitFlagsFile)
}

// servesAsReleased runs a binary outside the checkout, and checks its version's stamp.
func servesAsReleased(t *testing.T, binary string) {
	t.Helper()
	address := lab.FreeAddress(t)
	cmd := exec.Command(binary, "--web.listen-address="+address)
	cmd.Dir = "/"
	metrics := lab.StartExporterCmd(t, address, cmd).Scrape(t)
	metrics.Expect(t, "container_memory_usage_bytes", lab.Labels{"id": "/"}, lab.AtLeast(1))
	expectStamp(t, metrics)
}

func expectStamp(t *testing.T, metrics lab.Metrics) {
	t.Helper()
	metrics.Expect(t, "container_exporter_build_info", lab.Labels{
		"version":  shippedVersion(t),
		"revision": lab.Command(t, "git", "-C", lab.Repo(), "rev-parse", "HEAD"),
	}, lab.Is(1))
}
