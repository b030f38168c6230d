package relabel

import (
	"maps"
	"slices"
)

// Raw is the name of the mode that labels as cAdvisor does: id, and for a container
// also name, image, container_label_* and container_env_*. It serves every cgroup.
const Raw = "raw"

func rawLabels(s Subject) []Label {
	labels := make([]Label, 0, 3+len(s.Labels)+len(s.Env))
	labels = append(labels, Label{"id", s.Cgroup}, Label{"name", s.Name}, Label{"image", s.Image})
	labels = appendPrefixed(labels, "container_label_", s.Labels)
	labels = appendPrefixed(labels, "container_env_", s.Env)
	// To Prometheus an empty label is no label.
	return slices.DeleteFunc(labels, func(l Label) bool { return l.Value == "" })
}

// appendPrefixed goes in the order of the keys, which so decides between "a.b" and "a_b".
func appendPrefixed(labels []Label, prefix string, values map[string]string) []Label {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		labels = append(labels, Label{prefix + key, values[key]})
	}
	return labels
}
