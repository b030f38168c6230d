package lab

import (
	"regexp"
	"slices"
	"strings"
)

// narrow turns a pattern of -run into one for a single test, and for those of its
// subtests that the pattern picks.
func narrow(pattern, test string) string {
	names := strings.Split(test, "/")
	exact := make([]string, len(names))
	for i, name := range names {
		exact[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	var narrowed []string
	for _, alternative := range splitOutsideGroups(pattern, '|') {
		levels := splitOutsideGroups(alternative, '/')
		shared := min(len(levels), len(names))
		if slices.EqualFunc(levels[:shared], names[:shared], matches) {
			narrowed = append(narrowed, strings.Join(slices.Concat(exact, levels[shared:]), "/"))
		}
	}
	if len(narrowed) == 0 {
		return strings.Join(exact, "/")
	}
	return strings.Join(narrowed, "|")
}

func matches(pattern, name string) bool {
	matched, err := regexp.MatchString(pattern, name)
	return err == nil && matched
}

func splitOutsideGroups(pattern string, separator byte) []string {
	var parts []string
	start, depth := 0, 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == separator && depth == 0:
			parts = append(parts, pattern[start:i])
			start = i + 1
		}
	}
	return append(parts, pattern[start:])
}
