package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"container_exporter/internal/resources"
)

// list is a repeatable flag whose items are separated by commas or spaces.
type list []string

func (l *list) Set(value string) error {
	*l = append(*l, splitList(value)...)
	return nil
}

func (l *list) String() string   { return strings.Join(*l, ",") }
func (*list) IsCumulative() bool { return true }

// splitList returns the items between commas and spaces. Quotes are dropped too, since
// Compose files and pod specs pass on those that a shell would have removed.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool {
		return r == ',' || r == '"' || r == '\'' || unicode.IsSpace(r)
	})
}

// count is a flag that takes a non-negative integer.
type count int

func (c *count) Set(value string) error {
	number, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return errors.New("give a whole number, 0 or more")
	}
	*c = count(number)
	return nil
}

func (c *count) String() string { return strconv.Itoa(int(*c)) }

// ratio is a flag that takes a fraction or a percentage: 85%, 85 or 0.85.
type ratio float64

func (r *ratio) Set(value string) error {
	digits, isPercent := strings.CutSuffix(value, "%")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	switch {
	case err != nil || !(0 < number && number <= 100): // NaN fails this too.
		return errors.New("give a percentage above 0 and up to 100, such as 85%")
	case !isPercent && number == 1:
		return errors.New("write 1% or 100%")
	case isPercent || number > 1:
		number /= 100
	}
	*r = ratio(number)
	return nil
}

func (r *ratio) String() string { return fmt.Sprintf("%.6g%%", float64(*r)*100) }

// capacities is a flag that takes a list of NAME=QUANTITY. For a repeated name, the last wins.
type capacities map[string]int64

func (c *capacities) Set(value string) error {
	for _, item := range splitList(value) {
		name, amount, ok := strings.Cut(item, "=")
		if !ok || name == "" {
			return errors.New("write NAME=QUANTITY, as in licences=5")
		}
		capacity, err := resources.ParseQuantity(amount)
		if err != nil {
			return err
		}
		if *c == nil {
			*c = capacities{}
		}
		(*c)[name] = capacity
	}
	return nil
}

func (c *capacities) String() string   { return fmt.Sprint(map[string]int64(*c)) }
func (*capacities) IsCumulative() bool { return true }
