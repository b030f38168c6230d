package containerd

import (
	"fmt"
	"maps"
	"testing"

	containersapi "github.com/containerd/containerd/api/services/containers/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

func TestLabelsTellOfRestartsAndHealth(t *testing.T) {
	f := newFake(t)
	f.create(web, func(c *containersapi.Container) {
		c.Labels = map[string]string{"containerd.io/restart.count": "3", "nerdctl/healthstate": `{"Status": "unhealthy", "FailingStreak": 4}`}
	})
	f.start(web)
	c := f.follow(t).Await(t, webName, sourcetest.In(node.Running))
	if c.Restarts != 3 || c.Health != node.Unhealthy || c.FailedChecks != 4 {
		t.Errorf("got %+v", c)
	}
	if want := map[string]string{"containerd.io/restart.count": "3"}; !maps.Equal(c.Labels, want) {
		t.Errorf("its labels are %v, want %v", c.Labels, want)
	}
}

func TestOneListingFindsEveryRewrittenRecord(t *testing.T) {
	f := newFake(t)
	keys := make([]node.Key, sourcetest.ReadInFull+1)
	for i := range keys {
		keys[i] = keyOf("default", fmt.Sprint("c", i))
		f.create(keys[i])
	}
	run := f.follow(t)
	f.events.Hold()
	for _, key := range keys {
		f.label(key, "front")
	}
	f.events.Lose()
	run.ListAgain(t)
	for _, key := range keys {
		run.Await(t, "default/"+key.ID, func(c sourcetest.Container) bool { return c.Labels["tier"] == "front" })
	}
}
