package lab

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// shownLogLines is how much of a program's log a failed test shows.
const shownLogLines = 15

// Process is a program that runs beside a test.
type Process struct {
	cmd     *exec.Cmd
	name    string
	logFile string
	ended   chan struct{}
}

// Start starts a program, which is killed when the test ends.
func Start(tb testing.TB, name string, args ...string) *Process {
	tb.Helper()
	return StartCmd(tb, exec.Command(name, args...))
}

// StartCmd is [Start] for a command with its own user, environment or folder.
func StartCmd(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{cmd: cmd, name: filepath.Base(cmd.Path), logFile: filepath.Join(tb.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.logFile)
	must(tb, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(tb, cmd.Start())
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // The exit status is in ProcessState.
	}()
	tb.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Log(), "WARNING: DATA RACE") {
			tb.Errorf("%s has a data race:\n%s", p.name, p.Log())
		} else if tb.Failed() {
			lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
			tb.Logf("the log of %s ends:\n%s", p.name, strings.Join(lines[max(0, len(lines)-shownLogLines):], "\n"))
		}
	})
	return p
}

// PID returns the process's id on the node.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the program has printed.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Running tells whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Signal sends a signal to the program, which must be running. After SIGSTOP it waits until the
// program has stopped.
func (p *Process) Signal(tb testing.TB, signal syscall.Signal) {
	tb.Helper()
	must(tb, p.cmd.Process.Signal(signal))
	if signal == syscall.SIGSTOP {
		awaitStopped(tb, p.PID())
	}
}

// Wait waits for the program to end, and returns its exit status: -1 after a signal.
func (p *Process) Wait(tb testing.TB) int {
	tb.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		tb.Fatalf("%s still runs after %v", p.name, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and fails the test unless the program then exits with status 0.
func (p *Process) Stop(tb testing.TB) {
	tb.Helper()
	p.Signal(tb, syscall.SIGTERM)
	if p.Wait(tb) != 0 {
		tb.Errorf("%s after SIGTERM: %v", p.name, p.cmd.ProcessState)
	}
}

// Kill ends the program with SIGKILL, if it still runs.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process is gone.
	<-p.ended
}

// AwaitReady waits until check returns nil, and fails at once if the program ends.
func (p *Process) AwaitReady(tb testing.TB, check func() error) {
	tb.Helper()
	Eventually(tb, func() error {
		if !p.Running() {
			tb.Fatalf("%s ended: %v", p.name, p.cmd.ProcessState)
		}
		return check()
	})
}

// FreeAddress returns a host:port on loopback that nothing listens on.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	defer listener.Close()
	return listener.Addr().String()
}

func dial(network, address string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	return conn.Close()
}
