package containerd

import (
	"slices"
	"testing"
)

func TestVolumesInNerdctlsLabels(t *testing.T) {
	for _, c := range []struct {
		key, value string
		want       []string
	}{
		{"nerdctl/mounts", `[{"Type":"volume","Name":"a"},{"Type":"bind","Source":"/srv"},{"Type":"volume","Name":"b"}]`, []string{"a", "b"}},
		{"nerdctl/mounts.3", `{"Type":"volume","Name":"a","RW":false}`, []string{"a"}},
		{"nerdctl/mounts", `[{"Type":`, nil},
		{"other", `[{"Type":"volume","Name":"a"}]`, nil},
	} {
		if got := volumesInLabel(c.key, []byte(c.value)); !slices.Equal(got, c.want) {
			t.Errorf("%s=%s has %v, want %v", c.key, c.value, got, c.want)
		}
	}
}
