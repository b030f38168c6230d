package containerd

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"container_exporter/internal/host/kernelfile"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

func TestListingIsSkippedOnlyWhileTheDatabaseIsUnwritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "meta.db")
	s := &connection{Session: new(follow.Session), entries: map[node.Key]*entry{}, database: database{asked: true, file: kernelfile.NameOf(file)}}
	write := func(ago time.Duration) {
		if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Chtimes(file, time.Time{}, time.Now().Add(-ago))); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(when string, want int) {
		t.Helper()
		listings := 0
		for range maxSkippedListings + 2 {
			if now := s.statDatabase(t.Context()); !s.database.skipsListing(now) {
				s.database.listed = now
				listings++
			}
		}
		if listings != want {
			t.Errorf("%s: %d listings, want %d", when, listings, want)
		}
	}
	const all = maxSkippedListings + 2
	expect("with no file", all)
	write(time.Hour)
	expect("unwritten", 2)
	write(time.Minute)
	expect("written once", 2)
	write(-time.Minute)
	expect("being written", all)
	write(time.Minute)
	s.entries[node.Key{ID: "a"}] = &entry{record: record{updatedAt: time.Now()}}
	expect("older than a record", all)
}

func TestListingIsPutOffForAtMost5Minutes(t *testing.T) {
	const listInterval = 25 * time.Second
	unwritten := kernelfile.Info{Inode: 1}
	d := database{listed: unwritten}
	sinceListing := listInterval
	for d.skipsListing(unwritten) && sinceListing < time.Hour {
		sinceListing += listInterval
	}
	if sinceListing != 5*time.Minute {
		t.Errorf("it listed after %v", sinceListing)
	}
}
