package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Patience is how long to wait for what should happen soon. It is generous, since
// the guest is emulated and the machine may be busy.
const Patience = 90 * time.Second

const pollInterval = 100 * time.Millisecond

// Eventually waits until check returns nil, and fails the test with its last error
// if that takes longer than [Patience].
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	Within(tb, Patience, check)
}

// Within is [Eventually] with a limit of the caller's.
func Within(tb testing.TB, limit time.Duration, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(limit)
	for {
		late := time.Now().After(deadline)
		err := check()
		if err == nil {
			return
		}
		if late {
			tb.Fatalf("after %v: %v", limit, err)
		}
		time.Sleep(pollInterval)
	}
}

// Command runs a command and returns its trimmed standard output. An error fails the test.
func Command(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	out, err := Try(name, args...)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

// Try is [Command] for one that may fail. The error holds all that it printed, and
// wraps an [exec.ExitError].
func Try(name string, args ...string) (string, error) {
	return output(exec.Command(name, args...))
}

// TryWithin is [Try] for a command that may hang. It is killed at the limit.
func TryWithin(limit time.Duration, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), limit, fmt.Errorf("still running after %v", limit))
	defer cancel()
	out, err := output(exec.CommandContext(ctx, name, args...))
	if err != nil {
		err = errors.Join(context.Cause(ctx), err)
	}
	return out, err
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(cmd.Args, " "), err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

// WriteFile writes a file in a new folder that goes with the test, and returns its path.
func WriteFile(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	must(tb, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
