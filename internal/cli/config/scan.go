package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/alecthomas/kingpin/v2"
)

// flagSpec describes a flag well enough to decide whether the next argument is its value.
type flagSpec struct {
	name                string
	boolean, repeatable bool
	cadvisor            bool
}

// setting is one use of a flag. A boolean's value is "true" or "false".
type setting struct {
	flagSpec
	value string
}

// grammar maps the long and short names of both programs' flags to their specs. It accepts forms
// that kingpin does not: a single dash, a boolean with a value, a repeated flag.
type grammar map[string]flagSpec

func newGrammar(app *kingpin.ApplicationModel) grammar {
	g := grammar{}
	for _, flag := range cadvisorFlags() {
		g[flag.name] = flagSpec{name: flag.name, boolean: flag.boolean, cadvisor: true}
	}
	for _, flag := range allFlags(app) {
		_, repeatable := flag.Value.(interface{ IsCumulative() bool })
		spec := flagSpec{name: flag.Name, boolean: flag.IsBoolFlag(), repeatable: repeatable}
		g[flag.Name] = spec
		if flag.Short != 0 {
			g[string(flag.Short)] = spec
		}
	}
	return g
}

func allFlags(app *kingpin.ApplicationModel) []*kingpin.FlagModel {
	flags := app.Flags
	for _, command := range app.FlattenedCommands() {
		flags = slices.Concat(flags, command.Flags)
	}
	return flags
}

// scan splits a command line into flags and positional arguments.
func (g grammar) scan(args []string) (settings []setting, words []string, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			return settings, append(words, args...), nil
		case isFlag(arg):
			var s setting
			s, args, err = g.scanFlag(arg, args)
			if err != nil {
				return nil, nil, err
			}
			settings = append(settings, s)
		case arg != "":
			words = append(words, arg)
		}
	}
	return settings, words, nil
}

// cutValue splits an argument into a flag and its value. A Compose file may have both in one item,
// separated by a space.
func cutValue(arg string) (flag, value string, hasValue bool) {
	i := strings.IndexAny(arg, "= ")
	if i < 0 {
		return arg, "", false
	}
	return arg[:i], strings.TrimSpace(arg[i+1:]), true
}

// scanFlag reads one flag, and returns the remaining arguments.
func (g grammar) scanFlag(arg string, rest []string) (setting, []string, error) {
	typed, value, hasValue := cutValue(arg)
	spec, negated, err := g.lookup(typed)
	if err != nil {
		return setting{}, nil, err
	}
	if strings.Contains(arg, " --") {
		return setting{}, nil, fmt.Errorf("%s is followed by another flag within one argument; give each as an argument of its own", typed)
	}
	if !hasValue && len(rest) > 0 && spec.takes(rest[0]) {
		value = rest[0]
		hasValue = true
		rest = rest[1:]
	}
	if !spec.boolean {
		if !hasValue {
			return setting{}, nil, fmt.Errorf("%s needs a value: write %[1]s=VALUE", typed)
		}
		return setting{flagSpec: spec, value: value}, rest, nil
	}
	on := true
	if hasValue {
		on, err = strconv.ParseBool(strings.Trim(value, `"'`))
		if err != nil {
			return setting{}, nil, fmt.Errorf("%s takes true or false, not %q", typed, value)
		}
	}
	return setting{flagSpec: spec, value: strconv.FormatBool(on != negated)}, rest, nil
}

func (g grammar) lookup(typed string) (spec flagSpec, negated bool, err error) {
	name, negated := strings.CutPrefix(strings.TrimLeft(typed, "-"), "no-")
	spec, ok := g[name]
	if ok && negated && !spec.boolean {
		return spec, false, fmt.Errorf("%s: --%s is not a switch; it takes a value", typed, name)
	}
	if ok {
		return spec, negated, nil
	}
	return spec, false, fmt.Errorf("unknown flag %q; see %s --help", typed, Program)
}

// takes reports whether the argument after the flag is its value.
func (f flagSpec) takes(next string) bool {
	if f.boolean {
		return strings.EqualFold(next, "true") || strings.EqualFold(next, "false")
	}
	return !isFlag(next)
}

// isFlag is false for a negative number.
func isFlag(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && !unicode.IsDigit(rune(arg[1]))
}

// trimArgs removes whitespace and byte-order marks, which editors leave around arguments in a file.
func trimArgs(args []string) []string {
	trimmed := make([]string, len(args))
	for i, arg := range args {
		trimmed[i] = strings.TrimFunc(arg, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	}
	return trimmed
}

// String formats the setting for kingpin.
func (s setting) String() string {
	switch {
	case !s.boolean:
		return "--" + s.name + "=" + s.value
	case s.value == "true":
		return "--" + s.name
	}
	return "--no-" + s.name
}
