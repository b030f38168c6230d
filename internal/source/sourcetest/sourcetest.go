// Package sourcetest runs a source against a fake runtime, for the sources' tests.
package sourcetest

import (
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	// timeout ends the wait of a test that fails. No test that passes depends on it.
	timeout = time.Minute
	// pollInterval is short, since a property test waits hundreds of times.
	pollInterval = time.Millisecond
)

// T is what a plain test and a property test have in common.
type T interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

// ShortDir returns a temporary folder whose path leaves room for a socket's, as a test's own may not.
func ShortDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "s")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// ListenAt opens a socket that is closed with the test.
func ListenAt(t T, path string) *net.UnixListener {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // Listening reports a failure.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Eventually waits until check returns nil.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(pollInterval)
	}
}
