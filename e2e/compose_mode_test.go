package e2e

import (
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestComposeMode(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"docker-compose"}}, func(t *testing.T) {
		lab.StartDocker(t)
		file := lab.WriteFile(t, "compose.yml", `{name: shop, services: {web: {image: "`+lab.Image+`", network_mode: none, restart: always, labels: {team: blue},
			command: [sh, -c, "until rm /tmp/end 2>/dev/null; do usleep 100000; done; exit 3"]}}}`)
		exporter, allowing := lab.StartExporter(t, "--label-mode=compose"), lab.StartExporter(t, "--label-mode=compose", "--labels.allow=team")
		lab.Command(t, "docker-compose", "--file", file, "up", "--detach")
		const family = "container_memory_working_set_bytes"
		web := lab.Labels{"name": "shop-web-1", "image": lab.Image, "project": "shop", "service": "web"}
		allowing.Await(t, family, lab.Labels{"project": "shop", "container_label_team": "blue"}, lab.Present())
		before := exporter.Await(t, family, web, lab.Present()).Select(family, web)[0]
		if len(before.Labels) != len(web)+1 {
			t.Errorf("want only id besides %v, got %v", web, before.Labels)
		}

		lab.Docker(t, "cp", lab.WriteFile(t, "end", ""), "shop-web-1:/tmp")
		exporter.Await(t, "container_restarts_total", web, lab.Is(1))
		for _, series := range exporter.Await(t, family, before.Labels, lab.Present()).Select("", web) {
			if id := series.Labels["id"]; id != "" && id != before.Labels["id"] || strings.Contains(series.Key(), "container_label") {
				t.Errorf("the restart made %v", series)
			}
		}
	})
}
