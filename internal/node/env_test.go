package node

import (
	"maps"
	"testing"

	"container_exporter/internal/redact"
)

func TestEnvPrefixes(t *testing.T) {
	env := []string{"APP_MODE=a=b", "SECRET=x", "REGION=", "broken"}
	for _, test := range []struct {
		allow EnvPrefixes
		want  map[string]string
	}{
		{nil, nil},
		{EnvPrefixes{""}, nil},
		{EnvPrefixes{"APP_*", "REG"}, map[string]string{"APP_MODE": "a=b", "REGION": ""}},
		{EnvPrefixes{"*"}, map[string]string{"APP_MODE": "a=b", "REGION": "", "SECRET": redact.Placeholder}},
		{EnvPrefixes{"SEC", "SECRET*"}, map[string]string{"SECRET": redact.Placeholder}},
		{EnvPrefixes{"SECRET"}, map[string]string{"SECRET": "x"}},
	} {
		if got := test.allow.Select(env); !maps.Equal(got, test.want) {
			t.Errorf("%q selects %v", test.allow, got)
		}
	}
}
