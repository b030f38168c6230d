package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// bareRuntime hides the differences between ctr and docker from tests that hold for both.
type bareRuntime struct {
	// name is the value of the label "runtime". Containers' names begin with it.
	name string
	// killedAs is the reason of a container that kill ended. containerd keeps no record of it.
	killedAs string
	// foreground and background are the commands that run a container, without its flags.
	foreground, background []string
	// target puts the image and the name after the flags.
	target             func(image, name string) []string
	kill, remove, tag  []string
	memoryLimit, label func(value string) []string
	bind               func(source, destination string) []string
	tmpfs              func(destination, size string) []string
}

func plainContainerd() bareRuntime {
	return bareRuntime{
		name:        "containerd",
		killedAs:    "Unknown",
		foreground:  []string{"ctr", "run", "--null-io"},
		background:  []string{"ctr", "run", "--null-io", "--detach"},
		target:      func(image, name string) []string { return []string{image, name} },
		kill:        []string{"ctr", "tasks", "kill", "--signal=KILL"},
		remove:      []string{"sh", "-c", `ctr tasks delete --force "$0"; ctr containers delete "$0"`},
		tag:         []string{"ctr", "images", "tag", "--force"},
		memoryLimit: func(bytes string) []string { return []string{"--memory-limit=" + bytes} },
		label:       func(pair string) []string { return []string{"--label=" + pair} },
		bind: func(source, destination string) []string {
			return []string{"--mount=type=bind,src=" + source + ",dst=" + destination + ",options=rbind:rw"}
		},
		tmpfs: func(destination, size string) []string {
			return []string{"--mount=type=tmpfs,src=tmpfs,dst=" + destination + ",options=size=" + size}
		},
	}
}

func plainDocker() bareRuntime {
	return bareRuntime{
		name:        "docker",
		killedAs:    "Stopped",
		foreground:  []string{"docker", "run", "--network=none"},
		background:  []string{"docker", "run", "--network=none", "--detach"},
		target:      func(image, name string) []string { return []string{"--name=" + name, image} },
		kill:        []string{"docker", "kill"},
		remove:      []string{"docker", "rm", "--force"},
		tag:         []string{"docker", "tag"},
		memoryLimit: func(bytes string) []string { return []string{"--memory=" + bytes, "--memory-swap=" + bytes} },
		label:       func(pair string) []string { return []string{"--label=" + pair} },
		bind:        func(source, destination string) []string { return []string{"--volume=" + source + ":" + destination} },
		tmpfs:       func(destination, size string) []string { return []string{"--tmpfs=" + destination + ":size=" + size} },
	}
}

// plainPodman takes Docker's commands.
func plainPodman() bareRuntime {
	r := plainDocker()
	r.name = "podman"
	for _, command := range [][]string{r.foreground, r.background, r.kill, r.remove, r.tag} {
		command[0] = r.name
	}
	return r
}

// onBothRuntimes runs a subtest for each. Both must have been started.
func onBothRuntimes(t *testing.T, name string, body func(*testing.T, bareRuntime)) {
	t.Helper()
	for _, r := range []bareRuntime{plainContainerd(), plainDocker()} {
		t.Run(name+" under "+r.name, func(t *testing.T) { body(t, r) })
	}
}

// startBothRuntimes starts containerd and Docker, each with the lab's image.
func startBothRuntimes(t *testing.T) (containerd, docker *lab.Daemon) {
	t.Helper()
	containerd, docker = lab.StartContainerd(t), lab.StartDocker(t, "--live-restore")
	lab.Ctr{}.Import(t)
	if lab.InGuest() {
		denySwapToCtr(t)
	}
	return containerd, docker
}

func tryWords(words ...[]string) (string, error) {
	command := slices.Concat(words...)
	return lab.Try(command[0], command[1:]...)
}

func (r bareRuntime) do(t *testing.T, command []string, args ...string) {
	t.Helper()
	if _, err := tryWords(command, args); err != nil {
		t.Fatal(err)
	}
}

// start runs a shell script in a new container, and returns the selector of its series.
func (r bareRuntime) start(t *testing.T, name string, flags []string, script string) lab.Labels {
	t.Helper()
	name = r.name + "-" + name
	r.do(t, slices.Concat(r.background, flags, r.target(lab.Image, name)), "sh", "-c", script)
	return lab.Labels{"name": name}
}

// runToEnd is start for a container that must end with the given status.
func (r bareRuntime) runToEnd(name string, flags []string, script string, status int) (lab.Labels, error) {
	name = r.name + "-" + name
	command := slices.Concat(r.foreground, flags, r.target(lab.Image, name), []string{"sh", "-c", script})
	// Docker can miss an exit when containerd is killed, and its client then waits forever.
	_, err := lab.TryWithin(lab.Patience, command[0], command[1:]...)
	if (err == nil) != (status == 0) || err != nil && !strings.Contains(err.Error(), fmt.Sprintf(": exit status %d\n", status)) {
		return nil, fmt.Errorf("%s should end with status %d: %w", name, status, err)
	}
	return lab.Labels{"name": name}, nil
}

func (r bareRuntime) awaitUp(t *testing.T, exporter *lab.Exporter, up float64) {
	t.Helper()
	exporter.Await(t, "container_exporter_runtime_up", lab.Labels{"runtime": r.name}, lab.Is(up))
}

// awaitRunning waits until the container's cgroup is served under its name.
func awaitRunning(t *testing.T, exporter *lab.Exporter, container lab.Labels) lab.Metrics {
	t.Helper()
	return exporter.Await(t, "container_memory_usage_bytes", container, lab.Present())
}

// expectLogLines checks how many lines of the log hold all the words.
func expectLogLines(t *testing.T, exporter *lab.Exporter, want int, words ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		lines := slices.DeleteFunc(strings.Split(exporter.Log(), "\n"), func(line string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
		})
		if len(lines) > want {
			t.Fatalf("more than %d lines hold %q:\n%s", want, words, strings.Join(lines, "\n"))
		}
		if len(lines) < want {
			return fmt.Errorf("%d lines hold %q, want %d", len(lines), words, want)
		}
		return nil
	})
}
