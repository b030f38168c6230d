package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"container_exporter/collector"
	"container_exporter/internal/web"
)

// leanList stands for [collector.LeanFamilies] among patterns. Every family's name has an underscore.
const leanList = "lean"

// resolveFamilies applies --metrics.allow and --metrics.deny, once the groups are known.
func (p *parser) resolveFamilies() error {
	if len(p.allow)+len(p.deny) == 0 {
		return nil
	}
	// served has the families of the groups that are on, and groupOf gives the others' groups.
	served := collector.Families(p.config.Collector.Groups)
	groupOf := map[string]collector.Group{}
	for _, group := range collector.Groups() {
		for _, name := range collector.Families([]collector.Group{group}) {
			if !slices.Contains(served, name) {
				groupOf[name] = group
			}
		}
	}
	served = append(served, web.OwnFamilies(Program)...)
	known := slices.Concat(served, slices.Sorted(maps.Keys(groupOf)))

	kept := served
	if len(p.allow) > 0 {
		kept = nil
	}
	for _, pattern := range p.allow {
		names, err := matchFamilies(pattern, known)
		if err != nil {
			return fmt.Errorf("--metrics.allow: %w", err)
		}
		if group := groupOf[names[0]]; group != "" { // Those that are served come first.
			return fmt.Errorf("--metrics.allow: %q matches only families whose group is off; add --collector.%s", pattern, group)
		}
		kept = append(kept, names...)
	}
	for _, pattern := range p.deny {
		names, err := matchFamilies(pattern, known)
		if err != nil {
			return fmt.Errorf("--metrics.deny: %w", err)
		}
		kept = slices.DeleteFunc(kept, func(name string) bool { return slices.Contains(names, name) })
	}
	if !slices.ContainsFunc(kept, func(name string) bool { return groupOf[name] == "" }) {
		return errors.New("--metrics.deny leaves no family to serve; it wins over --metrics.allow, so deny less")
	}
	keep := func(name string) bool { return slices.Contains(kept, name) }
	p.config.Collector.KeepFamily = keep
	p.config.Web.KeepFamily = keep

	ungrouped := collector.Families(nil)
	for _, group := range p.config.Collector.Groups {
		own := slices.DeleteFunc(collector.Families([]collector.Group{group}), func(name string) bool { return slices.Contains(ungrouped, name) })
		if p.groups[string(group)].set && len(own) > 0 && !slices.ContainsFunc(own, keep) {
			p.config.filteredOut = append(p.config.filteredOut, string(group))
		}
	}
	return nil
}

// wildcard finds a * as a shell has it, which no regular expression for these names would.
var wildcard = regexp.MustCompile(`(^|[\w|(])\*+`)

// matchFamilies returns the names that a pattern matches whole, of which there is at least one.
func matchFamilies(pattern string, names []string) ([]string, error) {
	lean := collector.LeanFamilies()
	matches := func(name string) bool { return slices.Contains(lean, name) }
	if strings.Count(pattern, "{") != strings.Count(pattern, "}") {
		return nil, fmt.Errorf("%q is cut at a comma, which always ends an entry; write (a|b) in place of {a,b}, and a list without braces", pattern)
	}
	if slices.Contains(collector.Groups(), collector.Group(pattern)) {
		return nil, fmt.Errorf("%q is a group, and no family; use --collector.%[1]s or --no-collector.%[1]s", pattern)
	}
	if pattern != leanList {
		expression, err := regexp.Compile(wildcard.ReplaceAllString(pattern, "$1.*"))
		if err != nil {
			return nil, fmt.Errorf("%q is neither a name, a pattern such as container_fs_*, nor a regular expression without commas", pattern)
		}
		expression.Longest()
		matches = func(name string) bool { return expression.FindString(name) == name }
	}
	matched := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) })
	if len(matched) == 0 {
		return nil, fmt.Errorf("%q matches no family; give a whole name from docs/metrics.md, a pattern such as container_fs_*, or %s", pattern, leanList)
	}
	return matched, nil
}
