package e2e

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"testing"

	"container_exporter/e2e/lab"
)

// TestDockerfile runs the manual's commands in a clone. The lab has no registry, so the base images are stand-ins.
func TestDockerfile(t *testing.T) {
	needRelease(t)
	if !lab.Inside() && os.Geteuid() == 0 {
		lab.Command(t, "go", "-C", lab.Repo(), "mod", "download") // The sandbox has no network.
	}
	lab.Run(t, lab.Node{Needs: []string{"git", "make", "jq", "docker-compose"}}, func(t *testing.T) {
		startDockerWithGo(t)
		t.Chdir(cloneRepo(t))
		lab.Command(t, "golang-image", dockerfileDefault(t, "GO_IMAGE"))
		buildBusyboxImage(t, dockerfileDefault(t, "BUSYBOX_IMAGE"), runtime.GOARCH)

		t.Run("with the classic builder", func(t *testing.T) {
			t.Setenv("DOCKER_BUILDKIT", "0")
			lab.Docker(t, "build", "-t", "container_exporter", ".")
			root := exportImage(t, "container_exporter")
			expectImageRoot(t, root, runtime.GOARCH)
			servesAsReleased(t, filepath.Join(root, "bin/container_exporter"))

			fromSource := configOfImage(t, "container_exporter")
			buildShippedImage(t)
			if byMake := configOfImage(t, "container_exporter"); !reflect.DeepEqual(fromSource, byMake) {
				t.Errorf("docker build gives %+v, and make image gives %+v", fromSource, byMake)
			}
		})
		t.Run("with Compose", func(t *testing.T) {
			lab.Docker(t, "rmi", "--no-prune", "container_exporter")
			defer lab.Command(t, "docker-compose", "-f", "deploy/docker/compose.yml", "down")
			lab.Command(t, "docker-compose", "-f", "deploy/docker/compose.yml", "up", "-d", "exporter")
			expectStamp(t, awaitListening(t, "127.0.0.1:8080").Scrape(t))
		})
		t.Run("with BuildKit, for another architecture", func(t *testing.T) {
			arch := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
			buildBusyboxImage(t, "foreign-busybox", arch)
			t.Setenv("DOCKER_BUILDKIT", "1")
			lab.Docker(t, "build", "--platform=linux/"+arch, "--build-arg=BUSYBOX_IMAGE=foreign-busybox", "-t", "foreign", ".")
			if got := lab.Docker(t, "inspect", "--format={{.Architecture}}", "foreign"); got != arch {
				t.Errorf("the image is for %s, want %s", got, arch)
			}
			expectImageRoot(t, exportImage(t, "foreign"), arch)
		})
	})
}

// startDockerWithGo starts a Docker that can run the image of lab/golang-image.
func startDockerWithGo(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	noError(t, os.Symlink(lab.Repo("lab/golang-runc"), filepath.Join(dir, "runc")))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	lab.StartDocker(t)
}

func dockerfileDefault(t *testing.T, argument string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^ARG ` + argument + `=(.+)$`).FindStringSubmatch(shippedFile(t, "Dockerfile"))
	if match == nil {
		t.Fatalf("the Dockerfile has no default for %s", argument)
	}
	return match[1]
}

// buildBusyboxImage makes a stand-in for the official image from Debian's static busybox.
func buildBusyboxImage(t *testing.T, image, arch string) {
	t.Helper()
	dockerfile := lab.WriteFile(t, "Dockerfile", "FROM scratch\nCOPY busybox /bin/\n")
	lab.Command(t, "env", "DOCKER_BUILDKIT=1", "docker", "build", "--platform=linux/"+arch, "--tag", image, "--file", dockerfile, releaseDir("busybox-"+arch))
}

// exportImage returns a folder with an image's /bin.
func exportImage(t *testing.T, image string) string {
	t.Helper()
	platform := lab.Docker(t, "inspect", "--format={{.Os}}/{{.Architecture}}", image)
	container := lab.Docker(t, "create", "--platform", platform, image)
	defer lab.Docker(t, "rm", container)
	root := t.TempDir()
	lab.Docker(t, "cp", container+":/bin", root)
	return root
}
