package api

import (
	"encoding/json"
	"maps"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// OpaquePrefix is the name prefix of opaque integer resources, which extended resources replaced.
const OpaquePrefix = "pod.alpha.kubernetes.io/opaque-int-resource-"

// IsCounted reports whether name is a counted resource. Native resources have no domain, or one
// under kubernetes.io.
// See https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/#extended-resources.
func IsCounted(name string) bool {
	return strings.HasPrefix(name, OpaquePrefix) ||
		strings.Contains(name, "/") && !strings.Contains(name, "kubernetes.io/")
}

// Counts holds the counted resources of a list of resources. They stay quantities,
// because the API server accepts fractions under [OpaquePrefix].
type Counts map[string]resource.Quantity

// UnmarshalJSON drops the native resources.
func (c *Counts) UnmarshalJSON(data []byte) error {
	var all map[string]resource.Quantity
	if err := json.Unmarshal(data, &all); err != nil {
		return err
	}
	maps.DeleteFunc(all, func(name string, _ resource.Quantity) bool { return !IsCounted(name) })
	*c = all
	return nil
}

// Of returns the count of a resource, rounded up as the scheduler does.
func (c Counts) Of(name string) int64 {
	count := c[name]
	if count.AsApproximateFloat64() >= math.MaxInt64 {
		return math.MaxInt64 // Value would wrap around.
	}
	return count.Value()
}

// Whole returns the counts above zero, or nil.
func (c Counts) Whole() map[string]int64 {
	var whole map[string]int64
	for name := range c {
		if count := c.Of(name); count > 0 {
			if whole == nil {
				whole = map[string]int64{}
			}
			whole[name] = count
		}
	}
	return whole
}

func (c Counts) add(other Counts) {
	for name, count := range other {
		sum := c[name].DeepCopy()
		sum.Add(count)
		c[name] = sum
	}
}

func (c Counts) raiseTo(other Counts) {
	for name, count := range other {
		if count.Cmp(c[name]) > 0 {
			c[name] = count
		}
	}
}
