package main

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// slowSeconds is the length from which a test that passed is shown, as a sign of progress.
const slowSeconds = 3

// summaryLines is how much of a failure the summary repeats.
const summaryLines = 30

// test names a test, or with an empty Test a whole package.
type test struct{ Package, Test string }

// event is a line of go test -json.
type event struct {
	test
	Action, Output string
	Elapsed        float64
}

// tally prints failures as they come, and counts the verdicts of tests without subtests.
type tally struct {
	out     io.Writer
	running map[test][]string // What each has printed.
	parents map[test]bool
	// explained holds the tests and packages below which a failure was counted.
	explained map[test]bool
	passed    int
	failed    []string
	skipped   map[string][]string // By reason.
}

func newTally(out io.Writer) *tally {
	return &tally{
		out: out, running: map[test][]string{}, parents: map[test]bool{}, explained: map[test]bool{}, skipped: map[string][]string{},
	}
}

// ancestors returns a test's package, and the tests that it is a subtest of.
func (t test) ancestors() []test {
	all := []test{{Package: t.Package}}
	for i, c := range t.Test {
		if c == '/' {
			all = append(all, test{t.Package, t.Test[:i]})
		}
	}
	return all
}

func (t *tally) add(e event) {
	switch e.Action {
	case "build-output":
		fmt.Fprint(t.out, e.Output)
	case "output":
		t.running[e.test] = append(t.running[e.test], e.Output)
	case "run":
		for _, ancestor := range e.ancestors() {
			t.parents[ancestor] = true
		}
	case "pass", "fail", "skip":
		if e.Test == "" {
			t.endPackage(e)
		} else {
			t.endTest(e)
		}
		delete(t.running, e.test)
	}
}

func (t *tally) endTest(e event) {
	switch {
	case e.Action == "fail":
		fmt.Fprint(t.out, strings.Join(t.running[e.test], ""))
		t.countFailure(e.test, strings.TrimSpace(e.Test+"\n"+fromLastMessage(t.running[e.test])))
	case e.Action == "skip":
		reason := lastMessage(t.running[e.test])
		t.skipped[reason] = append(t.skipped[reason], e.Test)
	case !t.parents[e.test]:
		t.passed++
		if e.Elapsed >= slowSeconds {
			fmt.Fprintf(t.out, "ok   %s (%.0f s)\n", e.Test, e.Elapsed)
		}
	}
}

func (t *tally) endPackage(e event) {
	switch e.Action {
	case "pass":
		fmt.Fprintf(t.out, "ok   %s (%.1f s)\n", e.Package, e.Elapsed)
	case "fail":
		// A timeout or a crash leaves its story with tests that never ended.
		for unfinished, lines := range t.running {
			if unfinished.Package == e.Package && unfinished.Test != "" {
				fmt.Fprint(t.out, strings.Join(lines, ""))
			}
		}
		fmt.Fprint(t.out, strings.Join(t.running[e.test], ""))
		t.countFailure(e.test, e.Package)
	}
}

// countFailure leaves out a test or a package that failed because one of its own tests did.
func (t *tally) countFailure(failed test, description string) {
	if !t.explained[failed] {
		t.failed = append(t.failed, description)
	}
	for _, ancestor := range failed.ancestors() {
		t.explained[ancestor] = true
	}
}

// messageLine matches the first line of a message. Its further lines are indented more.
var messageLine = regexp.MustCompile(`^ {4}\S+\.go:\d+: (.+)`)

func lastMessage(lines []string) string {
	for _, line := range slices.Backward(lines) {
		if match := messageLine.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return "no reason given"
}

// fromLastMessage returns the start of a test's last message, for the summary: the end of a
// log is all that some readers get.
func fromLastMessage(lines []string) string {
	for i, line := range slices.Backward(lines) {
		if messageLine.MatchString(line) {
			return strings.Join(lines[i:min(i+summaryLines, len(lines))], "")
		}
	}
	return ""
}

func (t *tally) summarize() {
	skipped := 0
	for _, reason := range slices.Sorted(maps.Keys(t.skipped)) {
		skipped += len(t.skipped[reason])
		fmt.Fprintf(t.out, "\nSkipped, %s\n    %s\n", reason, strings.Join(t.skipped[reason], "\n    "))
	}
	if len(t.failed) > 0 {
		fmt.Fprintf(t.out, "\nFailed:\n    %s\n", strings.Join(t.failed, "\n    "))
	}
	fmt.Fprintf(t.out, "\n%d passed, %d failed, %d skipped\n", t.passed, len(t.failed), skipped)
}
