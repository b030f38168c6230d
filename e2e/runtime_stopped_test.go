package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"container_exporter/e2e/lab"
	"container_exporter/internal/node"
)

func TestManyStoppedDockerContainers(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const jobs, year = node.MaxEnded + 200, 365 * 24 * time.Hour
		docker := lab.StartDockerOnGraphDriver(t)
		ids := map[string]string{}
		for _, name := range []string{"forgotten", "crashed"} {
			ids[name] = lab.DockerRun(t, name, []string{"--network=none"})
			lab.Docker(t, "kill", name)
		}
		docker.Stop(t)
		for i := range jobs {
			age := time.Hour + time.Duration(i)*time.Minute
			saveExited(t, ids["crashed"], fmt.Sprintf("%064x", i), fmt.Sprint("job", i), age, age)
		}
		saveExited(t, ids["forgotten"], ids["forgotten"], "forgotten", year, year)
		saveExited(t, ids["crashed"], ids["crashed"], "crashed", year, time.Minute)
		docker.Start(t)

		var inspectedOldest atomic.Bool
		exporter := lab.StartExporter(t, "--docker.address="+proxyToDocker(t, func(r *http.Request) bool {
			if strings.Contains(r.URL.Path, fmt.Sprintf("%064x", jobs-1)) {
				inspectedOldest.Store(true)
			}
			return true
		}))
		metrics := exporter.Until(t, func(m lab.Metrics) error {
			if shown := len(m.Select("container_state", nil)); shown != node.MaxEnded {
				return fmt.Errorf("%d containers are shown", shown)
			}
			return m.Check("container_state", lab.Labels{"name": fmt.Sprint("job", node.MaxEnded-2)}, lab.Present())
		})
		metrics.Expect(t, "container_state", lab.Labels{"name": "crashed", "state": "exited"}, lab.Is(1))

		lab.Docker(t, "start", "forgotten")
		awaitRunning(t, exporter, lab.Labels{"name": "forgotten"})

		if inspectedOldest.Load() {
			t.Error("a container past the limit was inspected")
		}
		if log := exporter.Log(); strings.Count(log, "left_out=") != 1 || !strings.Contains(log, "left_out=202") {
			t.Errorf("want one line on the 202 that are left out:\n%s", log)
		}
	})
}

// saveExited writes a container into a stopped daemon's state, as a copy of an exited one. That is
// far quicker than running it, and gives it any age.
func saveExited(t *testing.T, original, id, name string, createdAgo, endedAgo time.Duration) {
	t.Helper()
	const containers = "/var/lib/docker/containers"
	if id != original {
		layers, err := filepath.Glob("/var/lib/docker/image/*/layerdb/mounts")
		noError(t, err)
		for _, dir := range append(layers, containers) {
			noError(t, os.CopyFS(filepath.Join(dir, id), os.DirFS(filepath.Join(dir, original))))
		}
	}
	file := filepath.Join(containers, id, "config.v2.json")
	encoded, err := os.ReadFile(file)
	noError(t, err)
	var config, state map[string]json.RawMessage
	noError(t, json.Unmarshal(encoded, &config))
	noError(t, json.Unmarshal(config["State"], &state))
	encode := func(value any) json.RawMessage {
		encoded, err := json.Marshal(value)
		noError(t, err)
		return encoded
	}
	state["StartedAt"] = encode(time.Now().Add(-createdAgo))
	state["FinishedAt"] = encode(time.Now().Add(-endedAgo))
	config["Created"] = state["StartedAt"]
	config["State"] = encode(state)
	config["ID"] = encode(id)
	config["Name"] = encode("/" + name)
	noError(t, os.WriteFile(file, encode(config), 0o600))
}
