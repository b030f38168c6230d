package sourcetest

import (
	"fmt"
	"slices"

	"container_exporter/internal/node"
)

// TooMany is a number of stopped containers that is past the limit by more than the limit.
const TooMany = 2*node.MaxEnded + 500

// Latest returns the names of the last count of TooMany containers.
func Latest(count int, name func(int) string) []string {
	var names []string
	for i := TooMany - count; i < TooMany; i++ {
		names = append(names, name(i))
	}
	return names
}

// AwaitExactly waits until the node holds these containers and no others. It does not list again.
func (r *Run) AwaitExactly(t T, names ...string) {
	t.Helper()
	Eventually(t, func() error {
		if held := len(r.node.Snapshot().Containers()); held != len(names) {
			return fmt.Errorf("the node holds %d containers, want %d", held, len(names))
		}
		all := r.Containers()
		if i := slices.IndexFunc(names, func(name string) bool { return all[name].ID == "" }); i >= 0 {
			return fmt.Errorf("%s is left out", names[i])
		}
		return nil
	})
}
