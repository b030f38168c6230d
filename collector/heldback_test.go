package collector

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/relabel"
)

func TestNamelessCgroupIsHeldBack(t *testing.T) {
	for isStuck, heldFor := range map[bool]time.Duration{false: 5 * time.Second, true: 2 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			n, id := newNode(t), strings.Repeat("a", 64)
			n.start(relabel.Raw, Config{Groups: []Group{CPU}})
			time.Sleep(time.Second)
			n.cgroup("/docker/"+id, nil)
			for _, step := range []struct {
				wait     time.Duration
				isServed bool
			}{{0, false}, {heldFor - 1, false}, {1, true}} {
				time.Sleep(step.wait)
				if !isStuck {
					n.runtime.Replace(nil)
				}
				if got := strings.Contains(n.text(), id); got != step.isServed {
					t.Errorf("held back for %v: after a further %v, served is %v", heldFor, step.wait, got)
				}
			}
		})
	}
}
