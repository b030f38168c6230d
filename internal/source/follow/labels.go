package follow

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"container_exporter/internal/node"
)

// WithLabel returns a copy of labels with one more.
func WithLabel(labels map[string]string, key, value string) map[string]string {
	more := make(map[string]string, len(labels)+1)
	maps.Copy(more, labels)
	more[key] = value
	return more
}

// WithRestartCount adds the label that cAdvisor gives a container that has restarted.
func WithRestartCount(labels map[string]string, restarts int) map[string]string {
	if restarts <= 0 {
		return labels
	}
	return WithLabel(labels, node.LabelRestartCount, strconv.Itoa(restarts))
}

// LowerCased lower-cases variables' names, as cAdvisor does under Docker and Podman. Of
// HTTP_PROXY and http_proxy, the latter's value stays.
func LowerCased(env map[string]string) map[string]string {
	if len(env) == 0 {
		return nil
	}
	lower := make(map[string]string, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		lower[strings.ToLower(name)] = env[name]
	}
	return lower
}
