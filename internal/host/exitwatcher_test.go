package host

import (
	"os/exec"
	"testing"
)

func TestWatchProcess(t *testing.T) {
	var w ExitWatcher
	defer w.Close()
	exits := make(chan string, 3)
	var children []*exec.Cmd
	for _, name := range []string{"stopped", "unverified", "watched"} {
		child := exec.CommandContext(t.Context(), "sleep", "600")
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		children = append(children, child)
		stop := w.WatchProcess(child.Process.Pid, func() bool { return name != "unverified" }, func() { exits <- name })
		if (stop == nil) != (name == "unverified") {
			t.Fatalf("the %s process is watched: %v", name, stop != nil)
		}
		if name == "stopped" {
			stop()
		}
	}
	for _, child := range children {
		_ = child.Process.Kill()
		_ = child.Wait()
	}
	if first := <-exits; first != "watched" {
		t.Errorf("got the exit of the %s process", first)
	}
}
