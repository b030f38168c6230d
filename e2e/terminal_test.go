package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"container_exporter/e2e/lab"
)

// terminal is a window of tmux.
type terminal struct {
	t      *testing.T
	socket string
}

// openTerminal runs a shell's command, and then prints "ended with" and its exit code.
func openTerminal(t *testing.T, width, height int, command string) terminal {
	term := terminal{t: t, socket: filepath.Join(t.TempDir(), "tmux")}
	term.tmux("new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), command+"; echo ended with $?; exec sleep 600")
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (term terminal) tmux(args ...string) string {
	return lab.Command(term.t, "tmux", append([]string{"-u", "-S", term.socket}, args...)...)
}

// await returns the screen once it matches, with its colours.
func (term terminal) await(pattern string) (screen string) {
	term.t.Helper()
	lab.Eventually(term.t, func() error {
		if screen = term.tmux("capture-pane", "-p", "-e"); !regexp.MustCompile(pattern).MatchString(screen) {
			return fmt.Errorf("want %s on:\n%s", pattern, screen)
		}
		return nil
	})
	return screen
}
