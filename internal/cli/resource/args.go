package resource

import (
	"fmt"
	"strings"
	"unicode"

	"container_exporter/internal/resources"
)

// parseAssignments reads NAME=QUANTITY arguments.
func parseAssignments(args []string) (capacities, error) {
	wanted := capacities{}
	for _, arg := range items(args) {
		typed, count, err := resources.ParseAssignment(arg)
		if err != nil {
			return nil, err
		}
		name, err := fullName(typed)
		if err != nil {
			return nil, err
		}
		if earlier, repeated := wanted[name]; repeated && earlier != count {
			return nil, fmt.Errorf("%s is given as both %d and %d: choose one", name, earlier, count)
		}
		wanted[name] = count
	}
	return wanted, nil
}

// parseNames reads NAME arguments, and gives each a capacity of 0.
func parseNames(args []string) (capacities, error) {
	named := capacities{}
	for _, arg := range items(args) {
		name, err := fullName(arg)
		if err != nil {
			return nil, err
		}
		named[name] = 0
	}
	return named, nil
}

// items splits arguments at commas and spaces, like every other list on the command line.
func items(args []string) []string {
	return strings.FieldsFunc(strings.Join(args, " "), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
