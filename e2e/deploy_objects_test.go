package e2e

// What the tests of the chart's values and of the kustomization's components share.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// renderedObjects holds each object by Kind/name, as JSON with sorted keys and no spaces.
type renderedObjects map[string]string

func parseObjects(t *testing.T, manifests string) renderedObjects {
	t.Helper()
	objects := renderedObjects{}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		asJSON, err := yaml.YAMLToJSONStrict([]byte(document))
		noError(t, err)
		if object := decodeShipped[operatorObject](t, document); object.Kind != "" {
			objects[object.Kind+"/"+object.Metadata.Name] = string(asJSON)
		}
	}
	return objects
}

// objectCheck returns an error unless the objects are as it expects.
type objectCheck func(renderedObjects) error

// eachHas expects every part in each object whose Kind/name begins with prefix.
func eachHas(prefix string, parts ...string) objectCheck {
	return checkEach(prefix, parts, true)
}

// eachLacks expects no part in any object whose Kind/name begins with prefix.
func eachLacks(prefix string, parts ...string) objectCheck {
	return checkEach(prefix, parts, false)
}

func checkEach(prefix string, parts []string, isWanted bool) objectCheck {
	return func(objects renderedObjects) error {
		keys := objects.keys(prefix)
		if len(keys) == 0 {
			return fmt.Errorf("there is no %s in %v", prefix, objects.keys(""))
		}
		for _, key := range keys {
			for _, part := range parts {
				if strings.Contains(objects[key], part) != isWanted {
					return fmt.Errorf("%s has %s: want %t in\n%.4000s", key, part, isWanted, objects[key])
				}
			}
		}
		return nil
	}
}

// onlyObjects expects the objects whose Kind/name begins with prefix to be exactly these, each named by the rest of that.
func onlyObjects(prefix string, rests ...string) objectCheck {
	return func(objects renderedObjects) error {
		var got []string
		for _, key := range objects.keys(prefix) {
			got = append(got, strings.TrimPrefix(key, prefix))
		}
		if !slices.Equal(got, rests) {
			return fmt.Errorf("of %q there are %q, want %q", prefix, got, rests)
		}
		return nil
	}
}

func allOf(checks ...objectCheck) objectCheck {
	return func(objects renderedObjects) (err error) {
		for _, check := range checks {
			err = errors.Join(err, check(objects))
		}
		return err
	}
}

func (o renderedObjects) keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}
