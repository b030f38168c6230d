package containerd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
	"container_exporter/internal/source/follow"
)

// newSession returns one that has no connection.
func newSession(t *testing.T) (session *follow.Session[*entry]) {
	t.Helper()
	source := follow.New(host.User{}, func() *entry { return &entry{} }, func(_ context.Context, s *follow.Session[*entry]) (follow.Connection, error) {
		session = s
		return nil, errors.ErrUnsupported
	})
	_ = source(t.Context(), nil, nil)
	return session
}

func TestListingIsSkippedOnlyWhileTheDatabaseIsUnwritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "meta.db")
	s := &connection{Session: newSession(t), database: database{asked: true, file: kernelfile.NameOf(file)}}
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
	s.Add(web).stored.updatedAt = time.Now()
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
