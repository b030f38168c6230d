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
		}
	} else if match := progressLine.FindStringSubmatch(line); match != nil {
		about = match[2]
	} else {
		fmt.Fprintln(r.to, strings.TrimPrefix(line, "    "))
		return
	}
	if strings.HasPrefix(about, r.test+"/") {
		fmt.Fprintln(r.to, strings.Replace(strings.TrimSpace(line), r.test+"/", "", 1))
	}
}
