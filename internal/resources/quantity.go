// Package resources accounts for a node's counted resources, such as example.com/dongle.
package resources

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// maxLength bounds the arithmetic, and how much of the input an error repeats.
const maxLength = 64

var notation = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+)|([KMGTPE]i|[numkMGTPE]))?$`)

// ParseQuantity returns the value of a quantity such as "3", "3000m", "3Ki" or "3e2". It
// refuses a fraction, a negative number and one that overflows, and says which. Kubernetes' own
// parser rounds 0.9999999999 up to 1, clamps 8Ei, and computes every digit of 1e-999999999.
func ParseQuantity(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxLength {
		return 0, fmt.Errorf("%.16q... is not a quantity: it is longer than %d bytes", text, maxLength)
	}
	parts := notation.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not a quantity: write a whole number, such as 3, 3k or 3Ki", text)
	}
	number := parts[1]
	exponent := parts[2]
	suffix := parts[3]
	value, _ := new(big.Rat).SetString(number) // The pattern admits only decimal numbers.
	value.Mul(value, multiplier(exponent, suffix))
	switch {
	case value.Sign() < 0:
		return 0, fmt.Errorf("%q is negative: the least is 0", text)
	case !value.IsInt():
		return 0, fmt.Errorf("%q is not a whole number", text)
	case !value.Num().IsInt64():
		return 0, fmt.Errorf("%q overflows: the most is %d", text, int64(math.MaxInt64))
	}
	return value.Num().Int64(), nil
}

// ParseAssignment splits "NAME=QUANTITY" and parses the quantity. The name stays as typed.
func ParseAssignment(text string) (name string, value int64, err error) {
	name, amount, found := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !found || name == "" {
		return "", 0, fmt.Errorf("%q is not NAME=QUANTITY, such as example.com/dongle=3", text)
	}
	value, err = ParseQuantity(amount)
	if err != nil {
		return "", 0, fmt.Errorf("resource %q: %w", name, err)
	}
	return name, value, nil
}

// multiplier returns the factor that an exponent or a suffix stands for.
func multiplier(exponent, suffix string) *big.Rat {
	switch {
	case exponent != "":
		// Beyond this limit, any nonzero number overflows or is a fraction, so clamping changes nothing.
		const limit = 2 * maxLength
		n, _ := strconv.Atoi(exponent) // Out of range, it returns the nearest int.
		return power(10, min(max(n, -limit), limit))
	case suffix == "":
		return big.NewRat(1, 1)
	case strings.HasSuffix(suffix, "i"):
		return power(1024, strings.IndexByte(" KMGTPE", suffix[0]))
	default:
		const ladder = "num kMGTPE"
		return power(1000, strings.Index(ladder, suffix)-strings.Index(ladder, " "))
	}
}

func power(base int64, exponent int) *big.Rat {
	if exponent < 0 {
		return new(big.Rat).Inv(power(base, -exponent))
	}
	return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(base), big.NewInt(int64(exponent)), nil))
}
