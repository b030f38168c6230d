package status

import (
	"slices"
	"strings"
)

// matches tells whether a container has every word of a filter, in any case.
func matches(c *Container, filter string) bool {
	text := strings.ToLower(searchedText(c))
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		if !strings.Contains(text, word) && !hasLabel(c, word) {
			return false
		}
	}
	return true
}

// searchedText leaves out an image's digest, in which most short words of hex digits would be found.
func searchedText(c *Container) string {
	image, _, _ := strings.Cut(c.Image, "sha256:")
	parts := []string{c.Name, c.Group, image, c.State}
	for _, condition := range c.Conditions {
		parts = append(parts, condition.Type, condition.Reason, condition.Cause, condition.Message, condition.Alert)
	}
	return strings.Join(parts, " ")
}

// hasLabel takes a word in lower case, which matches only as a whole "name=value".
func hasLabel(c *Container, word string) bool {
	if !strings.Contains(word, "=") {
		return false
	}
	for name, value := range c.Labels {
		if slices.Contains([]string{word, "container_label_" + word}, strings.ToLower(name+"="+value)) {
			return true
		}
	}
	return false
}
