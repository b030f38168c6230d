package deploy

import (
	"regexp"
	"slices"
	"testing"

	"container_exporter/collector"
)

func TestLeanListHasWhatWeQuery(t *testing.T) {
	families := append(collector.Families(collector.Groups()), "container_exporter_build_info")
	for _, file := range []string{rulesFile, "grafana/dashboard.json"} {
		words := regexp.MustCompile(`\w+`).FindAllString(read(t, file), -1)
		queried := slices.DeleteFunc(slices.Clone(families), func(name string) bool { return !slices.Contains(words, name) })
		if len(queried) == 0 {
			t.Errorf("found no family in %s", file)
		}
		for _, name := range queried {
			if !slices.Contains(collector.LeanFamilies(), name) {
				t.Errorf("%s queries %s; add it to collector/lean.go", file, name)
			}
		}
	}
}
