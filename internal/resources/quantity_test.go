package resources

import (
	"math"
	"strings"
	"testing"
)

var wholeNumbers = map[string]int64{
	"0": 0, "-0": 0, "3": 3, "+3": 3, "\t3\r\n": 3, "010": 10, "3.": 3, "3.000": 3,
	"3000m": 3, "3000000u": 3, "3000000000n": 3, "3k": 3000, ".5k": 500, "2E": 2e18,
	"3Ki": 3072, "1.5Ki": 1536, "7Ei": 7 << 60, "3e2": 300, "3E+2": 300, "300e-2": 3,
	"0e999999999999999999999": 0, "9223372036854775807": math.MaxInt64,
}

var refusals = map[string][]string{
	"not a whole number": {"0.5", "1500m", "1n", "0.9999999999", "1.0000000001", "0.1Ki", "1e-999999999"},
	"negative":           {"-1", "-0.5", "-1Ki"},
	"overflows":          {"9223372036854775808", "8Ei", "10E", "1e19", "1e999999999", "1e4294967296", "1e99999999999999999999"},
	"not a quantity":     {"", ".", "+", "Ki", "3K", "3ki", "3 Ki", "1,000", "1_000", "0x10", "1/1", "3e", "1e2k", "٣", "two", strings.Repeat("1", 100_000)},
}

func TestParseReadsWholeNumbers(t *testing.T) {
	for text, want := range wholeNumbers {
		if got, err := ParseQuantity(text); err != nil || got != want {
			t.Errorf("ParseQuantity(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestParseRefusesWithTheReason(t *testing.T) {
	for reason, texts := range refusals {
		for _, text := range texts {
			if _, err := ParseQuantity(text); err == nil || !strings.Contains(err.Error(), reason) || len(err.Error()) > 200 {
				t.Errorf("ParseQuantity(%.40q): %.300v; want a short error with %q", text, err, reason)
			}
		}
	}
}

func TestParseAssignment(t *testing.T) {
	if name, value, err := ParseAssignment(" example.com/Foo = 2k"); name != "example.com/Foo" || value != 2000 || err != nil {
		t.Errorf("got %q, %d, %v", name, value, err)
	}
	for text, want := range map[string]string{
		"foo":     "not NAME=QUANTITY",
		"=2":      "not NAME=QUANTITY",
		"foo=":    "not a quantity",
		"foo=1=2": "not a quantity",
		"foo=0.5": `resource "foo": "0.5" is not a whole number`,
	} {
		if _, _, err := ParseAssignment(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseAssignment(%q): %v; want %q", text, err, want)
		}
	}
}
