package resource

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"container_exporter/internal/kube/api"
)

const (
	// quotaPrefix precedes a resource's name in a ResourceQuota. The prefixed name must be valid too.
	quotaPrefix = "requests."
	// maxNameLength limits the part after the domain.
	maxNameLength = 63
)

// fullName validates a name, and adds [api.OpaquePrefix] if it has no domain.
func fullName(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if isNative(name) {
		return "", fmt.Errorf("%q is a native resource, which the kubelet reports: choose a name such as example.com/dongle", name)
	}
	wellFormed := len(content.IsLabelKey(name)) == 0
	longest := maxNameLength
	if !strings.Contains(name, "/") {
		longest -= len(path.Base(api.OpaquePrefix))
		name = api.OpaquePrefix + name
	}
	switch {
	case !wellFormed || len(content.IsLabelKey(quotaPrefix+name)) > 0:
		return "", fmt.Errorf("%q is not a resource name: write NAME or DOMAIN/NAME, with the domain in lower case and "+
			"a name of up to %d letters, digits, '-', '_' and '.' that begins and ends with a letter or digit", typed, longest)
	case !api.IsCounted(name):
		return "", fmt.Errorf("%q is in Kubernetes' own domain: choose another, such as example.com", typed)
	case strings.HasPrefix(name, quotaPrefix):
		return "", fmt.Errorf("%q begins with %q, which is reserved for quotas: leave that out", typed, quotaPrefix)
	}
	return name, nil
}

func isNative(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains([]string{"cpu", "memory", "pods", "storage", "ephemeral-storage"}, name) ||
		!strings.Contains(name, "/") && (strings.HasPrefix(name, "hugepages-") || strings.HasPrefix(name, "attachable-volumes-"))
}
