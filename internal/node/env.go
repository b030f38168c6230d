package node

import (
	"slices"
	"strings"

	"container_exporter/internal/redact"
)

// EnvPrefixes lists the prefixes of the environment variables that may be exported.
// "*" allows all, and a star after a prefix changes nothing. A secret is allowed only by
// its whole name; otherwise its value is as [redact.Value] gives it.
type EnvPrefixes []string

// Select returns the allowed ones of "NAME=value" entries. Sources call it on receipt,
// so that no other value stays in memory.
func (p EnvPrefixes) Select(entries []string) map[string]string {
	var allowed map[string]string
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if !ok || !p.allows(name) {
			continue
		}
		if allowed == nil {
			allowed = map[string]string{}
		}
		if !slices.Contains(p, name) {
			value = redact.Value(name, value)
		}
		allowed[name] = value
	}
	return allowed
}

func (p EnvPrefixes) allows(name string) bool {
	return slices.ContainsFunc(p, func(prefix string) bool {
		return prefix != "" && strings.HasPrefix(name, strings.TrimSuffix(prefix, "*"))
	})
}
