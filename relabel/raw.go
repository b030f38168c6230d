package relabel

import (
	"maps"
	"slices"
)

// Raw is the name of the mode that labels as cAdvisor does: id, and for a container
// also name, image, container_label_* and container_env_*. It serves every cgroup.
const Raw = "raw"

func rawLabels(s Subject) []Label {
	labels := []Label{
		{Name: "id", Value: s.Cgroup},
		{Name: "name", Value: s.Name},
		{Name: "image", Value: s.Image},
	}
	return withoutEmpty(append(labels, s.Prefixed()...))
}

// withoutEmpty saves bytes: Prometheus treats an empty label as absent.
func withoutEmpty(labels []Label) []Label {
	return slices.DeleteFunc(labels, func(l Label) bool { return l.Value == "" })
}

// Prefixed returns Labels and Env as container_label_KEY and container_env_NAME.
func (s Subject) Prefixed() []Label {
	return appendPrefixed(appendPrefixed(nil, "container_label_", s.Labels), "container_env_", s.Env)
}

// appendPrefixed sorts the keys, so that a collision such as "a.b" and "a_b" always has the same winner.
func appendPrefixed(labels []Label, prefix string, values map[string]string) []Label {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		labels = append(labels, Label{Name: prefix + key, Value: values[key]})
	}
	return labels
}
