package disk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

const scrapeInterval = 15 * time.Second

// scrapedNode has a real monitor on a fake clock, and a runtime whose store is in a temporary directory.
type scrapedNode struct {
	*testing.T
	root    string
	monitor *Monitor
	node    *node.Node
	runtime *node.Feed

	mu         sync.Mutex
	items      []store.Item
	listingErr error
	listings   int

	survey  Survey
	account *Account
}

func onScrapedNode(t *testing.T, test func(*scrapedNode)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.DiscardHandler)
		n := &scrapedNode{T: t, root: t.TempDir(), node: node.New(node.Config{Logger: logger})}
		// The host's mounts are ours.
		procfs := t.TempDir()
		check(t, os.Symlink("/proc/self", filepath.Join(procfs, "1")))
		n.monitor = NewMonitor(host.Paths{Rootfs: "/", Procfs: procfs, Sysfs: "/sys"}, Wants{Containers: true, Stopped: true, Stores: true}, faults.NewRecorder(logger))
		defer n.monitor.Close()
		n.monitor.newLister = func(node.Store) lister { return n }
		n.runtime = n.node.AddFeed(node.Endpoint{Runtime: node.Docker})
		n.runtime.Send(node.StoreFound{Store: node.Store{Runtime: node.Docker, Root: n.root}}, node.Listed{})
		test(n)
	})
}

func (n *scrapedNode) List(context.Context, *node.Snapshot) ([]store.Item, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listings++
	return n.items, n.listingErr
}

// dir makes one with a file of that size, and returns its path.
func (n *scrapedNode) dir(name string, size int) string {
	writeFile(n.T, filepath.Join(n.root, name, "file"), size)
	return filepath.Join(n.root, name)
}

func (n *scrapedNode) list(err error, items ...store.Item) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.items = items
	n.listingErr = err
}

// stop gives a container a further run, which has ended.
func (n *scrapedNode) stop(record node.Record, run node.RunNumber) {
	record.Runtime = node.Docker
	record.Name = record.ID
	record.State = node.Exited
	n.runtime.Send(node.Described{Record: &record}, node.RunExited{Key: record.Key(), Run: run, Exit: &node.Exit{At: time.Now()}})
}

// scrapeFor calls afterEach, if there is one, after each scrape.
func (n *scrapedNode) scrapeFor(d time.Duration, afterEach func()) {
	for range d / scrapeInterval {
		time.Sleep(scrapeInterval)
		<-n.monitor.Refresh(n.node.Snapshot())
		n.survey = n.monitor.Survey(time.Now())
		n.account = n.survey.Account(n.monitor.Snapshot())
		synctest.Wait()
		if afterEach != nil {
			afterEach()
		}
	}
}

func (n *scrapedNode) total(kind store.Kind, inUse bool) cgroupfs.Value {
	for _, use := range n.account.Totals {
		if use.Purpose == (Purpose{Runtime: node.Docker, Kind: kind, InUse: inUse}) {
			return use.Size
		}
	}
	return cgroupfs.Value{}
}

func (n *scrapedNode) expectTotal(kind store.Kind, inUse bool, want uint64) {
	n.Helper()
	if got := n.total(kind, inUse); got != cgroupfs.Known(want) {
		n.Errorf("%s in use (%v) take %v, want %d", kind, inUse, got, want)
	}
}

func TestAccountCountsEachThingOnce(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		image, shared, orphan, layer, logs := n.dir("image", 1<<20), n.dir("shared", 2<<20), n.dir("orphan", 3<<20), n.dir("layer", 4<<20), n.dir("logs", 5<<20)
		blob := store.Item{Kind: store.Images, Path: n.root + "/blob", Size: cgroupfs.Known(77), IsFixed: true}
		n.list(nil, blob, blob,
			store.Item{Kind: store.Images, InUse: true, Path: image, IsFixed: true},
			store.Item{Kind: store.Images, InUse: true, Path: n.root + "/pruned", IsFixed: true},
			store.Item{Kind: store.Volumes, InUse: true, Name: "shared", Path: shared},
			store.Item{Kind: store.Volumes, Name: "orphan", Path: orphan},
			store.Item{Kind: store.Layers, Path: layer, IsFixed: true})
		volumes := []node.Volume{{Source: shared, Destination: "/data", Name: "shared"}}
		n.stop(node.Record{ID: "a", Layer: layer, Logs: node.Logs{Dir: logs}, Volumes: volumes}, 1)
		n.stop(node.Record{ID: "b", Volumes: volumes}, 1)

		n.scrapeFor(scrapeInterval, nil)
		if got := n.total(store.Logs, true); got.IsKnown() || n.account.Filesystems[0].Other.IsKnown() {
			n.Errorf("before the listing, the logs take %v, and all else %v", got, n.account.Filesystems[0].Other)
		}
		n.scrapeFor(time.Minute, func() {
			if got, ok := n.total(store.Volumes, false).Get(); ok && got != du(n.T, orphan) {
				n.Errorf("a sum of %d was served", got)
			}
		})
		n.expectTotal(store.Images, true, du(n.T, image))
		n.expectTotal(store.Images, false, 77)
		n.expectTotal(store.Volumes, true, du(n.T, shared))
		n.expectTotal(store.Volumes, false, du(n.T, orphan))
		n.expectTotal(store.Layers, false, du(n.T, layer))
		n.expectTotal(store.Logs, false, du(n.T, logs+"/file"))
		n.expectTotal(store.BuildCache, false, 0)

		on := n.account.Filesystems[0]
		if diff := cmp.Diff([]NamedVolume{{Runtime: node.Docker, Name: "orphan", Bytes: du(n.T, orphan)}}, on.UnusedVolumes); diff != "" {
			n.Error(diff)
		}
		sum := on.Other.OrZero()
		for _, use := range n.account.Totals {
			sum += use.Size.OrZero()
		}
		if len(n.account.Filesystems) != 1 || sum != on.Usage.Used {
			n.Errorf("%d file systems add up to %d, and %d are used", len(n.account.Filesystems), sum, on.Usage.Used)
		}
	})
}

func TestWhatCannotChangeIsWalkedOnce(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		image, layer, orphan := n.dir("image", 1), n.dir("layer", 1), n.dir("orphan", 1)
		small := du(n.T, image)
		items := []store.Item{{Kind: store.Images, Path: image, IsFixed: true}, {Kind: store.Volumes, Path: orphan}}
		n.list(nil, items...)
		n.stop(node.Record{ID: "job", Layer: layer}, 1)
		n.scrapeFor(time.Minute, nil)

		for _, name := range []string{"image", "layer", "orphan"} {
			n.dir(name, 1<<20)
		}
		n.list(nil, store.Item{Kind: store.Images, InUse: true, Path: image, IsFixed: true}, items[1])
		n.scrapeFor(time.Hour, func() {
			if age := time.Since(n.survey.Oldest); age > idleInterval+2*scrapeInterval {
				n.Fatalf("the oldest size is %v old", age)
			}
		})
		n.expectTotal(store.Images, true, small)
		n.expectTotal(store.Layers, false, small)
		n.expectTotal(store.Volumes, false, du(n.T, orphan))

		n.stop(node.Record{ID: "job", Layer: layer}, 2) // No scrape has seen it run.
		n.scrapeFor(time.Minute, nil)
		n.expectTotal(store.Layers, false, du(n.T, layer))
	})
}

func TestSizeStaysUntilTheNextIsThere(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		volume := n.dir("volume", 1)
		n.list(nil, store.Item{Kind: store.Volumes, InUse: true, Path: volume})
		n.scrapeFor(time.Minute, nil)
		n.monitor.walks.Stop() // As if each later walk waited for its turn.
		n.scrapeFor(time.Hour, nil)
		n.expectTotal(store.Volumes, true, du(n.T, volume))
		if age := time.Since(n.survey.Oldest); age < time.Hour || n.survey.IsIncomplete {
			n.Errorf("the oldest size is %v old, and incomplete is %v", age, n.survey.IsIncomplete)
		}
	})
}

func TestNewDirectoriesLeaveNoGapInASum(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		started := 0
		startAnother := func() {
			started++
			n.stop(node.Record{ID: fmt.Sprint(started), Layer: n.dir(fmt.Sprint(started), 1)}, 1)
		}
		n.scrapeFor(time.Minute, startAnother)
		n.scrapeFor(5*time.Minute, func() {
			n.expectTotal(store.Layers, false, uint64(started-1)*du(n.T, n.root+"/1"))
			startAnother()
		})
	})
}

func TestWhatIsMissingForLongMakesScrapesIncomplete(t *testing.T) {
	for name, spoil := range map[string]func(*scrapedNode){
		"a listing": func(n *scrapedNode) { n.list(errors.New("refused")) },
		"a walk": func(n *scrapedNode) {
			check(n.T, os.MkdirAll(filepath.Join(append([]string{n.root}, slices.Repeat([]string{"d"}, maxDepth+2)...)...), 0o755))
			n.list(nil, store.Item{Kind: store.Volumes, Path: n.root + "/d"})
		},
	} {
		onScrapedNode(t, func(n *scrapedNode) {
			spoil(n)
			n.scrapeFor(missingAfter, func() {
				if n.survey.IsIncomplete || n.total(store.Volumes, false).IsKnown() {
					n.Fatalf("%s has failed, and %+v has %v", name, n.survey, n.total(store.Volumes, false))
				}
			})
			if n.scrapeFor(time.Minute, nil); !n.survey.IsIncomplete {
				n.Errorf("%s still fails, and the scrape is complete", name)
			}
			n.list(nil)
			if n.scrapeFor(listingInterval+time.Minute, nil); n.survey.IsIncomplete {
				n.Errorf("%s no longer fails, and the scrape is incomplete", name)
			}
		})
	}
}

func TestListingOutlastsItsRuntime(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		image := n.dir("image", 1)
		n.list(nil, store.Item{Kind: store.Images, Path: image, IsFixed: true})
		n.scrapeFor(time.Minute, nil)
		n.list(errors.New("refused"))
		n.scrapeFor(time.Hour, nil)
		n.expectTotal(store.Images, false, du(n.T, image))
		// How often within these bounds depends on what else writes to this machine's disk.
		if n.survey.IsIncomplete || n.listings < 12 || n.listings > 62 {
			n.Errorf("incomplete is %v after %d listings", n.survey.IsIncomplete, n.listings)
		}
	})
}

func TestStoreThatWeCannotSeeHasNoAccountAndNoError(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		check(n.T, os.Remove(n.root))
		n.scrapeFor(2*missingAfter, nil)
		if len(n.account.Totals) > 0 || n.survey.IsIncomplete {
			n.Errorf("the totals are %v, and incomplete is %v", n.account.Totals, n.survey.IsIncomplete)
		}
	})
}

func TestLayersThatCannotBeMeasuredAreAbsent(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		volume := n.dir("volume", 1)
		n.list(nil, store.UnmeasurableLayers, store.Item{Kind: store.Volumes, Path: volume},
			store.Item{Kind: store.Images, Path: n.root + "/blob", Size: cgroupfs.Known(77)})
		n.stop(node.Record{ID: "job", Layer: n.dir("subvolume", 1)}, 1)
		n.scrapeFor(2*missingAfter, nil)
		n.expectTotal(store.Volumes, false, du(n.T, volume))
		for _, kind := range []store.Kind{store.Images, store.BuildCache, store.Layers} {
			if n.total(kind, false).IsKnown() {
				n.Errorf("%s take %v", kind, n.total(kind, false))
			}
		}
		if n.survey.IsIncomplete || !n.account.Filesystems[0].Other.IsKnown() {
			n.Errorf("incomplete is %v, and all else takes %v", n.survey.IsIncomplete, n.account.Filesystems[0].Other)
		}
	})
}

func TestUnusedVolumeIsWalkedAfterAJobHasHadIt(t *testing.T) {
	onScrapedNode(t, func(n *scrapedNode) {
		volume := n.dir("backups", 1)
		n.list(nil, store.Item{Kind: store.Volumes, Path: volume})
		n.scrapeFor(2*time.Minute, nil)

		job := &node.Record{
			Runtime: node.Docker, ID: "job", State: node.Running, Cgroups: []string{"/job"},
			Volumes: []node.Volume{{Source: volume, Destination: "/backups", Name: "backups"}},
		}
		n.runtime.Send(node.Described{Record: job}, node.RunStarted{Key: job.Key(), Run: 1})
		n.dir("backups", 1<<20)
		n.stop(*job, 1)
		n.runtime.Send(node.Removed{Key: job.Key()})
		n.scrapeFor(2*scrapeInterval, nil)
		n.expectTotal(store.Volumes, false, du(n.T, volume))
	})
}
