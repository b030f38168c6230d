package lab

import (
	"fmt"
	"io"
	"testing"
)

func TestRelayRepeatsWhatFailed(t *testing.T) {
	report := newRelay(io.Discard, "TestA/sandbox")
	fmt.Fprint(report, `=== RUN   TestA/sandbox
=== RUN   TestA/sandbox/bad
=== RUN   TestA/sandbox/good
    a_test.go:5: chatter
=== NAME  TestA/sandbox/bad
    a_test.go:9: got 1,
        want 2
--- FAIL: TestA (1.00s)
    --- FAIL: TestA/sandbox (1.00s)
        --- FAIL: TestA/sandbox/bad (0.50s)
        --- PASS: TestA/sandbox/good (1.00s)
FAIL
`)
	if got, want := report.failures(), "bad failed:\na_test.go:9: got 1,\n    want 2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
