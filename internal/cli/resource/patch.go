package resource

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// operation is one step of a JSON patch (RFC 6902).
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value,omitempty"`
}

// capacities holds the wanted capacity of resources, by full name.
type capacities map[string]int64

func (c capacities) names() []string { return slices.Sorted(maps.Keys(c)) }

// setOperations leaves allocatable to the kubelet, which derives it from capacity. An
// "add" replaces what is there.
func setOperations(wanted capacities) []operation {
	var operations []operation
	for _, name := range wanted.names() {
		operations = append(operations, operation{Op: "add", Path: pointer("capacity", name), Value: strconv.FormatInt(wanted[name], 10)})
	}
	return operations
}

// removeOperations clears allocatable too, because the kubelet does not remove opaque resources
// from it. Removing an absent name fails the whole patch, so each is added first.
func removeOperations(names []string) []operation {
	var operations []operation
	for _, name := range names {
		for _, list := range []string{"capacity", "allocatable"} {
			operations = append(operations,
				operation{Op: "add", Path: pointer(list, name), Value: "0"},
				operation{Op: "remove", Path: pointer(list, name)})
		}
	}
	return operations
}

// pointer returns the JSON pointer (RFC 6901) to a resource in one of a node's lists.
func pointer(list, name string) string {
	return "/status/" + list + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
}

func encode(operations []operation) []byte {
	patch, _ := json.Marshal(operations) // Strings always encode.
	return patch
}
