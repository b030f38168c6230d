// Package wordlist splits the lists that people type as a flag's value.
package wordlist

import (
	"strings"
	"unicode"
)

// Split returns the items between commas and spaces. Quotes are dropped too, since
// Compose files and pod specs pass on those that a shell would have removed.
func Split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool {
		return r == ',' || r == '"' || r == '\'' || unicode.IsSpace(r)
	})
}
