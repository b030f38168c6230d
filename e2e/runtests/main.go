// Command runtests runs the tests of the Go modules in the given folders, and ends
// with what go test does not tell: which tests were skipped, and why.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

func main() {
	results := newTally(os.Stdout)
	var failures error
	for _, module := range os.Args[1:] {
		if err := testModule(module, results); err != nil {
			failures = errors.Join(failures, fmt.Errorf("go test in %s: %w", module, err))
		}
	}
	results.summarize()
	if failures != nil {
		fmt.Fprintln(os.Stderr, failures)
		os.Exit(1)
	}
}

func testModule(dir string, results *tally) error {
	// Go's cache of results knows nothing of the kernel and the runtimes.
	cmd := exec.Command("go", "test", "-json", "-count=1", "-timeout=60m", "-parallel=1000", "./...")
	cmd.Env = append(os.Environ(), "LAB_SIDE_BY_SIDE=1")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	readErr := results.read(events)
	_, _ = io.Copy(io.Discard, events) // After an error, let go test write to its end.
	return errors.Join(readErr, cmd.Wait())
}

// read takes in the output of go test -json.
func (t *tally) read(events io.Reader) error {
	for decoder := json.NewDecoder(events); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		t.add(e)
	}
}
