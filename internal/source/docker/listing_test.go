package docker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

func TestOneListingFindsWhatItShows(t *testing.T) {
	for name, c := range map[string]struct {
		change func(f *fake, id string)
		// holds is nil for a container that is gone.
		holds func(sourcetest.Container) bool
	}{
		"a rename":  {func(f *fake, id string) { f.rename(id, "renamed") }, func(c sourcetest.Container) bool { return c.Name == "renamed" }},
		"an exit":   {func(f *fake, id string) { f.die(id, 3, false) }, func(c sourcetest.Container) bool { return c.Exit != nil && c.Exit.Code == 3 }},
		"a removal": {(*fake).destroy, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			ids := make([]string, sourcetest.ReadInFull+1)
			for i := range ids {
				ids[i] = fmt.Sprint("c", i)
				f.create(ids[i])
				f.start(ids[i])
			}
			run := f.follow(t)
			f.events.Hold()
			for _, id := range ids {
				c.change(f, id)
			}
			f.events.Lose()
			run.ListAgain(t)
			for _, id := range ids {
				if c.holds == nil {
					run.AwaitGone(t, id)
				} else {
					run.Await(t, id, c.holds)
				}
			}
		})
	}
}

func TestOneListingFindsAMovedTag(t *testing.T) {
	f := newFake(t)
	f.create("web")
	f.start("web")
	f.tag("v2")
	run := f.follow(t)
	run.Await(t, "web", func(c sourcetest.Container) bool { return c.ImageChanged })
	f.events.Hold()
	f.tag("v1")
	f.events.Lose()
	run.ListAgain(t)
	run.Await(t, "web", func(c sourcetest.Container) bool { return !c.ImageChanged })
}

func TestKnownImageIsNotLookedUpAgain(t *testing.T) {
	s := &connection{Session: new(follow.Session[*entry]), images: map[string]*image{appTag: {imageDetails: imageDetails{ID: "v1"}}}}
	var lookedUp []string
	synctest.Test(t, func(t *testing.T) {
		s.Images = follow.NewQueue(t.Context(), func(_ context.Context, i follow.Image) bool {
			lookedUp = append(lookedUp, i.Name)
			return true
		})
		defer s.Images.Close()
		for _, name := range []string{appTag, "other:1"} {
			s.compareImage(&entry{Entry: follow.Entry{Record: node.Record{State: node.Running, Image: name}}, imageID: "v1"})
			synctest.Wait()
		}
	})
	if !slices.Equal(lookedUp, []string{"other:1"}) {
		t.Errorf("looked up %q", lookedUp)
	}
}

// It runs on a fake clock, and so without the daemon: requests that are sent in order can arrive in any.
func TestRunningContainersComeFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		readAt := map[string]time.Time{}
		queue := follow.NewQueue(t.Context(), func(_ context.Context, key node.Key) bool {
			mu.Lock()
			readAt[key.ID] = time.Now()
			mu.Unlock()
			time.Sleep(time.Millisecond)
			return true
		})
		var all []summary
		for _, state := range []string{"exited", "running"} {
			for i := range 100 {
				all = append(all, summary{ID: fmt.Sprint(state, i), State: state})
			}
		}
		withSession(t, func(s *connection) {
			s.Containers = queue
			s.applyList(all)
		})
		time.Sleep(time.Minute)
		queue.Close()
		for running := range 100 {
			for exited := range 100 {
				if a, b := readAt[fmt.Sprint("running", running)], readAt[fmt.Sprint("exited", exited)]; a.IsZero() || b.Before(a) {
					t.Fatalf("a running container was read at %v, and a stopped one at %v", a, b)
				}
			}
		}
	})
}
