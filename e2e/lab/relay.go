package lab

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// relay passes on the output of a test on a node, less what the host's side says too.
type relay struct {
	to      io.Writer
	test    string
	pending []byte
	verdict string

	current string              // The subtest that is printing.
	printed map[string][]string // The first lines of each subtest.
	failed  []string
}

// repeatedLines is how much of a failed subtest's output is repeated.
const repeatedLines = 12

func newRelay(to io.Writer, test string) *relay {
	return &relay{to: to, test: test, printed: map[string][]string{}}
}

var (
	verdictLine  = regexp.MustCompile(`^\s*--- (PASS|FAIL|SKIP): (\S+)`)
	progressLine = regexp.MustCompile(`^(=== [A-Z]+ +(\S*)|PASS|FAIL)$`)
)

func (r *relay) Write(p []byte) (int, error) {
	r.pending = append(r.pending, p...)
	for {
		line, rest, whole := bytes.Cut(r.pending, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		r.pass(string(line))
		r.pending = rest
	}
}

func (r *relay) flush() {
	if len(r.pending) > 0 {
		r.pass(string(r.pending))
	}
}

func (r *relay) pass(line string) {
	var about string
	if match := verdictLine.FindStringSubmatch(line); match != nil {
		if about = match[2]; about == r.test {
			r.verdict = match[1]
		} else if match[1] == "FAIL" && strings.HasPrefix(about, r.test+"/") {
			r.failed = append(r.failed, about)
		}
	} else if match := progressLine.FindStringSubmatch(line); match != nil {
		about, r.current = match[2], match[2]
	} else {
		line = strings.TrimPrefix(line, "    ")
		if len(r.printed[r.current]) < repeatedLines {
			r.printed[r.current] = append(r.printed[r.current], line)
		}
		fmt.Fprintln(r.to, line)
		return
	}
	if strings.HasPrefix(about, r.test+"/") {
		fmt.Fprintln(r.to, strings.Replace(strings.TrimSpace(line), r.test+"/", "", 1))
	}
}

// failures repeats what failed, which may lie far up among the output of subtests that passed.
func (r *relay) failures() string {
	var lines []string
	for _, name := range append(r.failed, r.test) {
		if name != r.test {
			lines = append(lines, strings.TrimPrefix(name, r.test+"/")+" failed:")
		}
		lines = append(lines, r.printed[name]...)
	}
	return strings.Join(lines, "\n")
}
