package resources

import (
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
)

// Within nine decimals and the range of int64, Kubernetes' parser is exact.
func TestParseAgreesWithKubernetes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[+-]?[0-9]{1,6}(\.[0-9]{0,3})?(|u|m|k|M|G|T|P|E|[KMGTPE]i|[eE]-[0-6]|[eE]\+?1?[0-9])`).Draw(t, "text")
		oracle := resource.MustParse(text)
		valid := oracle.Sign() >= 0 && oracle.CmpInt64(math.MaxInt64) < 0 && oracle.CmpInt64(oracle.Value()) == 0
		got, err := ParseQuantity(text)
		if valid != (err == nil) || valid && got != oracle.Value() {
			t.Fatalf("ParseQuantity(%q) = %d, %v; Kubernetes reads %s", text, got, err, &oracle)
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range wholeNumbers {
		f.Add(text)
	}
	for _, texts := range refusals {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseQuantity(text)
		if err != nil && strings.ContainsAny(err.Error(), "\n\r\x1b") {
			t.Fatalf("the error is not one line of text: %q", err)
		}
		if err != nil || got == 0 { // A zero may have a huge exponent, which is slow for Kubernetes' parser.
			return
		}
		oracle, err := resource.ParseQuantity(strings.TrimSpace(text))
		if err != nil || got < 0 || oracle.CmpInt64(got) != 0 {
			t.Fatalf("ParseQuantity(%q) = %d; Kubernetes reads %s, %v", text, got, &oracle, err)
		}
	})
}
