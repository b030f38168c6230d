package lab

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// guest is the host's side of lab/guest-jobs.
type guest struct {
	mu      sync.Mutex
	jobs    int
	ended   chan struct{}
	console bytes.Buffer // Read only once ended is closed.
}

// theGuest is the one machine that serves all tests of a run.
var theGuest guest

// guestLifetime only has to outlast the tests, which have a timeout of their own.
const guestLifetime = 24 * time.Hour

func (g *guest) boot() error {
	args := []string{"run", "--timeout", strconv.Itoa(int(guestLifetime.Seconds())), "--share", Repo(), "--share", binDir()}
	if path, err := exec.LookPath("kubelet"); err == nil && !isSystemDir(filepath.Dir(path)) {
		args = append(args, "--share", filepath.Dir(path))
	}
	if dir := os.Getenv(envCRIO); dir != "" {
		args = append(args, "--share", dir)
	}
	cmd := exec.Command("guest", append(args, "guest-jobs")...)
	cmd.Dir = SharedDir()
	cmd.Stdout, cmd.Stderr = &g.console, &g.console
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return err
	}
	g.ended = make(chan struct{})
	go func() {
		defer close(g.ended)
		if err := cmd.Wait(); err != nil {
			fmt.Fprintln(&g.console, err)
		}
	}()
	return nil
}

// run runs a command in the guest, and copies its output as it comes.
func (g *guest) run(command []string, out io.Writer) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended == nil {
		if err := g.boot(); err != nil {
			return err
		}
	}
	g.jobs++
	job := filepath.Join(SharedDir(), strconv.Itoa(g.jobs))
	log, err := os.Create(job + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	if err := submit(job, command); err != nil {
		return err
	}
	for {
		status, unfinished := os.ReadFile(job + ".status")
		if _, err := io.Copy(out, log); err != nil {
			return err
		}
		if unfinished == nil {
			if code := strings.TrimSpace(string(status)); code != "0" {
				return fmt.Errorf("exit status %s", code)
			}
			return nil
		}
		select {
		case <-g.ended:
			return fmt.Errorf("the machine stopped:\n%s", &g.console)
		case <-time.After(pollInterval):
		}
	}
}

func submit(job string, command []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	words := []string{"env", "--chdir", dir, envPlace + "=" + Guest.String()}
	for _, variable := range os.Environ() {
		for _, prefix := range []string{"LAB_", "SOAK_", "CI=", envPeer + "=", envSuite + "="} {
			if strings.HasPrefix(variable, prefix) {
				words = append(words, variable)
			}
		}
	}
	words = append(words, command...)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	script := "exec " + strings.Join(words, " ")
	if err := os.WriteFile(job+".new", []byte(script), 0o600); err != nil {
		return err
	}
	return os.Rename(job+".new", job+".job")
}

func (g *guest) shutDown() {
	if g.ended != nil && os.WriteFile(filepath.Join(SharedDir(), "stop"), nil, 0o600) == nil {
		<-g.ended
	}
}
