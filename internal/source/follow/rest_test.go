package follow

import (
	"strings"
	"testing"
)

// A listing that lacks its end would have the missing containers dropped.
func TestOnlyAWholeArrayIsAListing(t *testing.T) {
	for array, isWhole := range map[string]bool{"[1, 2]": true, "[]": true, "null": true, "[1, 2": false, "[1,": false, "[": false, "": false, "{}": false} {
		if err := DecodeList(strings.NewReader(array), false, func(int) {}); (err == nil) != isWhole {
			t.Errorf("%q: %v", array, err)
		}
	}
}
